//! The state of the interpreter: its scopes, its limits, and the library that stands in for other modules.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use super::repository::{Declared, Home, Repository};
use super::syntax::{Declaration, Function, Name, Type};
use super::value::{Cell, Closure, Foreign, Gap, Origin, Value};

/// These limits bound the work and the memory that one test takes, whatever its source is.
const MOST_WORK: usize = 4_000_000;
const DEEPEST: usize = 1_000;
/// Making a text of this many bytes counts as one unit of work.
const BYTES_PER_WORK: usize = 64;

/// Why evaluation cannot go on.
pub enum Halt {
    /// A value that is needed is unknown. The current function ends, and gives an unknown value.
    Gap(Rc<Gap>),
    /// The test has declined to run, for this reason.
    Skip(String),
    /// The test as a whole cannot be read.
    Unreadable(Rc<Gap>),
}

impl From<Rc<Gap>> for Halt {
    fn from(gap: Rc<Gap>) -> Self {
        Self::Gap(gap)
    }
}

/// A call of a function or a method of another module.
pub struct Call<'a> {
    pub callee: &'a Foreign,
    pub arguments: &'a [Value],
    pub origin: &'a Origin,
}

/// Stands in for some packages of other modules. A method returns `None` for what the library does not know.
pub trait Library {
    fn constant(&self, package: &str, name: &str) -> Option<Value>;

    /// The zero value of a type of another module.
    fn zero(&self, package: &str, name: &str, origin: &Origin) -> Option<Value>;

    /// A field, or an indexed element, of one of the library's own values.
    fn member(&self, of: &Value, key: &str, origin: &Origin) -> Option<Value>;

    fn call(&self, machine: &Machine<'_>, call: &Call<'_>) -> Result<Option<Value>, Halt>;

    /// Whether a field in a literal of a foreign type matters. One that does not is not evaluated.
    fn needs_field(&self, package: &str, field: &str) -> bool;

    /// Whether the test is lost if this function cannot be run to its end.
    fn needs_function(&self, function: &Function, home: &Rc<Home>) -> bool;

    /// The result of one of the repository's own functions, if the function is not to be evaluated.
    fn stand_in_for(&self, _function: &Function, _arguments: &[Value]) -> Option<Value> {
        None
    }

    /// Is told what each function was given and has returned.
    fn note_result(&self, function: &Function, arguments: &[Value], result: &Value);
}

/// The variables and types that are visible at one point of a file.
#[derive(Clone)]
pub struct Scope {
    pub home: Rc<Home>,
    innermost: Option<Rc<Binding>>,
}

struct Binding {
    name: Name,
    cell: Cell,
    outer: Option<Rc<Binding>>,
}

impl Scope {
    pub(super) fn of_file(home: &Rc<Home>) -> Self {
        Self {
            home: home.clone(),
            innermost: None,
        }
    }

    pub(super) fn declare(&mut self, name: &Name, value: Value) {
        self.innermost = Some(Rc::new(Binding {
            name: name.clone(),
            cell: Rc::new(RefCell::new(value)),
            outer: self.innermost.take(),
        }));
    }

    pub(super) fn cell(&self, name: &str) -> Option<&Cell> {
        let mut binding = self.innermost.as_ref()?;
        while *binding.name != *name {
            binding = binding.outer.as_ref()?;
        }
        Some(&binding.cell)
    }

    /// Whether `name` has been declared since the scope was as `earlier` is.
    pub(super) fn has_declared_since(&self, earlier: &Self, name: &str) -> bool {
        match (self.cell(name), earlier.cell(name)) {
            (Some(now), Some(then)) => !Rc::ptr_eq(now, then),
            (now, _) => now.is_some(),
        }
    }

    pub(super) fn at(&self, line: u32) -> Origin {
        Origin {
            home: self.home.clone(),
            line,
        }
    }
}

/// Evaluates the code of one test.
pub struct Machine<'a> {
    pub(super) repository: &'a Repository,
    pub(super) library: &'a dyn Library,
    /// The packages' variables and constants that have been used, by file and name.
    globals: RefCell<HashMap<(PathBuf, Name), Cell>>,
    work: std::cell::Cell<usize>,
    depth: std::cell::Cell<usize>,
    /// The arguments of the calls that are under way.
    pub(super) passed: RefCell<Vec<Value>>,
    /// The latest call or statement whose effect is unknown.
    pub(super) unknown_effect: RefCell<Option<Rc<Gap>>>,
}

