//! Calls functions, and keeps track of what a call that cannot be followed may have changed.

use std::rc::Rc;

use super::builtins;
use super::machine::{Call, Halt, Machine, Scope};
use super::statements::{Flow, Frame};
use super::syntax::Declaration;
use super::value::{Closure, Foreign, Gap, Origin, UNKNOWN_KEY, Value};

impl Machine<'_> {
    /// Calls a function, a method, or a type as a conversion. The result is unknown if the call cannot be followed.
    pub fn call(
        &self,
        callee: &Value,
        arguments: &[Value],
        origin: &Origin,
    ) -> Result<Value, Halt> {
        match callee.plain() {
            Value::Function(closure) => self.call_closure(closure, arguments),
            Value::Foreign(foreign) => self.call_foreign(foreign, arguments, origin),
            Value::Type(declared) if let [value] = arguments => {
                let Declaration::Type(kind) = &declared.declaration else {
                    return Ok(value.clone());
                };
                let converted = self.convert(kind, value, &Scope::of_file(&declared.home), origin);
                Ok(Value::Typed(declared.clone(), converted.into()))
            }
            other => {
                let gap = other.gap_or("a call of this value", origin);
                Ok(self.lose_track(gap, arguments))
            }
        }
    }

    fn call_foreign(
        &self,
        callee: &Foreign,
        arguments: &[Value],
        origin: &Origin,
    ) -> Result<Value, Halt> {
        let call = Call {
            callee,
            arguments,
            origin,
        };
        let result = if callee.package.is_empty() && callee.receiver.is_none() {
            builtins::call(self, &call)?
        } else {
            self.library.call(self, &call)?
        };
        if let Some(result) = result {
            self.spend_on(&result, origin)?;
            return Ok(result);
        }
        let mut inputs = callee.receiver.iter().chain(arguments).map(Value::pointee);
        let gap = inputs
            .find_map(|input| input.gap())
            .unwrap_or_else(|| origin.gap(format!("a call of `{}`", callee.written())));
        // These change a slice or a map in place, and nothing that follows could be trusted.
        let written = callee.written();
        if written == "copy"
            || ["maps.", "slices.", "sort."]
                .iter()
                .any(|package| written.starts_with(package))
        {
            return Err(gap.into());
        }
        if let Some(receiver) = &callee.receiver {
            forget_what_it_reaches(receiver, &gap);
        }
        Ok(self.lose_track(gap, arguments))
    }

    fn call_closure(&self, closure: &Rc<Closure>, arguments: &[Value]) -> Result<Value, Halt> {
        let function = &closure.function;
        if let Some(result) = self.library.stand_in_for(function, arguments) {
            return Ok(result);
        }
        let mut scope = closure.scope.clone();
        let mut values = closure.receiver.iter().chain(arguments).cloned();
        for (position, parameter) in function.parameters.iter().enumerate() {
            let takes_rest = function.is_variadic && position + 1 == function.parameters.len();
            let value = if takes_rest {
                let rest: Vec<_> = values.by_ref().collect();
                if rest.is_empty() {
                    Value::Nil
                } else {
                    Value::list(rest)
                }
            } else {
                values.next().unwrap_or(Value::Nil)
            };
            scope.declare(&parameter.name, value);
        }
        for result in function
            .results
            .iter()
            .filter(|result| *result.name != *"_")
        {
            let zero = self.zero(&result.kind, &scope, function.line);
            scope.declare(&result.name, zero);
        }
        let frame = Frame {
            function,
            start: &closure.scope,
        };
        let outer_arguments = self.passed.borrow().len();
        self.passed.borrow_mut().extend_from_slice(arguments);
        let flow = self.deeper(|| self.run(&function.body, &mut scope, frame));
        self.passed.borrow_mut().truncate(outer_arguments);
        match flow {
            Ok(Flow::Return(result)) => {
                self.library.note_result(function, arguments, &result);
                Ok(result)
            }
            Ok(_) => Ok(Value::Nil),
            Err(Halt::Gap(gap)) if self.library.needs_function(function, &scope.home) => {
                Err(Halt::Unreadable(gap))
            }
            Err(Halt::Gap(gap)) => {
                // The rest of the function may have assigned to what it captured, or through its parameters.
                forget_assigned(&function.assigned, &scope, &gap);
                Ok(self.lose_track(gap, arguments))
            }
            Err(halt) => Err(halt),
        }
    }

    /// Notes a call whose effect is unknown, makes unknown whatever its arguments let it change, and returns its
    /// unknown result.
    fn lose_track(&self, gap: Rc<Gap>, arguments: &[Value]) -> Value {
        for argument in arguments {
            forget_what_it_reaches(argument, &gap);
        }
        self.unknown_effect.replace(Some(gap.clone()));
        Value::Unknown(gap)
    }

    /// Makes unknown whatever a function would have changed, since the function is not going to be called.
    pub fn leave_out(&self, function: &Value, gap: &Rc<Gap>) {
        forget_what_it_reaches(function, gap);
    }
}

/// Makes unknown the target of a pointer, or the captured variables that a function assigns to.
fn forget_what_it_reaches(value: &Value, gap: &Rc<Gap>) {
    match value.plain() {
        Value::Pointer(cell) => {
            cell.replace(Value::Unknown(gap.clone()));
        }
        // A library's value may hold a pointer, as a buffer does to its text.
        Value::Term(term) => {
            for part in term
                .arguments
                .iter()
                .filter(|part| matches!(part, Value::Pointer(_)))
            {
                forget_what_it_reaches(part, gap);
            }
        }
        Value::Function(closure) => {
            forget_assigned(&closure.function.assigned, &closure.scope, gap);
        }
        _ => {}
    }
}

/// Makes unknown the variables with these names, and whatever could be changed through them.
fn forget_assigned(names: &[Rc<str>], scope: &Scope, gap: &Rc<Gap>) {
    let unknown = Value::Unknown(gap.clone());
    for cell in names.iter().filter_map(|name| scope.cell(name)) {
        match cell.replace(unknown.clone()).plain() {
            Value::Pointer(target) => {
                target.replace(unknown.clone());
            }
            Value::Map(map) => {
                // A map with an unknown key cannot be ranged over.
                let entry = (unknown.clone(), unknown.clone());
                map.entries.borrow_mut().insert(UNKNOWN_KEY.into(), entry);
            }
            _ => {}
        }
    }
}
