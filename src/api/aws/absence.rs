//! Recognises the errors by which AWS says that an object does not exist.
//!
//! A wrong "absent" leaves an object in a user's account unnoticed, and a wrong "present" makes a sweep wait in vain.
//!
//! A *general* code, such as `ValidationError`, is given for any bad request. A code is *listed* if the catalog entry
//! of the object's type has it under `missing`, and is *declared* if the API model has it among the operation's errors.
//! A *prerequisite* is something else that the call needs, such as a role or a KMS key. An error about a missing
//! prerequisite does not show that the object is absent.

use std::sync::LazyLock;

use regex::Regex;

use super::errors::without_error_ending;
use super::operation::AwsOperation;
use crate::api::error::{ApiError, has_not_found_word};
use crate::api::operation::ApiOperation;
use crate::api::reply::{is_denied, is_throttled};
use crate::support::{pattern, squashed};

/// Matches the codes that services give for any bad request. Only the message says what was wrong.
static GENERAL_CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(\d+$|Validation|BadRequest|\w*Client(Exception)?$|Invalid(Parameter|\w*Request|Input|Argument|Value))",
    )
});

static SAYS_ABSENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(not|n't)[ _]?(be )?(exist|found|find)|no such|no longer exist|no .* (found|exists)|non-?existent|(unable|failed) to find",
    )
});

/// Matches looser wordings of "not found". They count only if the type's catalog entry lists the error's code.
static HINTS_ABSENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)not (a )?valid|invalid .*(id|arn|name)\b|unknown|unable to (describe|load|locate)",
    )
});

/// What a service needs in order to respond. A read fails when one of these is missing, although the object that it
/// asks for exists.
const PREREQUISITES: [&str; 4] = ["role", "kms", "license", "credentials"];

/// The codes for a request that reached no operation. Some come with the status 404.
const UNROUTED: [&str; 3] = ["UnknownOperation", "InvalidAction", "UnsupportedOperation"];

/// Whether a service gives this code for any bad request, so that only the message says what was wrong.
pub fn is_general_code(code: &str) -> bool {
    GENERAL_CODE.is_match(code) && !has_not_found_word(code)
}

impl AwsOperation {
    /// Whether this error means that the object of the call does not exist. `listed` has the `missing` codes of the
    /// type's catalog entry. Those may have been learnt from the sandbox, so AWS may use other codes.
    pub fn says_absent(&self, error: &ApiError, listed: &[String]) -> bool {
        if error.status >= 500 || is_throttled(error) {
            return false;
        }
        let is_listed = listed
            .iter()
            .any(|code| code.eq_ignore_ascii_case(&error.code));
        if is_general_code(&error.code) {
            return self.message_says_absent(error, is_listed);
        }
        if is_listed {
            return true;
        }
        let is_unrouted = UNROUTED.iter().any(|start| error.code.starts_with(start));
        let lacks_prerequisite = self
            .prerequisites()
            .any(|word| squashed(&error.code).contains(word));
        if is_unrouted || is_denied(error) || lacks_prerequisite {
            return false;
        }
        match self.declared_shape(&error.code) {
            Some(shape) => self.is_absence_shape(shape) || has_not_found_word(&error.code),
            // The operation does not declare this code. If the entry lists a not-found code, only the listed codes
            // count.
            None if listed.iter().any(|code| has_not_found_word(code)) => false,
            None => has_not_found_word(&error.code) || error.status == 404,
        }
    }

    /// Whether an error with a general code, such as `ValidationError`, says by its message that the object does not
    /// exist. `is_listed` says that the catalog entry lists the code.
    fn message_says_absent(&self, error: &ApiError, is_listed: bool) -> bool {
        // An error with only a status comes from a gateway and says nothing about the object. The exception is the
        // response to a HEAD, which has no body to hold a code.
        if error.code == error.status.to_string() && !is_listed {
            return error.status == 404 && self.method() == "HEAD";
        }
        // Only whole words count, since the message may quote the object's name.
        let message = error.message.to_lowercase();
        if self
            .prerequisites()
            .any(|prerequisite| message.split(' ').any(|word| word == prerequisite))
        {
            return false;
        }
        SAYS_ABSENT.is_match(&error.message) || (is_listed && HINTS_ABSENT.is_match(&error.message))
    }

    /// The `PREREQUISITES` that are not in the call's name. For `iam:GetRole`, a missing role is the object itself.
    fn prerequisites(&self) -> impl Iterator<Item = &'static str> {
        let own = squashed(&self.call());
        PREREQUISITES
            .into_iter()
            .filter(move |word| !own.contains(word))
    }

    /// Whether the name of a declared error stands for a missing object. It does if it has a word such as `NotFound`,
    /// or has the form `UnknownX` or `XDeleted`, where X is the operation's object. `InvalidX` counts only if the
    /// operation declares no not-found error.
    fn is_absence_shape(&self, shape: &str) -> bool {
        if has_not_found_word(shape) {
            return true;
        }
        let name = without_error_ending(shape);
        if let Some(noun) = name
            .strip_prefix("Unknown")
            .or(name.strip_suffix("Deleted"))
            && self.is_about(noun)
        {
            return true;
        }
        // An operation that declares no not-found error calls a missing object invalid, as in `InvalidDocument`.
        let Some(noun) = name.strip_prefix("Invalid") else {
            return false;
        };
        let has_plainer = self.error_names().any(has_not_found_word);
        !has_plainer && self.is_about(noun.trim_end_matches("Id"))
    }

    /// Whether the noun in an error's name stands for the operation's own object.
    fn is_about(&self, noun: &str) -> bool {
        noun == "Resource" || (!noun.is_empty() && self.name().contains(noun))
    }
}

