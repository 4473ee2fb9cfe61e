//! Values for an argument that the provider's own validation takes.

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
use crate::support::{has_word, pattern};

/// No more values than this are offered for one argument.
const MOST_OFFERS: usize = 30;
const POLICY: &str = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}"#;
/// Two texts in each usual form, after the words in an argument's name that suggest the form.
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
/// Errors that no other value of the argument would mend.
static COMBINATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)conflicts with|must be specified|only one of|Attribute Combination")
});

pub(super) struct Sampler<'a> {
    pub validator: Validator,
    pub resource: &'a Resource,
    /// The constants of the run's programs, by type and path.
    pub literals: &'a [(String, Value)],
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
    /// `None` for an attribute that holds objects or collections.
    pub fn of(attribute: &Attribute) -> Option<Self> {
        let kind: Value = serde_json::from_slice(&attribute.type_json).ok()?;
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

    /// The attribute's value with these items. One that holds a single value takes the first.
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
        one => vec![one],
    }
}

impl Sampler<'_> {
    /// Up to two items that the attribute does not have, and that the provider has no error about.
    pub async fn items(&mut self, config: &Value, path: &Path, shape: Shape) -> Result<Vec<Value>> {
        let (name, current) = (
            path.last().map_or("", String::as_str),
            items(config::at(config, path)),
        );
        let (mut offers, mut offered, mut taken) =
            (self.offers(path, shape, &current), Vec::new(), Vec::new());
        while let Some(item) = offers
            .pop_front()
            .filter(|_| taken.len() < 2 && offered.len() < MOST_OFFERS)
        {
            if current.contains(&&item) || offered.contains(&item) {
                continue;
            }
            let mut errors = self
                .validator
                .errors(&config::with(config, [(path, &shape.holding(&[&item]))]))
                .await?;
            errors.retain(|error| has_word(error, name));
            if errors.iter().any(|error| COMBINATION.is_match(error)) {
                break;
            }
            errors
                .iter()
                .flat_map(|error| suggested(error, shape.scalar))
                .rev()
                .for_each(|it| offers.push_front(it));
            taken.extend(errors.is_empty().then(|| item.clone()));
            offered.push(item);
        }
        Ok(taken)
    }

    /// The values that the run's programs give to the argument at this path.
    pub fn borrowed(&self, path: &Path) -> Vec<&Value> {
        let key = format!(
            "{}.{}",
            self.resource.type_name,
            path.iter().step_by(2).join(".")
        );
        let own = self.literals.iter().filter(|(own_key, _)| *own_key == key);
        own.flat_map(|(_, value)| items(value)).collect()
    }

    /// What the API's model allows for the parameter that is named like the argument at this path.
    pub fn limits(&self, path: &Path) -> Limits {
        let name = path.last().map_or("", String::as_str);
        self.writes
            .iter()
            .find_map(|write| write.limits(name))
            .unwrap_or_default()
    }

    /// The likeliest first: what other programs have, what the API's model names, and what is near the present value.
    fn offers(&self, path: &Path, shape: Shape, current: &[&Value]) -> VecDeque<Value> {
        let name = path.last().map_or("", String::as_str);
        let is_of_shape = |value: &&Value| value.is_string() == (shape.scalar == Scalar::Text);
        let borrowed = self
            .borrowed(path)
            .into_iter()
            .filter(is_of_shape)
            .take(4)
            .cloned();
        let limits = self.limits(path);
        let near = current
            .last()
            .into_iter()
            .flat_map(|it| neighbours(it, &limits));
        let words = name.split('_').collect_vec();
        let is_id = words
            .last()
            .is_some_and(|word| ["id", "ids", "identifier", "identifiers"].contains(word))
            && words.len() > 1;
        let usual: Vec<Value> = match shape.scalar {
            Scalar::Flag => vec![true.into(), false.into()],
            Scalar::Number => {
                let least = limits.least.unwrap_or(1.0).max(1.0) as i64;
                [least, 2 * least, 3, 30, 60, 300, 3600]
                    .map(Into::into)
                    .into()
            }
            // The cloud would refuse the id of an object that it does not have.
            Scalar::Text if is_id => Vec::new(),
            Scalar::Text => {
                let forms = FORMS.iter().sorted_by_key(|(signs, _)| {
                    Reverse(signs.iter().filter(|sign| words.contains(sign)).count())
                });
                let policy = words
                    .contains(&"policy")
                    .then_some(POLICY)
                    .filter(|_| words.last() == Some(&"policy") || words.contains(&"document"));
                let texts = limits
                    .choices
                    .iter()
                    .map(String::as_str)
                    .chain(policy)
                    .chain(forms.flat_map(|(_, texts)| *texts));
                texts.map(Into::into).collect()
            }
        };
        let all = borrowed.chain(
            near.filter(|_| !is_id)
                .chain(usual)
                .sorted_by_key(|it| !limits.allow(it)),
        );
        // To set what is already the default would change nothing.
        all.sorted_by_key(|it| it == config::at(&self.resource.attributes, path))
            .collect()
    }

    /// A block with what it must have. `None` if the provider takes no such block that can be made up.
    pub async fn block(
        &mut self,
        config: &Value,
        path: &Path,
        schema: &Block,
    ) -> Result<Option<Value>> {
        let mut config = config::with(config, [(path, &json!({}))]);
        // A block may need one of its optional arguments or blocks, and its schema does not say so.
        let optional = schema
            .attributes
            .iter()
            .filter(|it| it.optional)
            .map(|it| &it.name);
        let extras = [None].into_iter().chain(
            optional
                .chain(schema.blocks.iter().map(|it| &it.name))
                .take(4)
                .map(Some),
        );
        let required = schema
            .attributes
            .iter()
            .filter(|it| it.required)
            .map(|it| &it.name);
        for name in required.chain(
            schema
                .blocks
                .iter()
                .filter(|it| it.min_items > 0)
                .map(|it| &it.name),
        ) {
            let Some(filled) = self.fill(&config, path, schema, name).await? else {
                return Ok(None);
            };
            config = filled;
        }
        let own_name = &path[path.len() - 2];
        for extra in extras {
            let filled = match extra {
                Some(name) => self.fill(&config, path, schema, name).await?,
                None => Some(config.clone()),
            };
            if let Some(filled) = filled
                && self
                    .validator
                    .errors(&filled)
                    .await?
                    .iter()
                    .all(|error| !has_word(error, own_name))
            {
                return Ok(Some(config::at(&filled, path).clone()));
            }
        }
        Ok(None)
    }

    /// The arguments with one more of a block's own.
    pub async fn fill(
        &mut self,
        config: &Value,
        block: &Path,
        schema: &Block,
        name: &str,
    ) -> Result<Option<Value>> {
        let mut path = config::child(block, name);
        let value = match config::nested(schema, name) {
            Some((nested, _))
                if nested.nesting == NestedBlock::MAP || path.len() > config::DEEPEST =>
            {
                None
            }
            Some((_, inner)) => {
                path.push("0".into());
                Box::pin(self.block(config, &path, inner)).await?
            }
            None => {
                let attribute = schema
                    .attributes
                    .iter()
                    .find(|it| it.name == name && !it.is_secret());
                let Some(shape) = attribute.and_then(Shape::of) else {
                    return Ok(None);
                };
                self.items(config, &path, shape)
                    .await?
                    .first()
                    .map(|item| shape.holding(&[item]))
            }
        };
        Ok(value.map(|value| config::with(config, [(&path, &value)])))
    }
}

