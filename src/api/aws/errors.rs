//! The errors that a service would give, from its model or else from its protocol's conventions.
//!
//! An error has a *shape name* in the model, such as `NoSuchEntityException`, and a *code* on the wire, such as
//! `NoSuchEntity`. An operation's *own* errors are those that the model lists for it. A *kind* is a `StandardError`,
//! such as a throttle. An operation's *noun* is its name without the verb.

use itertools::Itertools;

use super::model::{Protocol, Shape};
use super::operation::AwsOperation;
use crate::api::operation::{ApiOperation, Direction, StandardError};
use crate::vocabulary::not_found_word;

/// Wire codes that every SDK retries as throttling, and that mean nothing else.
const THROTTLES: &[&str] = &[
    "ThrottlingException",
    "Throttling",
    "TooManyRequestsException",
    "ThrottledException",
    "RequestThrottledException",
    "RequestThrottled",
    "RequestLimitExceeded",
];

// These three list error shape names without their `Exception` or `Fault` ending, best match first.
const DENIALS: &[&str] = &["AccessDenied", "AuthorizationError", "Forbidden"];
const CONFLICTS: &[&str] = &[
    "ConcurrentModification",
    "ConcurrentOperation",
    "ConcurrentUpdate",
    "ConcurrentAccess",
    "PriorRequestNotComplete",
    "OperationAborted",
    "OperationInProgress",
    "ResourceContention",
    "ConflictingOperation",
    "ResourceConflict",
    "Conflict",
];
const MISMATCHES: &[&str] = &[
    "IdempotentParameterMismatch",
    "IdempotencyParameterMismatch",
    "ClientTokenConflict",
    "Idempotency",
    "TokenAlreadyExists",
];

/// EC2's not-found code for each kind of object. EC2's model has no errors, and its codes follow no single rule.
const EC2_NOT_FOUND_CODES: &[(&str, &str)] = &[
    ("Address", "InvalidAllocationID.NotFound"),
    ("DhcpOptions", "InvalidDhcpOptionID.NotFound"),
    ("Image", "InvalidAMIID.NotFound"),
    ("Instance", "InvalidInstanceID.NotFound"),
    ("InternetGateway", "InvalidInternetGatewayID.NotFound"),
    ("KeyPair", "InvalidKeyPair.NotFound"),
    ("LaunchTemplate", "InvalidLaunchTemplateId.NotFound"),
    ("NatGateway", "NatGatewayNotFound"),
    ("NetworkAcl", "InvalidNetworkAclID.NotFound"),
    ("NetworkInterface", "InvalidNetworkInterfaceID.NotFound"),
    ("RouteTable", "InvalidRouteTableID.NotFound"),
    ("SecurityGroup", "InvalidGroup.NotFound"),
    ("SecurityGroupRule", "InvalidSecurityGroupRuleId.NotFound"),
    ("Snapshot", "InvalidSnapshot.NotFound"),
    ("Subnet", "InvalidSubnetID.NotFound"),
    ("Volume", "InvalidVolume.NotFound"),
    ("Vpc", "InvalidVpcID.NotFound"),
    ("VpcEndpoint", "InvalidVpcEndpointId.NotFound"),
    (
        "VpcPeeringConnection",
        "InvalidVpcPeeringConnectionID.NotFound",
    ),
];

/// The usual HTTP status of codes that many services use but leave out of their models.
fn common_status(code: &str) -> Option<u16> {
    Some(match code {
        "AccessDenied" | "AccessDeniedException" | "Forbidden" | "UnauthorizedOperation" => 403,
        "InvalidAccessKeyId" | "InvalidClientTokenId" | "UnrecognizedClientException" => 403,
        "SignatureDoesNotMatch" => 403,
        "NoSuchBucket" | "NoSuchEntity" | "NoSuchKey" | "NotFound" | "NotFoundException" => 404,
        "OperationAborted" => 409,
        "TooManyRequestsException" => 429,
        "InternalError" | "InternalFailure" | "InternalServiceError" | "ServiceFailure" => 500,
        "InternalServerError" | "InternalServerException" => 500,
        "BadGateway" => 502,
        "ServiceUnavailable" | "ServiceUnavailableException" | "Unavailable" => 503,
        "RequestLimitExceeded" | "SlowDown" => 503,
        "GatewayTimeout" => 504,
        _ => return None,
    })
}

