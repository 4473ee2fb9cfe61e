//! Cloud Control, and the `DescribeType` of CloudFormation that goes with it.
//!
//! A request stays in progress until somebody asks about it or reads its type, and is carried out then.
//! So whether two requests overlap depends on the order of calls, and never on a clock. Two creates of one object
//! overlap unless somebody has asked about the first, since a read between them would not end that create on AWS.
//!
//! A `ResourceType` is a CloudFormation type in one region. A `Handled` result fails with an API error, or with a *gap*,
//! which is a call that AWS could serve and the sandbox cannot. A *model* here is an object's properties.

use serde_json::{Value, json};

use super::describe_type::describe_type;
use super::desired_state;
use super::failure::{Failure, Handled, into_reply, not_emulated, refuse, text};
use super::generated::identifier;
use super::handlers::error_code;
use super::resource_type::ResourceType;
use super::seeded::now;
use super::services::Services;
use crate::api::aws::CloudControlWrites;
use crate::api::{AsyncWrites, Call, Reply};
use crate::backend::json::items;
use crate::history::{Flaw, Modelled};

const DEFAULT_PAGE_SIZE: u64 = 20;

/// A create, update or delete that Cloud Control has accepted.
pub(super) struct AsyncRequest {
    kind: ResourceType,
    /// The `ProgressEvent` by which Cloud Control reports on the request.
    event: Value,
    /// The work that remains, which is `None` once the request has ended.
    task: Option<Task>,
    /// Why the request may have ended otherwise on AWS.
    flaw: Option<Flaw>,
    /// The request is a create, and no caller has been told how it ended.
    is_unreported_create: bool,
}

enum Task {
    Create(Value),
    Update { old: Value, new: Value },
    Delete,
}

/// Serves one call.
pub(super) struct CloudControl<'a> {
    services: &'a mut Services,
    requests: &'a mut Vec<AsyncRequest>,
    /// Whether the call is about a type that is served from its schema alone.
    is_modelled: bool,
    flaws: Vec<Flaw>,
}

impl<'a> CloudControl<'a> {
    pub(super) fn new(services: &'a mut Services, requests: &'a mut Vec<AsyncRequest>) -> Self {
        Self {
            services,
            requests,
            is_modelled: false,
            flaws: Vec::new(),
        }
    }

    pub(super) async fn reply_to(mut self, call: &Call) -> Reply {
        let reply = into_reply(call, self.serve(call).await).audited(self.flaws);
        if self.is_modelled {
            reply.marked(Modelled::Served)
        } else {
            reply
        }
    }

    async fn serve(&mut self, call: &Call) -> Handled {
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
        if call.operation.name() == "DescribeType" {
            return Ok(describe_type(&kind));
        }
        self.is_modelled = kind.handled.is_none();
        let action = match call.operation.name() {
            "CreateResource" => "create",
            "GetResource" => "read",
            "UpdateResource" => "update",
            "DeleteResource" => "delete",
            "ListResources" => "list",
            _ => return not_emulated(),
        };
        if !kind.supports(action) {
            let action = action.to_uppercase();
            let message = format!(
                "Resource type {} does not support {action} action",
                kind.name()
            );
            return refuse(call, "UnsupportedActionException", message);
        }
        let id = named_identifier(call, &kind);
        match action {
            "create" => self.create_resource(call, kind),
            "read" => self.get_resource(call, &kind, &id).await,
            "update" => self.update_resource(call, kind, &id).await,
            "delete" => self.accept(call, kind, id.into(), Task::Delete),
            _ => self.list_resources(call, &kind).await,
        }
    }

    /// Validates a `CreateResource`, and accepts it as a request in progress. The object is made later.
    fn create_resource(&mut self, call: &Call, kind: ResourceType) -> Handled {
        let Ok(mut model @ Value::Object(_)) = serde_json::from_str(text(call, "DesiredState"))
        else {
            let message = "DesiredState is not a JSON object";
            return refuse(call, "ValidationException", message);
        };
        kind.generate_names(&mut model);
        if desired_state::has_read_only(&kind, &model) {
            let assumption =
                "Cloud Control at once refuses a desired state with a read-only property";
            self.flaws.push(Flaw::guessed(assumption));
        }
        desired_state::check_new(&kind, &model)?;
        let id = identifier(&kind.schema, &model);
        self.accept(call, kind, id.into(), Task::Create(model))
    }

    /// Applies an `UpdateResource`'s patch to the current properties, and accepts the change as a request in progress.
    async fn update_resource(&mut self, call: &Call, kind: ResourceType, id: &str) -> Handled {
        self.refuse_concurrent(call, &kind, &id.into())?;
        let old = self.existing(call, &kind, id).await?;
        let new = desired_state::patched(&kind, &old, text(call, "PatchDocument"))?;
        self.accept(call, kind, id.into(), Task::Update { old, new })
    }

    async fn get_resource(&mut self, call: &Call, kind: &ResourceType, id: &str) -> Handled {
        self.finish(|request| request.is_for(kind)).await?;
        let properties = self.existing(call, kind, id).await?;
        Ok(json!({
            "TypeName": kind.name(),
            "ResourceDescription": description(id, properties),
        }))
    }

