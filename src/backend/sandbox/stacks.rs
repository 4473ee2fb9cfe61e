//! Serves CloudFormation stacks that hold an Image Builder resource, which moto would skip. Such a stack is made and
//! deleted at once, rolled back on a failure, and never updated.
//!
//! A stack here is CloudFormation's, and not a case's. A `Scope` maps each name that a template can refer to so far to
//! its value. A *gap* is a call that AWS could serve and the sandbox cannot.

use serde_json::{Value, json};

use super::desired_state;
use super::failure::{Failure, Handled, not_emulated, refuse, text};
use super::handlers::error_code;
use super::resource_type::ResourceType;
use super::schema_check::convert_scalars;
use super::seeded::{now, uuid};
use super::services::Services;
use super::template::{self, Scope, Unresolved};
use crate::api::{ApiError, Call};
use crate::backend::json::{items, members};
use crate::support::{leaves, plain_text};

const EMULATED_TYPES: &str = "AWS::ImageBuilder::";
const DELETED: &str = "DELETE_COMPLETE";
/// The parameters of `CreateStack` that a description repeats.
const REPEATED: [&str; 7] = [
    "StackName",
    "Parameters",
    "Tags",
    "Capabilities",
    "NotificationARNs",
    "RoleARN",
    "TimeoutInMinutes",
];

#[derive(Clone, Default)]
pub(super) struct Stack {
    region: String,
    description: Value,
    body: String,
    /// The stack's events, newest first.
    events: Vec<Value>,
    /// The type and the id of each object that the stack has made, oldest first.
    made: Vec<(ResourceType, String)>,
}

/// A resource of a template, as an event names it.
#[derive(Clone, Copy)]
struct Resource<'a> {
    name: &'a str,
    type_name: &'a str,
}

impl Stack {
    /// A stack as `CreateStack` describes it, with nothing made yet.
    fn new(call: &Call, id: &str) -> Self {
        let mut description = json!({});
        for name in REPEATED {
            description[name] = call.params[name].clone();
        }
        description["StackId"] = id.into();
        description["CreationTime"] = now().into();
        description["DisableRollback"] = skips_rollback(call).into();
        Self {
            region: call.region.clone(),
            description,
            body: text(call, "TemplateBody").into(),
            ..Self::default()
        }
    }

    /// Whether the call is about this stack. A stack that has been deleted can be named only by its id.
    fn is_named(&self, call: &Call) -> bool {
        let name = text(call, "StackName");
        if self.description["StackId"] == name {
            return true;
        }
        self.description["StackName"] == name
            && self.description["StackStatus"] != DELETED
            && self.region == call.region
    }

    /// Changes the stack's own status, and records an event for that.
    fn set_status(&mut self, call: &Call, status: &str, reason: Option<String>) {
        let name = self.description["StackName"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let itself = Resource {
            name: &name,
            type_name: "AWS::CloudFormation::Stack",
        };
        self.add_event(call, itself, status, reason);
        self.description["StackStatus"] = status.into();
    }

    fn add_event(
        &mut self,
        call: &Call,
        resource: Resource<'_>,
        status: &str,
        reason: Option<String>,
    ) {
        let event = json!({
            "StackId": self.description["StackId"],
            "StackName": self.description["StackName"],
            "EventId": uuid(),
            "Timestamp": now(),
            "LogicalResourceId": resource.name,
            "ResourceType": resource.type_name,
            "ResourceStatus": status,
            "ResourceStatusReason": reason,
            "ClientRequestToken": call.params["ClientRequestToken"],
        });
        self.events.insert(0, event);
    }
}

pub(super) struct Stacks<'a> {
    pub services: &'a mut Services,
    pub stacks: &'a mut Vec<Stack>,
}

