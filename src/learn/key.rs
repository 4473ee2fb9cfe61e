//! The parts of an object's key, and where the call that made the object holds them.

use serde_json::{Value, json};

use super::path::{exact, nodes};

#[derive(Clone)]
pub struct KeyPart {
    pub name: String,
    pub value: String,
    /// The expression that picks the part, from a resource's attributes or from a call's [`exchange`].
    pub source: String,
}

impl KeyPart {
    pub fn placeholder(&self) -> String {
        format!("{{{{ {} }}}}", self.name)
    }
}

/// A call's request and response, as the `created` of a catalog entry sees them.
pub fn exchange(request: &Value, response: &Value) -> Value {
    json!({ "request": request, "answer": response })
}

/// The JMESPath expression that picks `text` from an [`exchange`], or `None` if the text is not there. A member of the
/// request is preferred, then a member of the response, and then the last segment of a path or an ARN.
pub fn in_exchange(exchange: &Value, text: &str) -> Option<String> {
    let all = nodes(exchange);
    let whole_value = all
        .iter()
        .filter(|(_, value)| *value == text)
        .map(|(path, _)| exact(path))
        .min_by_key(|expression| expression.starts_with("answer"));
    if whole_value.is_some() {
        return whole_value;
    }
    for (path, value) in &all {
        let Some(whole) = value.as_str() else {
            continue;
        };
        for separator in ['/', ':'] {
            if let Some((_, last)) = whole.rsplit_once(separator)
                && last == text
            {
                return Some(format!("split({}, '{separator}')[-1]", exact(path)));
            }
        }
    }
    None
}
