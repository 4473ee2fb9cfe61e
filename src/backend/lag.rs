//! A case's eventual consistency: how long writes take to be seen, and how services refuse an IAM name
//! that they cannot see yet.
//!
//! A `LagRule` gives one service's delays: `reads` is how long its own reads miss a write, and IAM's `lasts` is how
//! long other services refuse a new name. A rule is identified by its index among the case's rules.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::Value;

use crate::api::{ApiError, Call, Reply};
use crate::clock::Clock;
use crate::history::FaultInfo;
use crate::model::{FaultKind, LagRule};

/// How each service refuses an IAM name that it cannot see, as `service | code | message`. A service that is not
/// listed accepts a new name at once: providers decide by the message whether to retry, so none can be made up.
const REFUSALS: &str = "\
    apigateway     | BadRequestException              | The role ARN does not have required permissions
    autoscaling    | ValidationError                  | Invalid IamInstanceProfile: NAME
    ec2            | InvalidParameterValue            | Value (NAME) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name
    ecs            | InvalidParameterException        | Unable to assume role and validate the specified targetGroupArn. Please verify that the ECS service role being passed has the proper permissions.
    eks            | InvalidParameterException        | Role could not be assumed because the trusted entity is not correct
    events         | ValidationException              | Provided role 'NAME' cannot be assumed by principal 'events.amazonaws.com'.
    firehose       | InvalidArgumentException         | Firehose is unable to assume role NAME. Please check the role provided.
    glue           | InvalidInputException            | Service is unable to assume provided role. Please verify role's TrustPolicy
    imagebuilder   | InvalidParameterValueException   | The value supplied for parameter 'instanceProfileName' is not valid. The provided instance profile does not exist. Please specify a different instance profile and try again.
    kms            | MalformedPolicyDocumentException | Policy contains a statement with one or more invalid principals.
    lambda         | InvalidParameterValueException   | The role defined for the function cannot be assumed by Lambda.
    logs           | InvalidParameterException        | Could not deliver test message to specified destination. Check if the destination is valid.
    rds            | InvalidParameterValue            | IAM role ARN value is invalid or does not include the required permissions
    s3             | MalformedPolicy                  | Invalid principal in policy
    secretsmanager | MalformedPolicyDocumentException | This resource policy contains an unsupported principal.
    sqs            | InvalidAttributeValue            | Invalid value for the parameter Policy.";

/// The error with which the call's service refuses an IAM name that it cannot see. `None` if `REFUSALS` has no row for
/// the service.
pub(super) fn unknown_name_error(call: &Call, name: &str) -> Option<ApiError> {
    for row in REFUSALS.lines() {
        let cells = row.split('|').map(str::trim).collect_vec();
        if let [service, code, message] = cells[..]
            && service == call.operation.service()
        {
            let message = message.replace("NAME", name);
            return Some(call.operation.error(code, Some(&message), None));
        }
    }
    None
}

/// The kinds of IAM object that other services refer to. Each word is also the member in which the create's response
/// describes the object.
const PRINCIPALS: [&str; 3] = ["Role", "InstanceProfile", "User"];

/// Which writes a read cannot see yet.
pub struct Window {
    pub rule: usize,
    pub since: Instant,
    /// Whether every second read sees the writes anyway.
    pub flips: bool,
}

#[derive(Default)]
pub struct Lag {
    rules: Vec<LagRule>,
    clock: Arc<Clock>,
    /// Writes from before this instant are seen everywhere. `None` while the lag is off.
    visible_before: Mutex<Option<Instant>>,
    names: Mutex<Vec<NewName>>,
}

/// An IAM object that the case has made, which other services may not see yet.
struct NewName {
    made: Instant,
    kind: &'static str,
    name: String,
    arn: String,
}

impl Lag {
    pub fn new(rules: Vec<LagRule>, clock: Arc<Clock>) -> Self {
        Self {
            rules,
            clock,
            ..Self::default()
        }
    }

    /// Turns the lag on, if the case has any rule for it.
    pub fn start(&self) {
        if !self.rules.is_empty() {
            *self.visible_before.lock() = Some(self.clock.now());
        }
    }

    /// Makes every write so far visible.
    pub fn pass(&self) {
        if let Some(visible_before) = self.visible_before.lock().as_mut() {
            *visible_before = self.clock.now();
        }
    }

