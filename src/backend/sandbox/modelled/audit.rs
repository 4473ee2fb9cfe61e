//! Checks each response of the sandbox against three laws, which AWS obeys too.
//!
//! 1. A read returns what was written.
//! 2. A deleted object is gone, and its name is free.
//! 3. A response fits its shape.
//!
//! The store follows every write, the emulator's too, so it knows what each law demands. Where it cannot tell which
//! object a call is about, the first two laws say nothing.
//!
//! A `Request` is a call with its verb, the kind of object that it is about, and its *keys*, which are the parameters
//! that say which objects it means. Its *subjects* are the live objects of that kind which fit the keys. It *names its
//! own* object if a key is the id, ARN or name (a *handle*) of that kind, and not only of a parent.

use serde_json::Value;

use super::layout::Verb;
use super::names::{own_handle, stem};
use super::object::Object;
use super::read_back;
use super::request::Request;
use super::store::Store;
use crate::api::aws::is_general_code;
use crate::api::{ApiError, ApiOperation, Call, Reply};
use crate::history::Flaw;
use crate::support::members;
use crate::vocabulary::{ErrorClass, is_name_in_use};

/// AWS lists a deleted object for a while, with one of these words in its status.
const TERMINAL_STATUSES: [&str; 9] = [
    "delet",
    "inactive",
    "terminat",
    "shutting",
    "draining",
    "disassociat",
    "detach",
    "deregist",
    "deprecated",
];

/// The flaws in the reply to a call. The store must already have followed the call.
pub fn flaws(store: &Store, call: &Call, reply: &Reply) -> Vec<Flaw> {
    let Some(request) = Request::new(call) else {
        return Vec::new();
    };
    if let Some(error) = reply.error() {
        return Vec::from_iter(flaw_in_refusal(store, &request, error));
    }
    let Some(output) = reply.output() else {
        return Vec::new();
    };
    let mut flaws = Vec::new();
    for misfit in call.operation.misfits(output) {
        let reason = format!(
            "the response to {} breaks the API's model, since {misfit}",
            call.operation.call()
        );
        flaws.push(Flaw::broken(reason).in_member(misfit.member));
    }
    match request.meaning.verb {
        Verb::Read => flaws.extend(flaws_in_read(store, &request, output)),
        Verb::Create => flaws.extend(second_of_one_name(store, &request)),
        _ => {}
    }
    flaws
}

/// Checks a successful read: a live object must come back as it was written, and a deleted object must be gone.
fn flaws_in_read(store: &Store, request: &Request<'_>, output: &Value) -> Vec<Flaw> {
    // A read with no keys is about no particular object, so there is nothing to compare it with.
    if request.keys.is_empty() {
        return Vec::new();
    }
    if let [subject] = store.subjects(request)[..] {
        return read_back::flaws(request, &store.objects[subject], output);
    }
    if store.has_deleted(request) {
        let deleted = store
            .matching(request)
            .into_iter()
            .map(|index| &store.objects[index]);
        return deleted
            .filter_map(|object| flaw_after_delete(request, object, output))
            .take(1)
            .collect();
    }
    if store.names_deleted(request) {
        let call = request.operation.call();
        return vec![Flaw::guessed(format!(
            "{call} succeeds after an object that it names was deleted"
        ))];
    }
    Vec::new()
}

/// The flaw in a read that succeeded for a deleted object. `None` if the response shows the object as deleted, or is a
/// listing that has no error for a missing object.
fn flaw_after_delete(request: &Request<'_>, object: &Object, output: &Value) -> Option<Flaw> {
    if has_terminal_status(output) {
        return None;
    }
    let call = request.operation.call();
    let describes_it = members(output).iter().any(|(path, value)| {
        let is_handle = path
            .last()
            .is_some_and(|name| own_handle(&stem(name), &object.kind).is_some());
        is_handle && value.as_str().is_some_and(|text| object.answers_to(text))
    });
    if describes_it && request.names_own() {
        return Some(Flaw::broken(format!(
            "the sandbox still gives a deleted object in {call}"
        )));
    }
    // An empty list is a usual way to say that nothing was found.
    let is_listing = output
        .as_object()
        .is_some_and(|members| members.values().any(Value::is_array));
    if is_listing && request.own_not_found().is_none() {
        return None;
    }
    Some(Flaw::guessed(format!(
        "{call} gives no error for a deleted object"
    )))
}

/// Whether a response shows its object as deleted or being deleted, by a status or by a deletion time.
fn has_terminal_status(output: &Value) -> bool {
    members(output).iter().any(|(path, value)| {
        let name = path.join(".").to_lowercase();
        let word = value.as_str().unwrap_or_default().to_lowercase();
        let is_status = name.contains("status") || name.contains("state");
        let is_deletion_time =
            name.contains("delet") && (name.ends_with("date") || name.ends_with("time"));
        is_status
            && TERMINAL_STATUSES
                .iter()
                .any(|terminal| word.contains(terminal))
            || is_deletion_time && !value.is_null()
    })
}

/// The flaw in a create that made a second object of the same name, though the operation declares an error for a name
/// in use. `None` for any other create.
fn second_of_one_name(store: &Store, request: &Request<'_>) -> Option<Flaw> {
    let [.., older, newer] = store.subjects(request)[..] else {
        return None;
    };
    let is_another = store.objects[older].arn != store.objects[newer].arn;
    if !is_another || !request.names_own() || !request.operation.error_names().any(is_name_in_use) {
        return None;
    }
    Some(Flaw::broken(format!(
        "the sandbox let {} make a second object of one name",
        request.operation.call()
    )))
}

