//! Makes up what a cloud would: ids, ARNs, statuses, and values for members that must be there.
//!
//! `Typed` is a member of the API model with its shape. A shape's *choices* are the values of its enum.

use rand::seq::IndexedRandom;
use regex::Regex;
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};
use serde_json::{Value, json};

use super::corrections::{self, Section};
use super::names::contains_any;
use super::object::Object;
use super::request::Request;
use crate::api::aws::{Kind, Typed};
use crate::backend::sandbox::seeded::{now, random};
use crate::support::{kebab, squashed};

/// The statuses of an object that is ready for use, the likeliest first.
const READY: &str = "active available ready inservice running enabled created deployed createcomplete creationsuccessful \
    createsuccessful succeeded successful success completed complete associated attached operational issued verified \
    online ok healthy idle registered connected provisioned published done normal insync";
/// The statuses of a stopped object, the likeliest first.
const STOPPED: &str = "stopped disabled inactive paused deactivated cancelled idle";
/// A status with one of these words in it is on its way to another.
const TRANSIENT: [&str; 2] = ["ing", "progress"];
/// A status with one of these words in it is that of an object which cannot be used.
const UNUSABLE: [&str; 4] = ["fail", "error", "delet", "unknown"];
/// The characters that a made-up id is drawn from, of those that its pattern allows.
const ALPHABETS: [&str; 3] = [
    "0123456789abcdef",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZghijklmnopqrstuvwxyz",
    "-_./:",
];
const ID_LENGTH: usize = 17;
/// Recursive shapes are filled no deeper than this.
pub(super) const MAX_DEPTH: usize = 8;

/// Makes up an id that fits the shape's length limits, and its pattern if the pattern can be parsed.
pub(super) fn id(typed: Typed<'_>) -> String {
    let shortest = typed.shape.min.unwrap_or(1.0) as usize;
    let longest = typed.shape.max.unwrap_or(f64::MAX) as usize;
    text_fitting(typed.shape.pattern.as_deref(), shortest, longest)
}

/// Makes up a text within these lengths, which fits the pattern if the pattern can be parsed.
pub fn text_fitting(pattern: Option<&str>, shortest: usize, longest: usize) -> String {
    if let Some(pattern) = pattern
        && let Ok(pattern) = regex_syntax::parse(pattern)
    {
        // Try several lengths for the pattern's repetitions, until the whole id is within the limits.
        for run in [ID_LENGTH, 8, 36, shortest, 1] {
            let drawn = draw(&pattern, run);
            if (shortest.max(1)..=longest).contains(&drawn.len()) {
                return drawn;
            }
        }
    }
    let length = ID_LENGTH.min(longest).max(shortest);
    let digits: Vec<_> = ALPHABETS[0].chars().collect();
    (0..length).filter_map(|_| pick(&digits)).collect()
}

fn pick(choices: &[char]) -> Option<char> {
    choices.choose(&mut random()).copied()
}

/// Generates a random text from a regular expression. A repeated character class is drawn `run` times, within the
/// repetition's bounds, and any other repetition as few times as allowed.
fn draw(pattern: &Hir, run: usize) -> String {
    match pattern.kind() {
        HirKind::Literal(bytes) => String::from_utf8_lossy(&bytes.0).into(),
        HirKind::Class(Class::Unicode(class)) => {
            draw_character(class).map(String::from).unwrap_or_default()
        }
        HirKind::Repetition(repeated) => {
            let is_character = matches!(repeated.sub.kind(), HirKind::Class(_));
            let wanted = if is_character { run as u32 } else { 0 };
            let count = wanted
                .min(repeated.max.unwrap_or(u32::MAX))
                .max(repeated.min);
            (0..count).map(|_| draw(&repeated.sub, run)).collect()
        }
        HirKind::Capture(group) => draw(&group.sub, run),
        HirKind::Concat(parts) => parts.iter().map(|part| draw(part, run)).collect(),
        HirKind::Alternation(choices) => {
            // An id is wanted, so a choice that gives nothing or an ARN comes last.
            let drawn = choices.iter().map(|choice| draw(choice, run));
            drawn
                .min_by_key(|text| text.is_empty() || text.starts_with("arn:"))
                .unwrap_or_default()
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
    }
}

/// Picks a random character of a class from the first of `ALPHABETS` that has any, or else the class's lowest.
fn draw_character(class: &ClassUnicode) -> Option<char> {
    for alphabet in ALPHABETS {
        let allowed: Vec<_> = alphabet
            .chars()
            .filter(|&letter| allows(class, letter))
            .collect();
        if let Some(letter) = pick(&allowed) {
            return Some(letter);
        }
    }
    class.ranges().first().map(|range| range.start())
}

fn allows(class: &ClassUnicode, letter: char) -> bool {
    class
        .ranges()
        .iter()
        .any(|range| (range.start()..=range.end()).contains(&letter))
}

/// Makes up a new object's ARN. It uses the form in `corrections.yaml` if there is one, or else the first usual form
/// that matches the pattern of `typed`.
pub(super) fn arn(
    request: &Request<'_>,
    account: &str,
    object: &Object,
    parent: Option<&Object>,
    typed: Option<Typed<'_>>,
) -> String {
    let call = request.call;
    let parts = ArnParts {
        head: format!("arn:aws:{}:{}:{account}:", call.signing_name, call.region),
        noun: &request.meaning.noun,
        id: &object.id,
        name: object.name.as_ref().unwrap_or(&object.id),
        parent,
    };
    let row = corrections::find(Section::Arns, request.service(), request.kind());
    if let Some(form) = row.and_then(Value::as_str) {
        return parts.in_form(form, object);
    }

    let usual = parts.in_usual_forms();
    if let Some(typed) = typed
        && let Some(pattern) = &typed.shape.pattern
        && let Ok(pattern) = Regex::new(pattern)
    {
        if let Some(fitting) = usual.iter().find(|arn| pattern.is_match(arn)) {
            return fitting.clone();
        }
        // No usual form fits, so what follows the account is drawn from the pattern.
        if let Some(resource) = id(typed).splitn(6, ':').nth(5) {
            return format!("{}{resource}", parts.head);
        }
    }
    usual[0].clone()
}

/// What the ARN of a new object can be made from.
struct ArnParts<'a> {
    /// The start of the ARN, up to the colon after the account.
    head: String,
    noun: &'a str,
    id: &'a str,
    name: &'a str,
    parent: Option<&'a Object>,
}

