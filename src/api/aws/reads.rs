//! Tells reads from writes, which the models mark only in part.

use super::operation::AwsOperation;

/// First words of operations that change no cloud object.
const READ_VERBS: &[&str] = &[
    "AdminGet",
    "AdminList",
    "BatchCheck",
    "BatchDescribe",
    "BatchGet",
    "Check",
    "Decode",
    "Describe",
    "Estimate",
    "Filter",
    "Get",
    "Head",
    "List",
    "Lookup",
    "Preview",
    "Query",
    "Scan",
    "Search",
    "Select",
    "Simulate",
    "Test",
    "Validate",
    "View",
];

/// Beginnings of calls that only compute something or hand out credentials.
const READ_CALLS: &[&str] = &[
    "dynamodb:TransactGetItems",
    "iam:GenerateCredentialReport",
    "iam:GenerateServiceLastAccessedDetails",
    "kms:Decrypt",
    "kms:Encrypt",
    "kms:Generate",
    "kms:ReEncrypt",
    "kms:Sign",
    "kms:Verify",
    "sso-oidc:CreateToken",
    "sts:Assume",
];

/// Calls that do change something, whatever their first word.
const WRITE_CALLS: &[&str] =
    &["elasticache:TestFailover", "elasticache:TestMigration", "license-manager:CheckInLicense"];

/// Whether the operation changes no cloud object.
pub fn is_read(operation: &AwsOperation) -> bool {
    let call = operation.call();
    let opens_with = |verb: &&str| {
        operation.name().strip_prefix(verb).is_some_and(|rest| !rest.starts_with(char::is_lowercase))
    };
    !WRITE_CALLS.contains(&call.as_str())
        && (operation.model().readonly
            || matches!(operation.model().http.method.as_str(), "GET" | "HEAD")
            || READ_VERBS.iter().any(opens_with)
            || READ_CALLS.iter().any(|start| call.starts_with(start)))
}
