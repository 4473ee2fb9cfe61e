//! Evaluates expressions.

use std::rc::Rc;

use super::machine::{Halt, Machine, Scope};
use super::syntax::{Declaration, Expression, ExpressionKind, Name, Type};
use super::value::{Cell, Closure, Foreign, Origin, Value};
use super::{builtins, operators};

impl Machine<'_> {
    pub(super) fn evaluate(&self, expression: &Expression, scope: &Scope) -> Result<Value, Halt> {
        let origin = scope.at(expression.line);
        self.spend(1, || origin.clone())?;
        self.deeper(|| self.value_of(&expression.kind, scope, &origin))
    }

    fn value_of(
        &self,
        kind: &ExpressionKind,
        scope: &Scope,
        origin: &Origin,
    ) -> Result<Value, Halt> {
        let evaluate = |inner: &Expression| self.evaluate(inner, scope);
        Ok(match kind {
            ExpressionKind::Text(text) => Value::Text(text.clone()),
            ExpressionKind::Integer(number) => Value::Integer(*number),
            ExpressionKind::Float(number) => Value::Float(*number),
            ExpressionKind::Name(name) => self.name(name, scope, origin)?,
            ExpressionKind::Select(operand, name) => match package_of(operand, scope) {
                Some(package) => self.imported(package, name, origin)?,
                None => self.select(&self.receiver(operand, name, scope)?, name, origin),
            },
            ExpressionKind::Index(operand, key) => {
                self.index(&evaluate(operand)?, &evaluate(key)?, origin).0
            }
            ExpressionKind::Slice {
                operand,
                start,
                end,
            } => {
                let start = start.as_deref().map(evaluate).transpose()?;
                let end = end.as_deref().map(evaluate).transpose()?;
                let part = operators::slice(&evaluate(operand)?, start, end, origin);
                self.spend_on(&part, origin)?;
                part
            }
            ExpressionKind::Call {
                function,
                arguments,
                spreads,
            } => self.call_expression(function, arguments, *spreads, scope)?,
            ExpressionKind::Unary("&", operand) => match &operand.kind {
                ExpressionKind::Name(name) if let Some(cell) = self.variable(name, scope)? => {
                    Value::Pointer(cell)
                }
                // A write through a pointer into a variable would be lost, so the variable is unknown from now on.
                ExpressionKind::Index(..) | ExpressionKind::Select(..) => {
                    let value = evaluate(operand)?;
                    if let Some(cell) = operand.variable().and_then(|name| scope.cell(name)) {
                        cell.replace(origin.unknown("a pointer into a variable"));
                    }
                    value.pointer()
                }
                _ => evaluate(operand)?.pointer(),
            },
            ExpressionKind::Unary(operator, operand) => {
                operators::unary(operator, &evaluate(operand)?, origin)
            }
            ExpressionKind::Binary(operator, left, right) => {
                let left = evaluate(left)?;
                match (*operator, left.boolean()) {
                    ("&&", Some(false)) | ("||", Some(true)) => left,
                    _ => {
                        let result = operators::binary(operator, &left, &evaluate(right)?, origin);
                        self.spend_on(&result, origin)?;
                        result
                    }
                }
            }
            ExpressionKind::Literal(Some(kind), elements) => {
                self.literal((kind, scope), elements, scope, origin)?
            }
            ExpressionKind::Function(function) => Value::Function(Rc::new(Closure {
                function: function.clone(),
                scope: scope.clone(),
                receiver: None,
            })),
            ExpressionKind::Assertion(operand) => evaluate(operand)?,
            // A type stands as a value only in `make` and `new`, which start from its zero value.
            ExpressionKind::Type(Type::Map(values)) => {
                Value::map(self.zero(values, scope, origin.line))
            }
            ExpressionKind::Type(Type::List(items)) => {
                Value::list([self.zero(items, scope, origin.line)])
            }
            ExpressionKind::Type(kind) | ExpressionKind::Zero(kind) => {
                self.zero(kind, scope, origin.line)
            }
            ExpressionKind::Literal(None, _) => origin.unknown("a literal of an unknown type"),
            ExpressionKind::Unsupported(kind) => {
                origin.unknown(format!("the {}", kind.replace('_', " ")))
            }
        })
    }

    pub(super) fn evaluate_all(
        &self,
        expressions: &[Expression],
        scope: &Scope,
    ) -> Result<Vec<Value>, Halt> {
        let mut values = Vec::new();
        for expression in expressions {
            match self.evaluate(expression, scope)? {
                Value::Tuple(results) => values.extend_from_slice(&results),
                value => values.push(value),
            }
        }
        Ok(values)
    }

    /// Evaluates the right side of an assignment to `count` targets.
    pub(super) fn evaluate_for(
        &self,
        count: usize,
        expressions: &[Expression],
        scope: &Scope,
    ) -> Result<Vec<Value>, Halt> {
        let [only] = expressions else {
            return self.evaluate_all(expressions, scope);
        };
        let origin = scope.at(only.line);
        let mut values = match &only.kind {
            ExpressionKind::Index(operand, key) if count == 2 => {
                let operand = self.evaluate(operand, scope)?;
                let (value, is_there) = self.index(&operand, &self.evaluate(key, scope)?, &origin);
                return Ok(vec![value, is_there]);
            }
            _ => self.evaluate_all(expressions, scope)?,
        };
        // Every result of a call that cannot be followed is unknown, and so is the success of a type assertion.
        let gap = values.first().and_then(Value::gap);
        let gap = gap.unwrap_or_else(|| origin.gap("the second result of this expression"));
        values.resize(count, Value::Unknown(gap));
        Ok(values)
    }

    /// The storage of a local variable, or of a declaration in the file's package.
    pub(super) fn variable(&self, name: &Name, scope: &Scope) -> Result<Option<Cell>, Halt> {
        if let Some(cell) = scope.cell(name) {
            return Ok(Some(cell.clone()));
        }
        if builtins::is_built_in(name) {
            return Ok(None);
        }
        let declared = self.find(&scope.home, name);
        declared.map(|declared| self.global(declared)).transpose()
    }

    fn name(&self, name: &Name, scope: &Scope, origin: &Origin) -> Result<Value, Halt> {
        if let Some(cell) = self.variable(name, scope)? {
            return Ok(cell.borrow().clone());
        }
        Ok(match &**name {
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            "nil" => Value::Nil,
            _ => foreign("", name, None, origin),
        })
    }

    /// A member of an imported package.
    fn imported(&self, package: &Name, name: &Name, origin: &Origin) -> Result<Value, Halt> {
        if let Some(declared) = self.find_imported(package, name) {
            return Ok(self.global(declared)?.borrow().clone());
        }
        let constant = self.library.constant(package, name);
        Ok(constant.unwrap_or_else(|| foreign(package, name, None, origin)))
    }

    /// Evaluates what stands before `.name`. A method that takes a pointer is given the address of a variable.
    fn receiver(&self, operand: &Expression, name: &str, scope: &Scope) -> Result<Value, Halt> {
        let value = self.evaluate(operand, scope)?;
        if let (Value::Typed(..), ExpressionKind::Name(variable)) = (&value, &operand.kind)
            && let Some(Value::Function(method)) = self.method(&value, name)
            && matches!(method.function.parameters[0].kind, Type::Pointer(_))
            && let Some(cell) = self.variable(variable, scope)?
        {
            return Ok(Value::Pointer(cell));
        }
        Ok(value)
    }

    /// A field or a method of a value.
    pub(super) fn select(&self, operand: &Value, name: &Name, origin: &Origin) -> Value {
        if let Some(method) = self.method(operand, name) {
            return method;
        }
        let target = operand.pointee();
        match target.plain() {
            Value::Struct(own) if let Some(field) = own.fields.get(name) => field.clone(),
            Value::Unknown(_) => target,
            _ => match self.library.member(&target, name, origin) {
                Some(member) => member,
                None => foreign("", name, Some(operand.clone()), origin),
            },
        }
    }

    /// A method that the repository declares for the value's type, bound to that value.
    pub(super) fn method(&self, receiver: &Value, name: &str) -> Option<Value> {
        let Value::Typed(kind, _) = receiver.pointee() else {
            return None;
        };
        let declared = self.find(&kind.home, &format!("{}.{name}", kind.name).into())?;
        let Declaration::Function(function) = declared.declaration else {
            return None;
        };
        Some(Value::Function(Rc::new(Closure {
            function,
            scope: Scope::of_file(&declared.home),
            receiver: Some(receiver.clone()),
        })))
    }

    /// An element of a collection, and whether the collection has it.
    fn index(&self, collection: &Value, key: &Value, origin: &Origin) -> (Value, Value) {
        let of_library = key
            .text()
            .and_then(|key| self.library.member(collection, key, origin));
        match (of_library, collection.plain()) {
            (Some(element), _) => (element, true.into()),
            // The brackets hold the type argument of a generic function.
            (_, Value::Function(_)) => (collection.clone(), true.into()),
            _ => operators::index(collection, key, origin),
        }
    }

    fn call_expression(
        &self,
        function: &Expression,
        arguments: &[Expression],
        spreads: bool,
        scope: &Scope,
    ) -> Result<Value, Halt> {
        let origin = scope.at(function.line);
        if let (ExpressionKind::Type(kind), [value]) = (&function.kind, arguments) {
            return Ok(self.convert(kind, &self.evaluate(value, scope)?, scope, &origin));
        }
        let callee = self.evaluate(function, scope)?;
        let mut values = self.evaluate_all(arguments, scope)?;
        if spreads && let Some(list) = values.pop() {
            match list.items() {
                Some(items) => values.extend_from_slice(items),
                None => return Ok(operators::unknown_from(&[&list], "this list", &origin)),
            }
        }
        self.call(&callee, &values, &origin)
    }
}

/// The import path of the package that an expression names. `None` if the expression is anything else.
fn package_of<'s>(expression: &Expression, scope: &'s Scope) -> Option<&'s Name> {
    match &expression.kind {
        ExpressionKind::Name(name) if scope.cell(name).is_none() => scope.home.imported(name),
        _ => None,
    }
}

fn foreign(package: &str, name: &Name, receiver: Option<Value>, origin: &Origin) -> Value {
    Value::Foreign(Rc::new(Foreign {
        package: package.into(),
        name: name.clone(),
        receiver,
        origin: origin.clone(),
    }))
}
