//! The values that the interpreter computes with.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;

use super::machine::Scope;
use super::repository::{Declared, Home};
use super::syntax::{Function, Name};

/// In a text, these two characters enclose a part that is known only while the test runs, such as a resource's id. Such
/// a text can be joined to others, but not looked into.
const OPENS_LATER_PART: char = '\u{e000}';
const CLOSES_LATER_PART: char = '\u{e001}';

/// A map keeps an entry whose key is unknown under this text, which no key of a real map has.
pub(super) const UNKNOWN_KEY: &str = "\0";

/// The storage of one variable.
pub type Cell = Rc<RefCell<Value>>;
pub type Fields = IndexMap<Name, Value>;

#[derive(Clone)]
pub enum Value {
    Nil,
    Bool(bool),
    Integer(i64),
    Float(f64),
    /// A string, or a slice of bytes.
    Text(Rc<str>),
    List(Rc<Vec<Value>>),
    Map(Rc<Map>),
    Struct(Rc<Struct>),
    Pointer(Cell),
    /// The results of a call that has several.
    Tuple(Rc<[Value]>),
    /// A value of a type that the repository declares, which may have methods.
    Typed(Rc<Declared>, Rc<Value>),
    /// A type that the repository declares. Calling it converts a value.
    Type(Rc<Declared>),
    Function(Rc<Closure>),
    Foreign(Rc<Foreign>),
    Term(Rc<Term>),
    Unknown(Rc<Gap>),
}

pub struct Map {
    /// Each key and its value, under the key's text.
    pub entries: RefCell<IndexMap<Rc<str>, (Value, Value)>>,
    /// What a missing key gives.
    pub zero: Value,
}

#[derive(Clone)]
pub struct Struct {
    /// A struct of another module's type has only the fields that its literal gave.
    pub fields: Fields,
    pub origin: Origin,
}

/// A function, with the variables that it has captured.
pub struct Closure {
    pub function: Rc<Function>,
    pub scope: Scope,
    pub receiver: Option<Value>,
}

/// A name whose declaration is not at hand: a member of another module's package, a method of one of that module's
/// values, or one of Go's built-in names.
pub struct Foreign {
    /// The package's import path. It is empty for a built-in name and for a method.
    pub package: Name,
    pub name: Name,
    pub receiver: Option<Value>,
    pub origin: Origin,
}

/// A value that a `Library` has made, and that only the library can look into.
pub struct Term {
    pub name: Name,
    pub arguments: Vec<Value>,
    pub origin: Origin,
}

/// A line of a source file.
#[derive(Clone)]
pub struct Origin {
    pub home: Rc<Home>,
    pub line: u32,
}

/// A construct that could not be evaluated.
pub struct Gap {
    pub construct: String,
    pub origin: Origin,
}

impl Origin {
    pub fn gap(&self, construct: impl Into<String>) -> Rc<Gap> {
        Rc::new(Gap {
            construct: construct.into(),
            origin: self.clone(),
        })
    }

    pub fn unknown(&self, construct: impl Into<String>) -> Value {
        Value::Unknown(self.gap(construct))
    }

    pub fn term(&self, name: &str, arguments: Vec<Value>) -> Value {
        Value::Term(Rc::new(Term {
            name: name.into(),
            arguments,
            origin: self.clone(),
        }))
    }
}

impl Foreign {
    /// The name as the source would write it, such as `time.Now`.
    pub fn written(&self) -> String {
        match self.package.rsplit('/').next() {
            Some("") | None => self.name.to_string(),
            Some(package) => format!("{package}.{}", self.name),
        }
    }
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(Rc::new(items.into_iter().collect()))
    }

    pub fn pair(first: impl Into<Self>, second: impl Into<Self>) -> Self {
        Self::Tuple([first.into(), second.into()].into())
    }

    pub fn map(zero: Self) -> Self {
        Self::Map(Rc::new(Map {
            entries: RefCell::default(),
            zero,
        }))
    }

    pub fn pointer(self) -> Self {
        Self::Pointer(Rc::new(RefCell::new(self)))
    }

    /// A text that stands for something that is known only while the test runs.
    pub fn later(name: &str) -> Self {
        format!("{OPENS_LATER_PART}{name}{CLOSES_LATER_PART}").into()
    }

    /// The value without its declared type.
    pub fn plain(&self) -> &Self {
        match self {
            Self::Typed(_, inner) => inner.plain(),
            other => other,
        }
    }

    /// The value that a pointer points to, or else the value itself.
    pub fn pointee(&self) -> Self {
        match self.plain() {
            Self::Pointer(cell) => cell.borrow().clone(),
            _ => self.clone(),
        }
    }

    /// The text, if this is one and all of it is known.
    pub fn text(&self) -> Option<&str> {
        match self.plain() {
            Self::Text(text) if !text.contains(OPENS_LATER_PART) => Some(text),
            _ => None,
        }
    }

    /// The parts of a text. They are in turn a known text, and the name of a part that is known only later.
    pub fn parts(&self) -> Option<Vec<&str>> {
        match self.plain() {
            Self::Text(text) => Some(text.split([OPENS_LATER_PART, CLOSES_LATER_PART]).collect()),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match self.plain() {
            Self::Integer(number) => Some(*number),
            _ => None,
        }
    }

    pub fn boolean(&self) -> Option<bool> {
        match self.plain() {
            Self::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    /// A known text, a number or a boolean, as JSON.
    pub fn scalar(&self) -> Option<serde_json::Value> {
        match self.plain() {
            Self::Bool(flag) => Some((*flag).into()),
            Self::Integer(number) => Some((*number).into()),
            Self::Float(number) => Some((*number).into()),
            _ => self.text().map(Into::into),
        }
    }

    /// The items of a slice. A nil slice has none.
    pub fn items(&self) -> Option<&[Self]> {
        match self.plain() {
            Self::List(items) => Some(items),
            Self::Nil => Some(&[]),
            _ => None,
        }
    }

    /// The keys and values of a map, in the order in which they were added. A nil map has none.
    pub fn entries(&self) -> Option<Vec<(Self, Self)>> {
        match self.plain() {
            Self::Map(map) => Some(map.entries.borrow().values().cloned().collect()),
            Self::Nil => Some(Vec::new()),
            _ => None,
        }
    }

    /// The text by which a map finds this key.
    pub fn key(&self) -> Option<Rc<str>> {
        match self.plain() {
            Self::Integer(number) => Some(number.to_string().into()),
            Self::Bool(flag) => Some(flag.to_string().into()),
            _ => self.text().map(Rc::from),
        }
    }

    /// Why the value is of no use: the reason that it is unknown, or else `construct`.
    pub fn gap_or(&self, construct: impl Into<String>, origin: &Origin) -> Rc<Gap> {
        self.gap().unwrap_or_else(|| origin.gap(construct))
    }

    /// Why the value, or an item of it, is unknown. `None` if it is known.
    pub fn gap(&self) -> Option<Rc<Gap>> {
        match self.plain() {
            Self::Unknown(gap) => Some(gap.clone()),
            Self::Foreign(foreign) => Some(foreign.origin.gap(format!("`{}`", foreign.written()))),
            Self::List(items) => items
                .iter()
                .filter(|item| item.items().is_none())
                .find_map(Self::gap),
            // A library's value may hold a pointer, as a buffer does to its text.
            Self::Term(term) => term.arguments.iter().find_map(|part| match part.pointee() {
                Self::Unknown(gap) => Some(gap),
                _ => None,
            }),
            _ => None,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}
