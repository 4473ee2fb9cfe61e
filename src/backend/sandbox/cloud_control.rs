//! Cloud Control, and the `DescribeType` of CloudFormation that goes with it.
//!
//! A request stays in progress until somebody asks about it or reads its type, and is carried out then.
//! So whether two requests overlap depends on the order of calls, and never on a clock.
//!
//! A `HandledType` is a CloudFormation type in one region, with its *handlers*: the calls that the catalog gives for
//! acting on it. A `Handled` result fails with an API error, or with a *gap*, which is a call that AWS could serve and
//! the sandbox cannot. A *model* here is an object's properties.

use serde_json::{Value, json};

use super::failure::{Failure, Handled, not_emulated, now, refuse, text};
use super::handlers::{HandledType, Properties, error_code};
use super::services::Services;
use super::type_schema::describe_type;
use crate::api::aws::CloudControlWrites;
use crate::api::{AsyncWrites, Call};
use crate::model::canonical;

const DEFAULT_PAGE_SIZE: u64 = 20;

/// A create, update or delete that Cloud Control has accepted.
pub(super) struct AsyncRequest {
    kind: HandledType,
    /// The `ProgressEvent` by which Cloud Control reports on the request.
    event: Value,
    /// The work that remains, which is `None` once the request has ended.
    task: Option<Task>,
}

enum Task {
    Create(Properties),
    Update { old: Properties, new: Properties },
    Delete,
}

pub(super) struct CloudControl<'a> {
    pub services: &'a mut Services,
    pub requests: &'a mut Vec<AsyncRequest>,
}