/// Other values of the same sort as this one, of which those that the limits allow come first.
pub(super) fn neighbours(value: &Value, limits: &Limits) -> Vec<Value> {
    let numbers = |number: i64| {
        [
            number.saturating_add(1),
            number.saturating_mul(2),
            number.saturating_sub(1),
        ]
    };
    let all: Vec<Value> = match value {
        Value::Bool(flag) => vec![(!flag).into()],
        Value::Number(number) => number
            .as_i64()
            .into_iter()
            .flat_map(numbers)
            .map(Into::into)
            .collect(),
        Value::String(text) => match (text.parse::<i64>(), text.parse::<bool>()) {
            _ if !limits.choices.is_empty() => {
                limits.choices.iter().map(|it| it.as_str().into()).collect()
            }
            _ if let Some(changed) = documents::changed(value) => vec![changed],
            (Ok(number), _) => numbers(number).map(|it| it.to_string().into()).into(),
            (_, Ok(flag)) => vec![(!flag).to_string().into()],
            _ => vec![
                format!("{text}b").into(),
                format!(
                    "{}0",
                    &text[..text.floor_char_boundary(text.len().saturating_sub(1))]
                )
                .into(),
            ],
        },
        _ => Vec::new(),
    };
    all.into_iter()
        .filter(|it| it != value)
        .sorted_by_key(|it| !limits.allow(it))
        .collect()
}

/// The values that an error of the provider's validation points to.
fn suggested(error: &str, scalar: Scalar) -> Vec<Value> {
    let listed = CHOICES
        .captures(error)
        .and_then(|found| found.get(1))
        .map_or("", |list| list.as_str());
    let words = match listed.contains('"') {
        true => listed.split('"').skip(1).step_by(2).collect_vec(),
        false => listed.split_whitespace().collect(),
    };
    let words = words
        .into_iter()
        .filter(|word| !word.is_empty() && *word != "0")
        .take(3);
    if scalar == Scalar::Text {
        return words.map(Into::into).collect();
    }
    let bound = BOUND
        .captures(error)
        .and_then(|found| found[1].parse::<i64>().ok())
        .map(|least| least.max(1));
    let bounds = bound
        .into_iter()
        .flat_map(|least| [least, least.saturating_mul(2), least.saturating_add(1)]);
    words
        .filter_map(|word| word.parse::<i64>().ok())
        .chain(bounds)
        .map(Into::into)
        .collect()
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