impl Stacks<'_> {
    /// Whether the call creates a stack that moto would not make in full, or is about such a stack.
    pub(super) fn is_served_here(stacks: &[Stack], call: &Call) -> bool {
        let creates_one = call.operation.name() == "CreateStack"
            && text(call, "TemplateBody").contains(EMULATED_TYPES);
        creates_one || stacks.iter().any(|stack| stack.is_named(call))
    }

    /// Serves a call that `is_served_here` has accepted. A call that names no known stack is therefore a `CreateStack`.
    pub(super) async fn serve(&mut self, call: &Call) -> Handled {
        let Some(index) = self.stacks.iter().position(|stack| stack.is_named(call)) else {
            return self.create_stack(call).await;
        };
        let mut stack = self.stacks[index].clone();
        match call.operation.name() {
            "CreateStack" => {
                let message = format!("Stack [{}] already exists", text(call, "StackName"));
                refuse(call, "AlreadyExistsException", message)
            }
            "DescribeStacks" => Ok(json!({ "Stacks": [stack.description] })),
            "DescribeStackEvents" => Ok(json!({ "StackEvents": stack.events })),
            "GetTemplate" => Ok(json!({ "TemplateBody": stack.body })),
            "GetStackPolicy" => Ok(json!({})),
            "DeleteStack" => {
                self.delete_resources(&mut stack).await?;
                stack.set_status(call, DELETED, None);
                self.stacks[index] = stack;
                Ok(json!({}))
            }
            _ => not_emulated(),
        }
    }

    /// Creates a stack with all its resources, and returns its id. A resource that fails shows in the stack's status,
    /// and is no error of the call.
    async fn create_stack(&mut self, call: &Call) -> Handled {
        let Some(template) = template::parse(text(call, "TemplateBody")) else {
            let message = "Template format error: the template is not well-formed";
            return refuse(call, "ValidationError", message);
        };
        let account = self.services.link.account();
        let name = text(call, "StackName");
        let region = &call.region;
        let id = format!(
            "arn:aws:cloudformation:{region}:{account}:stack/{name}/{}",
            uuid()
        );
        let mut scope = initial_scope(call, &template, account, &id);
        let mut stack = Stack::new(call, &id);
        stack.set_status(call, "CREATE_IN_PROGRESS", Some("User Initiated".into()));

        match self.build(call, &template, &mut scope, &mut stack).await {
            Ok(None) => {
                stack.description["Outputs"] = outputs(&template, &scope);
                stack.set_status(call, "CREATE_COMPLETE", None);
            }
            Ok(Some(failed_resource)) => self.fail(call, &mut stack, &failed_resource).await?,
            Err(failure) => {
                self.delete_resources(&mut stack).await?;
                return Err(failure);
            }
        }
        self.stacks.push(stack);
        Ok(json!({ "StackId": id }))
    }

    /// Ends a create in which a resource has failed, and rolls the stack back unless the call says not to.
    async fn fail(&mut self, call: &Call, stack: &mut Stack, resource: &str) -> Handled<()> {
        let reason = format!("The following resource(s) failed to create: [{resource}].");
        if skips_rollback(call) {
            stack.set_status(call, "CREATE_FAILED", Some(reason));
            return Ok(());
        }
        let reason = reason + " Rollback requested by user.";
        stack.set_status(call, "ROLLBACK_IN_PROGRESS", Some(reason));
        self.delete_resources(stack).await?;
        if call.params["OnFailure"] == "DELETE" {
            stack.set_status(call, DELETED, None);
        } else {
            stack.set_status(call, "ROLLBACK_COMPLETE", None);
        }
        Ok(())
    }

    /// Creates the template's resources in dependency order. Returns the name of the first that fails, or `None` if all
    /// succeed. A resource that has a `Condition`, or whose type Cloud Control cannot create, is a gap.
    async fn build(
        &mut self,
        call: &Call,
        template: &Value,
        scope: &mut Scope,
        stack: &mut Stack,
    ) -> Handled<Option<String>> {
        let mut waiting: Vec<_> = members(&template["Resources"]).collect();
        while !waiting.is_empty() {
            let (index, properties) = next_ready(call, &waiting, scope)?;
            let (name, definition) = waiting.remove(index);
            let type_name = definition["Type"].as_str().unwrap_or_default();
            let resource = Resource { name, type_name };
            let kind = match self.services.resource_type(type_name, &call.region) {
                Some(kind) if kind.supports("create") && definition["Condition"].is_null() => kind,
                _ => {
                    let reason = format!("it cannot make {name}, a {type_name}");
                    return Err(Failure::Gap(reason));
                }
            };
            let id = match self.make(&kind, &properties, stack).await {
                Ok(id) => id,
                Err(Failure::Refused(error)) => {
                    stack.add_event(
                        call,
                        resource,
                        "CREATE_FAILED",
                        Some(failure_reason(&error)),
                    );
                    return Ok(Some(name.clone()));
                }
                Err(gap) => return Err(gap),
            };
            let attributes = self
                .services
                .read_resource(&kind, &id)
                .await?
                .unwrap_or_default();
            for (attribute, value) in members(&attributes) {
                scope.insert(format!("{name}.{attribute}"), value.clone());
            }
            scope.insert(name.clone(), id.into());
            stack.add_event(call, resource, "CREATE_COMPLETE", None);
        }
        Ok(None)
    }

    /// Makes one object, and returns its id. The stack holds the object even if a later call of its create fails.
    async fn make(
        &mut self,
        kind: &ResourceType,
        properties: &Value,
        stack: &mut Stack,
    ) -> Handled<String> {
        let mut model = Value::from(properties.as_object().cloned().unwrap_or_default());
        convert_scalars(kind.schema.root(), &mut model);
        kind.generate_names(&mut model);
        desired_state::check_new(kind, &model)?;
        let mut id = None;
        let created = self.services.create_resource(kind, &model, &mut id).await;
        if let Some(id) = &id {
            stack.made.push((kind.clone(), id.clone()));
        }
        created?;
        Ok(id.unwrap_or_default())
    }

    async fn delete_resources(&mut self, stack: &mut Stack) -> Handled<()> {
        while let Some((kind, id)) = stack.made.pop() {
            self.services.delete_resource(&kind, &id).await?;
        }
        Ok(())
    }
}

