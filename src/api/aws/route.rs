//! Matches a REST request to an operation by its method, path, query and headers.
//!
//! A *route* is an operation's method and URI template, such as `GET /{Bucket}/{Key+}?tagging`. A *label* is a `{name}`
//! in it, and a *greedy* label, which ends in `+`, may span several segments. The *fixed* query is the part after the
//! `?`. A `Target` here is the request that is being routed, and a `Fit` ranks the routes that match it.

use std::collections::HashMap;

use http::HeaderMap;
use percent_encoding::percent_decode_str;

use super::model::{Location, OperationModel, Service, Typed};

/// The part of a request that routes it.
pub struct Target<'a> {
    pub method: &'a str,
    /// The path is still percent-encoded. For S3, it is in path style.
    pub path: &'a str,
    pub query: &'a [(String, String)],
    pub headers: &'a HeaderMap,
}

impl Target<'_> {
    /// Whether the query has this pair. An empty `value` stands for any.
    fn has_in_query(&self, key: &str, value: &str) -> bool {
        self.query
            .iter()
            .any(|(own_key, own_value)| own_key == key && (value.is_empty() || own_value == value))
    }

    /// Whether the request has a member of the input. `None` unless that member belongs in the query or in a header.
    fn has_member(&self, input: Typed<'_>, name: &str) -> Option<bool> {
        let field = input.field(name)?;
        match field.member.location? {
            Location::Querystring => Some(self.has_in_query(field.wire_name(name), "")),
            Location::Header => Some(self.headers.contains_key(field.wire_name(name))),
            _ => None,
        }
    }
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
    /// How many fixed pairs the route's query has.
    fixed_query: usize,
    /// How many of the required headers and query parameters the request has.
    required: usize,
    /// The route and the path agree on a final slash.
    same_ending: bool,
    /// The operation is not deprecated.
    current: bool,
}

/// An operation whose route fits a request.
pub struct Match<'a> {
    pub operation: &'a str,
    pub fit: Fit,
    pub labels: Labels,
}

/// Finds the operation whose route fits the request best. The first in the model wins a tie.
pub fn best<'a>(service: &'a Service, target: &Target) -> Option<Match<'a>> {
    let mut best: Option<Match> = None;
    for (name, model) in &service.operations {
        if model.http.method == target.method
            && let Some(found) = match_route(service, name, model, target)
            && best.as_ref().is_none_or(|best| found.fit > best.fit)
        {
            best = Some(found);
        }
    }
    best
}

/// Matches a request's path and query to the route of the operation called `name`. Returns `None` if the path does not
/// match, or if the request lacks a pair of the route's fixed query. A missing required header or query parameter only
/// lowers the fit.
fn match_route<'a>(
    service: &Service,
    name: &'a str,
    model: &OperationModel,
    target: &Target,
) -> Option<Match<'a>> {
    let uri = &model.http.request_uri;
    let (template, fixed) = uri.split_once('?').unwrap_or((uri, ""));
    let (segments, labels) = match_path(template, target.path)?;
    let fixed: Vec<_> = form_urlencoded::parse(fixed.as_bytes()).collect();
    if !fixed
        .iter()
        .all(|(key, value)| target.has_in_query(key, value))
    {
        return None;
    }
    let mut fit = Fit {
        named: target.has_in_query("x-id", name),
        segments,
        has_all_required: true,
        fixed_query: fixed.len(),
        required: 0,
        same_ending: template.ends_with('/') == target.path.ends_with('/'),
        current: !model.deprecated,
    };
    let input = service.typed(model.input.as_ref());
    for member in &input.shape.required {
        match target.has_member(input, member) {
            Some(true) => fit.required += 1,
            Some(false) => fit.has_all_required = false,
            None => {}
        }
    }
    Some(Match {
        operation: name,
        fit,
        labels,
    })
}

const LITERAL: u8 = 2;
const LABEL: u8 = 1;
const GREEDY_LABEL: u8 = 0;

/// Matches a path to a template, and gives the rank of each segment and the value of each label.
///
/// SDKs disagree about a final slash, so it counts only inside a greedy label. Returns `None` if a literal segment
/// differs, a label is empty, or the path has too few or too many segments.
fn match_path(template: &str, path: &str) -> Option<(Vec<u8>, Labels)> {
    let wanted: Vec<_> = template.trim_end_matches('/').split('/').collect();
    let given: Vec<_> = path.split('/').collect();
    let mut unmatched = &given[..];
    let mut ranks = Vec::new();
    let mut labels = Labels::new();
    for (index, segment) in wanted.iter().enumerate() {
        let label = segment
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'));
        let greedy_label = label.and_then(|label| label.strip_suffix('+'));
        // A greedy label takes all that the segments after it do not need.
        let count = if greedy_label.is_some() {
            unmatched.len().checked_sub(wanted.len() - index - 1)?
        } else {
            1
        };
        let (taken, rest) = unmatched.split_at_checked(count)?;
        unmatched = rest;
        let text = percent_decode_str(&taken.join("/"))
            .decode_utf8_lossy()
            .into_owned();
        match greedy_label.or(label) {
            Some(name) if !text.is_empty() => {
                labels.insert(name.to_owned(), text);
                ranks.push(if greedy_label.is_some() {
                    GREEDY_LABEL
                } else {
                    LABEL
                });
            }
            None if text == *segment => ranks.push(LITERAL),
            _ => return None,
        }
    }
    match unmatched {
        [] | [""] => Some((ranks, labels)),
        _ => None,
    }
}