    /// Serves one page of `ListResources`, after carrying out the type's pending requests. Each item has only its
    /// identifier.
    async fn list_resources(&mut self, call: &Call, kind: &ResourceType) -> Handled {
        let type_name = kind.name();
        let filter: Value = serde_json::from_str(text(call, "ResourceModel")).unwrap_or_default();
        let required = &kind.schema.document["handlers"]["list"]["handlerSchema"]["required"];
        for name in items(required).filter_map(Value::as_str) {
            if filter.get(name).is_none() {
                let message = format!(
                    "The ResourceModel for listing {type_name} lacks the required property {name}"
                );
                return refuse(call, "InvalidRequestException", message);
            }
        }
        if kind.handled.is_none() {
            let assumption = format!("every {type_name} was made through Cloud Control");
            self.flaws.push(Flaw::guessed(assumption));
        }
        self.finish(|request| request.is_for(kind)).await?;
        let mut listed = Vec::new();
        for (id, brief) in self.services.list_resources(kind, &filter).await? {
            let item = description(&id, brief);
            listed.push((id, item));
        }
        let (items, next_token) = page(call, listed);
        Ok(json!({
            "TypeName": type_name,
            "ResourceDescriptions": items,
            "NextToken": next_token,
        }))
    }

    /// The type that the call names, or a refusal if there is no such type.
    fn known_kind(&self, call: &Call) -> Handled<ResourceType> {
        let name = text(call, "TypeName");
        let Some(kind) = self.services.resource_type(name, &call.region) else {
            let message = format!("The type '{name}' cannot be found.");
            return refuse(call, "TypeNotFoundException", message);
        };
        Ok(kind)
    }

    /// The properties of an object, or a refusal if there is no such object.
    async fn existing(&mut self, call: &Call, kind: &ResourceType, id: &str) -> Handled {
        let found = self.services.read_resource(kind, id).await?;
        self.flaws.extend(self.services.flaw_of_resource(kind, id));
        let Some(properties) = found else {
            let message = object_message(kind, id, "was not found");
            return refuse(call, "ResourceNotFoundException", message);
        };
        Ok(properties)
    }

    /// Refuses the call if another request for the same object is in progress.
    fn refuse_concurrent(&self, call: &Call, kind: &ResourceType, id: &Value) -> Handled<()> {
        let Some(id) = id.as_str() else {
            return Ok(());
        };
        let mut requests = self.requests.iter();
        let latest = requests.rfind(|other| other.is_for(kind) && other.event["Identifier"] == id);
        let is_create = call.operation.name() == "CreateResource";
        if let Some(other) = latest
            && (other.task.is_some() || is_create && other.is_unreported_create)
        {
            let token = other.token();
            let message =
                format!("Concurrent operation found for resource {id} with RequestToken {token}");
            return refuse(call, "ConcurrentOperationException", message);
        }
        Ok(())
    }

    /// Takes on a request without carrying it out. `id` is null for a create whose identifier the service chooses.
    fn accept(&mut self, call: &Call, kind: ResourceType, id: Value, task: Task) -> Handled {
        self.refuse_concurrent(call, &kind, &id)?;
        let mut accepted = CloudControlWrites.accepted(call);
        accepted["ProgressEvent"]["Identifier"] = id;
        self.requests.push(AsyncRequest {
            kind,
            event: accepted["ProgressEvent"].clone(),
            is_unreported_create: matches!(task, Task::Create(_)),
            task: Some(task),
            flaw: None,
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
        } else if let Some(status @ ("SUCCESS" | "FAILED")) =
            self.requests[index].event["OperationStatus"].as_str()
        {
            let message = format!("Request {token} is already in status {status}");
            return refuse(call, "ValidationException", message);
        }
        let request = &mut self.requests[index];
        request.is_unreported_create = false;
        self.is_modelled = request.kind.handled.is_none();
        self.flaws.extend(request.flaw.clone());
        Ok(json!({ "ProgressEvent": request.event }))
    }

    /// Serves one page of `ListResourceRequests`, after carrying out the region's pending requests.
    async fn list_requests(&mut self, call: &Call) -> Handled {
        self.finish(|request| request.kind.region == call.region)
            .await?;
        let filter = &call.params["ResourceRequestStatusFilter"];
        let mut listed = Vec::new();
        for (index, request) in self.requests.iter_mut().enumerate() {
            if request.kind.region == call.region
                && allows(&filter["Operations"], &request.event["Operation"])
                && allows(
                    &filter["OperationStatuses"],
                    &request.event["OperationStatus"],
                )
            {
                request.is_unreported_create = false;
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

    fn is_for(&self, kind: &ResourceType) -> bool {
        self.kind.name() == kind.name() && self.kind.region == kind.region
    }

    /// Does the work that remains, and records how it ended. Only a gap in the sandbox is returned as an error.
    async fn carry_out(&mut self, services: &mut Services) -> Handled<()> {
        let Some(task) = self.task.take() else {
            return Ok(());
        };
        let kind = &self.kind;
        let mut id = self.event["Identifier"].as_str().map(str::to_owned);
        let name = id.clone().unwrap_or_default();
        let is_delete = matches!(task, Task::Delete);
        let was_found = match task {
            Task::Create(model) => services
                .create_resource(kind, &model, &mut id)
                .await
                .map(|()| true),
            Task::Update { old, new } => services.update_resource(kind, &name, &old, &new).await,
            Task::Delete => services.delete_resource(kind, &name).await,
        };
        // A delete that found its object rests on no assumption.
        if !(is_delete && matches!(was_found, Ok(true))) {
            self.flaw = services.flaw_of_resource(kind, id.as_deref().unwrap_or_default());
        }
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

/// The identifier that a call names, with a bar between its parts. A call may also give the parts as a JSON object.
fn named_identifier(call: &Call, kind: &ResourceType) -> String {
    let given = text(call, "Identifier");
    let parts: Value = serde_json::from_str(given).unwrap_or_default();
    identifier(&kind.schema, &parts).unwrap_or_else(|| given.to_owned())
}

fn object_message(kind: &ResourceType, id: &str, what: &str) -> String {
    let type_name = kind.name();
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
