//! Writes by which a service acts on the caller's behalf. The guard never sees the calls that follow, so it
//! goes by the types that are asked for.

use std::sync::LazyLock;

use regex::Regex;

use crate::api::Call;

/// Matches a type anywhere in a JSON or YAML template. A macro or a nested template could bring any type.
static TYPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b\w+::\w+::\w+|\bCustom::[\w@-]+|\bTransform\b").expect("a valid pattern")
});

/// The CloudFormation types that a write would make, or the call itself where they cannot be seen.
pub(super) fn types(call: &Call) -> Vec<String> {
    let params = &call.params;
    match call.operation.service() {
        "cloudcontrol" if call.operation.name() == "CreateResource" => {
            params["TypeName"].as_str().into_iter().map(str::to_owned).collect()
        }
        "cloudformation" if params["TemplateURL"].is_string() => vec![call.operation.call()],
        "cloudformation" => {
            let template = params["TemplateBody"].as_str().unwrap_or_default();
            TYPE.find_iter(template).map(|found| found.as_str().to_owned()).collect()
        }
        _ => Vec::new(),
    }
}