impl CloudControl<'_> {
    pub(super) async fn serve(&mut self, call: &Call) -> Handled {
        match call.operation.name() {
            "GetResourceRequestStatus" | "CancelResourceRequest" => {
                self.status_or_cancel(call).await
            }
            "ListResourceRequests" => self.list_requests(call).await,
            _ => self.serve_for_type(call).await,
        }
    }

    /// Serves a call that names a type.
    async fn serve_for_type(&mut self, call: &Call) -> Handled {
        let kind = self.known_kind(call)?;
        match call.operation.name() {
            "DescribeType" => Ok(describe_type(&kind.handlers, &call.region)),
            "CreateResource" => self.create_resource(call, kind),
            "UpdateResource" => self.update_resource(call, kind).await,
            "DeleteResource" => {
                self.accept(call, kind, text(call, "Identifier").into(), Task::Delete)
            }
            "GetResource" => self.get_resource(call, &kind).await,
            "ListResources" => self.list_resources(call, &kind).await,
            _ => not_emulated(),
        }
    }

    /// Validates a `CreateResource`, and accepts it as a request in progress. The object is made later.
    fn create_resource(&mut self, call: &Call, kind: HandledType) -> Handled {
        let Ok(mut model) = serde_json::from_str::<Properties>(text(call, "DesiredState")) else {
            let message = "DesiredState is not a JSON object";
            return refuse(call, "ValidationException", message);
        };
        kind.complete(&mut model)?;
        let id = model.get(&kind.handlers.identifier).cloned();
        self.accept(call, kind, id.unwrap_or_default(), Task::Create(model))
    }

    /// Applies an `UpdateResource`'s patch to the current properties, and accepts the change as a request in progress.
    async fn update_resource(&mut self, call: &Call, kind: HandledType) -> Handled {
        let id = Value::from(text(call, "Identifier"));
        self.refuse_concurrent(call, &kind, &id)?;
        let old = self.existing(call, &kind).await?;
        let new = patched(call, &kind, &old)?;
        self.accept(call, kind, id, Task::Update { old, new })
    }

    async fn get_resource(&mut self, call: &Call, kind: &HandledType) -> Handled {
        self.finish(|request| request.is_for(kind)).await?;
        let properties = self.existing(call, kind).await?;
        Ok(json!({
            "TypeName": kind.handlers.type_name,
            "ResourceDescription": description(text(call, "Identifier"), properties.into()),
        }))
    }

    /// Serves one page of `ListResources`, after carrying out the type's pending requests. Each item has only its
    /// identifier.
    async fn list_resources(&mut self, call: &Call, kind: &HandledType) -> Handled {
        let type_name = &kind.handlers.type_name;
        let Some(listing) = &kind.handlers.list else {
            let message = format!("Resource type {type_name} does not support LIST action");
            return refuse(call, "UnsupportedActionException", message);
        };
        self.finish(|request| request.is_for(kind)).await?;
        let mut listed = Vec::new();
        for id in self.services.list(kind, listing).await? {
            let brief = description(&id, json!({ &kind.handlers.identifier: id }));
            listed.push((id, brief));
        }
        let (items, next_token) = page(call, listed);
        Ok(json!({
            "TypeName": type_name,
            "ResourceDescriptions": items,
            "NextToken": next_token,
        }))
    }

    /// The type that the call names, or a refusal if the catalog has no handlers for it.
    fn known_kind(&self, call: &Call) -> Handled<HandledType> {
        let name = text(call, "TypeName");
        let Some(kind) = self.services.kind(name, &call.region) else {
            let message = format!("The type '{name}' cannot be found.");
            return refuse(call, "TypeNotFoundException", message);
        };
        Ok(kind)
    }

    /// The properties of the object that the call names, or a refusal if there is no such object.
    async fn existing(&mut self, call: &Call, kind: &HandledType) -> Handled<Properties> {
        let id = text(call, "Identifier");
        let Some(properties) = self.services.read(kind, id).await? else {
            let message = object_message(kind, id, "was not found");
            return refuse(call, "ResourceNotFoundException", message);
        };
        Ok(properties)
    }

    /// Refuses the call if another request for the same object is in progress.
    fn refuse_concurrent(&self, call: &Call, kind: &HandledType, id: &Value) -> Handled<()> {
        let Some(id) = id.as_str() else {
            return Ok(());
        };
        for other in self.requests.iter() {
            if other.task.is_some() && other.is_for(kind) && other.event["Identifier"] == id {
                let token = other.token();
                let message = format!(
                    "Concurrent operation found for resource {id} with RequestToken {token}"
                );
                return refuse(call, "ConcurrentOperationException", message);
            }
        }
        Ok(())
    }

    /// Takes on a request without carrying it out. `id` is null for a create whose identifier the service chooses.
    fn accept(&mut self, call: &Call, kind: HandledType, id: Value, task: Task) -> Handled {
        self.refuse_concurrent(call, &kind, &id)?;
        let mut accepted = CloudControlWrites.accepted(call);
        accepted["ProgressEvent"]["Identifier"] = id;
        self.requests.push(AsyncRequest {
            kind,
            event: accepted["ProgressEvent"].clone(),
            task: Some(task),
        });
        Ok(accepted)
    }

    /// Serves `GetResourceRequestStatus`, which carries the request out, or `CancelResourceRequest`, which drops its
    /// work. Returns the request's progress event.
    async fn status_or_cancel(&mut self, call: &Call) -> Handled {
        let token = text(call, "RequestToken");
        let Some(index) = self
            .requests
            .iter()
            .position(|request| request.token() == token)
        else {
            let message = format!("Request with token {token} was not found");
            return refuse(call, "RequestTokenNotFoundException", message);
        };
        if call.operation.is_read() {
            self.finish(|request| request.token() == token).await?;
        } else if self.requests[index].task.take().is_some() {
            self.requests[index].event["OperationStatus"] = "CANCEL_COMPLETE".into();
        } else {
            let message = format!("Request with token {token} has already ended");
            return refuse(call, "ConcurrentModificationException", message);
        }
        Ok(json!({ "ProgressEvent": self.requests[index].event }))
    }

    /// Serves one page of `ListResourceRequests`, after carrying out the region's pending requests.
    async fn list_requests(&mut self, call: &Call) -> Handled {
        self.finish(|request| request.kind.region == call.region)
            .await?;
        let filter = &call.params["ResourceRequestStatusFilter"];
        let mut listed = Vec::new();
        for (index, request) in self.requests.iter().enumerate() {
            if request.kind.region == call.region
                && allows(&filter["Operations"], &request.event["Operation"])
                && allows(
                    &filter["OperationStatuses"],
                    &request.event["OperationStatus"],
                )
            {
                listed.push((format!("{index:09}"), request.event.clone()));
            }
        }
        let (items, next_token) = page(call, listed);
        Ok(json!({ "ResourceRequestStatusSummaries": items, "NextToken": next_token }))
    }

    /// Carries out the requests in progress that `is_chosen` accepts.
    async fn finish(&mut self, is_chosen: impl Fn(&AsyncRequest) -> bool) -> Handled<()> {
        for request in self.requests.iter_mut() {
            if is_chosen(request) {
                request.carry_out(self.services).await?;
            }
        }
        Ok(())
    }
}

impl AsyncRequest {
    fn token(&self) -> &str {
        self.event["RequestToken"].as_str().unwrap_or_default()
    }

