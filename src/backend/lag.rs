//! A case's eventual consistency: how long writes take to be seen, and how services refuse an IAM name
//! that they cannot see yet.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::Value;

use crate::api::{ApiError, Call, Reply};
use crate::clock::Clock;
use crate::history::FaultInfo;
use crate::model::LagRule;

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

/// The error with which the call's service refuses an IAM name that it cannot see.
pub(super) fn unknown_name_error(call: &Call, name: &str) -> Option<ApiError> {
    let mut rows = REFUSALS
        .lines()
        .filter_map(|row| row.split('|').map(str::trim).collect_tuple());
    let (_, code, message) = rows.find(|(service, _, _)| *service == call.operation.service())?;
    Some(
        call.operation
            .error(code, Some(&message.replace("NAME", name)), None),
    )
}

/// The IAM objects that other services refer to. Each is also the member of its create's output that holds it.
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
    /// Writes from before this are seen everywhere. `None` while the lag is off.
    visible_before: Mutex<Option<Instant>>,
    names: Mutex<Vec<NewName>>,
}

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

    pub fn start(&self) {
        *self.visible_before.lock() = (!self.rules.is_empty()).then(|| self.clock.now());
    }

    /// Makes every write so far visible.
    pub fn pass(&self) {
        self.visible_before
            .lock()
            .iter_mut()
            .for_each(|visible_before| *visible_before = self.clock.now());
    }

    /// Turns the lag off, and returns whether it was on.
    pub fn end(&self) -> bool {
        self.visible_before.lock().take().is_some()
    }

    /// The rules, as a step lists them among its faults while the lag is on.
    pub fn infos(&self) -> Vec<FaultInfo> {
        let info = |rule: &LagRule| FaultInfo {
            call: format!("{}:*", rule.service),
            kind: crate::model::FaultKind::Lag,
            place: rule.place.clone(),
        };
        self.rules
            .iter()
            .filter(|_| self.visible_before.lock().is_some())
            .map(info)
            .collect()
    }

    pub fn window(&self, read: &Call) -> Option<Window> {
        let (index, rule) = self
            .rule(read.operation.service())
            .filter(|_| read.operation.is_read())?;
        Some(Window {
            rule: index,
            since: self.since(rule.reads)?,
            flips: rule.flips,
        })
    }

    /// Remembers when an IAM name was made.
    pub(super) fn note(&self, call: &Call, reply: &Reply) {
        let Some(output) = reply.output() else { return };
        let made = call
            .operation
            .name()
            .strip_prefix("Create")
            .filter(|_| call.operation.service() == "iam");
        if let Some(kind) = PRINCIPALS.into_iter().find(|kind| made == Some(kind)) {
            let text = |member: &str| output[kind][member].as_str().unwrap_or_default().to_owned();
            let (name, arn) = (text(&format!("{kind}Name")), text("Arn"));
            self.names.lock().push(NewName {
                made: self.clock.now(),
                kind,
                name,
                arn,
            });
        }
    }

    /// The rule, and the service's own error, if the call hands it an IAM name that is too new.
    pub fn refusal(&self, call: &Call) -> Option<(usize, ApiError)> {
        let (index, rule) = self.rule("iam").filter(|_| !call.operation.is_read())?;
        let (since, names) = (self.since(rule.lasts)?, self.names.lock());
        let too_new = names
            .iter()
            .find(|new| new.made >= since && new.is_in(&call.params, false))?;
        Some((index, unknown_name_error(call, &too_new.name)?))
    }

    fn rule(&self, service: &str) -> Option<(usize, &LagRule)> {
        self.rules
            .iter()
            .enumerate()
            .find(|(_, rule)| rule.service == service)
    }

    fn since(&self, lasts: Duration) -> Option<Instant> {
        let visible_before = (*self.visible_before.lock())?;
        Some(
            self.clock
                .now()
                .checked_sub(lasts)
                .map_or(visible_before, |start| start.max(visible_before)),
        )
    }
}

impl NewName {
    /// Other objects often have the same name, so a bare one counts only under a parameter for its kind.
    /// A tag or a description refers to nothing.
    fn is_in(&self, value: &Value, is_for_kind: bool) -> bool {
        match value {
            Value::String(text) => {
                *text == self.arn
                    || is_for_kind && *text == self.name
                    || text.contains(&format!("\"{}\"", self.arn))
            }
            Value::Array(items) => items.iter().any(|item| self.is_in(item, is_for_kind)),
            Value::Object(members) => members.iter().any(|(key, member)| {
                let key = key.to_lowercase();
                let is_inert = ["tag", "description", "environment"]
                    .iter()
                    .any(|word| key.starts_with(word));
                !is_inert
                    && self.is_in(
                        member,
                        is_for_kind || key.contains(&self.kind.to_lowercase()),
                    )
            }),
            _ => false,
        }
    }
}
