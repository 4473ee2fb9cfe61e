//! The IAM actions that a call needs. Most have the name of the operation, and `actions.yaml` has the others.

use std::any::Any;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::api::aws::AwsOperation;
use crate::api::{ApiOperation, Call};
use crate::backend::json;
use crate::support::{leaves, members, pattern, yaml};

static TABLE: LazyLock<Value> = LazyLock::new(|| {
    yaml::parse("actions.yaml", include_str!("actions.yaml"))
        .expect("valid YAML")
        .json()
});

/// Matches the name of a parameter that holds tags, and not `Stage`.
static TAG_PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern("^tag|Tag"));

/// Matches the name of an operation that tags. It captures the kind of object, if the name has one.
static TAGGING_OPERATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern("^(?:Tag|(?:Add|Change|Create|CreateOrUpdate|Update)Tags(?:To|For)?)([A-Z].*)?$")
});

/// The first row of a section of the table whose glob matches the name.
fn row(section: &str, name: &str) -> Option<&'static Value> {
    json::members(&TABLE[section])
        .find(|(glob, _)| WildMatch::new(glob).matches(name))
        .map(|(_, row)| row)
}

/// Puts the IAM prefix of the operation's service before an action, as in `s3:GetObject`. An action that already has a
/// prefix is returned as it is.
fn with_prefix(operation: &AwsOperation, action: &str) -> String {
    if action.contains(':') {
        return action.to_owned();
    }
    let prefix = row("prefixes", operation.service()).and_then(Value::as_str);
    format!("{}:{action}", prefix.unwrap_or(operation.signing_name()))
}

/// The IAM actions that every call of the operation needs: those in `actions.yaml`, or else one that is named after the
/// operation or its HTTP method. The list is empty for an operation that is not AWS's.
pub(super) fn of(operation: &dyn ApiOperation) -> Vec<String> {
    let Some(operation) = (operation as &dyn Any).downcast_ref::<AwsOperation>() else {
        return Vec::new();
    };
    let actions = match row("calls", &operation.call()) {
        Some(actions) if !actions.is_null() => leaves(actions),
        _ if is_authorized_by_method(operation) => vec![operation.method()],
        _ => vec![operation.name()],
    };
    actions
        .into_iter()
        .map(|action| with_prefix(operation, action))
        .collect()
}

/// Whether an operation's IAM action is its HTTP method. That holds for API Gateway, except for its portals, products
/// and routing rules.
fn is_authorized_by_method(operation: &AwsOperation) -> bool {
    let has_own_action = ["Portal", "Product", "RoutingRule"]
        .iter()
        .any(|noun| operation.name().contains(noun));
    operation.signing_name() == "apigateway" && !has_own_action
}

/// The IAM actions that one call needs: those of its operation, and those that `actions.yaml` gives for its parameters.
/// A create with tags also needs the tagging actions, and a write that passes a role needs `iam:PassRole`.
pub(super) fn of_call(call: &Call) -> Vec<String> {
    let mut actions = of(&*call.operation);
    let Some(operation) = AwsOperation::of(call) else {
        return actions;
    };
    // The names of the parameters, at any depth, that hold some text.
    let mut given = Vec::new();
    for (path, value) in members(&call.params) {
        if !leaves(value).is_empty() {
            given.extend(path.last().copied());
        }
    }
    if let Some(by_parameter) = row("parameters", &operation.call()) {
        let further = given.iter().filter_map(|name| by_parameter[name].as_str());
        actions.extend(further.map(|action| with_prefix(operation, action)));
    }
    if operation.is_read() {
        return actions;
    }
    if operation.is_creating() && given.iter().any(|name| TAG_PARAMETER.is_match(name)) {
        actions.extend(tagging(operation));
    }
    if passes_role(call, &given) {
        actions.push("iam:PassRole".into());
    }
    actions
}

/// The IAM actions that tag the kind of object which `create` makes. A create that gives tags needs these actions too.
fn tagging(create: &AwsOperation) -> Vec<String> {
    let mut actions = Vec::new();
    // The siblings are the operations of the same service. `TagRole` tags one kind, and `TagResource` tags any.
    for sibling in create.siblings() {
        let Some(found) = TAGGING_OPERATION.captures(sibling.name()) else {
            continue;
        };
        let kind = found.get(1).map_or("Resource", |kind| kind.as_str());
        if kind == "Resource" || create.name().contains(kind) {
            actions.extend(of(&sibling));
        }
    }
    actions
}

