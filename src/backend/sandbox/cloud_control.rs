//! Cloud Control, and the `DescribeType` of CloudFormation that goes with it.
//!
//! A request stays in progress until somebody asks about it or reads its type, and is carried out then.
//! So whether two requests overlap depends on the order of calls, and never on a clock.

use serde_json::{Value, json};

use super::failure::{Failure, Handled, not_emulated, now, refuse, text};
use super::handlers::{HandledType, Properties, error_code};
use super::services::Services;
use crate::api::aws::CloudControlWrites;
use crate::api::{AsyncWrites, Call};
use crate::catalog::Property;
use crate::model::canonical;

const PAGE: u64 = 20;

pub(super) struct AsyncRequest {
    kind: HandledType,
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
            "GetResourceRequestStatus" | "CancelResourceRequest" => return self.status(call).await,
            "DescribeType" => return self.describe_type(call),
            "ListResourceRequests" => return self.list_requests(call).await,
            _ => {}
        }
        let (kind, id) = (self.known_kind(call)?, text(call, "Identifier"));
        match call.operation.name() {
            "CreateResource" => {
                let Ok(mut model) = serde_json::from_str::<Properties>(text(call, "DesiredState"))
                else {
                    return refuse(
                        call,
                        "ValidationException",
                        "DesiredState is not a JSON object",
                    );
                };
                kind.complete(&mut model)?;
                let id = model
                    .get(&kind.handlers.identifier)
                    .cloned()
                    .unwrap_or_default();
                self.accept(call, kind, id, Task::Create(model))
            }
            "UpdateResource" => {
                self.refuse_concurrent(call, &kind, &id.into())?;
                let old = self.existing(call, &kind).await?;
                let new = patched(call, &kind, &old)?;
                self.accept(call, kind, id.into(), Task::Update { old, new })
            }
            "DeleteResource" => self.accept(call, kind, id.into(), Task::Delete),
            "GetResource" => {
                self.finish(|request| request.is_for(&kind)).await?;
                let found = description(id, self.existing(call, &kind).await?.into());
                Ok(json!({ "TypeName": kind.handlers.type_name, "ResourceDescription": found }))
            }
            "ListResources" => {
                let type_name = &kind.handlers.type_name;
                let Some(listing) = &kind.handlers.list else {
                    let message = format!("Resource type {type_name} does not support LIST action");
                    return refuse(call, "UnsupportedActionException", message);
                };
                self.finish(|request| request.is_for(&kind)).await?;
                let brief = |id: String| {
                    (
                        description(&id, json!({ &kind.handlers.identifier: id })),
                        id,
                    )
                };
                let ids = self.services.list(&kind, listing).await?;
                let (items, next) = page(call, ids.into_iter().map(brief));
                Ok(
                    json!({ "TypeName": type_name, "ResourceDescriptions": items, "NextToken": next }),
                )
            }
            _ => not_emulated(),
        }
    }

    fn describe_type(&self, call: &Call) -> Handled {
        let handlers = self.known_kind(call)?.handlers;
        let paths = |test: fn(&Property) -> bool| -> Value {
            let fitting = handlers
                .properties
                .iter()
                .filter(|(_, property)| test(property));
            fitting
                .map(|(name, _)| format!("/properties/{name}"))
                .collect()
        };
        // A document may also be given as its text.
        let shape = |property: &Property| match property.kind {
            "object" => json!({ "type": ["object", "string"] }),
            kind => json!({ "type": kind }),
        };
        let mut schema = json!({
            "typeName": handlers.type_name,
            "description": handlers.type_name,
            "properties": handlers.properties.iter().map(|(name, property)| (name, shape(property))).collect::<Value>(),
            "required": handlers.properties.iter().filter(|(_, it)| it.required).map(|(name, _)| name.as_str()).collect::<Value>(),
            "primaryIdentifier": [format!("/properties/{}", handlers.identifier)],
            "readOnlyProperties": paths(Property::is_read_only),
            "createOnlyProperties": paths(|property| !property.is_read_only() && !property.is_updatable()),
            "writeOnlyProperties": paths(|property| property.at.is_none() && property.read.is_none()),
        });
        schema
            .as_object_mut()
            .into_iter()
            .for_each(|members| members.retain(|_, value| *value != json!([])));
        Ok(json!({
            "Arn": format!("arn:aws:cloudformation:{}::type/resource/{}", call.region, handlers.type_name.replace("::", "-")),
            "Type": "RESOURCE",
            "TypeName": handlers.type_name,
            "Schema": schema.to_string(),
            "ProvisioningType": "FULLY_MUTABLE",
            "DeprecatedStatus": "LIVE",
            "Visibility": "PUBLIC",
        }))
    }

    fn known_kind(&self, call: &Call) -> Handled<HandledType> {
        let name = text(call, "TypeName");
        let missing = || {
            refuse(
                call,
                "TypeNotFoundException",
                format!("The type '{name}' cannot be found."),
            )
        };
        self.services
            .kind(name, &call.region)
            .map_or_else(missing, Ok)
    }

    async fn existing(&mut self, call: &Call, kind: &HandledType) -> Handled<Properties> {
        let id = text(call, "Identifier");
        let missing = || {
            refuse(
                call,
                "ResourceNotFoundException",
                object_message(kind, id, "was not found"),
            )
        };
        self.services.read(kind, id).await?.map_or_else(missing, Ok)
    }

    fn refuse_concurrent(&self, call: &Call, kind: &HandledType, id: &Value) -> Handled<()> {
        let is_same = |other: &&AsyncRequest| {
            other.task.is_some() && other.is_for(kind) && other.event["Identifier"] == *id
        };
        let running = self.requests.iter().find(is_same).map(AsyncRequest::token);
        let Some((token, id)) = running.zip(id.as_str()) else {
            return Ok(());
        };
        let message =
            format!("Concurrent operation found for resource {id} with RequestToken {token}");
        refuse(call, "ConcurrentOperationException", message)
    }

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

    async fn status(&mut self, call: &Call) -> Handled {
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

    async fn list_requests(&mut self, call: &Call) -> Handled {
        self.finish(|request| request.kind.region == call.region)
            .await?;
        let filter = &call.params["ResourceRequestStatusFilter"];
        let passes_filter = |request: &&AsyncRequest| {
            let allows = |list: &str, member: &str| {
                filter[list]
                    .as_array()
                    .is_none_or(|all| all.contains(&request.event[member]))
            };
            request.kind.region == call.region
                && allows("Operations", "Operation")
                && allows("OperationStatuses", "OperationStatus")
        };
        let numbered = self
            .requests
            .iter()
            .enumerate()
            .filter(|(_, request)| passes_filter(request));
        let (items, next) = page(
            call,
            numbered.map(|(index, request)| (request.event.clone(), format!("{index:09}"))),
        );
        Ok(json!({ "ResourceRequestStatusSummaries": items, "NextToken": next }))
    }

    /// Carries out the requests in progress that are `chosen`.
    async fn finish(&mut self, chosen: impl Fn(&AsyncRequest) -> bool) -> Handled<()> {
        for request in &mut *self.requests {
            let is_chosen = chosen(request);
            let Some(task) = request.task.take_if(|_| is_chosen) else {
                continue;
            };
            let kind = &request.kind;
            let mut id = request.event["Identifier"].as_str().map(str::to_owned);
            let name = id.clone().unwrap_or_default();
            let ended = match task {
                Task::Create(model) => self
                    .services
                    .create(kind, &model, &mut id)
                    .await
                    .map(|()| true),
                Task::Update { old, new } => self
                    .services
                    .update(kind, &name, &old, &new)
                    .await
                    .map(|()| true),
                Task::Delete => self.services.delete(kind, &name).await,
            };
            let failure = match &ended {
                Ok(true) => None,
                Ok(false) => Some(("NotFound", object_message(kind, &name, "was not found"))),
                Err(Failure::Refused(error)) => Some(match error_code(error) {
                    code @ "AlreadyExists" => (code, object_message(kind, &name, "already exists")),
                    code => (code, error.message.clone()),
                }),
                Err(Failure::Gap(reason)) => Some(("InternalFailure", reason.clone())),
            };
            let event = &mut request.event;
            (event["Identifier"], event["EventTime"]) = (id.into(), now().into());
            event["OperationStatus"] = if failure.is_some() {
                "FAILED"
            } else {
                "SUCCESS"
            }
            .into();
            if let Some((code, message)) = failure {
                (event["ErrorCode"], event["StatusMessage"]) = (code.into(), message.into());
            }
            if let Err(gap @ Failure::Gap(_)) = ended {
                return Err(gap);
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
}

fn patched(call: &Call, kind: &HandledType, old: &Properties) -> Handled<Properties> {
    let mut new = Value::from(old.clone());
    let applied = serde_json::from_str::<json_patch::Patch>(text(call, "PatchDocument"))
        .map_err(|error| error.to_string())
        .and_then(|patch| json_patch::patch(&mut new, &patch).map_err(|error| error.to_string()));
    let new = match (applied, new) {
        (Ok(()), Value::Object(new)) => new,
        (applied, _) => {
            let message = format!(
                "Invalid patch update: {}",
                applied.err().unwrap_or_default()
            );
            return refuse(call, "ValidationException", message);
        }
    };
    kind.check_names(&new)?;
    let differs = |name: &String| old.get(name).map(canonical) != new.get(name).map(canonical);
    match kind
        .handlers
        .properties
        .iter()
        .find(|(name, property)| !property.is_updatable() && differs(name))
    {
        Some((name, property)) => {
            let which = if property.is_read_only() {
                "readOnlyProperties"
            } else {
                "createOnlyProperties"
            };
            let message =
                format!("Invalid patch update: {which} [/properties/{name}] cannot be updated");
            refuse(call, "NotUpdatableException", message)
        }
        None => Ok(new),
    }
}

fn object_message(kind: &HandledType, id: &str, what: &str) -> String {
    format!(
        "Resource of type '{}' with identifier '{id}' {what}.",
        kind.handlers.type_name
    )
}

fn description(id: &str, model: Value) -> Value {
    json!({ "Identifier": id, "Properties": model.to_string() })
}

/// The items after the call's `NextToken`, and the next one. Each item comes with its key, in order.
fn page(call: &Call, all: impl Iterator<Item = (Value, String)>) -> (Vec<Value>, Option<String>) {
    let size = call.params["MaxResults"].as_u64().unwrap_or(PAGE).max(1) as usize;
    let mut rest = all.filter(|(_, key)| hex::encode(key).as_str() > text(call, "NextToken"));
    let (items, keys): (Vec<_>, Vec<_>) = rest.by_ref().take(size).unzip();
    (
        items,
        keys.last()
            .filter(|_| rest.next().is_some())
            .map(hex::encode),
    )
}
