//! Values for an argument that the provider's own validation takes.
//!
//! `config` has all of a resource's arguments as one JSON value. A path into it alternates names and indices, as in
//! `rule.0.status`. An *item* is one scalar: an argument's whole value, or an element of its list or map. An argument's
//! *shape* is the type of its items and its *holder*, which says whether it has one item, a list or a map. An *offer*
//! is an item that is put to the validation. `Limits` are what the API's model allows for the matching parameter.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::LazyLock;

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};

use super::config::{self, Path};
use super::documents;
use crate::api::{Limits, Operation};
use crate::model::Resource;
use crate::plugin::Validator;
use crate::plugin::tfplugin::{Attribute, Block, NestedBlock};
use crate::program::Literals;
use crate::support::{has_word, pattern};

/// No more values than this are offered for one argument.
const MOST_OFFERS: usize = 30;
/// No more blocks of other programs than this are offered for one place.
const MOST_BORROWED_BLOCKS: usize = 4;
const POLICY: &str = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}"#;
/// Two sample texts for each common format, each pair with the words in an argument's name that suggest that format.
const FORMS: [(&[&str], [&str; 2]); 14] = [
    (&[], ["stackquake", "stackquake2"]),
    (
        &["kms", "key"],
        [
            "arn:aws:kms:us-east-1:123456789012:key/11111111-1111-1111-1111-111111111111",
            "arn:aws:kms:us-east-1:123456789012:key/22222222-2222-2222-2222-222222222222",
        ],
    ),
    (
        &["arn", "arns", "role"],
        [
            "arn:aws:iam::123456789012:role/stackquake",
            "arn:aws:iam::123456789012:role/stackquake2",
        ],
    ),
    (
        &["policy", "boundary", "arn", "arns"],
        [
            "arn:aws:iam::aws:policy/ReadOnlyAccess",
            "arn:aws:iam::aws:policy/AWSDenyAll",
        ],
    ),
    (&["cidr", "cidrs"], ["10.0.128.0/24", "10.0.129.0/24"]),
    (&["ip", "ips", "servers"], ["10.0.0.10", "10.0.0.11"]),
    (&["path"], ["/stackquake/", "/stackquake2/"]),
    (
        &["url", "urls", "uri", "endpoint"],
        ["https://example.test/a", "https://example.test/b"],
    ),
    (&["email"], ["a@example.test", "b@example.test"]),
    (&["domain"], ["a.example.test", "b.example.test"]),
    (&["json"], [r#"{"a":"b"}"#, r#"{"a":"c"}"#]),
    (&["date"], ["2040-01-01T00:00:00Z", "2041-01-01T00:00:00Z"]),
    (&[], ["1", "2"]),
    (&[], ["true", "false"]),
];

static CHOICES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:one of|valid values):? *\[([^\]]*)\]"));
static BOUND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:range|between|least|divisible by) \(?(-?\d+)"));
/// Matches errors about a combination of arguments, which no other value of one argument would fix.
static COMBINATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)conflicts with|must be specified|only one of|Attribute Combination")
});

pub(super) struct Sampler<'a> {
    pub validator: &'a mut Validator,
    pub resource: &'a Resource,
    pub literals: &'a Literals,
    /// The writes whose parameters the resource's arguments may be.
    pub writes: Vec<Operation>,
}

/// What an attribute holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    pub holder: Holder,
    pub scalar: Scalar,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    One,
    List,
    Map,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    Text,
    Number,
    Flag,
}

impl Shape {
    /// Reads an attribute's shape from its type in the schema. A set counts as a list. Returns `None` if the type
    /// cannot be parsed, or if the items are not strings, numbers or booleans.
    pub fn of(attribute: &Attribute) -> Option<Self> {
        let kind: Value = serde_json::from_slice(&attribute.type_json).ok()?;
        // A scalar type is written as `"string"`, and a collection's type as `["list", "string"]`.
        let (holder, item) = match kind[0].as_str() {
            None => (Holder::One, &kind),
            Some("map") => (Holder::Map, &kind[1]),
            Some(_) => (Holder::List, &kind[1]),
        };
        let scalar = match item.as_str()? {
            "string" => Scalar::Text,
            "number" => Scalar::Number,
            "bool" => Scalar::Flag,
            _ => return None,
        };
        Some(Self { holder, scalar })
    }

    /// Returns a value of this shape with these items. A shape that holds a single value takes the first item. A map
    /// takes up to two items, under the keys `first` and `second`.
    pub fn holding(self, items: &[&Value]) -> Value {
        match self.holder {
            Holder::One => items.first().copied().cloned().unwrap_or_default(),
            Holder::List => items.iter().copied().cloned().collect(),
            Holder::Map => ["first", "second"]
                .into_iter()
                .zip(items.iter().copied().cloned())
                .collect(),
        }
    }
}