/// Whether a call hands a role to a service. `given` are the names of the parameters that have a value.
fn passes_role(call: &Call, given: &[&str]) -> bool {
    if call.operation.service() == "iam" {
        return call.operation.name() == "AddRoleToInstanceProfile";
    }
    let is_role = |text: &&str| text.starts_with("arn:") && text.contains(":role/");
    leaves(&call.params).iter().any(is_role)
        || given
            .iter()
            .any(|name| name.to_lowercase().contains("instanceprofile"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::backend::aws::policy::KnownActions;
    use crate::backend::aws::tag;
    use crate::catalog;
    use crate::testing::{models, python, services};

    fn known() -> KnownActions {
        KnownActions::read(&python().iam_actions()).unwrap()
    }

    fn needed(name: &str, params: Value) -> Vec<String> {
        of_call(&AwsOperation::unchecked_call(
            models().operation(name).unwrap(),
            "us-east-1",
            params,
        ))
    }

    #[test]
    fn every_row_of_the_table_is_about_real_calls_and_names_real_actions() {
        let known = known();
        for section in ["calls", "parameters"] {
            for (glob, actions) in json::members(&TABLE[section]) {
                let operation = models().matching(glob).unwrap().remove(0);
                let call = AwsOperation::unchecked_call(operation, "us-east-1", Value::Null);
                for action in leaves(actions) {
                    let action = with_prefix(AwsOperation::of(&call).unwrap(), action);
                    assert!(known.has(&action), "{glob}: {action}");
                }
            }
        }
    }

    /// The rest are newer than the list of actions, or are not authorized by IAM.
    #[test]
    fn nearly_every_operation_of_every_service_has_real_actions() {
        let known = known();
        let mut all = 0;
        let mut unknown = Vec::new();
        for service in services() {
            for operation in models().matching(&format!("{service}:*")).unwrap() {
                all += 1;
                if !of(&*operation).iter().all(|action| known.has(action)) {
                    unknown.push(operation.call());
                }
            }
        }
        assert!(
            unknown.len() * 40 < all,
            "{} of {all}: {unknown:?}",
            unknown.len()
        );
        for service in [
            "apigateway:",
            "apigatewayv2:",
            "cloudcontrol:",
            "kms:",
            "lambda:",
            "sns:",
            "sqs:",
        ] {
            assert_eq!(unknown.iter().find(|call| call.starts_with(service)), None);
        }
    }

    #[test]
    fn the_tag_of_the_run_brings_the_action_that_it_needs_for_every_type_of_the_catalog() {
        let known = known();
        for kind in catalog::for_undoing(&catalog::built_in().unwrap())
            .unwrap()
            .types()
        {
            let Some(tagging) = &kind.tagging else {
                continue;
            };
            let create = &kind.created[0].call;
            let tagged = needed(create, tag::added(&json!({}), &tagging.add, "run"));
            assert!(tagged.len() > needed(create, json!({})).len(), "{create}");
            assert!(tagged.iter().all(|action| known.has(action)), "{tagged:?}");
        }
    }

    #[test]
    fn a_parameter_brings_only_its_own_action() {
        let tags = json!([{ "Key": "a", "Value": "b" }]);
        for (call, params, actions) in [
            (
                "s3:CreateBucket",
                json!({ "CreateBucketConfiguration": { "Tags": tags } }),
                "s3:CreateBucket s3:TagResource",
            ),
            (
                "s3:CreateBucket",
                json!({ "Bucket": "b" }),
                "s3:CreateBucket",
            ),
            (
                "s3:HeadObject",
                json!({ "VersionId": "v" }),
                "s3:GetObject s3:GetObjectVersion",
            ),
            (
                "iam:CreateUser",
                json!({ "Tags": tags }),
                "iam:CreateUser iam:TagUser",
            ),
            (
                "apigateway:CreateDeployment",
                json!({ "stageName": "s" }),
                "apigateway:POST",
            ),
            (
                "budgets:DescribeBudgetAction",
                json!({}),
                "budgets:DescribeBudgetAction",
            ),
        ] {
            assert_eq!(needed(call, params).join(" "), actions);
        }
    }
}