    /// Turns the lag off, and returns whether it was on.
    pub fn end(&self) -> bool {
        self.visible_before.lock().take().is_some()
    }

    /// Describes the lag's rules as faults, for a step's list of faults. The list is empty while the lag is off.
    pub fn infos(&self) -> Vec<FaultInfo> {
        if self.visible_before.lock().is_none() {
            return Vec::new();
        }
        let info = |rule: &LagRule| FaultInfo {
            values: String::new(),
            call: format!("{}:*", rule.service),
            kind: FaultKind::Lag,
            place: rule.place.clone(),
        };
        self.rules.iter().map(info).collect()
    }

    /// Which writes a call cannot see yet. `None` unless it is a read of a service that lags now.
    pub fn window(&self, read: &Call) -> Option<Window> {
        if !read.operation.is_read() {
            return None;
        }
        let (index, rule) = self.rule(read.operation.service())?;
        Some(Window {
            rule: index,
            since: self.hidden_since(rule.reads)?,
            flips: rule.flips,
        })
    }

    /// Records the name, ARN and creation time of an IAM role, user or instance profile, if the call created one.
    pub(super) fn note(&self, call: &Call, reply: &Reply) {
        let Some(output) = reply.output() else { return };
        if call.operation.service() != "iam" {
            return;
        }
        let created = call.operation.name().strip_prefix("Create");
        let Some(kind) = PRINCIPALS.into_iter().find(|kind| created == Some(kind)) else {
            return;
        };
        let principal = &output[kind];
        let name = principal[format!("{kind}Name")]
            .as_str()
            .unwrap_or_default();
        let arn = principal["Arn"].as_str().unwrap_or_default();
        self.names.lock().push(NewName {
            made: self.clock.now(),
            kind,
            name: name.to_owned(),
            arn: arn.to_owned(),
        });
    }

    /// Refuses a write that refers to an IAM object which is too new for other services to see. Returns the index of
    /// the lag rule and the service's own error, or `None` if the write may proceed.
    pub fn refusal(&self, call: &Call) -> Option<(usize, ApiError)> {
        if call.operation.is_read() {
            return None;
        }
        let (index, rule) = self.rule("iam")?;
        let since = self.hidden_since(rule.lasts)?;
        let names = self.names.lock();
        // `false` says that the search starts outside any parameter that is named for the object's kind.
        let too_new = names
            .iter()
            .find(|new| new.made >= since && new.is_in(&call.params, false))?;
        Some((index, unknown_name_error(call, &too_new.name)?))
    }

    /// The rule for a service, with its index.
    fn rule(&self, service: &str) -> Option<(usize, &LagRule)> {
        self.rules
            .iter()
            .enumerate()
            .find(|(_, rule)| rule.service == service)
    }

    /// The instant from which writes are still hidden, if each is hidden for this long. `None` while the lag is off.
    fn hidden_since(&self, lasts: Duration) -> Option<Instant> {
        let visible_before = (*self.visible_before.lock())?;
        match self.clock.now().checked_sub(lasts) {
            Some(start) => Some(start.max(visible_before)),
            None => Some(visible_before),
        }
    }
}

impl NewName {
    /// Whether a value refers to this object. `is_for_kind` says that the value lies under a parameter for its kind.
    ///
    /// Other objects often have the same name, so a bare name counts only under such a parameter.
    fn is_in(&self, value: &Value, is_for_kind: bool) -> bool {
        match value {
            Value::String(text) => {
                let is_in_document = text.contains(&format!("\"{}\"", self.arn));
                *text == self.arn || is_in_document || (is_for_kind && *text == self.name)
            }
            Value::Array(items) => items.iter().any(|item| self.is_in(item, is_for_kind)),
            Value::Object(members) => members
                .iter()
                .any(|(name, member)| self.is_in_member(name, member, is_for_kind)),
            _ => false,
        }
    }

    /// Whether one member of a structure refers to this IAM object. `is_for_kind` is as in `is_in`.
    fn is_in_member(&self, name: &str, value: &Value, is_for_kind: bool) -> bool {
        let name = name.to_lowercase();
        // A tag, a description or an environment variable refers to nothing.
        if ["tag", "description", "environment"]
            .iter()
            .any(|word| name.starts_with(word))
        {
            return false;
        }
        let names_kind = name.contains(&self.kind.to_lowercase());
        self.is_in(value, is_for_kind || names_kind)
    }
}
