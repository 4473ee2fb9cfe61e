//! Stands in for the packages outside the repository that tests call: Go's own, and HashiCorp's testing library.
//!
//! The testing library's checks are not run here. A call such as `resource.TestCheckResourceAttr(...)` gives a `Term`
//! of that name, which `case` later turns into an assertion.

mod aliases;
mod environment;
mod programs;
mod random;
mod standard;
pub mod state;
mod strings;
mod testing;
mod time;

use std::cell::RefCell;
use std::rc::Rc;

use rand::rngs::StdRng;

use self::environment::Changes;
use self::programs::Programs;
pub use self::programs::conventional_name;
pub use self::standard::PATTERN;
pub use self::testing::read_test;
use crate::checkout::Request;
use crate::finder::Finder;
use crate::go::syntax::Function;
use crate::go::{Call, Closure, Halt, Home, Library, Machine, Origin, Value};
use crate::test::Test;

const TESTING_MODULES: [&str; 2] = [
    "github.com/hashicorp/terraform-plugin-testing",
    "github.com/hashicorp/terraform-plugin-sdk",
];
/// The library's packages whose functions only describe something, such as a check or a variable.
const DESCRIBING: [&str; 7] = [
    "compare",
    "config",
    "knownvalue",
    "plancheck",
    "statecheck",
    "tfjsonpath",
    "tfversion",
];

/// Whether an import path is in one of the modules that have HashiCorp's testing library.
pub fn is_testing_module(path: &str) -> bool {
    let mut rests = TESTING_MODULES
        .iter()
        .filter_map(|module| path.strip_prefix(module));
    rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The last part of the import path of one of the testing library's packages.
fn testing_package(path: &str) -> Option<&str> {
    if !is_testing_module(path) {
        return None;
    }
    path.rsplit('/').next()
}

/// The stand-ins for one test function, and what that function has done with them.
pub struct StandIns<'a> {
    request: Request<'a>,
    finder: &'a Finder<'a>,
    /// The name of the checkout's provider, if its module's path has one.
    provider: Option<&'a str>,
    random: RefCell<StdRng>,
    /// The name of the test or subtest that is being read.
    name: RefCell<String>,
    tests: RefCell<Vec<Test>>,
    programs: RefCell<Programs>,
    environment: RefCell<Changes>,
    /// The checks that delete a resource's object, each with the resource's address.
    disappearances: RefCell<Vec<(Rc<Closure>, String)>>,
    /// How many nanoseconds the test has slept since this was last taken.
    slept: RefCell<i64>,
}

impl StandIns<'_> {
    pub fn test_name(&self) -> String {
        self.name.borrow().clone()
    }

    /// A program in which the further names that the test gives to its provider are aliases.
    pub fn with_aliases(&self, program: &str) -> String {
        match self.provider {
            Some(provider) => aliases::with_aliases(program, provider),
            None => program.into(),
        }
    }

    pub fn take_sleep(&self) -> i64 {
        self.slept.take()
    }

    /// The resource whose object a check deletes. By the library's convention, the function that makes such a check has
    /// `Disappears` in its name.
    pub fn deleted_by(&self, check: &Rc<Closure>) -> Option<String> {
        let disappearances = self.disappearances.borrow();
        let (_, address) = disappearances
            .iter()
            .find(|(own, _)| Rc::ptr_eq(own, check))?;
        Some(address.clone())
    }

    fn call_method(
        &self,
        machine: &Machine<'_>,
        call: &Call<'_>,
        receiver: &Value,
    ) -> Result<Option<Value>, Halt> {
        let target = receiver.pointee();
        let term = match target.plain() {
            Value::Term(term) => term,
            Value::Foreign(variable) => {
                return Ok(standard::call_on_variable(&variable.written(), call));
            }
            _ => return Ok(None),
        };
        Ok(match &*term.name {
            testing::HANDLE => self.call_on_handle(machine, call)?,
            time::INSTANT => time::call_method(term, call),
            name if name.starts_with(state::STATE) => state::call_method(term, call),
            name if name.starts_with("tfjsonpath.") => {
                let path = [std::slice::from_ref(receiver), call.arguments].concat();
                Some(
                    call.origin
                        .term(&format!("tfjsonpath.{}", call.callee.name), path),
                )
            }
            _ => standard::call_method(machine, receiver, term, call)?,
        })
    }
}