    fn is_for(&self, kind: &HandledType) -> bool {
        self.kind.handlers.type_name == kind.handlers.type_name && self.kind.region == kind.region
    }

    /// Does the work that remains, and records how it ended. Only a gap in the sandbox is returned as an error.
    async fn carry_out(&mut self, services: &mut Services) -> Handled<()> {
        let Some(task) = self.task.take() else {
            return Ok(());
        };
        let kind = &self.kind;
        let mut id = self.event["Identifier"].as_str().map(str::to_owned);
        let name = id.clone().unwrap_or_default();
        let was_found = match task {
            Task::Create(model) => services.create(kind, &model, &mut id).await.map(|()| true),
            Task::Update { old, new } => services
                .update(kind, &name, &old, &new)
                .await
                .map(|()| true),
            Task::Delete => services.delete(kind, &name).await,
        };
        self.event["Identifier"] = id.into();
        self.event["EventTime"] = now().into();
        match was_found {
            Ok(true) => self.event["OperationStatus"] = "SUCCESS".into(),
            Ok(false) => self.fail("NotFound", object_message(kind, &name, "was not found")),
            Err(Failure::Refused(error)) => match error_code(&error) {
                code @ "AlreadyExists" => {
                    self.fail(code, object_message(kind, &name, "already exists"))
                }
                code => self.fail(code, error.message),
            },
            Err(Failure::Gap(reason)) => {
                self.fail("InternalFailure", reason.clone());
                return Err(Failure::Gap(reason));
            }
        }
        Ok(())
    }

    fn fail(&mut self, code: &str, message: String) {
        self.event["OperationStatus"] = "FAILED".into();
        self.event["ErrorCode"] = code.into();
        self.event["StatusMessage"] = message.into();
    }
}

/// Whether one list of a filter lets a value through. A list that is left out allows any.
fn allows(list: &Value, value: &Value) -> bool {
    list.as_array()
        .is_none_or(|allowed| allowed.contains(value))
}

/// An object's properties with the call's patch applied, or a refusal if the patch changes one that cannot be updated.
fn patched(call: &Call, kind: &HandledType, old: &Properties) -> Handled<Properties> {
    let new = match apply_patch(old, text(call, "PatchDocument")) {
        Ok(new) => new,
        Err(reason) => {
            let message = format!("Invalid patch update: {reason}");
            return refuse(call, "ValidationException", message);
        }
    };
    kind.check_names(&new)?;
    for (name, property) in &kind.handlers.properties {
        let is_changed = old.get(name).map(canonical) != new.get(name).map(canonical);
        if is_changed && !property.is_updatable() {
            let group = if property.is_read_only() {
                "readOnlyProperties"
            } else {
                "createOnlyProperties"
            };
            let message =
                format!("Invalid patch update: {group} [/properties/{name}] cannot be updated");
            return refuse(call, "NotUpdatableException", message);
        }
    }
    Ok(new)
}

/// Applies a JSON Patch. The error gives the reason, which is empty if the result is no object.
fn apply_patch(properties: &Properties, patch: &str) -> Result<Properties, String> {
    let patch: json_patch::Patch =
        serde_json::from_str(patch).map_err(|error| error.to_string())?;
    let mut patched = Value::from(properties.clone());
    json_patch::patch(&mut patched, &patch).map_err(|error| error.to_string())?;
    match patched {
        Value::Object(properties) => Ok(properties),
        _ => Err(String::new()),
    }
}

fn object_message(kind: &HandledType, id: &str, what: &str) -> String {
    let type_name = &kind.handlers.type_name;
    format!("Resource of type '{type_name}' with identifier '{id}' {what}.")
}

fn description(id: &str, model: Value) -> Value {
    json!({ "Identifier": id, "Properties": model.to_string() })
}

/// The page of items after the call's `NextToken`, and the token of the next page if there is one.
///
/// The items come in the order of their keys. A token is the last key of its page, in hexadecimal.
fn page(call: &Call, keyed_items: Vec<(String, Value)>) -> (Vec<Value>, Option<String>) {
    let size = call.params["MaxResults"]
        .as_u64()
        .unwrap_or(DEFAULT_PAGE_SIZE);
    let size = size.max(1) as usize;
    let mut items = Vec::new();
    let mut last_token = None;
    for (key, item) in keyed_items {
        let token = hex::encode(key);
        if token.as_str() <= text(call, "NextToken") {
            continue;
        }
        if items.len() == size {
            return (items, last_token);
        }
        items.push(item);
        last_token = Some(token);
    }
    (items, None)
}
