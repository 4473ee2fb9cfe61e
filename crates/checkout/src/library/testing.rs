//! Evaluates a test function, and stands in for the `*testing.T` that it is given.

use std::cell::RefCell;

use stackquake_judge::support::one_line;

use super::{StandIns, random};
use crate::case;
use crate::checkout::{Request, provider_in};
use crate::finder::Finder;
use crate::go::syntax::Declaration;
use crate::go::{Call, Declared, Halt, Machine, Origin, Repository, Value, format};
use crate::test::{Reading, Test, Update};

/// The name of the term for a `*testing.T`.
pub(super) const HANDLE: &str = "testing.T";

/// What one test function gives.
pub struct Found {
    /// There is one for each subtest.
    pub tests: Vec<Test>,
    /// The programs, each with its name.
    pub programs: Vec<(String, String)>,
    /// The updates, each with the name of its test's first program.
    pub updates: Vec<(String, Update)>,
}

pub fn read_test(
    repository: &Repository,
    finder: &Finder<'_>,
    function: &Declared,
    request: Request<'_>,
) -> Found {
    let stand_ins = StandIns {
        request,
        finder,
        provider: provider_in(repository.module()),
        random: random::generator(request.seed, &function.name).into(),
        name: RefCell::default(),
        tests: RefCell::default(),
        programs: RefCell::default(),
        environment: RefCell::default(),
        disappearances: RefCell::default(),
        slept: RefCell::default(),
    };
    if let Declaration::Function(syntax) = &function.declaration {
        let machine = Machine::new(repository, &stand_ins);
        let origin = Origin {
            home: function.home.clone(),
            line: syntax.line,
        };
        stand_ins.run(
            &machine,
            function.name.to_string(),
            &machine.function_of(function),
            &origin,
        );
    }
    let programs = stand_ins.programs.into_inner();
    Found {
        tests: stand_ins.tests.into_inner(),
        programs: programs.named(),
        updates: programs.updates(),
    }
}

impl StandIns<'_> {
    /// Evaluates a test or a subtest under this name. It gives one `Test` for each time that it calls the library, and
    /// one more if it ends early.
    fn run(&self, machine: &Machine<'_>, name: String, function: &Value, origin: &Origin) {
        let outer_name = self.name.replace(name);
        let outer_environment = self.environment.borrow().clone();
        let count_before = self.tests.borrow().len();
        let handle = origin.term(HANDLE, Vec::new());
        match machine.call(function, &[handle], origin) {
            Err(halt) => self.add(reading_after(halt), origin),
            Ok(result) if self.tests.borrow().len() == count_before => {
                let gap = result.gap().or_else(|| machine.take_unknown_effect());
                let gap =
                    gap.unwrap_or_else(|| origin.gap("a test that does not call the library"));
                self.add(Reading::Unread((&*gap).into()), origin);
            }
            Ok(_) => {}
        }
        // A subtest puts the environment back, if only in a deferred call, which is not evaluated.
        self.environment.replace(outer_environment);
        self.name.replace(outer_name);
    }

    /// Adds a test under the current name. A name that is taken gets a number, as it does in `go test`.
    fn add(&self, reading: Reading, origin: &Origin) {
        let mut tests = self.tests.borrow_mut();
        let mut name = self.test_name();
        let mut number = 0;
        while tests.iter().any(|test| test.name == name) {
            number += 1;
            name = format!("{}#{number:02}", self.test_name());
        }
        tests.push(Test {
            name,
            place: origin.home.place(origin.line),
            reading,
        });
    }

    /// Stands in for the library's `Test`, which would run a test case.
    pub(super) fn add_test_case(
        &self,
        machine: &Machine<'_>,
        call: &Call<'_>,
    ) -> Result<Value, Halt> {
        // The test's name is compared with all the earlier ones.
        machine.spend(self.tests.borrow().len(), || call.origin.clone())?;
        let given = call.arguments.get(1).unwrap_or(&Value::Nil);
        let reading = match case::read(machine, self, given, call.origin) {
            Ok((case, updates)) => {
                if self.request.wants_programs
                    && let Some(text) = case.program.as_str()
                {
                    self.programs
                        .borrow_mut()
                        .note_first(&self.test_name(), text, updates);
                }
                Reading::Read(case)
            }
            Err(halt) => reading_after(halt),
        };
        self.add(reading, call.origin);
        Ok(Value::Nil)
    }

    /// Calls a method of `*testing.T`.
    pub(super) fn call_on_handle(
        &self,
        machine: &Machine<'_>,
        call: &Call<'_>,
    ) -> Result<Option<Value>, Halt> {
        Ok(Some(match (&*call.callee.name, call.arguments) {
            ("Helper" | "Parallel" | "Log" | "Logf" | "Cleanup", _) => Value::Nil,
            ("Name", _) => self.test_name().into(),
            ("Setenv", _) => self.set_variable(call)?,
            ("Run", [name, function]) => {
                let Some(name) = name.text() else {
                    let gap = name.gap_or("a subtest's name", call.origin);
                    return Err(Halt::Unreadable(gap));
                };
                machine.spend(self.tests.borrow().len(), || call.origin.clone())?;
                let name = format!(
                    "{}/{}",
                    self.test_name(),
                    name.replace(char::is_whitespace, "_")
                );
                self.run(machine, name, function, call.origin);
                true.into()
            }
            // A test that fails before it has begun does so for want of something, such as a variable.
            ("Skip" | "Skipf" | "SkipNow" | "Fatal" | "Fatalf" | "FailNow", _) => {
                return Err(Halt::Skip(message_of(machine, call)?));
            }
            _ => return Ok(None),
        }))
    }
}

fn reading_after(halt: Halt) -> Reading {
    match halt {
        Halt::Skip(reason) => Reading::Skipped(reason),
        Halt::Gap(gap) | Halt::Unreadable(gap) => Reading::Unread((&*gap).into()),
    }
}

/// The message of a call such as `t.Skipf`. If it has a value that is unknown, it is given unformatted.
fn message_of(machine: &Machine<'_>, call: &Call<'_>) -> Result<String, Halt> {
    let formatted = if call.callee.name.ends_with('f') {
        format::sprintf(machine, call.arguments, call.origin)?
    } else {
        format::sprint(machine, call.arguments, call.origin)?
    };
    let unformatted = call.arguments.first().and_then(Value::text);
    let message = formatted.as_deref().or(unformatted).unwrap_or_default();
    if message.is_empty() {
        return Ok("the test skips itself, and gives no reason".into());
    }
    Ok(one_line(message))
}
