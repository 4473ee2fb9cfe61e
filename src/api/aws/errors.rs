//! The errors that a service would give, from its model or else from its protocol's conventions.

use super::model::{Protocol, Shape};
use super::operation::AwsOperation;
use crate::api::error::ApiError;
use crate::api::operation::{Direction, StandardError};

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

// These three are stems of shape names, best first.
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

const ABSENCES: &[&str] = &["NotFound", "NoSuch", "DoesNotExist", "NonExistent"];

/// EC2's model has no errors, and its codes follow no one rule.
const EC2_ABSENCES: &[(&str, &str)] = &[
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
    ("VpcPeeringConnection", "InvalidVpcPeeringConnectionID.NotFound"),
];

/// Codes that are common to many services and that their models leave out.
const STATUSES: &[(u16, &[&str])] = &[
    (
        403,
        &[
            "AccessDenied",
            "AccessDeniedException",
            "Forbidden",
            "InvalidAccessKeyId",
            "InvalidClientTokenId",
            "SignatureDoesNotMatch",
            "UnauthorizedOperation",
            "UnrecognizedClientException",
        ],
    ),
    (404, &["NoSuchBucket", "NoSuchEntity", "NoSuchKey", "NotFound", "NotFoundException"]),
    (409, &["OperationAborted"]),
    (429, &["TooManyRequestsException"]),
    (
        500,
        &[
            "InternalError",
            "InternalFailure",
            "InternalServerError",
            "InternalServerException",
            "InternalServiceError",
            "ServiceFailure",
        ],
    ),
    (502, &["BadGateway"]),
    (
        503,
        &[
            "RequestLimitExceeded",
            "ServiceUnavailable",
            "ServiceUnavailableException",
            "SlowDown",
            "Unavailable",
        ],
    ),
    (504, &["GatewayTimeout"]),
];

/// An error in a service's model.
#[derive(Clone, Copy)]
pub(super) struct Modelled<'a> {
    pub name: &'a str,
    pub shape: &'a Shape,
}

impl<'a> Modelled<'a> {
    fn code(self) -> &'a str {
        self.shape.error.code.as_deref().unwrap_or(self.name)
    }

    fn stem(self) -> &'a str {
        self.name.trim_end_matches("Exception").trim_end_matches("Fault")
    }

    /// What a not-found error says is missing.
    fn missing(self) -> Option<String> {
        ABSENCES.iter().find(|word| self.name.contains(*word)).map(|word| self.stem().replace(word, ""))
    }
}

impl AwsOperation {
    /// The error that a shape name or a wire code stands for. A code that the model lacks is taken as it is.
    pub fn error(&self, code: &str, message: Option<&str>, status: Option<u16>) -> ApiError {
        let modelled = self.modelled(code);
        let usual = || match modelled {
            Some(Modelled { shape, .. }) => shape.error.http_status_code.or(shape.fault.then_some(500)),
            None => STATUSES.iter().find(|(_, codes)| codes.contains(&code)).map(|(status, _)| *status),
        };
        let code = modelled.map_or(code, Modelled::code);
        ApiError {
            status: status.or_else(usual).unwrap_or(400),
            code: code.to_owned(),
            message: message.map_or_else(|| format!("{} failed with {code}", self.name()), str::to_owned),
        }
    }

    pub fn standard_error(&self, kind: StandardError) -> Option<ApiError> {
        let modelled =
            || [self.own_errors(), self.service_errors()].iter().find_map(|it| self.pick(kind, it));
        let code = self.conventional(kind).or_else(modelled).or_else(|| self.generic(kind))?;
        let message = match kind {
            StandardError::Throttle => "Rate exceeded".into(),
            StandardError::Deny => {
                format!(
                    "User is not authorized to perform: {}:{}",
                    self.api.metadata.signing_name(),
                    self.name()
                )
            }
            StandardError::NotFound => "The specified resource does not exist".into(),
            StandardError::Conflict => "Another operation on this resource is in progress".into(),
            StandardError::TokenMismatch => "The token was already used with different parameters".into(),
        };
        Some(self.error(code, Some(&message), None))
    }

    /// Another operation's error may mean something else here, so it is borrowed only if its name speaks of
    /// concurrency.
    pub fn transient_conflict(&self) -> Option<ApiError> {
        let is_own = self
            .conventional(StandardError::Conflict)
            .or(self.pick(StandardError::Conflict, &self.own_errors()))
            .is_some();
        self.standard_error(StandardError::Conflict)
            .filter(|error| is_own || error.code.starts_with("Concurrent"))
    }

    pub(super) fn modelled(&self, code: &str) -> Option<Modelled<'_>> {
        let find = |error: &Modelled| error.name == code || error.code() == code;
        self.own_errors().into_iter().find(find).or_else(|| self.service_errors().into_iter().find(find))
    }

    fn own_errors(&self) -> Vec<Modelled<'_>> {
        let errors = self.model().errors.iter();
        errors
            .map(|error| Modelled { name: &error.shape, shape: self.api.typed(Some(error)).shape })
            .collect()
    }

    fn service_errors(&self) -> Vec<Modelled<'_>> {
        let errors = self.api.shapes.iter().filter(|(_, shape)| shape.exception);
        let mut errors: Vec<_> = errors.map(|(name, shape)| Modelled { name, shape }).collect();
        errors.sort_by_key(|error| error.name);
        errors
    }

    fn pick<'a>(&'a self, kind: StandardError, errors: &[Modelled<'a>]) -> Option<&'a str> {
        let first = |wanted: &[&str], key: fn(Modelled<'a>) -> &'a str| {
            wanted.iter().find_map(|word| errors.iter().find(|error| key(**error) == *word))
        };
        let found = match kind {
            StandardError::Throttle => first(THROTTLES, Modelled::code),
            StandardError::Deny => first(DENIALS, Modelled::stem),
            StandardError::Conflict => first(CONFLICTS, Modelled::stem),
            StandardError::TokenMismatch => first(MISMATCHES, Modelled::stem),
            // Best is the one about the operation's own noun, then a general one, then any that it lists.
            StandardError::NotFound => {
                let rank = |error: &Modelled| match error.missing()?.as_str() {
                    "" | "Resource" | "Entity" => Some(1),
                    noun if self.name().contains(noun) => Some(1 + noun.len()),
                    _ => self.model().errors.iter().any(|own| own.shape == error.name).then_some(0),
                };
                errors.iter().rev().filter(|error| rank(error).is_some()).max_by_key(|error| rank(error))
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
                let is_about =
                    |thing| matches!(noun.strip_prefix(thing), Some("" | "s" | "es" | "Attribute"));
                EC2_ABSENCES.iter().find(|(thing, _)| is_about(thing))?.1
            }
            ("s3", StandardError::Throttle) => "SlowDown",
            ("s3", StandardError::Conflict) => "OperationAborted",
            ("s3", StandardError::NotFound) if takes("Key") => "NoSuchKey",
            ("s3", StandardError::NotFound) if takes("Bucket") => "NoSuchBucket",
            _ => return None,
        })
    }

    fn generic(&self, kind: StandardError) -> Option<&'static str> {
        let xml = matches!(self.api.metadata.preferred(), Protocol::Query | Protocol::RestXml)
            || self.api.metadata.query_compatible();
        match kind {
            StandardError::Throttle => Some(if xml { "Throttling" } else { "ThrottlingException" }),
            StandardError::Deny => Some(if xml { "AccessDenied" } else { "AccessDeniedException" }),
            _ => None,
        }
    }
}