/// The name of an error's shape without its `Exception` or `Fault`.
pub(super) fn without_error_ending(shape: &str) -> &str {
    shape
        .trim_end_matches("Exception")
        .trim_end_matches("Fault")
}

/// An error that a service's model declares.
#[derive(Clone, Copy)]
pub(super) struct ErrorShape<'a> {
    pub name: &'a str,
    pub shape: &'a Shape,
}

impl<'a> ErrorShape<'a> {
    fn code(self) -> &'a str {
        self.shape.error.code.as_deref().unwrap_or(self.name)
    }

    fn bare_name(self) -> &'a str {
        without_error_ending(self.name)
    }

    /// The noun that a not-found error is about, such as `Bucket` for `NoSuchBucket`.
    fn missing_noun(self) -> Option<String> {
        Some(self.bare_name().replace(not_found_word(self.name)?, ""))
    }
}

impl AwsOperation {
    /// The wire code and the usual status for a shape name or a code. An unknown code is kept as it is.
    pub(super) fn resolve_code<'a>(&'a self, code: &'a str) -> (&'a str, Option<u16>) {
        let Some(error) = self.modelled(code) else {
            return (code, common_status(code));
        };
        let status = match error.shape.error.http_status_code {
            // In a model, `fault` marks an error as the server's.
            None if error.shape.fault => Some(500),
            declared => declared,
        };
        (error.code(), status)
    }

    /// The code for a kind of error that the operation itself declares, or has by convention.
    pub(super) fn own_code(&self, kind: StandardError) -> Option<&str> {
        self.conventional(kind)
            .or_else(|| self.pick(kind, &self.own_errors()))
    }

    /// The code for a kind of error, taken from any operation of the service, or else from the protocol's conventions.
    pub(super) fn fallback_code(&self, kind: StandardError) -> Option<&str> {
        self.pick(kind, &self.service_errors())
            .or_else(|| self.generic(kind))
    }

    /// The error with this shape name or code, among the operation's own or else among the service's.
    pub(super) fn modelled(&self, code: &str) -> Option<ErrorShape<'_>> {
        let find = |error: &ErrorShape| error.name == code || error.code() == code;
        self.own_errors()
            .into_iter()
            .find(find)
            .or_else(|| self.service_errors().into_iter().find(find))
    }

    /// The shape name of the error that the operation itself declares under this code, ignoring letter case.
    pub(super) fn declared_shape(&self, code: &str) -> Option<&str> {
        let has_code = |error: &ErrorShape| {
            error.name.eq_ignore_ascii_case(code) || error.code().eq_ignore_ascii_case(code)
        };
        self.own_errors()
            .into_iter()
            .find(has_code)
            .map(|error| error.name)
    }

    fn own_errors(&self) -> Vec<ErrorShape<'_>> {
        let mut errors = Vec::new();
        for member in &self.model().errors {
            errors.push(ErrorShape {
                name: &member.shape,
                shape: self.api.typed(Some(member)).shape,
            });
        }
        errors
    }

    fn service_errors(&self) -> Vec<ErrorShape<'_>> {
        let errors = self.api.shapes.iter().filter(|(_, shape)| shape.exception);
        errors
            .map(|(name, shape)| ErrorShape { name, shape })
            .sorted_by_key(|error| error.name)
            .collect()
    }

    /// The shape name of the error, among these, that best stands for a kind. Returns `None` if none of them is of that
    /// kind.
    fn pick<'a>(&self, kind: StandardError, errors: &[ErrorShape<'a>]) -> Option<&'a str> {
        match kind {
            StandardError::Throttle => first_wanted(THROTTLES, errors, ErrorShape::code),
            StandardError::Deny => first_wanted(DENIALS, errors, ErrorShape::bare_name),
            StandardError::Conflict => first_wanted(CONFLICTS, errors, ErrorShape::bare_name),
            StandardError::TokenMismatch => first_wanted(MISMATCHES, errors, ErrorShape::bare_name),
            StandardError::NotFound => self.best_not_found(errors),
        }
    }

    /// The shape name of the not-found error that ranks highest. The first wins a tie.
    fn best_not_found<'a>(&self, errors: &[ErrorShape<'a>]) -> Option<&'a str> {
        let mut best = None;
        let mut best_rank = None;
        for error in errors {
            let rank = self.rank_as_not_found(*error);
            if rank > best_rank {
                best = Some(error.name);
                best_rank = rank;
            }
        }
        best
    }

    /// Ranks an error as this operation's not-found error. An error about the operation's noun ranks highest, then a
    /// general one such as `ResourceNotFound`, then any other not-found error that the operation lists. The rest get
    /// `None`.
    fn rank_as_not_found(&self, error: ErrorShape<'_>) -> Option<usize> {
        match error.missing_noun()?.as_str() {
            "" | "Resource" | "Entity" => Some(1),
            noun if self.name().contains(noun) => Some(1 + noun.len()),
            _ if self.error_names().any(|own| own == error.name) => Some(0),
            _ => None,
        }
    }

    /// The code that EC2 or S3 gives for a kind of error. Those two services model few of their errors or none. Returns
    /// `None` for any other service, and where the service has no known code for that kind.
    fn conventional(&self, kind: StandardError) -> Option<&'static str> {
        let takes = |name| self.shape(Direction::Input).field(name).is_some();
        Some(match (self.service(), kind) {
            ("ec2", StandardError::Throttle) => "RequestLimitExceeded",
            ("ec2", StandardError::Deny) => "UnauthorizedOperation",
            ("ec2", StandardError::TokenMismatch) => "IdempotentParameterMismatch",
            ("ec2", StandardError::NotFound) => ec2_not_found_code(self.verb_and_noun().1)?,
            ("s3", StandardError::Throttle) => "SlowDown",
            ("s3", StandardError::Conflict) => "OperationAborted",
            ("s3", StandardError::NotFound) if takes("Key") => "NoSuchKey",
            ("s3", StandardError::NotFound) if takes("Bucket") => "NoSuchBucket",
            _ => return None,
        })
    }

    /// The code that services with this protocol usually give for a kind of error. `None` if they have no common code.
    fn generic(&self, kind: StandardError) -> Option<&'static str> {
        let metadata = &self.api.metadata;
        let has_xml_codes = matches!(metadata.preferred(), Protocol::Query | Protocol::RestXml)
            || metadata.query_compatible();
        match kind {
            StandardError::Throttle if has_xml_codes => Some("Throttling"),
            StandardError::Throttle => Some("ThrottlingException"),
            StandardError::Deny if has_xml_codes => Some("AccessDenied"),
            StandardError::Deny => Some("AccessDeniedException"),
            StandardError::NotFound | StandardError::Conflict | StandardError::TokenMismatch => {
                None
            }
        }
    }
}

/// The shape name of the error whose `key` comes earliest among the `wanted` words.
fn first_wanted<'a>(
    wanted: &[&str],
    errors: &[ErrorShape<'a>],
    key: fn(ErrorShape<'a>) -> &'a str,
) -> Option<&'a str> {
    for word in wanted {
        if let Some(error) = errors.iter().find(|error| key(**error) == *word) {
            return Some(error.name);
        }
    }
    None
}

/// The code with which EC2 says that the object of an operation with this noun does not exist. The noun may be plural,
/// or end in `Attribute`. Returns `None` if `EC2_NOT_FOUND_CODES` lacks it.
fn ec2_not_found_code(noun: &str) -> Option<&'static str> {
    for (kind_of_object, code) in EC2_NOT_FOUND_CODES {
        if let Some("" | "s" | "es" | "Attribute") = noun.strip_prefix(kind_of_object) {
            return Some(code);
        }
    }
    None
}
