//! Stands in for the rest of Go's standard library that tests use, and for a few small packages that are as common.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;

use super::StandIns;
use crate::go::{Call, Halt, Machine, Origin, Term, Value, format};

/// The name of the term for a compiled regular expression. Its argument is the pattern.
pub const PATTERN: &str = "regexp.Regexp";
/// The name of the term for a `strings.Builder` or a `bytes.Buffer`. Its argument points to the text so far.
const BUFFER: &str = "strings.Builder";
/// The name of the term for an error. Its argument, if it has one, is its message.
pub(super) const ERROR: &str = "error";
const ONCE: &str = "sync.Once";

pub(super) fn constant(package: &str, name: &str) -> Option<Value> {
    match (package, name) {
        ("net/http", _) => Some(name.strip_prefix("Method")?.to_uppercase().into()),
        _ => None,
    }
}

pub(super) fn zero(package: &str, name: &str, origin: &Origin) -> Option<Value> {
    match (package, name) {
        ("strings", "Builder") | ("bytes", "Buffer") => {
            Some(origin.term(BUFFER, vec![Value::from("").pointer()]))
        }
        ("sync", "Once") => Some(origin.term(ONCE, Vec::new())),
        _ => None,
    }
}

impl StandIns<'_> {
    pub(super) fn call_standard(
        &self,
        machine: &Machine<'_>,
        call: &Call<'_>,
    ) -> Result<Option<Value>, Halt> {
        let Call {
            arguments, origin, ..
        } = *call;
        let first_text = || arguments.first()?.text();
        Ok(match (&*call.callee.written(), arguments) {
            ("fmt.Sprintf", _) => format::sprintf(machine, arguments, origin)?.map(Value::from),
            ("fmt.Sprint", _) => format::sprint(machine, arguments, origin)?.map(Value::from),
            ("fmt.Fprintf", [buffer, rest @ ..]) => {
                format::sprintf(machine, rest, origin)?.and_then(|text| write(buffer, &text))
            }
            ("fmt.Fprint", [buffer, rest @ ..]) => {
                format::sprint(machine, rest, origin)?.and_then(|text| write(buffer, &text))
            }
            ("fmt.Errorf", _) => {
                let message = format::sprintf(machine, arguments, origin)?;
                Some(origin.term(ERROR, Vec::from_iter(message.map(Value::from))))
            }
            ("errors.New", _) => Some(origin.term(ERROR, arguments.to_vec())),
            // These helpers of AWS's SDKs turn a value into a pointer, and back.
            ("aws.String" | "aws.Bool" | "aws.Int32" | "aws.Int64", [value]) => {
                Some(value.clone().pointer())
            }
            ("aws.StringValue" | "aws.ToString", [pointer @ Value::Pointer(_)]) => {
                Some(pointer.pointee())
            }
            ("net.JoinHostPort", [host, port]) => host
                .text()
                .zip(port.text())
                .map(|(host, port)| format!("{host}:{port}").into()),
            (
                "fmt.Print" | "fmt.Printf" | "fmt.Println" | "log.Print" | "log.Printf"
                | "log.Println",
                _,
            ) => Some(Value::Nil),
            ("os.Getenv", [name]) => self.variable(name, origin).map(|(value, _)| value),
            ("os.LookupEnv", [name]) => self
                .variable(name, origin)
                .map(|(value, is_set)| Value::pair(value, is_set)),
            ("os.Setenv" | "os.Unsetenv", _) => Some(self.set_variable(call)?),
            ("testing.Short", _) => Some(false.into()),
            ("regexp.MustCompile" | "regexache.MustCompile", _) => {
                Some(origin.term(PATTERN, arguments.to_vec()))
            }
            ("regexp.Compile", _) => Some(Value::pair(
                origin.term(PATTERN, arguments.to_vec()),
                Value::Nil,
            )),
            ("regexp.QuoteMeta", _) => first_text().map(|text| regex::escape(text).into()),
            ("filepath.Join" | "path.Join", _) => joined_path(arguments),
            ("slices.Contains", [items, wanted]) => contains(items, wanted),
            ("json.Marshal", [value]) => {
                json_of(value).map(|json| Value::pair(marshalled(&json), Value::Nil))
            }
            _ => None,
        })
    }
}

/// Calls a method of a variable of the standard library, such as `base64.StdEncoding`.
pub(super) fn call_on_variable(variable: &str, call: &Call<'_>) -> Option<Value> {
    match (variable, &*call.callee.name, call.arguments) {
        ("base64.StdEncoding", "EncodeToString", [bytes]) => {
            Some(STANDARD.encode(bytes.text()?).into())
        }
        _ => None,
    }
}

pub(super) fn call_method(
    machine: &Machine<'_>,
    receiver: &Value,
    term: &Term,
    call: &Call<'_>,
) -> Result<Option<Value>, Halt> {
    Ok(match (&*term.name, &*call.callee.name, call.arguments) {
        (ONCE, "Do", [function]) => Some(machine.call(function, &[], call.origin)?),
        (BUFFER, "String" | "Bytes", []) | (PATTERN, "String", []) | (ERROR, "Error", []) => {
            term.arguments.first().map(Value::pointee)
        }
        (BUFFER, "WriteString" | "Write", [text]) => {
            machine.spend_on_text(
                term.arguments[0].pointee().text().map_or(0, str::len),
                call.origin,
            )?;
            text.text().and_then(|text| write(receiver, text))
        }
        _ => None,
    })
}

/// Adds a text to a buffer. Returns `None` if the value is not a buffer, or if what it holds is unknown.
fn write(buffer: &Value, added: &str) -> Option<Value> {
    let Value::Term(term) = buffer.pointee() else {
        return None;
    };
    let (BUFFER, [Value::Pointer(content)]) = (&*term.name, &term.arguments[..]) else {
        return None;
    };
    let longer = format!("{}{added}", content.borrow().text()?);
    content.replace(longer.into());
    Some(Value::pair(added.len() as i64, Value::Nil))
}

fn joined_path(parts: &[Value]) -> Option<Value> {
    let parts: Option<Vec<_>> = parts.iter().map(Value::text).collect();
    let parts = parts?.into_iter().filter(|part| !part.is_empty());
    Some(
        parts
            .map(|part| part.trim_end_matches('/'))
            .join("/")
            .into(),
    )
}

fn contains(items: &Value, wanted: &Value) -> Option<Value> {
    let keys: Option<Vec<_>> = items.items()?.iter().map(Value::key).collect();
    Some(keys?.contains(&wanted.key()?).into())
}

/// A scalar, a list of scalars, or a map of either, as JSON. Go writes a map's keys in order.
fn json_of(value: &Value) -> Option<serde_json::Value> {
    let Value::Map(_) = value.plain() else {
        return flat_json_of(value);
    };
    let mut members = Vec::new();
    for (key, member) in value.entries()? {
        members.push((key.key()?.to_string(), flat_json_of(&member)?));
    }
    members.sort_by(|(first, _), (second, _)| first.cmp(second));
    Some(members.into_iter().collect())
}

/// Go escapes the characters that are special in HTML.
fn marshalled(json: &serde_json::Value) -> String {
    json.to_string()
        .replace('<', "\\u003c")
        .replace('>', "\\u003e")
        .replace('&', "\\u0026")
}

fn flat_json_of(value: &Value) -> Option<serde_json::Value> {
    match value.plain() {
        Value::List(items) => items.iter().map(Value::scalar).collect(),
        _ => value.scalar(),
    }
}
