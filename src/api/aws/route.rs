//! Matches a REST request to an operation by its method, path, query and headers.

use std::collections::HashMap;

use http::HeaderMap;
use percent_encoding::percent_decode_str;

use super::model::{Location, OperationModel, Service};

/// The part of a request that routes it.
pub struct Target<'a> {
    pub method: &'a str,
    /// Still percent-encoded. For S3, in path style.
    pub path: &'a str,
    pub query: &'a [(String, String)],
    pub headers: &'a HeaderMap,
}

/// The decoded values of a path's `{labels}`.
pub type Labels = HashMap<String, String>;

/// How well a route fits; greater is better, and earlier fields count for more.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    /// Most SDKs name the operation in `x-id` where routes are alike.
    named: bool,
    /// For each segment: a literal beats a label, which beats a greedy label.
    segments: Vec<u8>,
    has_all_required: bool,
    fixed_query: usize,
    required: usize,
    same_ending: bool,
    current: bool,
}

/// Finds the operation whose route fits the request best. The first in the model wins a tie.
pub fn best<'a>(service: &'a Service, target: &Target) -> Option<(Fit, &'a str, Labels)> {
    let routes = service
        .operations
        .iter()
        .rev()
        .filter(|(_, model)| model.http.method == target.method);
    let fitting =
        routes.filter_map(|(name, model)| Some((name, fit(service, name, model, target)?)));
    fitting
        .map(|(name, (fit, labels))| (fit, name.as_str(), labels))
        .max_by(|a, b| a.0.cmp(&b.0))
}

fn fit(
    service: &Service,
    name: &str,
    model: &OperationModel,
    target: &Target,
) -> Option<(Fit, Labels)> {
    let uri = &model.http.request_uri;
    let (template, fixed) = uri.split_once('?').unwrap_or((uri, ""));
    let (segments, labels) = match_path(template, target.path)?;
    let has = |key: &str, value: &str| {
        target
            .query
            .iter()
            .any(|(k, v)| k == key && (value.is_empty() || v == value))
    };
    let fixed: Vec<_> = form_urlencoded::parse(fixed.as_bytes()).collect();
    if !fixed.iter().all(|(key, value)| has(key, value)) {
        return None;
    }
    let input = service.typed(model.input.as_ref());
    let present = |name: &String| {
        let field = input.field(name)?;
        match field.member.location? {
            Location::Querystring => Some(has(field.wire_name(name), "")),
            Location::Header => Some(target.headers.contains_key(field.wire_name(name))),
            _ => None,
        }
    };
    let required: Vec<bool> = input.shape.required.iter().filter_map(present).collect();
    let fit = Fit {
        named: has("x-id", name),
        segments,
        has_all_required: !required.contains(&false),
        fixed_query: fixed.len(),
        required: required.iter().filter(|present| **present).count(),
        same_ending: template.ends_with('/') == target.path.ends_with('/'),
        current: !model.deprecated,
    };
    Some((fit, labels))
}

/// SDKs disagree about a final slash, so it counts only inside a greedy label.
fn match_path(template: &str, path: &str) -> Option<(Vec<u8>, Labels)> {
    let wanted: Vec<_> = template.trim_end_matches('/').split('/').collect();
    let mut given = &path.split('/').collect::<Vec<_>>()[..];
    let (mut ranks, mut labels) = (Vec::new(), Labels::new());
    for (index, segment) in wanted.iter().enumerate() {
        let label = segment
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'));
        let greedy = label.and_then(|label| label.strip_suffix('+'));
        let count = if greedy.is_some() {
            given.len().checked_sub(wanted.len() - index - 1)?
        } else {
            1
        };
        let (taken, rest) = given.split_at_checked(count)?;
        let text = percent_decode_str(&taken.join("/"))
            .decode_utf8_lossy()
            .into_owned();
        match greedy.or(label) {
            Some(name) if !text.is_empty() => drop(labels.insert(name.to_owned(), text)),
            None if text == *segment => {}
            _ => return None,
        }
        ranks.push(u8::from(label.is_none()) + u8::from(greedy.is_none()));
        given = rest;
    }
    matches!(given, [] | [""]).then_some((ranks, labels))
}
