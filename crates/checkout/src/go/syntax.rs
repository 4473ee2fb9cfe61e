//! The part of Go's syntax that tests are built from. Any other construct is kept as `Unsupported`, with its name.

use std::rc::Rc;

pub type Name = Rc<str>;

/// One source file.
#[derive(Default)]
pub struct File {
    pub package: String,
    pub imports: Vec<Import>,
    /// A method is declared under the name `Type.method`.
    pub declarations: Vec<(Name, Declaration)>,
    /// The first line that is not valid Go. The declarations that have no such line are kept.
    pub invalid_line: Option<u32>,
}

pub struct Import {
    /// The name by which the file refers to the package.
    pub name: String,
    pub path: Name,
}

#[derive(Clone)]
pub enum Declaration {
    Function(Rc<Function>),
    /// A constant or a variable. `iota` is its position in its group of constants.
    Value {
        value: Rc<Expression>,
        iota: i64,
    },
    Type(Rc<Type>),
}

pub struct Function {
    pub name: Name,
    pub line: u32,
    /// A method's receiver is its first parameter.
    pub parameters: Vec<Parameter>,
    pub results: Vec<Parameter>,
    /// The last parameter takes all the arguments that are left.
    pub is_variadic: bool,
    pub body: Vec<Statement>,
    /// The variables that the body assigns to, directly or through a pointer, a field or an index.
    pub assigned: Vec<Name>,
    /// The names that the body uses. A name of another package is written `package.Name`.
    pub mentioned: Vec<Name>,
}

#[derive(Clone)]
pub struct Parameter {
    /// The name is `_` if the source gives none.
    pub name: Name,
    pub kind: Type,
}

#[derive(Clone)]
pub enum Type {
    Named {
        package: Option<Name>,
        name: Name,
    },
    Pointer(Rc<Type>),
    /// A slice or an array, with the type of its elements.
    List(Rc<Type>),
    /// A map, with the type of its values.
    Map(Rc<Type>),
    Struct(Rc<[Parameter]>),
    /// An interface, a function or a channel. The zero value of each is nil.
    Other,
}

pub struct Statement {
    pub line: u32,
    pub kind: StatementKind,
}

pub enum StatementKind {
    Expression(Expression),
    /// `a, b := c, d`, or a `var` or `const` declaration.
    Declare(Vec<Name>, Vec<Expression>),
    /// `a, b = c, d`. An assignment such as `a += b` is written out as `a = a + b`.
    Assign(Vec<Expression>, Vec<Expression>),
    DeclareType(Name, Rc<Type>),
    Return(Vec<Expression>),
    /// Statements that have a scope of their own.
    Block(Vec<Statement>),
    If {
        condition: Expression,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// A `for` loop with no `range`. `after` runs after each turn.
    While {
        condition: Option<Expression>,
        after: Vec<Statement>,
        body: Vec<Statement>,
    },
    Range {
        names: Vec<Name>,
        over: Expression,
        body: Vec<Statement>,
    },
    /// A `switch`. The arm that has no values is its default.
    Switch {
        subject: Option<Expression>,
        arms: Vec<(Vec<Expression>, Vec<Statement>)>,
    },
    Break,
    Continue,
    Unsupported(&'static str),
}

pub struct Expression {
    pub line: u32,
    pub kind: ExpressionKind,
}

impl Expression {
    /// The variable that an assignment to this expression changes or goes through.
    pub fn variable(&self) -> Option<&Name> {
        match &self.kind {
            ExpressionKind::Name(name) => Some(name),
            ExpressionKind::Select(inner, _)
            | ExpressionKind::Index(inner, _)
            | ExpressionKind::Unary(_, inner) => inner.variable(),
            _ => None,
        }
    }
}

pub enum ExpressionKind {
    Text(Rc<str>),
    Integer(i64),
    Float(f64),
    Name(Name),
    /// `operand.name`
    Select(Box<Expression>, Name),
    Index(Box<Expression>, Box<Expression>),
    Slice {
        operand: Box<Expression>,
        start: Option<Box<Expression>>,
        end: Option<Box<Expression>>,
    },
    Call {
        function: Box<Expression>,
        arguments: Vec<Expression>,
        /// The last argument is a list that is followed by `...`.
        spreads: bool,
    },
    Unary(&'static str, Box<Expression>),
    Binary(&'static str, Box<Expression>, Box<Expression>),
    /// `Type{...}`. The type is left out inside another literal, which then implies it.
    Literal(Option<Type>, Vec<Element>),
    Function(Rc<Function>),
    /// `operand.(Type)`
    Assertion(Box<Expression>),
    /// A type where a value may stand, as in `make([]string, 0)` and `[]byte(text)`.
    Type(Type),
    /// The zero value of a type, which a variable has if its declaration gives no value.
    Zero(Type),
    Unsupported(&'static str),
}

/// One element of a composite literal.
pub struct Element {
    pub key: Option<Expression>,
    pub value: Expression,
}
