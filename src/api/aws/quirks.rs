//! What the models do not say about particular services.

use super::model::{Member, Service};

/// The AWS CLI's names for services that botocore calls something else.
pub const ALIASES: &[(&str, &str)] = &[
    ("s3api", "s3"),
    ("configservice", "config"),
    ("deploy", "codedeploy"),
];

/// Signing names under which S3's rules apply: buckets in host names, and paths signed as they are.
pub const S3_SIGNING_NAMES: &[&str] = &["s3", "s3express", "s3-outposts", "s3-object-lambda"];

/// The one route of S3 whose host opens with something other than a bucket.
pub const S3_BUCKETLESS: (&str, &str) = ("POST", "/WriteGetObjectResponse");

/// A header that every SDK adds by hand to the requests of one service.
pub struct Header {
    pub service: &'static str,
    pub name: &'static str,
    pub value: &'static str,
}

pub const HEADERS: &[Header] = &[
    Header {
        service: "apigateway",
        name: "accept",
        value: "application/json",
    },
    Header {
        service: "glacier",
        name: "x-amz-glacier-version",
        value: "2012-06-01",
    },
];

/// Prefixes that a service puts on the ids in its responses, but does not accept in a request's path.
pub const ID_PREFIXES: &[(&str, &str)] = &[
    ("route53", "/hostedzone/"),
    ("route53", "/change/"),
    ("route53", "/delegationset/"),
];

/// Responses whose root element is their only member.
pub const UNWRAPPED_RESPONSES: &[&str] = &["s3:GetBucketLocation"];

/// Services whose XML errors are a bare `<Error>`, with no `<ErrorResponse>` round it.
pub const BARE_ERRORS: &[&str] = &["s3"];

const IAM_CONFLICT: &str = "The request was rejected because multiple requests to change this object were submitted simultaneously. Wait a few minutes and submit your request again.";
const GATEWAY_CONFLICT: &str =
    "Unable to complete operation due to concurrent modification. Please try again later.";

/// A transient conflict, as AWS's documentation and users' reports quote it.
pub struct Conflict {
    /// The pattern of the calls that give the conflict.
    pub calls: &'static str,
    pub code: &'static str,
    pub message: &'static str,
}

pub const CONFLICTS: &[Conflict] = &[
    Conflict {
        calls: "apigateway:*",
        code: "ConflictException",
        message: GATEWAY_CONFLICT,
    },
    Conflict {
        calls: "apigatewayv2:*",
        code: "ConflictException",
        message: GATEWAY_CONFLICT,
    },
    Conflict {
        calls: "iam:*",
        code: "ConcurrentModification",
        message: IAM_CONFLICT,
    },
    Conflict {
        calls: "iam:Attach*Policy",
        code: "ConcurrentModification",
        message: IAM_CONFLICT,
    },
    Conflict {
        calls: "route53:*",
        code: "PriorRequestNotComplete",
        message: "The request was rejected because Route 53 was still processing a prior request.",
    },
    Conflict {
        calls: "s3:*",
        code: "OperationAborted",
        message: "A conflicting conditional operation is currently in progress against this resource. Please try again.",
    },
];

/// SQS's model lost its query names when the service moved to JSON, but old providers still use them.
const SQS_MEMBERS: &[(&str, &str)] = &[
    ("AWSAccountIds", "AWSAccountId"),
    ("Actions", "ActionName"),
    ("AttributeNames", "AttributeName"),
    ("Attributes", "Attribute"),
    ("MessageAttributeNames", "MessageAttributeName"),
    ("MessageAttributes", "MessageAttribute"),
    ("MessageSystemAttributes", "MessageSystemAttribute"),
    ("Messages", "Message"),
    ("QueueUrls", "QueueUrl"),
    ("TagKeys", "TagKey"),
    ("Tags", "Tag"),
    ("queueUrls", "QueueUrl"),
    ("tags", "Tag"),
];

const SQS_CODES: &[(&str, &str)] = &[
    (
        "PurgeQueueInProgress",
        "AWS.SimpleQueueService.PurgeQueueInProgress",
    ),
    (
        "QueueDeletedRecently",
        "AWS.SimpleQueueService.QueueDeletedRecently",
    ),
    (
        "QueueDoesNotExist",
        "AWS.SimpleQueueService.NonExistentQueue",
    ),
    ("QueueNameExists", "QueueAlreadyExists"),
    (
        "UnsupportedOperation",
        "AWS.SimpleQueueService.UnsupportedOperation",
    ),
];

/// Adds what a model has lost of a protocol that its service's older clients still speak.
pub fn amend(service: &mut Service) {
    match service.name.as_str() {
        "sqs" => add_query_names(service),
        // These are needed to encode a provider's request anew, as the guard does when it adds tags.
        "athena" => {
            service.metadata.target_prefix = Some("AmazonAthena".into());
            service.metadata.json_version = Some("1.1".into());
        }
        _ => {}
    }
}

/// Adds the query protocol's member names and error codes to SQS's model.
fn add_query_names(service: &mut Service) {
    for (name, shape) in &mut service.shapes {
        for (plural, singular) in SQS_MEMBERS {
            give_wire_name(shape.members.get_mut(*plural), singular);
        }
        // The items of a list such as `SendMessageBatchRequestEntryList` go by its name without `List`.
        if let Some(entry) = name
            .strip_suffix("List")
            .filter(|entry| entry.ends_with("Entry"))
        {
            give_wire_name(shape.member.as_deref_mut(), entry);
        }
        give_wire_name(
            shape.key.as_deref_mut(),
            if name == "TagMap" { "Key" } else { "Name" },
        );
        give_wire_name(shape.value.as_deref_mut(), "Value");
        if let Some((_, code)) = SQS_CODES.iter().find(|(error, _)| error == name) {
            shape.error.code.get_or_insert_with(|| (*code).to_owned());
        }
    }
}

/// Gives a member a name on the wire, unless the model has given it one.
fn give_wire_name(member: Option<&mut Member>, name: &str) {
    if let Some(member) = member {
        member.location_name.get_or_insert_with(|| name.to_owned());
    }
}
