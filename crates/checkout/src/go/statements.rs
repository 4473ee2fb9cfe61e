//! Runs statements.

use super::machine::{Halt, Machine, Scope};
use super::operators;
use super::repository::Declared;
use super::syntax::{
    Declaration, Expression, ExpressionKind, Function, Name, Statement, StatementKind, Type,
};
use super::value::Value;

/// The names of the calls that end a test, or mark it as failed, start with one of these.
const GIVING_UP: [&str; 5] = ["Fatal", "Skip", "Error", "Fail", "panic"];

/// Where control goes after a statement.
pub(super) enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
}

/// The function whose statements are running.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub function: &'a Function,
    /// The scope as it was when the current block began.
    pub start: &'a Scope,
}

impl Machine<'_> {
    /// Runs statements, which add their declarations to `scope`.
    pub(super) fn run(
        &self,
        statements: &[Statement],
        scope: &mut Scope,
        frame: Frame<'_>,
    ) -> Result<Flow, Halt> {
        for statement in statements {
            self.spend(1, || scope.at(statement.line))?;
            let flow = self.statement(statement, scope, frame)?;
            if !matches!(flow, Flow::Next) {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    /// Runs statements in a scope of their own.
    fn block(&self, body: &[Statement], outer: &Scope, frame: Frame<'_>) -> Result<Flow, Halt> {
        let frame = Frame {
            start: outer,
            ..frame
        };
        self.deeper(|| self.run(body, &mut outer.clone(), frame))
    }

    fn statement(
        &self,
        statement: &Statement,
        scope: &mut Scope,
        frame: Frame<'_>,
    ) -> Result<Flow, Halt> {
        match &statement.kind {
            StatementKind::Expression(expression) => {
                self.evaluate(expression, scope)?;
            }
            StatementKind::Declare(names, values) => {
                let values = self.evaluate_for(names.len(), values, scope)?;
                for (name, value) in names.iter().zip(values) {
                    // `:=` assigns to a name that its own block has already declared.
                    match scope.cell(name) {
                        Some(cell) if scope.has_declared_since(frame.start, name) => {
                            cell.replace(value);
                        }
                        _ => scope.declare(name, value),
                    }
                }
            }
            StatementKind::Assign(targets, values) => {
                let values = self.evaluate_for(targets.len(), values, scope)?;
                for (target, value) in targets.iter().zip(values) {
                    self.assign(target, value, scope)?;
                }
            }
            StatementKind::DeclareType(name, kind) => {
                let declared = Declared {
                    name: name.clone(),
                    declaration: Declaration::Type(kind.clone()),
                    home: scope.home.clone(),
                };
                scope.declare(name, Value::Type(declared.into()));
            }
            StatementKind::Return(values) => {
                return Ok(Flow::Return(self.results(values, scope, frame.function)?));
            }
            StatementKind::Block(body) => return self.block(body, scope, frame),
            StatementKind::If {
                condition,
                then,
                otherwise,
            } => {
                let body = match self.condition(condition, scope) {
                    Ok(true) => then,
                    Ok(false) => otherwise,
                    // What cannot be known is taken to go well, so `if err != nil { t.Fatal(err) }` is passed over.
                    Err(Halt::Gap(_)) if gives_up(then, frame.function) => otherwise,
                    Err(Halt::Gap(_)) if gives_up(otherwise, frame.function) => then,
                    Err(halt) => return Err(halt),
                };
                return self.block(body, scope, frame);
            }
            StatementKind::While {
                condition,
                after,
                body,
            } => loop {
                self.spend(1, || scope.at(statement.line))?;
                if let Some(condition) = condition
                    && !self.condition(condition, scope)?
                {
                    break;
                }
                match self.block(body, scope, frame)? {
                    Flow::Break => break,
                    Flow::Return(result) => return Ok(Flow::Return(result)),
                    Flow::Next | Flow::Continue => self.block(after, scope, frame)?,
                };
            },
            StatementKind::Range { names, over, body } => {
                return self.range(names, over, body, scope, frame);
            }
            StatementKind::Switch { subject, arms } => {
                let body = self.chosen_arm(subject.as_ref(), arms, scope)?;
                return match self.block(body, scope, frame)? {
                    Flow::Break => Ok(Flow::Next),
                    flow => Ok(flow),
                };
            }
            StatementKind::Break => return Ok(Flow::Break),
            StatementKind::Continue => return Ok(Flow::Continue),
            StatementKind::Unsupported(kind) => {
                let construct = format!("the {}", kind.replace('_', " "));
                return Err(scope.at(statement.line).gap(construct).into());
            }
        }
        Ok(Flow::Next)
    }

    fn condition(&self, condition: &Expression, scope: &Scope) -> Result<bool, Halt> {
        let value = self.evaluate(condition, scope)?;
        value
            .boolean()
            .ok_or_else(|| Halt::Gap(value.gap_or("this condition", &scope.at(condition.line))))
    }

    /// What a `return` gives. With no values of its own, it gives the function's named results.
    fn results(
        &self,
        expressions: &[Expression],
        scope: &Scope,
        function: &Function,
    ) -> Result<Value, Halt> {
        let mut values = self.evaluate_all(expressions, scope)?;
        if values.is_empty() {
            let named = function.results.iter();
            let cells = named.filter_map(|result| scope.cell(&result.name));
            values.extend(cells.map(|cell| cell.borrow().clone()));
        }
        Ok(match &values[..] {
            [] => Value::Nil,
            [only] => only.clone(),
            _ => Value::Tuple(values.into()),
        })
    }

    fn range(
        &self,
        names: &[Name],
        over: &Expression,
        body: &[Statement],
        scope: &Scope,
        frame: Frame<'_>,
    ) -> Result<Flow, Halt> {
        let origin = scope.at(over.line);
        let collection = self.evaluate(over, scope)?;
        if let Some(count) = collection.integer() {
            self.spend(count.try_into().unwrap_or(0), || origin.clone())?;
        }
        let Some(turns) = turns_of(&collection) else {
            return Err(collection.gap_or("this range", &origin).into());
        };
        for (key, item) in turns {
            if let Some(gap) = key.gap() {
                return Err(gap.into());
            }
            self.spend(1, || origin.clone())?;
            let mut inner = scope.clone();
            for (name, value) in names.iter().zip([key, item]) {
                inner.declare(name, value);
            }
            match self.block(body, &inner, frame)? {
                Flow::Break => break,
                Flow::Return(result) => return Ok(Flow::Return(result)),
                Flow::Next | Flow::Continue => {}
            }
        }
        Ok(Flow::Next)
    }

    /// The statements of the first arm of a `switch` that matches, or else those of its default.
    fn chosen_arm<'s>(
        &self,
        subject: Option<&Expression>,
        arms: &'s [(Vec<Expression>, Vec<Statement>)],
        scope: &Scope,
    ) -> Result<&'s [Statement], Halt> {
        let subject = match subject {
            Some(subject) => self.evaluate(subject, scope)?,
            None => Value::Bool(true),
        };
        for (choices, body) in arms {
            for choice in choices {
                let origin = scope.at(choice.line);
                let choice = self.evaluate(choice, scope)?;
                match operators::binary("==", &subject, &choice, &origin) {
                    Value::Bool(true) => return Ok(body),
                    Value::Unknown(gap) => return Err(gap.into()),
                    _ => {}
                }
            }
        }
        let default = arms.iter().find(|(choices, _)| choices.is_empty());
        Ok(default.map_or(&[], |(_, body)| body))
    }

    /// Stores a value in a variable, a field, an element, or the target of a pointer.
    fn assign(&self, target: &Expression, value: Value, scope: &Scope) -> Result<(), Halt> {
        let (container, key) = match &target.kind {
            ExpressionKind::Name(name) => {
                if let Some(cell) = self.variable(name, scope)? {
                    cell.replace(value);
                }
                return Ok(());
            }
            ExpressionKind::Unary("*", pointer) => {
                if let Value::Pointer(cell) = self.evaluate(pointer, scope)?.plain() {
                    cell.replace(value);
                }
                return Ok(());
            }
            ExpressionKind::Select(container, field) => (container, Value::Text(field.clone())),
            ExpressionKind::Index(container, key) => (container, self.evaluate(key, scope)?),
            // The container was the result of a call, which no variable holds.
            _ => return Ok(()),
        };
        let origin = scope.at(target.line);
        let old = self.evaluate(container, scope)?;
        // Go shares a slice with the caller that passed it, and here each has a copy.
        if let (Value::List(items), ExpressionKind::Name(_)) = (old.plain(), &container.kind)
            && self.is_passed(items)
        {
            return Err(Halt::Unreadable(
                origin.gap("a write to a slice that was passed"),
            ));
        }
        let new = operators::with_member(&old.pointee(), &key, value, &origin);
        self.spend_on(&new, &origin)?;
        match old.plain() {
            Value::Pointer(cell) => {
                cell.replace(new);
                Ok(())
            }
            _ => self.assign(container, new, scope),
        }
    }
}