impl<'a> Machine<'a> {
    pub fn new(repository: &'a Repository, library: &'a dyn Library) -> Self {
        Self {
            repository,
            library,
            globals: RefCell::default(),
            work: 0.into(),
            depth: 0.into(),
            passed: RefCell::default(),
            unknown_effect: RefCell::default(),
        }
    }

    /// Returns the latest call or statement whose effect is unknown, and forgets it.
    pub fn take_unknown_effect(&self) -> Option<Rc<Gap>> {
        self.unknown_effect.take()
    }

    /// Whether a list is an argument of a call that is under way.
    pub(super) fn is_passed(&self, list: &Rc<Vec<Value>>) -> bool {
        let passed = self.passed.borrow();
        passed
            .iter()
            .any(|value| matches!(value.plain(), Value::List(other) if Rc::ptr_eq(other, list)))
    }

    /// Counts work, and fails once there has been too much.
    pub fn spend(&self, work: usize, origin: impl FnOnce() -> Origin) -> Result<(), Halt> {
        self.work.set(self.work.get().saturating_add(work));
        if self.work.get() > MOST_WORK || self.depth.get() > DEEPEST {
            let gap = origin().gap("a computation that is too large or never ends");
            return Err(Halt::Unreadable(gap));
        }
        Ok(())
    }

    /// Counts the work of making a text of this length.
    pub fn spend_on_text(&self, length: usize, origin: &Origin) -> Result<(), Halt> {
        self.spend(length / BYTES_PER_WORK, || origin.clone())
    }

    /// Counts the work of making a text or a list.
    pub(super) fn spend_on(&self, made: &Value, origin: &Origin) -> Result<(), Halt> {
        match made.plain() {
            Value::Text(text) => self.spend_on_text(text.len(), origin),
            Value::List(items) => self.spend(items.len(), || origin.clone()),
            _ => Ok(()),
        }
    }

    /// Runs `work` one level deeper, so that recursion counts against the limit of depth.
    pub(super) fn deeper<T>(&self, work: impl FnOnce() -> T) -> T {
        self.depth.set(self.depth.get() + 1);
        let result = work();
        self.depth.set(self.depth.get() - 1);
        result
    }

    /// Finds a name in the file's own package.
    pub(super) fn find(&self, home: &Home, name: &Name) -> Option<Declared> {
        self.repository
            .find(home.folder(), home.is_external_test, name)
    }

    /// Finds a name in an imported package, if that package is in the repository.
    pub(super) fn find_imported(&self, import_path: &str, name: &Name) -> Option<Declared> {
        let folder = self.repository.folder_of(import_path)?;
        self.repository.find(&folder, false, name)
    }

    /// The declaration of a named type, if it is local or in the repository.
    pub(super) fn find_type(&self, kind: &Type, scope: &Scope) -> Option<Rc<Declared>> {
        let Type::Named { package, name } = kind else {
            return None;
        };
        let declared = match (package, scope.cell(name)) {
            (Some(package), _) => self.find_imported(scope.home.imported(package)?, name)?,
            (None, Some(cell)) if let Value::Type(local) = &*cell.borrow() => {
                return Some(local.clone());
            }
            (None, _) if super::builtins::is_built_in(name) => return None,
            (None, _) => self.find(&scope.home, name)?,
        };
        matches!(declared.declaration, Declaration::Type(_)).then(|| declared.into())
    }

    /// The storage of a declaration. A variable's value is worked out when it is first used.
    pub(super) fn global(&self, declared: Declared) -> Result<Cell, Halt> {
        let mut scope = Scope::of_file(&declared.home);
        let value = match &declared.declaration {
            Declaration::Function(_) => self.function_of(&declared),
            Declaration::Type(_) => Value::Type(declared.into()),
            Declaration::Value { value, iota } => {
                let key = (declared.home.path.clone(), declared.name.clone());
                if let Some(cell) = self.globals.borrow().get(&key) {
                    return Ok(cell.clone());
                }
                scope.declare(&"iota".into(), Value::Integer(*iota));
                let cell = Rc::new(RefCell::new(self.evaluate(value, &scope)?));
                self.globals.borrow_mut().insert(key, cell.clone());
                return Ok(cell);
            }
        };
        Ok(Rc::new(RefCell::new(value)))
    }

    /// A declared function as a value. Any other declaration gives nil.
    pub fn function_of(&self, declared: &Declared) -> Value {
        let Declaration::Function(function) = &declared.declaration else {
            return Value::Nil;
        };
        Value::Function(Rc::new(Closure {
            function: function.clone(),
            scope: Scope::of_file(&declared.home),
            receiver: None,
        }))
    }
}
