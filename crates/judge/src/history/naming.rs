//! Calls and errors carry no address, so they are tied to objects and resources by the names in them.

use serde_json::Value;

use super::call::CallRecord;
use super::observation::StateEntry;
use crate::model::ObjectId;
use crate::support::{has_word, leaves};

impl CallRecord {
    /// Whether every part of the object's key is among the call's parameters.
    pub fn names_object(&self, object: &ObjectId) -> bool {
        let params = leaves(&self.params);
        object
            .key
            .iter()
            .all(|part| params.contains(&part.as_str()))
    }

    /// Whether the call names a resource: by an object that the resource owns, or else by its id.
    pub fn names_entry(&self, entry: &StateEntry) -> bool {
        if entry.claims.is_empty() {
            return self.names_id_of(entry);
        }
        entry
            .claims
            .iter()
            .any(|claim| claim.owns && self.names_object(&claim.object))
    }

    /// Whether a parameter is the resource's id, or one of the two is an ARN that ends in the other.
    pub fn names_id_of(&self, entry: &StateEntry) -> bool {
        let Some(id) = entry.id.as_deref().filter(|id| !id.is_empty()) else {
            return false;
        };
        leaves(&self.params)
            .iter()
            .any(|text| ends_in(text, id) || ends_in(id, text))
    }

    /// Whether two calls can be about one object: they go to one service, or one goes through Cloud Control.
    pub fn may_share_objects(&self, other: &Self) -> bool {
        let services = [self.service(), other.service()];
        services[0] == services[1] || services.contains(&Some("cloudcontrol"))
    }

    pub fn service(&self) -> Option<&str> {
        self.call.split_once(':').map(|(service, _)| service)
    }

    /// The call's name for a signature. For a request that no model names, this is only the HTTP method, since the URL
    /// holds names that differ from run to run.
    pub fn stable_name(&self) -> &str {
        match self.call.split_once(' ') {
            Some((method, _)) if !method.contains(':') => method,
            _ => &self.call,
        }
    }

    /// The top-level parameters whose names have only letters, digits and `_`. Any other name is a key that the user
    /// chose, which a signature must not hold.
    pub fn plain_parameters(&self) -> impl Iterator<Item = (&str, &Value)> {
        let parameters = self.params.as_object().into_iter().flatten();
        parameters
            .map(|(name, value)| (name.as_str(), value))
            .filter(|(name, _)| is_plain_word(name))
    }

    /// The parameters without the idempotency token, which differs between calls that ask for the same.
    pub fn params_without_token(&self) -> Value {
        let mut params = self.params.clone();
        if let Some(token) = &self.token
            && let Some(members) = params.as_object_mut()
        {
            members.shift_remove(token);
        }
        params
    }
}

/// Whether a message has the last part of an object's key as a word. Only what follows the last `/` is looked for,
/// since errors give a bare name where the key is an ARN.
pub fn is_named_in(message: &str, object: &ObjectId) -> bool {
    let Some(last_part) = object.key.last() else {
        return false;
    };
    has_word(message, last_part.rsplit('/').next().unwrap_or(last_part))
}

/// Whether `long` is `short`, or has it as its last segment.
fn ends_in(long: &str, short: &str) -> bool {
    long.strip_suffix(short)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with([':', '/']))
}

fn is_plain_word(name: &str) -> bool {
    name.chars()
        .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