/// The items of a list or a map, or the value itself.
pub(super) fn items(value: &Value) -> Vec<&Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().collect(),
        Value::Object(members) => members.values().collect(),
        single => vec![single],
    }
}

impl Sampler<'_> {
    /// Finds up to two new values for the attribute at `path`, or new elements if it is a collection. Each candidate is
    /// put to the provider's validation, and is accepted if no error names the attribute. The search ends early after
    /// `MOST_OFFERS` candidates, or at an error about a combination of arguments, which no other value would fix.
    pub async fn items(&mut self, config: &Value, path: &Path, shape: Shape) -> Result<Vec<Value>> {
        let name = last_name(path);
        let current = items(config::at(config, path));
        let mut offers = self.offers(path, shape, &current);
        let mut offered = Vec::new();
        let mut accepted = Vec::new();
        while accepted.len() < 2 && offered.len() < MOST_OFFERS {
            let Some(item) = offers.pop_front() else {
                break;
            };
            if current.contains(&&item) || offered.contains(&item) {
                continue;
            }
            let candidate = config::with(config, path, shape.holding(&[&item]));
            let mut errors = self.validator.errors(&candidate).await?;
            errors.retain(|error| has_word(error, name));
            if errors.iter().any(|error| COMBINATION.is_match(error)) {
                break;
            }
            if errors.is_empty() {
                accepted.push(item.clone());
            }
            // The values that the errors point to are offered next, in the errors' order.
            for error in errors.iter().rev() {
                for suggestion in suggested(error, shape.scalar).into_iter().rev() {
                    offers.push_front(suggestion);
                }
            }
            offered.push(item);
        }
        Ok(accepted)
    }

    /// The values that the run's programs, and the provider's tests and docs, give to the argument at this path.
    pub fn borrowed(&self, path: &Path) -> Vec<&Value> {
        let values = self.literals.values(&self.key_of(path));
        values.iter().flat_map(items).unique().collect()
    }

    /// The blocks of constants that those programs have at this path, which ends in the blocks' name or in an index.
    pub fn borrowed_blocks(&self, path: &[String]) -> &[Value] {
        self.literals.blocks(&self.key_of(path))
    }

    fn key_of(&self, path: &[String]) -> String {
        format!(
            "{}.{}",
            self.resource.type_name,
            path.iter().step_by(2).join(".")
        )
    }

    /// Finds a borrowed block for `path` that is not empty, that its list lacks, and that the provider accepts there.
    pub async fn borrowed_block(&mut self, config: &Value, path: &Path) -> Result<Option<Value>> {
        let present = items(config::at(config, &path[..path.len() - 1]));
        let mut blocks = self.borrowed_blocks(path).to_vec();
        blocks.retain(|block| *block != json!({}) && !present.contains(&block));
        for block in blocks.into_iter().take(MOST_BORROWED_BLOCKS) {
            let candidate = config::with(config, path, block.clone());
            if self.validator.errors(&candidate).await?.is_empty() {
                return Ok(Some(block));
            }
        }
        Ok(None)
    }

    /// What the API's model allows for the parameter that is named like the argument at this path.
    pub fn limits(&self, path: &Path) -> Limits {
        self.writes
            .iter()
            .find_map(|write| write.limits(last_name(path)))
            .unwrap_or_default()
    }

    /// Lists the items to offer to the provider, the likeliest first. What other programs have comes before what is
    /// near the present value, and that comes before the usual values for such an argument.
    fn offers(&self, path: &Path, shape: Shape, current: &[&Value]) -> VecDeque<Value> {
        let limits = self.limits(path);
        let words = last_name(path).split('_').collect_vec();
        let is_id = matches!(
            words[..],
            [_, .., "id" | "ids" | "identifier" | "identifiers"]
        );

        let mut made_up = Vec::new();
        if !is_id && let Some(last) = current.last() {
            made_up.extend(neighbours(last, &limits));
        }
        match shape.scalar {
            Scalar::Flag => made_up.extend([json!(true), json!(false)]),
            Scalar::Number => made_up.extend(usual_numbers(&limits)),
            // The cloud would refuse the id of an object that it does not have.
            Scalar::Text if is_id => {}
            Scalar::Text => made_up.extend(usual_texts(&words, &limits)),
        }
        made_up.sort_by_key(|value| !limits.allow(value));

        let mut borrowed = self.borrowed(path);
        // Up to four values are borrowed from the run's programs: strings for a text, and other values otherwise.
        borrowed.retain(|value| value.is_string() == (shape.scalar == Scalar::Text));
        let mut offers = borrowed.into_iter().take(4).cloned().collect_vec();
        offers.extend(made_up);
        // To set what is already the default would change nothing, so that value goes last.
        let in_state = config::at(&self.resource.attributes, path);
        offers.sort_by_key(|value| value == in_state);
        offers.into()
    }

    /// Makes up the smallest block for `path` that the provider's validation accepts. Returns `None` if the provider
    /// accepts no block that can be made up.
    pub async fn block(
        &mut self,
        config: &Value,
        path: &Path,
        schema: &Block,
    ) -> Result<Option<Value>> {
        let mut config = config::with(config, path, json!({}));
        for name in required_names(schema) {
            let Some(filled) = self.fill(&config, path, schema, name).await? else {
                return Ok(None);
            };
            config = filled;
        }
        if self.accepts_block(&config, path).await? {
            return Ok(Some(config::at(&config, path).clone()));
        }
        // A block may need one of its optional arguments or blocks, and its schema does not say so.
        for name in extra_names(schema).into_iter().take(4) {
            if let Some(filled) = self.fill(&config, path, schema, name).await?
                && self.accepts_block(&filled, path).await?
            {
                return Ok(Some(config::at(&filled, path).clone()));
            }
        }
        Ok(None)
    }

    /// Whether none of the provider's errors about these arguments names the block at `path`.
    async fn accepts_block(&mut self, config: &Value, path: &Path) -> Result<bool> {
        // A block's path ends in its name and its index.
        let name = &path[path.len() - 2];
        let errors = self.validator.errors(config).await?;
        Ok(!errors.iter().any(|error| has_word(error, name)))
    }

    /// Returns the arguments with a made-up value for `name`, which is an argument or a nested block of the block at
    /// the path `block`. Returns `None` if the provider accepts no value. Also returns `None` for an argument that is
    /// secret or has no `Shape`, and for a nested block that is in a map of blocks or lies too deep.
    pub async fn fill(
        &mut self,
        config: &Value,
        block: &Path,
        schema: &Block,
        name: &str,
    ) -> Result<Option<Value>> {
        let path = config::child(block, name);
        if let Some((nested, inner)) = config::nested(schema, name) {
            if nested.nesting == NestedBlock::MAP || path.len() > config::DEEPEST {
                return Ok(None);
            }
            let first = config::child(&path, 0);
            let made_up = Box::pin(self.block(config, &first, inner)).await?;
            return Ok(made_up.map(|block| config::with(config, &first, block)));
        }
        let attribute = schema
            .attributes
            .iter()
            .find(|attribute| attribute.name == name && !attribute.is_secret());
        let Some(shape) = attribute.and_then(Shape::of) else {
            return Ok(None);
        };
        let accepted = self.items(config, &path, shape).await?;
        let Some(item) = accepted.first() else {
            return Ok(None);
        };
        Ok(Some(config::with(config, &path, shape.holding(&[item]))))
    }
}

