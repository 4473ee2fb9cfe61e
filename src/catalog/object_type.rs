//! One type of cloud object: how it is created, read and deleted, and which resources hold it.
//!
//! A key has one or more named *parts*. A `Request` is a call whose parameters have placeholders, such as `{{ name }}`,
//! for those parts. A `Query` is a JMESPath expression. A *holder* is a resource type that manages or lists the object.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;

use crate::api::{ApiError, is_not_found};
use crate::model::ObjectId;
use crate::support::{Query, plain_text, template};

/// How long a real cloud's reads may miss a write, for a type that says nothing else.
pub const USUAL_LAG: Duration = Duration::from_secs(30);

pub struct ObjectType {
    pub name: String,
    pub global: bool,
    /// The caller chooses a name that finds the object again.
    pub named: bool,
    /// The names of the key's parts, in order.
    pub parts: Vec<String>,
    pub created: Vec<Creation>,
    pub read: Read,
    pub delete: Option<Request>,
    /// Pairs each attribute in state with the query that finds its value in the cloud object.
    pub values: Vec<(String, Query)>,
    /// The resource types that can manage such an object, by their names.
    pub holders: BTreeMap<String, Holder>,
    pub handlers: Option<Arc<Handlers>>,
    /// What must be deleted before the object can be.
    pub contents: Vec<Content>,
    /// The calls that make the object ready for its delete, such as one that disables it.
    pub prepare: Vec<Request>,
    /// The read whose response fills `{{ value.PATH }}` in `prepare` and `delete`, as with an ETag.
    pub revision: Option<Fetch>,
    /// Listings of the ids of what the cloud makes together with the object.
    pub companions: Vec<Fetch>,
    /// How long a real cloud's reads may miss the object's create or delete.
    pub lag: Duration,
    pub tagging: Option<Tagging>,
    /// The entry as it was written, so that a journal can be swept without the suite.
    pub source: Value,
}

pub struct Content {
    pub list: Fetch,
    /// The call that deletes one listed item, which it is given as `{{ value }}`.
    pub delete: Request,
}

/// How a run marks an object as it creates it, and finds it again by that mark.
pub struct Tagging {
    /// Merged into the parameters of the first `created` call.
    pub add: Value,
    /// Picks the keys of all objects of the type.
    pub list: Fetch,
    /// Gives the object's tags, if its own `read` does not.
    pub read: Option<Fetch>,
    /// The call that replaces all of the object's tags, with the run's tag alone in it.
    pub set: Option<Request>,
}

/// How the local Cloud Control and CloudFormation act on a type. They create it by its first `created` call.
pub struct Handlers {
    pub type_name: String,
    /// The property that holds the key, which has one part.
    pub identifier: String,
    pub read: Fetch,
    /// The call that lists the keys of all objects of the type.
    pub list: Option<Fetch>,
    pub properties: IndexMap<String, Property>,
}

pub struct Property {
    /// The property's type, as JSON Schema names it.
    pub kind: &'static str,
    pub required: bool,
    /// Whether a value is generated when the caller gives none, as for a name.
    pub generated: bool,
    /// The property's name in the call that creates the object. With none, it is set afterwards.
    pub param: Option<String>,
    /// `at` finds the value in the object, or `read` fetches it. With neither, the property is write-only.
    pub at: Option<Query>,
    pub read: Option<Fetch>,
    pub update: Option<Request>,
    /// `add` and `remove` are called for each item of a list. Without `add`, `remove` unsets the value.
    pub add: Option<Request>,
    pub remove: Option<Request>,
}

impl Property {
    pub fn is_updatable(&self) -> bool {
        self.update.is_some() || self.add.is_some()
    }

    pub fn is_read_only(&self) -> bool {
        self.param.is_none() && !self.is_updatable()
    }
}

/// A call that makes such an object, and where the key is in `{ request, answer }`.
pub struct Creation {
    pub call: String,
    pub key: Vec<Query>,
    /// A key by which the object can be read, from `{ request, account, region, partition }` alone.
    pub foreseen: Option<Vec<Query>>,
    /// A listing that gives the keys of what the call has made, from `{{ request.PATH }}` alone.
    pub found: Option<Fetch>,
}

/// A resource type that manages an object, and the attributes that hold the object's key.
pub struct Holder {
    pub key: Vec<Query>,
    /// False if the resource only lists objects that another resource may own, as a role lists its policy attachments.
    pub owns: bool,
    /// Destroying the resource only resets the object, or leaves it.
    pub retained: bool,
}