/// The flaw in an error response, if the error contradicts the store, or AWS is not known to give that error.
fn flaw_in_refusal(store: &Store, request: &Request<'_>, error: &ApiError) -> Option<Flaw> {
    let call = request.operation.call();
    let exists = !store.subjects(request).is_empty();
    if error.class() == ErrorClass::NameInUse && request.meaning.verb == Verb::Create {
        if request.names_own() && store.has_deleted(request) {
            return Some(Flaw::broken(format!(
                "the sandbox refuses {call} for the name of a deleted object"
            )));
        }
        // EC2's model declares no errors, so accept a name-in-use error if an object of that name exists.
        if exists && request.operation.error_names().next().is_none() {
            return None;
        }
    }
    let is_read_of_own = request.meaning.verb == Verb::Read && request.names_own();
    if error.class() == ErrorClass::NotFound && is_read_of_own && exists {
        // The store may have missed a write that removed the object, so the grade is `guessed` and not `broken`.
        return Some(Flaw::guessed(format!(
            "{call} does not find an object that was made and not deleted"
        )));
    }
    // `corrections.yaml` may give the operation a not-found code that its model lacks.
    let is_corrected = request
        .own_not_found()
        .is_some_and(|own| own.code == error.code);
    // A general code does not say what was wrong, so a provider may go by the message, and AWS's message may differ.
    if is_general_code(&error.code) {
        return Some(Flaw::guessed(format!(
            "{call} is refused here, with {} and the sandbox's message",
            error.code
        )));
    }
    if is_corrected || request.operation.can_give(&error.code) {
        return None;
    }
    let flaw = Flaw::guessed(format!(
        "{call} is refused here, with the code {}",
        error.code
    ));
    // The emulator refuses a create that clashes with an object because AWS does, so only its code is in doubt.
    if request.meaning.verb == Verb::Create && is_clash(&error.code) {
        return Some(flaw.in_member(vec!["error code".into()]));
    }
    Some(flaw)
}

fn is_clash(code: &str) -> bool {
    is_name_in_use(code) || code.contains("Conflict")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::serve::serve;
    use super::*;
    use crate::history::Grade;
    use crate::testing::models;

    fn call(name: &str, params: &Value) -> Call {
        let operation = models().operation(name).unwrap();
        operation.request("us-east-1", params).unwrap().1
    }

    fn send(store: &mut Store, call: &Call) -> Reply {
        serve(store, &Request::new(call).unwrap())
    }

    fn create() -> Call {
        call(
            "ecr:CreateRepository",
            &json!({"repositoryName": "app", "imageTagMutability": "IMMUTABLE"}),
        )
    }

    fn read() -> Call {
        call(
            "ecr:DescribeRepositories",
            &json!({"repositoryNames": ["app"]}),
        )
    }

    fn delete() -> Call {
        call("ecr:DeleteRepository", &json!({"repositoryName": "app"}))
    }

    fn store_with_repository() -> Store {
        let mut store = Store::new("123456789012");
        send(&mut store, &create());
        store
    }

    fn grades(store: &Store, call: &Call, reply: &Reply) -> Vec<Grade> {
        flaws(store, call, reply)
            .iter()
            .map(|flaw| flaw.grade)
            .collect()
    }

    #[test]
    fn a_read_must_return_what_was_written() {
        let mut store = store_with_repository();
        let mut output = send(&mut store, &read()).output().unwrap().clone();
        assert_eq!(
            grades(&store, &read(), &Reply::success(&read(), output.clone())),
            []
        );

        output["repositories"][0]["imageTagMutability"] = json!("MUTABLE");
        let found = flaws(&store, &read(), &Reply::success(&read(), output));
        assert_eq!(
            (found[0].grade, &found[0].member[..]),
            (Grade::Broken, &["imageTagMutability".to_owned()][..])
        );
    }

    #[test]
    fn a_deleted_object_must_be_gone_and_a_live_one_found() {
        let mut store = store_with_repository();
        let found = send(&mut store, &read());
        send(&mut store, &delete());
        let not_found = send(&mut store, &read());
        assert_eq!(grades(&store, &read(), &not_found), []);
        assert_eq!(grades(&store, &read(), &found), [Grade::Broken]);
        assert_eq!(
            grades(&store_with_repository(), &read(), &not_found),
            [Grade::Guessed]
        );
    }

    #[test]
    fn the_name_of_a_deleted_object_must_be_free() {
        let mut store = store_with_repository();
        let taken = send(&mut store, &create());
        assert_eq!(grades(&store, &create(), &taken), []);
        send(&mut store, &delete());
        assert_eq!(grades(&store, &create(), &taken), [Grade::Broken]);
    }

    #[test]
    fn a_response_must_fit_its_shape() {
        let store = Store::new("123456789012");
        let identity = call("iam:GetUser", &json!({}));
        let found = flaws(&store, &identity, &Reply::success(&identity, json!({})));
        assert_eq!(
            (found[0].grade, &found[0].member[..]),
            (Grade::Broken, &["User".to_owned()][..])
        );
    }

    #[test]
    fn an_error_that_the_operation_does_not_declare_is_a_guess() {
        let store = store_with_repository();
        let refusal = |code: &str| {
            let call = delete();
            let error = call.operation.error(code, Some("no"), Some(400));
            grades(&store, &call, &Reply::refusal(&call, error))
        };
        assert_eq!(refusal("RepositoryNotEmptyException"), []);
        assert_eq!(refusal("RepositoryIsBusy"), [Grade::Guessed]);
    }
}