/// The key and the item of each turn of a `range`. `None` if the collection is not known.
fn turns_of(collection: &Value) -> Option<Vec<(Value, Value)>> {
    if let Some(items) = collection.items() {
        return Some((0..).map(Value::Integer).zip(items.to_vec()).collect());
    }
    if let Some(count) = collection.integer() {
        return Some((0..count).map(|turn| (turn.into(), Value::Nil)).collect());
    }
    collection.entries()
}

/// Whether a block ends by failing or skipping the test, or by returning an error.
fn gives_up(block: &[Statement], function: &Function) -> bool {
    let returns_error = function.results.last().is_some_and(
        |result| matches!(&result.kind, Type::Named { name, .. } if **name == *"error"),
    );
    match block.last().map(|statement| &statement.kind) {
        Some(StatementKind::Expression(Expression {
            kind: ExpressionKind::Call { function, .. },
            ..
        })) => match &function.kind {
            ExpressionKind::Select(_, name) | ExpressionKind::Name(name) => {
                GIVING_UP.iter().any(|start| name.starts_with(start))
            }
            _ => false,
        },
        Some(StatementKind::Return(values)) if returns_error => values.last().is_some_and(is_error),
        // A test may return after it has reported its failure.
        Some(StatementKind::Return(_)) => gives_up(&block[..block.len() - 1], function),
        _ => false,
    }
}

/// Whether an expression of the type `error` is surely not nil: a variable, or a call that makes an error.
fn is_error(expression: &Expression) -> bool {
    match &expression.kind {
        ExpressionKind::Name(name) => **name != *"nil",
        ExpressionKind::Call { function, .. } => {
            matches!(&function.kind, ExpressionKind::Select(_, name) if ["Errorf", "New", "Error"].contains(&&**name))
        }
        _ => false,
    }
}
