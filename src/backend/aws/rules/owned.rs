//! What a case has made. An id in a response is the case's only if the call was one that makes such an object.
//!
//! A *handle* is a name or an id by which a call can refer to an object. A *kind* is the normalised noun for a type of
//! object, such as `role`. A `Reference` is a parameter that names an object. Its `word` is the noun in the parameter's
//! name (`role` for `RoleName`), and its `kinds` are the kinds of the call's own service that the object may be of.

use serde_json::Value;

use super::kinds::{Effect, effect, kind_of};
use super::references::{Reference, word_of};
use crate::api::Call;
use crate::backend::json::members;
use crate::support::{leaves, squashed};
use crate::vocabulary::stem;

/// A shorter id, such as a version's number, is not unique in an account.
const SHORTEST_ID: usize = 6;
const GLOBAL: [&str; 4] = ["iam", "s3", "route53", "cloudfront"];

#[derive(Default)]
pub struct Owned(Vec<Handle>);

/// A name or an id of an object that the case made.
struct Handle {
    /// The name for which the service's calls are signed, which is also the one in its ARNs.
    service: String,
    region: String,
    /// Objects of different kinds can share a name. An id that AWS has issued has no kind, since no other object has it.
    kind: Option<String>,
    text: String,
}

impl Owned {
    pub fn add_name(&mut self, service: &str, region: &str, kind: &str, text: &str) {
        self.0.push(Handle {
            service: service.into(),
            region: region.into(),
            kind: Some(kind.into()),
            text: text.into(),
        });
    }

    /// Records an id that AWS issued as the case's. An id that is too short to be unique is ignored.
    pub fn add_id(&mut self, service: &str, text: &str) {
        if text.len() >= SHORTEST_ID && !self.has_id(text) {
            self.0.push(Handle {
                service: service.into(),
                region: String::new(),
                kind: None,
                text: text.into(),
            });
        }
    }

    pub fn has_id(&self, text: &str) -> bool {
        self.0
            .iter()
            .any(|handle| handle.kind.is_none() && handle.text == text)
    }

    /// Whether anything that the case made goes by this text.
    pub fn has_text(&self, text: &str) -> bool {
        self.0.iter().any(|handle| handle.text == text)
    }

    /// Adds the ids that a write's response gives for what it has made, and returns them. Ids that the request already
    /// held are left out, and a write that does not make, add or replace anything gives none.
    pub fn add_issued(&mut self, call: &Call, output: &Value) -> Vec<String> {
        if !matches!(effect(&*call.operation), Effect::Makes | Effect::Adds)
            && call.operation.verb_and_noun().0 != "Replace"
        {
            return Vec::new();
        }
        let requested = leaves(&call.params);
        let mut ids = Vec::new();
        for id in issued(call, output, None) {
            if !requested.contains(&id) {
                self.add_id(&call.signing_name, id);
                ids.push(id.to_owned());
            }
        }
        ids
    }

    /// The service of the case's own object that a parameter names, if it names one.
    pub(super) fn service_of(&self, call: &Call, reference: &Reference<'_>) -> Option<&str> {
        let Reference {
            text, word, kinds, ..
        } = reference;
        let own = self
            .0
            .iter()
            .find(|handle| handle.is_named(call, text, word, kinds));
        own.map(|handle| handle.service.as_str())
    }

    /// Whether the case made an object of the call's own service that has this name or id. `word` is the stem of its kind.
    pub(super) fn has_in_service(&self, call: &Call, word: &str, text: &str) -> bool {
        self.0.iter().any(|handle| {
            handle.service == call.signing_name && handle.is_named(call, text, word, &[])
        })
    }
}

impl Handle {
    /// Whether a text in the call stands for this object. `word` and `kinds` are as in a [`Reference`].
    fn is_named(&self, call: &Call, text: &str, word: &str, kinds: &[String]) -> bool {
        // An issued id or a whole ARN is unique, so an equal text is enough.
        if self.text == text && (self.kind.is_none() || text.split(':').next() == Some("arn")) {
            return true;
        }
        let fields: Vec<_> = text.splitn(6, ':').collect();
        if let ["arn", _partition, service, region, _account, path] = fields[..] {
            return self.has_arn(service, region, path);
        }
        // What remains is to compare names, which are unique only within a kind and a region.
        let Some(kind) = &self.kind else {
            return false;
        };
        if self.text != text || !self.is_in(&call.region) {
            return false;
        }
        let is_same_service = self.service == call.signing_name;
        if !kinds.is_empty() {
            is_same_service && kinds.contains(kind)
        } else if word == "resource" {
            is_same_service
        } else {
            kind.ends_with(word) || word.ends_with(kind)
        }
    }

    /// Whether an ARN with these fields stands for this object, or for something inside it.
    fn has_arn(&self, service: &str, region: &str, path: &str) -> bool {
        // An issued id has no kind, and may be any segment of the ARN's path.
        let Some(kind) = &self.kind else {
            return self.service == service && path.split(['/', ':']).any(|part| part == self.text);
        };
        // CloudWatch signs its calls as `monitoring`, and has `cloudwatch` in its ARNs.
        let is_same_service =
            self.service == service || (self.service == "monitoring" && service == "cloudwatch");
        is_same_service
            && (region.is_empty() || self.is_in(region))
            && is_arn_of(path, kind, &self.text)
    }

    fn is_in(&self, region: &str) -> bool {
        self.region == region || GLOBAL.contains(&self.service.as_str())
    }
}

/// Whether the last field of an ARN stands for the object of this kind and name, or for something inside it.
fn is_arn_of(path: &str, kind: &str, name: &str) -> bool {
    // The field is either `kind/name` or `kind:name`, or the bare name, as for a bucket.
    let Some((word, rest)) = path.trim_start_matches('/').split_once([':', '/']) else {
        return path == name;
    };
    let rest = rest.trim_start_matches('/');
    let Some(after_name) = rest.strip_prefix(name.trim_start_matches('/')) else {
        return false;
    };
    kind.ends_with(&stem(word)) && (after_name.is_empty() || after_name.starts_with(':'))
}

/// Picks from a response the ids and ARNs of the object that the call made. They are the members named after the
/// operation's noun or verb, at the top level or inside one structure that is named in that way. `holder` is the stem
/// of that structure's name once `value` is inside it, and `None` at the top level.
fn issued<'a>(call: &Call, value: &'a Value, holder: Option<&str>) -> Vec<&'a str> {
    if let Value::Array(items) = value {
        return items
            .iter()
            .flat_map(|item| issued(call, item, holder))
            .collect();
    }
    let kind = kind_of(&*call.operation);
    let verb = squashed(call.operation.verb_and_noun().0);
    let mut ids = Vec::new();
    for (member, inner) in members(value) {
        let (word, ending) = word_of(member.trim_start_matches("New"));
        // `AssociateRouteTable` makes an association, and `AttachVolume` an attachment.
        let is_named_for_verb = word.contains(verb.trim_end_matches('e'));
        let is_own = kind.ends_with(&word) || Some(word.as_str()) == holder || is_named_for_verb;
        if let Some(ending) = ending {
            if is_own && !ending.starts_with("name") && !inner.is_object() {
                ids.extend(leaves(inner));
            }
        } else if holder.is_none() && (is_own || word.starts_with(&kind)) {
            ids.extend(issued(call, inner, Some(&word)));
        }
    }
    ids
}
