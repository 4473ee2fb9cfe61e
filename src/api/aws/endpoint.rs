//! Where a service lives in a region, by the endpoint rules that come with its model.
//!
//! Only the region and an operation's fixed parameters are given to the rules, so they yield the plain
//! public endpoint (for S3, path style), and the functions that take ARNs and URLs apart are never needed.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::model::RuleSet;
use super::models::read;
use super::operation::AwsOperation;
use super::quirks::S3_SIGNING_NAMES;

pub struct Endpoint {
    pub host: String,
    pub signing_region: String,
    pub signing_name: String,
}

type Bindings = HashMap<String, Value>;

pub fn resolve(operation: &AwsOperation, region: &str) -> Endpoint {
    let api = &operation.api;
    let load = || {
        let parse = |folder, name| {
            serde_json::from_slice::<Value>(&read(folder, name, u64::MAX).ok()?).ok()
        };
        let mut rules: RuleSet =
            serde_json::from_value(parse(&api.folder, "endpoint-rule-set-1.json")?).ok()?;
        rules.partitions = parse(api.folder.parent()?.parent()?, "partitions.json")?;
        Some(rules)
    };
    let found = api
        .endpoints
        .get_or_init(load)
        .as_ref()
        .and_then(|rules| rules.endpoint(operation, region));
    found.unwrap_or_else(|| Endpoint {
        host: format!("{}.{region}.amazonaws.com", api.metadata.endpoint_prefix),
        signing_region: region.to_owned(),
        signing_name: api.metadata.signing_name().to_owned(),
    })
}

impl RuleSet {
    fn endpoint(&self, operation: &AwsOperation, region: &str) -> Option<Endpoint> {
        let signing_name = operation.api.metadata.signing_name();
        let mut bound: Bindings = self
            .parameters
            .iter()
            .map(|(name, about)| (name.clone(), about["default"].clone()))
            .collect();
        bound.insert("Region".into(), region.into());
        // S3's fixed parameters make sense only beside a bucket or an account.
        if !S3_SIGNING_NAMES.contains(&signing_name) {
            let fixed = &operation.model().static_context_params;
            bound.extend(
                fixed
                    .iter()
                    .map(|(name, param)| (name.clone(), param.value.clone())),
            );
        }
        let (endpoint, bound) = self.choose(&self.rules, &bound)?;
        let text = |value: &Value| self.evaluate(value, &bound).as_str().map(str::to_owned);
        let mut schemes = endpoint["properties"]["authSchemes"]
            .as_array()
            .into_iter()
            .flatten();
        let scheme = schemes
            .find(|scheme| scheme["name"] == "sigv4")
            .unwrap_or(&Value::Null);
        Some(Endpoint {
            host: text(&endpoint["url"])?
                .strip_prefix("https://")?
                .split('/')
                .next()?
                .to_owned(),
            signing_region: text(&scheme["signingRegion"]).unwrap_or_else(|| region.to_owned()),
            signing_name: text(&scheme["signingName"]).unwrap_or_else(|| signing_name.to_owned()),
        })
    }

    /// The endpoint of the first rule whose conditions hold, with what they assigned.
    fn choose<'a>(&self, rules: &'a [Value], outer: &Bindings) -> Option<(&'a Value, Bindings)> {
        let (rule, bound) = rules.iter().find_map(|rule| {
            let mut bound = outer.clone();
            for condition in rule["conditions"].as_array()? {
                let value = self.evaluate(condition, &bound);
                if value.is_null() || value == false {
                    return None;
                }
                if let Some(name) = condition["assign"].as_str() {
                    bound.insert(name.to_owned(), value);
                }
            }
            Some((rule, bound))
        })?;
        match rule["rules"].as_array() {
            Some(inner) => self.choose(inner, &bound),
            None => Some((rule.get("endpoint")?, bound)),
        }
    }

    fn evaluate(&self, expression: &Value, bound: &Bindings) -> Value {
        let lookup = |name: &str| bound.get(name).unwrap_or(&Value::Null);
        if let Some(template) = expression.as_str() {
            return fill(template, |name| match name.split_once('#') {
                Some((name, attribute)) => lookup(name)[attribute].as_str(),
                None => lookup(name).as_str(),
            })
            .into();
        }
        if let Some(name) = expression["ref"].as_str() {
            return lookup(name).clone();
        }
        let argument = |index: usize| self.evaluate(&expression["argv"][index], bound);
        match expression["fn"].as_str() {
            None => expression.clone(),
            Some("isSet") => json!(!argument(0).is_null()),
            Some("not") => json!(argument(0) != true),
            Some("booleanEquals" | "stringEquals") => json!(argument(0) == argument(1)),
            Some("getAttr") => argument(0)[argument(1).as_str().unwrap_or_default()].clone(),
            Some("isValidHostLabel") => json!(argument(0).as_str().is_some_and(is_host_name)),
            Some("aws.partition") => self.partition(argument(0).as_str().unwrap_or_default()),
            Some(_) => Value::Null,
        }
    }

    /// A region that is newer than the models belongs with those that it resembles.
    fn partition(&self, region: &str) -> Value {
        let all = || {
            self.partitions["partitions"]
                .as_array()
                .into_iter()
                .flatten()
        };
        let resembles = |partition: &&Value| {
            let pattern = partition["regionRegex"]
                .as_str()
                .and_then(|it| regex::Regex::new(it).ok());
            pattern.is_some_and(|pattern| pattern.is_match(region))
        };
        let found = all()
            .find(|it| it["regions"].get(region).is_some())
            .or_else(|| all().find(resembles));
        found
            .or_else(|| all().next())
            .map_or(Value::Null, |partition| partition["outputs"].clone())
    }
}

/// Replaces each `{name}` in a template. `None` if one has no value.
pub fn fill<S: AsRef<str>>(template: &str, value: impl Fn(&str) -> Option<S>) -> Option<String> {
    let mut parts = template.split('{');
    let mut filled = parts.next()?.to_owned();
    for part in parts {
        let (name, rest) = part.split_once('}')?;
        filled.push_str(value(name)?.as_ref());
        filled.push_str(rest);
    }
    Some(filled)
}

/// Text that can go into a host name without changing whose host it is.
pub fn is_host_name(text: &str) -> bool {
    text.split('.').all(|label| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    })
}
