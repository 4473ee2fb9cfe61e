//! Makes up what a cloud would: ids, ARNs, statuses, and values for members that must be there.

use rand::RngExt;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Value, json};

use super::corrections::{self, Section};
use super::object::Object;
use super::request::Request;
use crate::api::aws::{Kind, Typed};
use crate::backend::sandbox::failure::now;
use crate::support::kebab;
use crate::support::squashed;

/// What an object that is ready for use is said to be, the likeliest first.
const READY: &str = "active available ready inservice running enabled created deployed createcomplete creationsuccessful \
    createsuccessful succeeded successful success completed complete associated attached operational issued verified \
    online ok healthy idle registered connected provisioned published done normal insync";
const STOPPED: &str = "stopped disabled inactive paused deactivated cancelled idle";
/// A status with one of these in it is on its way to another, or has gone wrong.
const UNSETTLED: [&str; 6] = ["ing", "progress", "fail", "error", "delet", "unknown"];
/// The characters that a made-up id is drawn from, of those that its pattern allows.
const ALPHABETS: [&str; 3] = [
    "0123456789abcdef",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZghijklmnopqrstuvwxyz",
    "-_./:",
];
const ID_LENGTH: usize = 17;
/// Recursive shapes are filled no deeper than this.
pub(super) const MAX_DEPTH: usize = 8;

/// A new id that fits the shape's length and, where it can be read, its pattern.
pub(super) fn id(typed: Typed<'_>) -> String {
    let (least, most) = (
        typed.shape.min.unwrap_or(1.0) as usize,
        typed.shape.max.unwrap_or(f64::MAX) as usize,
    );
    let plain = |length| {
        (0..length)
            .filter_map(|_| pick(ALPHABETS[0].chars().collect()))
            .collect::<String>()
    };
    let pattern = typed
        .shape
        .pattern
        .as_deref()
        .and_then(|pattern| regex_syntax::parse(pattern).ok());
    let drawn = [ID_LENGTH, 8, 36, least, 1]
        .into_iter()
        .filter_map(|run| Some(draw(pattern.as_ref()?, run)));
    let mut fitting = drawn.filter(|text| (least.max(1)..=most).contains(&text.len()));
    fitting
        .next()
        .unwrap_or_else(|| plain(ID_LENGTH.min(most).max(least)))
}

fn pick(choices: Vec<char>) -> Option<char> {
    (!choices.is_empty()).then(|| choices[rand::rng().random_range(0..choices.len())])
}

/// A text that a pattern matches, in which each repeated character comes `run` times if it may.
fn draw(pattern: &Hir, run: usize) -> String {
    match pattern.kind() {
        HirKind::Literal(bytes) => String::from_utf8_lossy(&bytes.0).into(),
        HirKind::Class(Class::Unicode(class)) => {
            let allows = |letter: &char| {
                class
                    .ranges()
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(letter))
            };
            let usual = ALPHABETS
                .iter()
                .find_map(|alphabet| pick(alphabet.chars().filter(allows).collect()));
            usual
                .or(class.ranges().first().map(|range| range.start()))
                .into_iter()
                .collect()
        }
        HirKind::Repetition(repeated) => {
            let wanted = if matches!(repeated.sub.kind(), HirKind::Class(_)) {
                run as u32
            } else {
                0
            };
            let count = wanted
                .min(repeated.max.unwrap_or(u32::MAX))
                .max(repeated.min);
            (0..count).map(|_| draw(&repeated.sub, run)).collect()
        }
        HirKind::Capture(group) => draw(&group.sub, run),
        HirKind::Concat(parts) => parts.iter().map(|part| draw(part, run)).collect(),
        HirKind::Alternation(choices) => choices
            .iter()
            .map(|choice| draw(choice, run))
            .min_by_key(|text| text.is_empty() || text.starts_with("arn:"))
            .unwrap_or_default(),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
    }
}

