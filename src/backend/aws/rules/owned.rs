//! What a case has made. An id in an answer is the case's only if the call was one that makes such an object.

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
        self.0.iter().any(|it| it.kind.is_none() && it.text == text)
    }

    /// Whether anything that the case made goes by this text.
    pub fn has_text(&self, text: &str) -> bool {
        self.0.iter().any(|it| it.text == text)
    }

    /// Adds the ids that a write's answer gives for what it has made, and returns them.
    pub fn add_issued(&mut self, call: &Call, output: &Value) -> Vec<String> {
        if !matches!(effect(&*call.operation), Effect::Makes | Effect::Adds)
            && call.operation.verb_and_noun().0 != "Replace"
        {
            return Vec::new();
        }
        let requested = leaves(&call.params);
        let ids: Vec<_> = issued(call, output, None)
            .into_iter()
            .filter(|id| !requested.contains(id))
            .map(str::to_owned)
            .collect();
        ids.iter()
            .for_each(|id| self.add_id(&call.signing_name, id));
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
        let is_in = |region: &str| self.region == region || GLOBAL.contains(&self.service.as_str());
        let arn: Vec<_> = text.splitn(6, ':').collect();
        match (&self.kind, &arn[..]) {
            (_, ["arn", ..]) | (None, _) if self.text == text => true,
            (None, ["arn", _, service, _, _, path]) => {
                self.service == *service && path.split(['/', ':']).any(|part| part == self.text)
            }
            (Some(kind), ["arn", _, service, region, _, path]) => {
                let is_same = self.service == *service
                    || (self.service.as_str(), *service) == ("monitoring", "cloudwatch");
                is_same && (region.is_empty() || is_in(region)) && is_arn_of(path, kind, &self.text)
            }
            (Some(kind), _) if self.text == text && is_in(&call.region) => match kinds {
                [] if word == "resource" => self.service == call.signing_name,
                [] => kind.ends_with(word) || word.ends_with(kind),
                kinds => self.service == call.signing_name && kinds.contains(kind),
            },
            _ => false,
        }
    }
}

/// Whether the last field of an ARN stands for the object of this kind and name, or for something inside it.
fn is_arn_of(path: &str, kind: &str, name: &str) -> bool {
    let is_name = |rest: &str| {
        let after = rest
            .trim_start_matches('/')
            .strip_prefix(name.trim_start_matches('/'));
        after.is_some_and(|after| after.is_empty() || after.starts_with(':'))
    };
    match path.trim_start_matches('/').split_once([':', '/']) {
        Some((word, rest)) => kind.ends_with(&stem(word)) && is_name(rest),
        None => path == name,
    }
}

/// The ids that are named for the operation's own kind, at the top of its answer or in a member that is.
fn issued<'a>(call: &Call, value: &'a Value, holder: Option<&str>) -> Vec<&'a str> {
    if let Value::Array(items) = value {
        return items
            .iter()
            .flat_map(|item| issued(call, item, holder))
            .collect();
    }
    let (kind, verb) = (
        kind_of(&*call.operation),
        squashed(call.operation.verb_and_noun().0),
    );
    // `AssociateRouteTable` makes an association, and `AttachVolume` an attachment.
    let is_own = |word: &str| {
        word.is_empty()
            || kind.ends_with(word)
            || word == holder.unwrap_or_default()
            || word.contains(verb.trim_end_matches('e'))
    };
    let ids_in = |(member, value): (&String, &'a Value)| match (
        word_of(member.trim_start_matches("New")),
        holder,
    ) {
        ((word, Some(ending)), _)
            if is_own(&word) && !ending.starts_with("name") && !value.is_object() =>
        {
            leaves(value)
        }
        ((word, None), None) if is_own(&word) || word.starts_with(&kind) => {
            issued(call, value, Some(&word))
        }
        _ => Vec::new(),
    };
    members(value).flat_map(ids_in).collect()
}
