//! Grades a call's response by where it came from, and by what a fault or a trial assumed in making it.

use serde_json::Value;

use crate::api::{ApiError, Call, Reply};
use crate::history::wire::{self, Sighting};
use crate::history::{CallRecord, Flaw, Grade, Invention};
use crate::vocabulary::{ErrorClass, Role};

/// What a trial has assumed of the real API. A case that somebody wrote assumes nothing, since its author vouches for it.
#[derive(Default)]
pub struct Assumptions {
    /// The values that the trial made up, with the case's own names filled in.
    pub invented: Vec<Invention>,
    /// The trial deletes an object out of band while others still depend on it.
    pub skips_dependents: bool,
    /// The trial changes a response in a way that the API's model does not vouch for.
    pub is_speculative: bool,
    /// A trial chose the codes of the errors that its faults give.
    pub chooses_errors: bool,
}

impl Assumptions {
    /// Grades the cloud's own reply to a call. A failure to get a response is `broken`, and a response that is not the
    /// sandbox's is `real`. The sandbox's response is `consistent`, unless the audit found flaws in it or it accepts a
    /// made-up value. Grades sort from best to worst, so `max` keeps any worse grade that the record has.
    pub(super) fn grade_reply(&self, record: &mut CallRecord, call: Option<&Call>, reply: &Reply) {
        if let Some(failure) = record.cloud.failure(&record.call) {
            record.add_flaw(Flaw::broken(failure));
            return;
        }
        let Some(flaws) = reply.audit() else {
            record.grade = record.grade.max(Some(Grade::Real));
            return;
        };
        record.grade = record.grade.max(Some(Grade::Consistent));
        for flaw in flaws {
            record.add_flaw(flaw.clone());
        }
        if let Some(call) = call
            && record.changed_cloud()
        {
            self.grade_accepted_write(record, call);
        }
    }

    /// Adds a `guessed` flaw to an accepted write for each made-up value in its parameters. The sandbox accepts much
    /// that AWS refuses, so its acceptance of such a value proves nothing.
    fn grade_accepted_write(&self, record: &mut CallRecord, call: &Call) {
        for invention in self
            .invented
            .iter()
            .filter(|invention| carries(&call.params, invention))
        {
            let name = invention.path.join(".");
            record.add_flaw(Flaw::guessed(format!(
                "{} accepts the {name} that the trial made up",
                record.call
            )));
        }
    }

    /// Adds a `guessed` flaw to an out-of-band delete that the sandbox accepted while other objects still depend on the
    /// deleted one. The real API may refuse such a delete. The record must already have the grade of its reply.
    pub(super) fn grade_out_of_band(&self, record: &mut CallRecord) {
        let is_from_sandbox = record.grade >= Some(Grade::Consistent);
        if self.skips_dependents
            && is_from_sandbox
            && record.succeeded()
            && record.role == Role::Delete
        {
            let assumption = format!(
                "{} is accepted while other objects depend on its own",
                record.call
            );
            record.add_flaw(Flaw::guessed(assumption));
        }
    }
}

/// Adds a `guessed` flaw if the harness chose an error that the operation is not known to give. Any operation can be
/// denied, be throttled or meet a server error.
pub(super) fn grade_chosen_error(record: &mut CallRecord, call: &Call, error: &ApiError) {
    let is_universal = matches!(
        error.class(),
        ErrorClass::Denied | ErrorClass::Throttled | ErrorClass::ServerError
    );
    if !is_universal && !call.operation.can_give(&error.code) {
        record.add_flaw(Flaw::guessed(format!(
            "{} can fail with the code {}",
            record.call, error.code
        )));
    }
}

/// Sets a call's final grade. A call with no flaw is graded `permitted` if a fault fired on it, or if it has no grade
/// yet.
pub(super) fn finish(record: &mut CallRecord) {
    if record.flaws.is_empty() && (record.fault.is_some() || record.grade.is_none()) {
        record.grade = Some(Grade::Permitted);
    }
}

/// Whether a request's parameters contain a value that the trial made up. A made-up block is looked for by its name,
/// and a made-up string also inside longer strings.
fn carries(params: &Value, invention: &Invention) -> bool {
    if invention.value.is_object() {
        return invention
            .path
            .last()
            .is_some_and(|block| wire::has_member(block, params));
    }
    let is_within_text = invention
        .value
        .as_str()
        .is_some_and(|text| wire::holds_within(text, params));
    is_within_text || wire::look_for(&invention.path, &invention.value, params) != Sighting::None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    use crate::history::CloudResponse;
    use crate::testing::models;

    fn create_role(path: &str) -> Call {
        let params = json!({"RoleName": "app", "AssumeRolePolicyDocument": "{}", "Path": path});
        models()
            .operation("iam:CreateRole")
            .unwrap()
            .request("us-east-1", &params)
            .unwrap()
            .1
    }

    /// The grade of a success, where the trial has made up the path `/made-up/`.
    fn grade(call: &Call, is_from_sandbox: bool) -> Grade {
        let invention = Invention {
            path: vec!["path".into()],
            value: json!("/made-up/"),
        };
        let assumptions = Assumptions {
            invented: vec![invention],
            ..Assumptions::default()
        };
        let mut record = CallRecord {
            write: true,
            cloud: CloudResponse::Done {
                status: 200,
                answer: json!({}),
            },
            ..CallRecord::default()
        };
        let mut reply = Reply::success(call, json!({}));
        if is_from_sandbox {
            reply = reply.audited([]);
        }
        assumptions.grade_reply(&mut record, Some(call), &reply);
        finish(&mut record);
        record.grade.unwrap()
    }

    #[test]
    fn only_the_sandboxs_acceptance_of_a_made_up_value_is_a_guess() {
        assert_eq!(grade(&create_role("/made-up/"), true), Grade::Guessed);
        assert_eq!(grade(&create_role("/users-own/"), true), Grade::Consistent);
        assert_eq!(grade(&create_role("/made-up/"), false), Grade::Real);
    }

    #[test]
    fn an_injected_error_is_a_guess_unless_the_operation_can_give_it() {
        let call = create_role("/");
        let grade_of = |code: &str, status: u16| {
            let error = call.operation.error(code, Some("no"), Some(status));
            let mut record = CallRecord::default();
            grade_chosen_error(&mut record, &call, &error);
            finish(&mut record);
            record.grade.unwrap()
        };
        assert_eq!(grade_of("ConcurrentModification", 409), Grade::Permitted);
        assert_eq!(grade_of("AccessDenied", 403), Grade::Permitted);
        assert_eq!(grade_of("NoSuchBucket", 404), Grade::Guessed);
    }
}
