//! Tells reads from writes, which the models mark only in part.

use std::sync::LazyLock;

use regex::Regex;

use super::operation::AwsOperation;
use crate::api::operation::ApiOperation;

/// Matches the name of an operation whose first word says that it changes no cloud object.
static READ_VERB: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?x) ^( Admin(Get|List) | Batch(Check|Describe|Get)
        | Check | Decode | Describe | Estimate | Filter | Get | Head | List | Lookup
        | Preview | Query | Scan | Search | Select | Simulate | Test | Validate | View ) ([^a-z]|$)";
    Regex::new(pattern).expect("a valid pattern")
});

/// Matches the start of a call that only computes something or hands out credentials.
static READ_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?x) ^( dynamodb:TransactGetItems | sso-oidc:CreateToken | sts:Assume
        | iam:Generate(CredentialReport|ServiceLastAccessedDetails)
        | kms:(Decrypt|Encrypt|Generate|ReEncrypt|Sign|Verify) )";
    Regex::new(pattern).expect("a valid pattern")
});

/// These calls do change something, whatever their first word.
const WRITE_CALLS: &[&str] = &[
    "elasticache:TestFailover",
    "elasticache:TestMigration",
    "license-manager:CheckInLicense",
];

/// Whether the operation changes no cloud object.
pub fn is_read(operation: &AwsOperation) -> bool {
    let call = operation.call();
    let model = operation.model();
    let is_marked = model.readonly || matches!(model.http.method.as_str(), "GET" | "HEAD");
    let is_named = READ_VERB.is_match(operation.name()) || READ_CALL.is_match(&call);
    (is_marked || is_named) && !WRITE_CALLS.contains(&call.as_str())
}