impl ArnParts<'_> {
    /// The parent's id with a slash after it, or nothing if there is no parent.
    fn parent_path(&self) -> String {
        match self.parent {
            Some(parent) => format!("{}/", parent.id),
            None => String::new(),
        }
    }

    /// The ARN in a form that `corrections.yaml` gives.
    fn in_form(&self, form: &str, object: &Object) -> String {
        let mut resource = form
            .replace("{kind}", &kebab(self.noun))
            .replace("{id}", self.id)
            .replace("{name}", self.name)
            .replace("{lower}", &self.name.to_lowercase())
            .replace("{parent}/", &self.parent_path());
        for (member, value) in &object.members {
            if let Some(text) = value.as_str() {
                resource = resource.replace(&format!("{{{member}}}"), text);
            }
        }
        format!("{}{resource}", self.head)
    }

    /// The ARN in each of the forms that services commonly use, the likeliest first.
    fn in_usual_forms(&self) -> Vec<String> {
        let Self {
            head,
            noun,
            id,
            name,
            parent,
        } = self;
        let mut arns = Vec::new();
        if let Some(parent) = parent
            && parent.arn.starts_with(head)
        {
            arns.push(format!("{}/{}/{id}", parent.arn, kebab(noun)));
        }
        let (initial, rest) = noun.split_at_checked(1).unwrap_or_default();
        let kinds = [
            kebab(noun),
            noun.to_lowercase(),
            initial.to_lowercase() + rest,
        ];
        let tails = [
            format!("/{id}"),
            format!("/{}{id}", self.parent_path()),
            format!(":{id}"),
            format!("/{name}"),
        ];
        for tail in &tails {
            for kind in &kinds {
                arns.push(format!("{head}{kind}{tail}"));
            }
        }
        arns
    }
}

/// Whether a shape lists states that an object passes through.
pub(super) fn has_transient_states(typed: Typed<'_>) -> bool {
    let mut choices = typed.shape.choices.iter();
    choices.any(|choice| contains_any(&choice.to_lowercase(), &TRANSIENT))
}

/// Chooses a value for a status member. A stopped object gets a stopped status if the shape has one. Otherwise the
/// status is one that the model's waiter accepts, or else the likeliest to mean "ready".
pub(super) fn status(
    request: &Request<'_>,
    object: &Object,
    name: &str,
    typed: Typed<'_>,
) -> String {
    let choices: Vec<_> = typed.shape.choices.iter().map(String::as_str).collect();
    if object.is_stopped
        && let Some(stopped) = likeliest(STOPPED, &choices)
    {
        return stopped.into();
    }

    let mut awaited = Vec::new();
    for value in request.operation.ready_values(name) {
        if choices.is_empty() || choices.contains(&value) {
            awaited.push(value);
        }
    }
    if let Some(first) = awaited.first() {
        return likeliest(READY, &awaited).unwrap_or(first).into();
    }
    match ready_choice(&choices) {
        Some(choice) => choice.into(),
        None if request.operation.speaks_json() => "ACTIVE".into(),
        None => "available".into(),
    }
}

/// The choice that matches the earliest word in the space-separated `words`, ignoring case and punctuation.
fn likeliest<'a>(words: &str, choices: &[&'a str]) -> Option<&'a str> {
    for word in words.split_whitespace() {
        if let Some(choice) = choices.iter().find(|choice| squashed(choice) == word) {
            return Some(choice);
        }
    }
    None
}

/// The choice that is likeliest to mean "ready", or else the first settled one, or else the first.
pub fn ready_choice<'a>(choices: &[&'a str]) -> Option<&'a str> {
    let settled = choices.iter().find(|choice| is_settled(choice));
    likeliest(READY, choices).or(settled.or(choices.first()).copied())
}

/// Whether a status is neither on its way to another, nor a sign that something has gone wrong.
fn is_settled(status: &str) -> bool {
    let status = status.to_lowercase();
    !contains_any(&status, &TRANSIENT) && !contains_any(&status, &UNUSABLE)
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
        Kind::Integer | Kind::Float => {
            let least = typed.shape.min.unwrap_or_default().max(0.0);
            (least as i64).into()
        }
        Kind::Timestamp => now().into(),
        Kind::Blob | Kind::String => {
            let choices = &typed.shape.choices;
            let none = choices
                .iter()
                .find(|choice| choice.eq_ignore_ascii_case("none"));
            none.or(choices.first()).map_or("", String::as_str).into()
        }
    }
}
