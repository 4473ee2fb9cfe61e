//! The errors that a service would give, from its model or else from its protocol's conventions.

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

/// EC2's model has no errors, and its codes follow no one rule.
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

    fn stem(self) -> &'a str {
        self.name
            .trim_end_matches("Exception")
            .trim_end_matches("Fault")
    }

    /// The noun that a not-found error is about, such as `Bucket` for `NoSuchBucket`.
    fn missing(self) -> Option<String> {
        Some(self.stem().replace(not_found_word(self.name)?, ""))
    }
}

impl AwsOperation {
    /// The wire code and the usual status for a shape name or a code. An unknown code is kept as it is.
    pub(super) fn resolve_code<'a>(&'a self, code: &'a str) -> (&'a str, Option<u16>) {
        let Some(error) = self.modelled(code) else {
            return (code, common_status(code));
        };
        (
            error.code(),
            error
                .shape
                .error
                .http_status_code
                .or(error.shape.fault.then_some(500)),
        )
    }

    /// The code for a kind of error that the operation itself declares, or has by convention.
    pub(super) fn own_code(&self, kind: StandardError) -> Option<&str> {
        self.conventional(kind)
            .or_else(|| self.pick(kind, &self.own_errors()))
    }

    /// The code for a kind of error that another operation of the service, or else the protocol, has.
    pub(super) fn fallback_code(&self, kind: StandardError) -> Option<&str> {
        self.pick(kind, &self.service_errors())
            .or_else(|| self.generic(kind))
    }

    pub(super) fn modelled(&self, code: &str) -> Option<ErrorShape<'_>> {
        let find = |error: &ErrorShape| error.name == code || error.code() == code;
        self.own_errors()
            .into_iter()
            .find(find)
            .or_else(|| self.service_errors().into_iter().find(find))
    }

    /// The name of the error that the operation itself declares under this code, in any case of letters.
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
        let errors = self
            .model()
            .errors
            .iter()
            .map(|error| (&error.shape, self.api.typed(Some(error))));
        errors
            .map(|(name, typed)| ErrorShape {
                name,
                shape: typed.shape,
            })
            .collect()
    }

    fn service_errors(&self) -> Vec<ErrorShape<'_>> {
        let errors = self.api.shapes.iter().filter(|(_, shape)| shape.exception);
        errors
            .map(|(name, shape)| ErrorShape { name, shape })
            .sorted_by_key(|error| error.name)
            .collect()
    }

    fn pick<'a>(&'a self, kind: StandardError, errors: &[ErrorShape<'a>]) -> Option<&'a str> {
        let first = |wanted: &[&str], key: fn(ErrorShape<'a>) -> &'a str| {
            wanted
                .iter()
                .find_map(|word| errors.iter().find(|error| key(**error) == *word))
        };
        let found = match kind {
            StandardError::Throttle => first(THROTTLES, ErrorShape::code),
            StandardError::Deny => first(DENIALS, ErrorShape::stem),
            StandardError::Conflict => first(CONFLICTS, ErrorShape::stem),
            StandardError::TokenMismatch => first(MISMATCHES, ErrorShape::stem),
            // Prefer an error about the operation's own noun, then a general one, then any that it lists.
            StandardError::NotFound => {
                let rank = |error: &ErrorShape| match error.missing()?.as_str() {
                    "" | "Resource" | "Entity" => Some(1),
                    noun if self.name().contains(noun) => Some(1 + noun.len()),
                    _ => self
                        .model()
                        .errors
                        .iter()
                        .any(|own| own.shape == error.name)
                        .then_some(0),
                };
                errors
                    .iter()
                    .rev()
                    .filter(|error| rank(error).is_some())
                    .max_by_key(|error| rank(error))
            }
        };
        found.map(|error| error.name)
    }

    /// EC2 and S3 model few of their errors or none.
    fn conventional(&self, kind: StandardError) -> Option<&'static str> {
        let takes = |name| self.shape(Direction::Input).field(name).is_some();
        Some(match (self.service(), kind) {
            ("ec2", StandardError::Throttle) => "RequestLimitExceeded",
            ("ec2", StandardError::Deny) => "UnauthorizedOperation",
            ("ec2", StandardError::TokenMismatch) => "IdempotentParameterMismatch",
            ("ec2", StandardError::NotFound) => {
                let noun = self.name().get(1..)?.trim_start_matches(char::is_lowercase);
                let is_about = |thing| {
                    matches!(
                        noun.strip_prefix(thing),
                        Some("" | "s" | "es" | "Attribute")
                    )
                };
                EC2_NOT_FOUND_CODES
                    .iter()
                    .find(|(thing, _)| is_about(thing))?
                    .1
            }
            ("s3", StandardError::Throttle) => "SlowDown",
            ("s3", StandardError::Conflict) => "OperationAborted",
            ("s3", StandardError::NotFound) if takes("Key") => "NoSuchKey",
            ("s3", StandardError::NotFound) if takes("Bucket") => "NoSuchBucket",
            _ => return None,
        })
    }

    fn generic(&self, kind: StandardError) -> Option<&'static str> {
        let xml = matches!(
            self.api.metadata.preferred(),
            Protocol::Query | Protocol::RestXml
        ) || self.api.metadata.query_compatible();
        match kind {
            StandardError::Throttle => Some(if xml {
                "Throttling"
            } else {
                "ThrottlingException"
            }),
            StandardError::Deny => Some(if xml {
                "AccessDenied"
            } else {
                "AccessDeniedException"
            }),
            StandardError::NotFound | StandardError::Conflict | StandardError::TokenMismatch => {
                None
            }
        }
    }
}
