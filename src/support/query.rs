//! JMESPath, the AWS CLI's `--query` language, for picking values out of answers and state.

use std::sync::LazyLock;

use jmespath::functions::{ArgumentType, CustomFunction, Signature};
use jmespath::{Context, Rcvar, Runtime, Variable};
use serde_json::Value;

use super::yaml::Node;
use stackquake_judge::support::Problem;

/// The parser recurses, so the length of an expression bounds its use of the stack.
const LONGEST: usize = 400;

/// JMESPath's own functions, and `split(text, separator)`, which takes an id or an ARN apart.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let split = |arguments: &[Rcvar], _: &mut Context<'_>| {
        let [text, separator] =
            [0, 1].map(|at| arguments[at].as_string().map_or("", String::as_str));
        Ok(Variable::Array(
            text.split(separator)
                .map(|part| Variable::String(part.into()).into())
                .collect(),
        )
        .into())
    };
    let (mut runtime, signature) = (
        Runtime::new(),
        Signature::new(vec![ArgumentType::String; 2], None),
    );
    runtime.register_builtin_functions();
    runtime.register_function(
        "split",
        Box::new(CustomFunction::new(signature, Box::new(split))),
    );
    runtime
});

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

    /// For an expression that has passed `parse`, and has since grown only in its strings.
    pub fn compile(text: &str) -> Result<Self, Problem> {
        RUNTIME.compile(text).map(Self).map_err(|error| {
            Problem::new(format!(
                "`{text}` is not a JMESPath expression: {}",
                error.reason
            ))
            .hint("write `Role.Tags[0].Value`, and put a key with `-` in double quotes")
        })
    }

    /// Null where the value has nothing at that path, or a function meets the wrong type.
    pub fn pick(&self, value: &Value) -> Value {
        self.0
            .search(value)
            .ok()
            .and_then(|found| serde_json::to_value(&*found).ok())
            .unwrap_or_default()
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// The member names that the expression starts with: `a.b[0].c` gives `a`, `b`, `c`.
    pub fn leading_path(&self) -> Vec<&str> {
        let name = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let mut path = Vec::new();
        for part in self.as_str().split('.') {
            let (member, index) = part.split_once('[').unwrap_or((part, "]"));
            if !name(member) {
                break;
            }
            path.push(member);
            let is_index = |index: &str| index.chars().all(|c| c.is_ascii_digit() || c == '*');
            if !index.strip_suffix(']').is_some_and(is_index) {
                break;
            }
        }
        path
    }
}