impl Library for StandIns<'_> {
    fn constant(&self, package: &str, name: &str) -> Option<Value> {
        match (testing_package(package), name) {
            (Some("acctest"), _) => random::constant(name),
            (Some("resource"), "EnvTfAcc" | "TestEnvVar") => Some("TF_ACC".into()),
            (Some(_), _) => None,
            _ if package == "time" => time::constant(name),
            _ => standard::constant(package, name)
                .or_else(|| Some(self.request.surroundings.constant(package, name)?.into())),
        }
    }

    fn zero(&self, package: &str, name: &str, origin: &Origin) -> Option<Value> {
        standard::zero(package, name, origin)
    }

    fn member(&self, of: &Value, key: &str, origin: &Origin) -> Option<Value> {
        // A test's step has only the fields that its literal gave, and a helper may read the others.
        match (of.plain(), key) {
            (Value::Struct(_), "ImportState" | "ImportStateVerify" | "PlanOnly") => {
                Some(false.into())
            }
            (Value::Struct(_), "ImportStateVerifyIgnore") => Some(Value::Nil),
            _ => state::member(of, key, origin),
        }
    }

    fn call(&self, machine: &Machine<'_>, call: &Call<'_>) -> Result<Option<Value>, Halt> {
        if let Some(receiver) = &call.callee.receiver {
            return self.call_method(machine, call, receiver);
        }
        let package = &*call.callee.package;
        let name = &*call.callee.name;
        let described = || {
            call.origin
                .term(&call.callee.written(), call.arguments.to_vec())
        };
        Ok(match (testing_package(package), name) {
            (Some("resource"), "Test" | "ParallelTest" | "UnitTest") => {
                Some(self.add_test_case(machine, call)?)
            }
            // These two are types, and so calling one is a conversion.
            (Some("resource"), "TestCheckFunc" | "ImportStateIdFunc") => {
                call.arguments.first().cloned()
            }
            (Some("resource"), _) if name.starts_with("Test") || name.starts_with("Compose") => {
                Some(described())
            }
            (Some(package), _) if DESCRIBING.contains(&package) => Some(described()),
            (Some(_), _) => self.draw(machine, call)?,
            (None, _) => match package {
                "strings" | "strconv" => strings::call(machine, call)?,
                "time" => self.call_time(call),
                "math/rand" => self.draw(machine, call)?,
                _ => self.call_standard(machine, call)?,
            },
        })
    }

    fn needs_field(&self, package: &str, field: &str) -> bool {
        // The provider is a build of its own, and stackquake has its own checks of a destroy.
        let is_unused = field.ends_with("Factories")
            || package.ends_with("/helper/schema")
            || ["Providers", "CheckDestroy", "ErrorCheck"].contains(&field);
        !(is_unused && is_testing_module(package))
    }

    fn needs_function(&self, function: &Function, home: &Rc<Home>) -> bool {
        self.finder.builds_test_case(function, home)
    }

    fn stand_in_for(&self, function: &Function, arguments: &[Value]) -> Option<Value> {
        // Magic Modules, which generates Google's providers, passes each test through a function that reads the checkout's
        // files. All that it adds is a check that logs the test's resources for another tool.
        (&*function.name == "extendWithTGCData").then(|| arguments.last().cloned())?
    }

    fn note_result(&self, function: &Function, arguments: &[Value], result: &Value) {
        match result.plain() {
            Value::Function(check) if function.name.contains("Disappears") => {
                // A resource's type starts with its provider's name and an underscore, which a domain's name lacks.
                let texts = arguments.iter().filter_map(Value::text);
                if let Some(address) = texts
                    .filter(|text| text.contains('_'))
                    .find_map(state::address)
                {
                    self.disappearances
                        .borrow_mut()
                        .push((check.clone(), address));
                }
            }
            _ if self.request.wants_programs
                && let Some(text) = result.text()
                && programs::has_resource(text) =>
            {
                let text = self.with_aliases(text);
                self.programs.borrow_mut().note_result(&function.name, text);
            }
            _ => {}
        }
    }
}