/// The IAM objects that are read with AWS's own SDK.
#[derive(Clone, Copy, Debug, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case", prefix = "iam-")]
pub enum IamType {
    Role,
    User,
    Group,
    Policy,
    RolePolicy,
    UserPolicy,
    GroupPolicy,
    RoleAttachment,
    UserAttachment,
    GroupAttachment,
    GroupMember,
    InstanceProfile,
    InstanceProfileRole,
    LoginProfile,
    AccessKey,
}

pub enum Read {
    Iam(IamType),
    Call(Box<Fetch>),
    /// The object is read through Cloud Control, as this CloudFormation type.
    Control(String),
    /// No call reads the object. It is part of a parent, and is deleted with the parent.
    Never,
}

/// A read, with the query that picks a value from its response and the error codes that mean "absent".
#[derive(Clone)]
pub struct Fetch {
    pub request: Request,
    pub at: Option<Query>,
    pub missing: Vec<String>,
}

impl Fetch {
    /// Picks the object out of a response. `at` may hold the key's parts in its quoted strings, to find one item in a
    /// list. `parts` are the names of those parts.
    pub fn pick(&self, output: &Value, parts: &[String], key: &[String]) -> Value {
        let Some(query) = &self.at else {
            return output.clone();
        };
        if !query.as_str().contains("{{") {
            return query.pick(output);
        }
        let escaped_part = |name: &str| {
            let index = parts.iter().position(|part| part == name)?;
            Some(key.get(index)?.replace('\'', "\\'").into())
        };
        let filled = template::fill(&query.as_str().into(), &escaped_part).unwrap_or_default();
        pick_by_text(&plain_text(&filled), output)
    }

    /// Whether an error of this read says that the object does not exist.
    pub fn means_absent(&self, error: &ApiError) -> bool {
        if self.missing.is_empty() {
            is_not_found(error)
        } else {
            self.missing.contains(&error.code)
        }
    }
}

#[derive(Clone)]
pub struct Request {
    pub call: String,
    pub params: Value,
}

impl ObjectType {
    /// The id of the object with this key. An object of a global service has no region.
    pub fn id(&self, key: Vec<String>, region: &str) -> ObjectId {
        ObjectId {
            type_name: self.name.clone(),
            key,
            region: if self.global {
                None
            } else {
                Some(region.to_owned())
            },
        }
    }

    pub fn cloudformation_type(&self) -> Option<&str> {
        match &self.read {
            Read::Control(name) => Some(name),
            _ => self
                .handlers
                .as_ref()
                .map(|handlers| handlers.type_name.as_str()),
        }
    }

    /// Splits a Cloud Control identifier, whose parts are joined by `|`, into a key.
    pub fn key_of(&self, identifier: &str) -> Vec<String> {
        identifier
            .splitn(self.parts.len(), '|')
            .map(str::to_owned)
            .collect()
    }

    /// The parameters of a request, for the object with this key.
    pub fn params(&self, request: &Request, key: &[String]) -> Value {
        self.params_with(request, key, &Value::Null)
    }

    /// The parameters of a request, in which `value` also fills `{{ value }}`, and its members `{{ value.NAME }}`.
    pub fn params_with(&self, request: &Request, key: &[String], value: &Value) -> Value {
        let look_up = |placeholder: &str| self.look_up(placeholder, key, value);
        template::fill(&request.params, &look_up).unwrap_or_default()
    }

    /// The value of a placeholder in a request: a part of the key, `value` itself, or a path within `value`.
    fn look_up(&self, placeholder: &str, key: &[String], value: &Value) -> Option<Value> {
        if let Some(index) = self.parts.iter().position(|part| part == placeholder) {
            return Some(key.get(index)?.as_str().into());
        }
        let Some((_, path)) = placeholder.split_once('.') else {
            return Some(value.clone());
        };
        match value.get(path) {
            Some(member) => Some(member.clone()),
            None => Some(pick_by_text(path, value)),
        }
    }
}

/// What a JMESPath expression picks from a value. An expression that does not compile gives null.
fn pick_by_text(expression: &str, from: &Value) -> Value {
    match Query::compile(expression) {
        Ok(query) => query.pick(from),
        Err(_) => Value::Null,
    }
}

/// Every key that the queries pick from a value, one query for each part. A part that picks a list gives a key for each
/// item. There are no keys if some part picks null or an empty string.
pub fn keys(parts: &[Query], from: &Value) -> Vec<Vec<String>> {
    let mut keys = vec![Vec::new()];
    for part in parts {
        let choices = match part.pick(from) {
            Value::Array(items) => items,
            single => vec![single],
        };
        let mut longer_keys = Vec::new();
        for choice in choices {
            if choice.is_null() || choice == "" {
                continue;
            }
            for key in &keys {
                let mut longer = key.clone();
                longer.push(plain_text(&choice));
                longer_keys.push(longer);
            }
        }
        keys = longer_keys;
    }
    keys
}