fn last_name(path: &Path) -> &str {
    path.last().map_or("", String::as_str)
}

/// The names of the arguments and nested blocks that a block must have.
pub(super) fn required_names(schema: &Block) -> Vec<&str> {
    let mut names = Vec::new();
    for attribute in &schema.attributes {
        if attribute.required {
            names.push(attribute.name.as_str());
        }
    }
    for block in &schema.blocks {
        if block.min_items > 0 {
            names.push(block.name.as_str());
        }
    }
    names
}

/// The names of a block's optional arguments, and then of all its nested blocks.
fn extra_names(schema: &Block) -> Vec<&str> {
    let mut names = Vec::new();
    for attribute in &schema.attributes {
        if attribute.optional {
            names.push(attribute.name.as_str());
        }
    }
    names.extend(schema.blocks.iter().map(|block| block.name.as_str()));
    names
}

/// The numbers to try for a numeric argument: the least positive value that the API allows, twice that, and some common
/// ones.
fn usual_numbers(limits: &Limits) -> [Value; 7] {
    let least = limits.least.unwrap_or(1.0).max(1.0) as i64;
    [least, 2 * least, 3, 30, 60, 300, 3600].map(Value::from)
}

/// Lists texts for an argument whose name has these words: the API's own choices, and then the usual forms, starting
/// with the form that most of the words suggest.
fn usual_texts(words: &[&str], limits: &Limits) -> Vec<Value> {
    let mut texts = limits.choices.iter().map(String::as_str).collect_vec();
    let is_policy_document = words.contains(&"policy") && words.contains(&"document");
    if words.last() == Some(&"policy") || is_policy_document {
        texts.push(POLICY);
    }
    let likeliest_first = FORMS.iter().sorted_by_key(|(signs, _)| {
        let matching = signs.iter().filter(|sign| words.contains(sign));
        Reverse(matching.count())
    });
    for (_, examples) in likeliest_first {
        texts.extend(examples);
    }
    texts.into_iter().map(Value::from).collect()
}

