//! JMESPath, the AWS CLI's `--query` language, for picking values out of responses and state.

use std::sync::LazyLock;

use jmespath::functions::{ArgumentType, CustomFunction, Signature};
use jmespath::{Context, JmespathError, Rcvar, Runtime, Variable};
use serde_json::Value;
use stackquake_judge::support::Problem;

use super::yaml::Node;

/// The parser recurses, so the length of an expression bounds its use of the stack.
const LONGEST: usize = 400;

/// JMESPath's own functions, and `split(text, separator)`, which takes an id or an ARN apart.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut runtime = Runtime::new();
    let signature = Signature::new(vec![ArgumentType::String; 2], None);
    runtime.register_builtin_functions();
    runtime.register_function(
        "split",
        Box::new(CustomFunction::new(signature, Box::new(split))),
    );
    runtime
});

/// Carries out `split(text, separator)`. The runtime has already checked that there are two strings.
fn split(arguments: &[Rcvar], _: &mut Context<'_>) -> Result<Rcvar, JmespathError> {
    let text = arguments[0].as_string().map_or("", String::as_str);
    let separator = arguments[1].as_string().map_or("", String::as_str);
    let parts = text
        .split(separator)
        .map(|part| Rcvar::new(Variable::String(part.into())));
    Ok(Rcvar::new(Variable::Array(parts.collect())))
}

#[derive(Clone, Debug)]
pub struct Query(jmespath::Expression<'static>);

impl Query {
    pub fn read(node: &Node) -> Result<Self, Problem> {
        Self::parse(node.text()?).map_err(|problem| problem.at(node.place()))
    }

    pub fn parse(text: &str) -> Result<Self, Problem> {
        if text.len() > LONGEST {
            return Err(Problem::new(format!(
                "a path is longer than the limit of {LONGEST} bytes"
            )));
        }
        Self::compile(text)
    }

    /// Parses with no limit on length. This is for an expression that has passed `parse`, and has since grown only
    /// in its strings.
    pub fn compile(text: &str) -> Result<Self, Problem> {
        RUNTIME.compile(text).map(Self).map_err(|error| {
            Problem::new(format!(
                "`{text}` is not a JMESPath expression: {}",
                error.reason
            ))
            .hint("write `Role.Tags[0].Value`, and put a key with `-` in double quotes")
        })
    }

    /// Evaluates the query on a value. Gives null if there is nothing at the path, or a function meets the wrong type.
    pub fn pick(&self, value: &Value) -> Value {
        match self.0.search(value) {
            Ok(found) => serde_json::to_value(&*found).unwrap_or_default(),
            Err(_) => Value::Null,
        }
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// The member names that the expression starts with: `a.b[0].c` gives `a`, `b`, `c`. The list ends before a part
    /// that is not a plain name, and after a name that has a filter or a slice.
    pub fn leading_path(&self) -> Vec<&str> {
        let mut path = Vec::new();
        for part in self.as_str().split('.') {
            // A part with no brackets is treated as having an empty index, which passes the test below.
            let (member, index) = part.split_once('[').unwrap_or((part, "]"));
            if !is_member_name(member) {
                break;
            }
            path.push(member);
            if !index.strip_suffix(']').is_some_and(is_index) {
                break;
            }
        }
        path
    }
}

fn is_member_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether the text between brackets is a plain index or a wildcard, and not a filter or a slice.
fn is_index(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || c == '*')
}