#[cfg(test)]
mod tests {
    use crate::api::aws::AwsOperation;
    use crate::api::{ApiError, ApiOperation, StandardError};
    use crate::testing::{models, services};

    /// `response` is a status, a code and a message, separated by spaces.
    fn says_absent(call: &str, response: &str, listed: &[&str]) -> bool {
        let call =
            AwsOperation::unchecked_call(models().operation(call).unwrap(), "us-east-1", ().into());
        let mut words = response.splitn(3, ' ');
        let error = ApiError {
            status: words.next().unwrap().parse().unwrap(),
            code: words.next().unwrap().into(),
            message: words.next().unwrap_or_default().into(),
        };
        let listed: Vec<String> = listed.iter().map(ToString::to_string).collect();
        AwsOperation::of(&call)
            .unwrap()
            .says_absent(&error, &listed)
    }

    #[test]
    fn the_way_of_aws_counts_whatever_the_sandbox_said() {
        for (call, response) in [
            ("waf:GetIPSet", "400 WAFNonexistentItemException"),
            ("wafv2:GetWebACL", "400 WAFNonexistentItemException"),
            (
                "ecr:DescribeRepositories",
                "400 RepositoryNotFoundException",
            ),
            ("ssm:DescribeDocument", "400 InvalidDocument"),
            ("swf:DescribeDomain", "400 UnknownResourceFault"),
            ("ram:GetPermission", "400 UnknownResourceException"),
            ("ce:GetAnomalyMonitors", "400 UnknownMonitorException"),
            (
                "datapipeline:DescribePipelines",
                "400 PipelineDeletedException",
            ),
            (
                "redshift:DescribeRedshiftIdcApplications",
                "404 RedshiftIdcApplicationNotExists",
            ),
            (
                "sqs:GetQueueAttributes",
                "400 AWS.SimpleQueueService.NonExistentQueue",
            ),
            ("ec2:DescribeVolumes", "400 InvalidVolume.NotFound"),
            ("s3:HeadBucket", "404 404 Not Found"),
            ("kms:DescribeKey", "400 NotFoundException"),
            (
                "sagemaker:DescribeEndpoint",
                "400 ValidationException Could not find endpoint e",
            ),
            (
                "athena:GetWorkGroup",
                "400 InvalidRequestException WorkGroup w is not found.",
            ),
            (
                "kafka:DescribeConfiguration",
                "400 BadRequestException Configuration ARN does not exist",
            ),
            (
                "cloudformation:DescribeStacks",
                "400 ValidationError Stack with id kmsroles does not exist",
            ),
            (
                "sagemaker:DescribeNotebookInstance",
                "400 ValidationException RecordNotFound",
            ),
            (
                "directconnect:DescribeLags",
                "400 DirectConnectClientException Could not find Lag with ID l",
            ),
            (
                "storagegateway:DescribeGatewayInformation",
                "400 InvalidGatewayRequestException It was not found",
            ),
        ] {
            for listed in [&[][..], &["InvalidParameterException"]] {
                assert!(
                    says_absent(call, response, listed),
                    "{call} {response} {listed:?}"
                );
            }
        }
    }

    #[test]
    fn an_error_that_leaves_the_object_in_doubt_is_no_absence() {
        for (call, response, listed) in [
            (
                "cloudformation:DescribeStacks",
                "400 ValidationError Try again later",
                "ValidationError",
            ),
            (
                "athena:GetWorkGroup",
                "400 InvalidRequestException It is busy",
                "InvalidRequestException",
            ),
            (
                "athena:GetWorkGroup",
                "400 InvalidRequestException KMS key not found",
                "InvalidRequestException",
            ),
            (
                "memorydb:DescribeClusters",
                "400 ServiceLinkedRoleNotFoundFault",
                "",
            ),
            ("kinesis:GetRecords", "400 KMSNotFoundException", ""),
            (
                "connect:DescribeContactFlow",
                "404 ContactFlowNotPublishedException",
                "",
            ),
            ("lambda:GetFunction", "404 UnknownOperationException", ""),
            ("lambda:GetFunction", "404 404 Not Found", ""),
            (
                "lambda:GetFunction",
                "403 AccessDeniedException The function does not exist",
                "",
            ),
            ("lambda:GetFunction", "500 ResourceNotFoundException", ""),
            ("ssm:DescribeDocument", "400 InvalidDocumentVersion", ""),
            ("s3:GetBucketTagging", "404 NoSuchTagSet", "NoSuchBucket"),
        ] {
            assert!(
                !says_absent(call, response, &[listed.trim()]),
                "{call} {response}"
            );
        }
    }

    #[test]
    fn loose_words_count_only_under_a_listed_code() {
        let response = "400 ClientException Unable to describe task definition.";
        assert!(says_absent(
            "ecs:DescribeTaskDefinition",
            response,
            &["clientexception"]
        ));
        assert!(!says_absent("ecs:DescribeTaskDefinition", response, &[]));
    }

    #[test]
    fn no_read_of_any_service_takes_a_denial_or_a_throttle_for_an_absence() {
        let mut reads = 0;
        for service in services() {
            for operation in models()
                .matching(&format!("{service}:Describe*"))
                .unwrap_or_default()
            {
                let call = AwsOperation::unchecked_call(operation, "us-east-1", ().into());
                let operation = AwsOperation::of(&call).unwrap();
                for kind in [StandardError::Deny, StandardError::Throttle] {
                    let error = operation.standard_error(kind).unwrap();
                    assert!(
                        !operation.says_absent(&error, &[]),
                        "{} {error}",
                        operation.call()
                    );
                }
                reads += 1;
            }
        }
        assert!(reads > 1000, "{reads}");
    }
}
