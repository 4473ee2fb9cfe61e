//! The IAM actions that a call needs. Most have the name of the operation.

use std::any::Any;

use crate::api::aws::AwsOperation;
use crate::api::{ApiOperation, Call};
use crate::support::{leaves, members};

/// Signing names that are not their service's prefix in IAM.
const PREFIXES: [(&str, &str); 3] =
    [("monitoring", "cloudwatch"), ("cloudcontrolapi", "cloudformation"), ("tagging", "tag")];

/// S3's operations whose action has another name. `*` stands for `Get` or `Put`, and `Delete` needs `Put`.
const S3: [(&str, &str); 24] = [
    ("HeadBucket", "ListBucket"),
    ("ListObjects", "ListBucket"),
    ("ListObjectsV2", "ListBucket"),
    ("ListObjectVersions", "ListBucketVersions"),
    ("ListBuckets", "ListAllMyBuckets"),
    ("HeadObject", "GetObject"),
    ("DeleteObjects", "DeleteObject"),
    ("CopyObject", "PutObject"),
    ("CreateMultipartUpload", "PutObject"),
    ("UploadPart", "PutObject"),
    ("CompleteMultipartUpload", "PutObject"),
    ("*BucketCors", "*BucketCORS"),
    ("*BucketEncryption", "*EncryptionConfiguration"),
    ("*BucketLifecycleConfiguration", "*LifecycleConfiguration"),
    ("*BucketLifecycle", "*LifecycleConfiguration"),
    ("*BucketAccelerateConfiguration", "*AccelerateConfiguration"),
    ("*BucketReplication", "*ReplicationConfiguration"),
    ("*ObjectLockConfiguration", "*BucketObjectLockConfiguration"),
    ("*PublicAccessBlock", "*BucketPublicAccessBlock"),
    ("*BucketNotificationConfiguration", "*BucketNotification"),
    ("*BucketTagging", "*BucketTagging"),
    ("*BucketOwnershipControls", "*BucketOwnershipControls"),
    ("*BucketMetricsConfiguration", "*MetricsConfiguration"),
    ("*BucketInventoryConfiguration", "*InventoryConfiguration"),
];

pub(super) fn of(operation: &dyn ApiOperation) -> Vec<String> {
    let Some(operation) = (operation as &dyn Any).downcast_ref::<AwsOperation>() else { return Vec::new() };
    let (prefix, (verb, noun)) = (prefix(operation), operation.verb_and_noun());
    let names = match (prefix, operation.name()) {
        ("apigateway", _) => vec![operation.method().to_owned()],
        ("s3", "DeleteObject" | "DeleteObjects") => vec!["DeleteObject".into(), "DeleteObjectVersion".into()],
        ("s3", name) => {
            let own = S3.iter().find(|(from, _)| *from == name || from.strip_prefix('*') == Some(noun));
            vec![
                own.map_or(name.into(), |(_, to)| to.replace('*', if verb == "Get" { "Get" } else { "Put" })),
            ]
        }
        ("lambda", "Invoke") => vec!["InvokeFunction".into()],
        (_, name) => vec![name.to_owned()],
    };
    names.iter().map(|name| format!("{prefix}:{name}")).collect()
}

/// A create that gives tags also needs the action that tags, and a call that hands over a role needs `iam:PassRole`.
pub(super) fn of_call(call: &Call) -> Vec<String> {
    let mut actions = of(&*call.operation);
    let Some(operation) = AwsOperation::of(call).filter(|it| !it.is_read()) else { return actions };
    let has = |word: &str| {
        members(&call.params).iter().any(|(path, value)| {
            path.iter().any(|name| name.to_lowercase().contains(word)) && !leaves(value).is_empty()
        })
    };
    if operation.is_creating() && has("tag") {
        let noun = operation.verb_and_noun().1;
        let names = [
            format!("Tag{noun}"),
            "TagResource".into(),
            "CreateTags".into(),
            "AddTagsToResource".into(),
            "AddTags".into(),
            "PutBucketTagging".into(),
        ];
        let tagging = operation.siblings().filter(|it| names.iter().any(|name| name == it.name()));
        actions.extend(tagging.flat_map(|it| of(&it)));
    }
    let is_role = |text: &&str| text.starts_with("arn:") && text.contains(":role/");
    let passes = match operation.service() {
        "iam" => operation.name() == "AddRoleToInstanceProfile",
        _ => leaves(&call.params).iter().any(is_role) || has("instanceprofile"),
    };
    actions.extend(passes.then(|| "iam:PassRole".into()));
    actions
}

fn prefix(operation: &AwsOperation) -> &str {
    let signed = operation.signing_name();
    PREFIXES.iter().find(|(name, _)| *name == signed).map_or(signed, |(_, prefix)| prefix)
}
