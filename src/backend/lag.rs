//! A case's eventual consistency: how long writes take to be seen, and how services refuse an IAM name
//! that they cannot see yet.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

use crate::api::ApiError;
use crate::api::aws::Call;
use crate::history::FaultInfo;
use crate::model::LagRule;

/// Each service's code and words. One that is not listed takes a new name at once, since no words can be
/// made up for it: providers decide by them whether to retry.
const REFUSALS: [(&str, &str, &str); 16] = [
    ("apigateway", "BadRequestException", "The role ARN does not have required permissions"),
    ("autoscaling", "ValidationError", "Invalid IamInstanceProfile: NAME"),
    (
        "ec2",
        "InvalidParameterValue",
        "Value (NAME) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name",
    ),
    (
        "ecs",
        "InvalidParameterException",
        "Unable to assume role and validate the specified targetGroupArn. Please verify that the ECS service role being passed has the proper permissions.",
    ),
    (
        "eks",
        "InvalidParameterException",
        "Role could not be assumed because the trusted entity is not correct",
    ),
    (
        "events",
        "ValidationException",
        "Provided role 'NAME' cannot be assumed by principal 'events.amazonaws.com'.",
    ),
    (
        "firehose",
        "InvalidArgumentException",
        "Firehose is unable to assume role NAME. Please check the role provided.",
    ),
    (
        "glue",
        "InvalidInputException",
        "Service is unable to assume provided role. Please verify role's TrustPolicy",
    ),
    ("imagebuilder", "InvalidParameterValueException", NO_PROFILE),
    (
        "kms",
        "MalformedPolicyDocumentException",
        "Policy contains a statement with one or more invalid principals.",
    ),
    (
        "lambda",
        "InvalidParameterValueException",
        "The role defined for the function cannot be assumed by Lambda.",
    ),
    (
        "logs",
        "InvalidParameterException",
        "Could not deliver test message to specified destination. Check if the destination is valid.",
    ),
    (
        "rds",
        "InvalidParameterValue",
        "IAM role ARN value is invalid or does not include the required permissions",
    ),
    ("s3", "MalformedPolicy", "Invalid principal in policy"),
    (
        "secretsmanager",
        "MalformedPolicyDocumentException",
        "This resource policy contains an unsupported principal.",
    ),
    ("sqs", "InvalidAttributeValue", "Invalid value for the parameter Policy."),
];

pub const NO_PROFILE: &str = "The value supplied for parameter 'instanceProfileName' is not valid. The provided \
    instance profile does not exist. Please specify a different instance profile and try again.";

/// IAM's objects that other services are handed, by the member of the answer that creates each.
const PRINCIPALS: [&str; 3] = ["Role", "InstanceProfile", "User"];

/// Which writes a read cannot see yet.
pub struct Window {
    pub rule: usize,
    pub since: Instant,
    /// Every other read sees them all the same.
    pub flips: bool,
}

#[derive(Default)]
pub struct Lag {
    rules: Vec<LagRule>,
    /// Writes from before this are seen everywhere. `None` while the lag is off.
    floor: Mutex<Option<Instant>>,
    names: Mutex<Vec<NewName>>,
}

struct NewName {
    made: Instant,
    kind: &'static str,
    name: String,
    arn: String,
}

impl Lag {
    pub fn new(rules: Vec<LagRule>) -> Self {
        Self { rules, ..Self::default() }
    }

    pub fn start(&self) {
        *self.floor.lock() = (!self.rules.is_empty()).then(Instant::now);
    }

    /// Makes every write so far visible.
    pub fn pass(&self) {
        self.floor.lock().iter_mut().for_each(|floor| *floor = Instant::now());
    }

    /// Says whether it was on.
    pub fn end(&self) -> bool {
        self.floor.lock().take().is_some()
    }

    /// The rules, as a step lists them among its faults while the lag is on.
    pub fn infos(&self) -> Vec<FaultInfo> {
        let info = |rule: &LagRule| FaultInfo {
            call: format!("{}:*", rule.service),
            kind: crate::model::FaultKind::Lag,
            place: rule.place.clone(),
        };
        self.rules.iter().filter(|_| self.floor.lock().is_some()).map(info).collect()
    }

    pub fn window(&self, read: &Call) -> Option<Window> {
        let (index, rule) = self.rule(read.operation.service()).filter(|_| read.operation.is_read())?;
        Some(Window { rule: index, since: self.since(rule.reads)?, flips: rule.flips })
    }

    pub fn note(&self, call: &Call, answer: &Value) {
        let made = call.operation.name().strip_prefix("Create").filter(|_| call.operation.service() == "iam");
        if let Some(kind) = PRINCIPALS.into_iter().find(|kind| made == Some(kind)) {
            let text = |member: &str| answer[kind][member].as_str().unwrap_or_default().to_owned();
            let (name, arn) = (text(&format!("{kind}Name")), text("Arn"));
            self.names.lock().push(NewName { made: Instant::now(), kind, name, arn });
        }
    }

    /// The rule, and the service's own error, if the call hands it an IAM name that is too new.
    pub fn refusal(&self, call: &Call) -> Option<(usize, ApiError)> {
        let (index, rule) = self.rule("iam").filter(|_| !call.operation.is_read())?;
        let (_, code, words) = REFUSALS.iter().find(|(service, ..)| *service == call.operation.service())?;
        let (since, names) = (self.since(rule.lasts)?, self.names.lock());
        let late = names.iter().find(|new| new.made >= since && new.is_in(&call.params, false))?;
        Some((index, call.operation.error(code, Some(&words.replace("NAME", &late.name)), None)))
    }

    fn rule(&self, service: &str) -> Option<(usize, &LagRule)> {
        self.rules.iter().enumerate().find(|(_, rule)| rule.service == service)
    }

    fn since(&self, lasts: Duration) -> Option<Instant> {
        self.floor
            .lock()
            .map(|floor| Instant::now().checked_sub(lasts).map_or(floor, |start| start.max(floor)))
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
                let is_inert = ["tag", "description", "environment"].iter().any(|word| key.starts_with(word));
                !is_inert && self.is_in(member, is_for_kind || key.contains(&self.kind.to_lowercase()))
            }),
            _ => false,
        }
    }
}
