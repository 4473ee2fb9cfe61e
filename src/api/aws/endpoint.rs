//! Finds a service's host in a region, by evaluating the endpoint rules that come with its model.
//!
//! Only the region and an operation's fixed parameters are given to the rules, so they yield the plain
//! public endpoint (for S3, path style), and the functions that take ARNs and URLs apart are never needed.
//!
//! A rule has conditions, and then an endpoint, an error or further rules. The *bindings* are the values of the rules'
//! parameters and of the variables that conditions assign. A *partition* is a group of regions, such as `aws-cn`.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::model::{RuleSet, Service};
use super::models::read_json;
use super::operation::AwsOperation;
use super::quirks::S3_SIGNING_NAMES;

pub struct Endpoint {
    pub host: String,
    pub signing_region: String,
    pub signing_name: String,
}

/// The values of the parameters and variables that rules refer to.
type Bindings = HashMap<String, Value>;

/// The endpoint that the service's rules give, or else the conventional one.
pub fn resolve(operation: &AwsOperation, region: &str) -> Endpoint {
    let api = &operation.api;
    if let Some(rules) = api.endpoints.get_or_init(|| read_rules(api))
        && let Some(endpoint) = rules.endpoint(operation, region)
    {
        return endpoint;
    }
    Endpoint {
        host: format!("{}.{region}.amazonaws.com", api.metadata.endpoint_prefix),
        signing_region: region.to_owned(),
        signing_name: api.metadata.signing_name().to_owned(),
    }
}

/// Reads a service's endpoint rules and botocore's partitions. `None` if either file is missing or malformed.
fn read_rules(service: &Service) -> Option<RuleSet> {
    let rules = read_json(&service.folder, "endpoint-rule-set-1.json")?;
    let mut rules: RuleSet = serde_json::from_value(rules).ok()?;
    let data_folder = service.folder.parent()?.parent()?;
    rules.partitions = read_json(data_folder, "partitions.json")?;
    Some(rules)
}

impl RuleSet {
    /// Evaluates the rules for an operation in a region. `None` if they yield no HTTPS endpoint.
    fn endpoint(&self, operation: &AwsOperation, region: &str) -> Option<Endpoint> {
        let (endpoint, bound) = self.choose(&self.rules, &self.inputs(operation, region))?;
        let url = self.evaluate_text(&endpoint["url"], &bound)?;
        let host = url.strip_prefix("https://")?.split('/').next()?;
        let schemes = endpoint["properties"]["authSchemes"].as_array();
        let scheme = schemes
            .and_then(|schemes| schemes.iter().find(|scheme| scheme["name"] == "sigv4"))
            .unwrap_or(&Value::Null);
        let signing_region = self.evaluate_text(&scheme["signingRegion"], &bound);
        let signing_name = self.evaluate_text(&scheme["signingName"], &bound);
        Some(Endpoint {
            host: host.to_owned(),
            signing_region: signing_region.unwrap_or_else(|| region.to_owned()),
            signing_name: signing_name.unwrap_or_else(|| operation.signing_name().to_owned()),
        })
    }

    /// What the rules start from: their defaults, the region, and the operation's fixed parameters.
    fn inputs(&self, operation: &AwsOperation, region: &str) -> Bindings {
        let mut bound = Bindings::new();
        for (name, parameter) in &self.parameters {
            bound.insert(name.clone(), parameter["default"].clone());
        }
        bound.insert("Region".into(), region.into());
        // S3's fixed parameters make sense only beside a bucket or an account.
        if !S3_SIGNING_NAMES.contains(&operation.signing_name()) {
            for (name, fixed) in &operation.model().static_context_params {
                bound.insert(name.clone(), fixed.value.clone());
            }
        }
        bound
    }

    /// The endpoint of the first rule whose conditions hold, with the variables that those conditions assigned. A rule
    /// may hold further rules. `None` if no rule applies, or if the rule that applies is an error.
    fn choose<'a>(&self, rules: &'a [Value], outer: &Bindings) -> Option<(&'a Value, Bindings)> {
        for rule in rules {
            let Some(bound) = self.check_conditions(rule, outer) else {
                continue;
            };
            return match rule["rules"].as_array() {
                Some(inner) => self.choose(inner, &bound),
                None => Some((rule.get("endpoint")?, bound)),
            };
        }
        None
    }

    /// If all of a rule's conditions hold, gives the `outer` bindings with those that the conditions assigned.
    fn check_conditions(&self, rule: &Value, outer: &Bindings) -> Option<Bindings> {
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
        Some(bound)
    }

    fn evaluate_text(&self, expression: &Value, bound: &Bindings) -> Option<String> {
        self.evaluate(expression, bound).as_str().map(str::to_owned)
    }

    /// The value of a template, a reference, a function's call or a literal. An unknown function gives null.
    fn evaluate(&self, expression: &Value, bound: &Bindings) -> Value {
        let lookup = |name: &str| bound.get(name).unwrap_or(&Value::Null);
        if let Some(template) = expression.as_str() {
            // `{name#attribute}` stands for a member of a bound object.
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

    /// The facts about a region's partition, such as its DNS suffix. A region that is newer than the models goes to the
    /// partition whose pattern it matches, or else to the first partition.
    fn partition(&self, region: &str) -> Value {
        let Some(partitions) = self.partitions["partitions"].as_array() else {
            return Value::Null;
        };
        let partition = partitions
            .iter()
            .find(|partition| partition["regions"].get(region).is_some())
            .or_else(|| {
                partitions
                    .iter()
                    .find(|partition| resembles_regions_of(partition, region))
            })
            .or(partitions.first());
        partition.map_or(Value::Null, |partition| partition["outputs"].clone())
    }
}

fn resembles_regions_of(partition: &Value, region: &str) -> bool {
    let Some(pattern) = partition["regionRegex"].as_str() else {
        return false;
    };
    regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(region))
}

/// Replaces each `{name}` in a template by `value(name)`. Returns `None` if a name has no value, or a brace is not
/// closed.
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

/// Whether a text is only dot-separated labels of letters, digits and hyphens. Any other character, such as `/` or `@`,
/// could redirect a URL to another host.
pub fn is_host_name(text: &str) -> bool {
    text.split('.').all(|label| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    })
}