fn skips_rollback(call: &Call) -> bool {
    call.params["DisableRollback"] == true || call.params["OnFailure"] == "DO_NOTHING"
}

/// How an event words the error that a resource has failed with.
fn failure_reason(error: &ApiError) -> String {
    let message = &error.message;
    let code = error_code(error);
    format!("Resource handler returned message: \"{message}\" (HandlerErrorCode: {code})")
}

/// The names that a template can refer to before any resource is made: AWS's own, and the stack's parameters.
fn initial_scope(call: &Call, template: &Value, account: &str, stack_id: &str) -> Scope {
    let mut scope = Scope::from([
        ("AWS::Region".into(), json!(call.region)),
        ("AWS::AccountId".into(), json!(account)),
        ("AWS::StackName".into(), json!(text(call, "StackName"))),
        ("AWS::StackId".into(), json!(stack_id)),
        ("AWS::Partition".into(), json!("aws")),
    ]);
    for (name, parameter) in members(&template["Parameters"]) {
        if let Some(default) = parameter.get("Default") {
            scope.insert(name.clone(), default.clone());
        }
    }
    for given in items(&call.params["Parameters"]) {
        let name = plain_text(&given["ParameterKey"]);
        scope.insert(name, given["ParameterValue"].clone());
    }
    scope
}

/// The outputs of a template, without those that cannot be resolved.
fn outputs(template: &Value, scope: &Scope) -> Value {
    let mut outputs = Vec::new();
    for (name, output) in members(&template["Outputs"]) {
        if let Ok(value) = template::resolve(&output["Value"], scope) {
            outputs.push(json!({ "OutputKey": name, "OutputValue": value }));
        }
    }
    outputs.into()
}

/// The index of the first waiting resource that depends on nothing unmade, and its resolved properties. Refuses the
/// call if no resource is ready, and returns a gap for a template function that is not supported.
fn next_ready(
    call: &Call,
    waiting: &[(&String, &Value)],
    scope: &Scope,
) -> Handled<(usize, Value)> {
    let mut lacking = Vec::new();
    for (index, (_, definition)) in waiting.iter().enumerate() {
        let properties = match template::resolve(&definition["Properties"], scope) {
            Ok(properties) => properties,
            Err(Unresolved::Name(name)) => {
                lacking.push(name);
                continue;
            }
            Err(Unresolved::Function(name)) => {
                let reason = format!("its templates lack this form of {name}");
                return Err(Failure::Gap(reason));
            }
        };
        let dependencies = leaves(&definition["DependsOn"]);
        match dependencies
            .into_iter()
            .find(|name| !scope.contains_key(*name))
        {
            Some(name) => lacking.push(name.to_owned()),
            None => return Ok((index, properties)),
        }
    }
    let lacking = lacking.join(", ");
    let message = format!("Template format error: Unresolved resource dependencies [{lacking}]");
    refuse(call, "ValidationError", message)
}