/// The ARN of a new object, in the first of the usual forms that the pattern of its ARNs allows.
pub(super) fn arn(
    request: &Request<'_>,
    account: &str,
    object: &Object,
    parent: Option<&Object>,
    typed: Option<Typed<'_>>,
) -> String {
    let (noun, name) = (
        &request.meaning.noun,
        object.name.as_ref().unwrap_or(&object.id),
    );
    let head = format!(
        "arn:aws:{}:{}:{account}:",
        request.call.signing_name, request.call.region
    );
    let above = parent.map_or(String::new(), |parent| format!("{}/", parent.id));
    if let Some(form) =
        corrections::find(Section::Arns, request.service(), request.kind()).and_then(Value::as_str)
    {
        let parts = [
            ("{kind}", &kebab(noun)),
            ("{id}", &object.id),
            ("{name}", name),
            ("{lower}", &name.to_lowercase()),
            ("{parent}/", &above),
        ];
        return head
            + &parts.iter().fold(form.to_owned(), |text, (part, value)| {
                text.replace(part, value)
            });
    }
    let kinds = [
        kebab(noun),
        noun.to_lowercase(),
        noun.get(..1).unwrap_or_default().to_lowercase() + noun.get(1..).unwrap_or_default(),
    ];
    let tails = [
        format!("/{}", object.id),
        format!("/{above}{}", object.id),
        format!(":{}", object.id),
        format!("/{name}"),
    ];
    let nested = parent
        .filter(|it| it.arn.starts_with(&head))
        .map(|it| format!("{}/{}{}", it.arn, kinds[0], tails[0]));
    let flat = tails.iter().flat_map(|tail| {
        kinds
            .iter()
            .map(|kind| format!("{head}{kind}{tail}"))
            .collect::<Vec<_>>()
    });
    let usual: Vec<_> = nested.into_iter().chain(flat).collect();
    let pattern = typed.and_then(|typed| regex::Regex::new(typed.shape.pattern.as_ref()?).ok());
    let drawn = || {
        let drawn = id(typed?);
        Some(format!("{head}{}", drawn.splitn(6, ':').nth(5)?))
    };
    let fitting = usual
        .iter()
        .find(|arn| pattern.as_ref().is_none_or(|pattern| pattern.is_match(arn)));
    fitting
        .cloned()
        .or_else(drawn)
        .unwrap_or_else(|| usual[0].clone())
}

/// Whether a shape lists states that an object passes through.
pub(super) fn has_passing_states(typed: Typed<'_>) -> bool {
    typed.shape.choices.iter().any(|choice| {
        UNSETTLED[..2]
            .iter()
            .any(|word| choice.to_lowercase().contains(word))
    })
}

/// The status that a provider waits for: the one that the model's waiter accepts, or else the likeliest.
pub(super) fn status(
    request: &Request<'_>,
    object: &Object,
    name: &str,
    typed: Typed<'_>,
) -> String {
    let (all, awaited) = (&typed.shape.choices, request.operation.ready_values(name));
    let among = |words: &str, choices: &[&str]| {
        words
            .split_whitespace()
            .find_map(|word| choices.iter().find(|choice| squashed(choice) == word))
            .map(|it| (*it).to_owned())
    };
    let choices: Vec<_> = all.iter().map(String::as_str).collect();
    let awaited: Vec<_> = awaited
        .into_iter()
        .filter(|value| choices.is_empty() || choices.contains(value))
        .collect();
    let settled = || {
        all.iter()
            .find(|choice| {
                !UNSETTLED
                    .iter()
                    .any(|word| choice.to_lowercase().contains(word))
            })
            .or(all.first())
    };
    let stopped = among(STOPPED, &choices).filter(|_| object.is_stopped);
    let ready = among(READY, &awaited)
        .or(awaited.first().map(|it| (*it).into()))
        .or_else(|| among(READY, &choices));
    let unlisted = if request.operation.speaks_json() {
        "ACTIVE"
    } else {
        "available"
    };
    stopped
        .or(ready)
        .or_else(|| settled().cloned())
        .unwrap_or_else(|| unlisted.into())
}

/// The plainest value of a shape, for a member that is required.
pub(super) fn plain(typed: Typed<'_>, depth: usize) -> Value {
    match typed.kind() {
        Kind::Structure if depth < 2 * MAX_DEPTH => {
            let required = typed.fields().filter(|(name, _)| typed.requires(name));
            required
                .map(|(name, field)| (name, plain(field, depth + 1)))
                .collect()
        }
        Kind::Structure | Kind::Map => json!({}),
        Kind::List => json!([]),
        Kind::Boolean => false.into(),
        Kind::Integer | Kind::Float => (typed.shape.min.unwrap_or_default().max(0.0) as i64).into(),
        Kind::Timestamp => now().into(),
        Kind::Blob | Kind::String => typed
            .shape
            .choices
            .iter()
            .min_by_key(|choice| !choice.eq_ignore_ascii_case("none"))
            .map_or("", String::as_str)
            .into(),
    }
}