/// Lists values of the same type that differ slightly from `value`, such as the next number. The values that the limits
/// allow come first.
pub(super) fn neighbours(value: &Value, limits: &Limits) -> Vec<Value> {
    let mut others = match value {
        Value::Bool(flag) => vec![json!(!flag)],
        Value::Number(number) => match number.as_i64() {
            Some(number) => nearby_numbers(number).map(Value::from).into(),
            None => Vec::new(),
        },
        Value::String(text) => nearby_texts(text, limits),
        _ => Vec::new(),
    };
    others.retain(|other| other != value);
    others.sort_by_key(|other| !limits.allow(other));
    others
}

fn nearby_numbers(number: i64) -> [i64; 3] {
    [
        number.saturating_add(1),
        number.saturating_mul(2),
        number.saturating_sub(1),
    ]
}

/// Lists replacements for `text` that have its form: the API's choices if it has any, or else a changed JSON document,
/// a nearby number, the opposite boolean, or the text with a different ending.
fn nearby_texts(text: &str, limits: &Limits) -> Vec<Value> {
    if !limits.choices.is_empty() {
        return limits.choices.iter().cloned().map(Value::from).collect();
    }
    if let Some(changed) = documents::changed(&text.into()) {
        return vec![changed];
    }
    if let Ok(number) = text.parse::<i64>() {
        let texts = nearby_numbers(number).map(|number| number.to_string());
        return texts.map(Value::from).into();
    }
    if let Ok(flag) = text.parse::<bool>() {
        return vec![(!flag).to_string().into()];
    }
    let all_but_last = &text[..text.floor_char_boundary(text.len().saturating_sub(1))];
    vec![format!("{text}b").into(), format!("{all_but_last}0").into()]
}

/// Extracts values to try from an error of the provider's validation: the choices that the error lists, and numbers
/// near a bound that it states.
fn suggested(error: &str, scalar: Scalar) -> Vec<Value> {
    let choices = listed_choices(error);
    if scalar == Scalar::Text {
        return choices.into_iter().map(Value::from).collect();
    }
    let mut numbers: Vec<i64> = choices
        .iter()
        .filter_map(|choice| choice.parse().ok())
        .collect();
    if let Some(found) = BOUND.captures(error)
        && let Ok(bound) = found[1].parse::<i64>()
    {
        let least = bound.max(1);
        numbers.extend([least, least.saturating_mul(2), least.saturating_add(1)]);
    }
    numbers.into_iter().map(Value::from).collect()
}

/// The first three valid values that an error lists, with or without quotes. Empty texts and zeros are left out.
fn listed_choices(error: &str) -> Vec<&str> {
    let Some(found) = CHOICES.captures(error) else {
        return Vec::new();
    };
    let (_, [list]) = found.extract();
    let mut choices = if list.contains('"') {
        // Every second piece lies between a pair of quotes.
        list.split('"').skip(1).step_by(2).collect_vec()
    } else {
        list.split_whitespace().collect()
    };
    choices.retain(|choice| !choice.is_empty() && *choice != "0");
    choices.truncate(3);
    choices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_and_ranges_are_taken_from_the_errors_of_both_plugin_libraries() {
        for (error, scalar, values) in [
            (
                r#"expected mode to be one of ["A b" "C"], got x"#,
                Scalar::Text,
                json!(["A b", "C"]),
            ),
            (
                "expected mode to be one of [A B], got x",
                Scalar::Text,
                json!(["A", "B"]),
            ),
            (
                "Given Value: x\nValid Values: [On Off]",
                Scalar::Text,
                json!(["On", "Off"]),
            ),
            (
                "expected days to be one of [0 1 3], got 2",
                Scalar::Number,
                json!([1, 3]),
            ),
            (
                "expected age to be in the range (900 - 43200), got 1",
                Scalar::Number,
                json!([900, 1800, 901]),
            ),
            (
                "expected length of name to be in the range (3 - 9)",
                Scalar::Text,
                json!([]),
            ),
        ] {
            assert_eq!(json!(suggested(error, scalar)), values, "{error}");
        }
    }

    #[test]
    fn a_neighbour_keeps_to_the_apis_limits_where_one_can() {
        let capped = Limits {
            most: Some(10.0),
            ..Limits::default()
        };
        assert_eq!(neighbours(&json!(10), &capped)[0], 9);
        assert_eq!(neighbours(&json!("abcdefghij"), &capped)[0], "abcdefghi0");
        assert_eq!(neighbours(&json!("30"), &Limits::default())[0], "31");
        let choices = Limits {
            choices: vec!["On".into(), "Off".into()],
            ..Limits::default()
        };
        assert_eq!(neighbours(&json!("On"), &choices), ["Off"]);
    }
}
