//! CloudFormation stacks that hold an Image Builder resource, which moto would pass over. They are made and
//! deleted at once, rolled back on a failure, and never updated.

use serde_json::{Value, json};

use super::failure::{Failure, Handled, not_emulated, now, refuse, text};
use super::handlers::{HandledType, error_code};
use super::services::Services;
use super::template::{self, Scope, Unresolved};
use crate::api::Call;
use crate::backend::json::{items, members};
use crate::support::{leaves, plain_text, uuid};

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
    made: Vec<(HandledType, String)>,
}

impl Stack {
    fn is_named(&self, call: &Call) -> bool {
        let (stack, name) = (&self.description, text(call, "StackName"));
        stack["StackId"] == name
            || stack["StackName"] == name
                && stack["StackStatus"] != DELETED
                && self.region == call.region
    }

    /// With no `resource`, it is the stack's own status that changes.
    fn report(
        &mut self,
        call: &Call,
        resource: Option<(&str, &str)>,
        status: &str,
        reason: Option<String>,
    ) {
        let stack = &mut self.description;
        let (name, kind) = resource.unwrap_or((
            stack["StackName"].as_str().unwrap_or_default(),
            "AWS::CloudFormation::Stack",
        ));
        let event = json!({
            "StackId": stack["StackId"], "StackName": stack["StackName"], "EventId": uuid(), "Timestamp": now(),
            "LogicalResourceId": name, "ResourceType": kind, "ResourceStatus": status, "ResourceStatusReason": reason,
            "ClientRequestToken": call.params["ClientRequestToken"],
        });
        self.events.insert(0, event);
        if resource.is_none() {
            stack["StackStatus"] = status.into();
        }
    }
}

pub(super) struct Stacks<'a> {
    pub services: &'a mut Services,
    pub stacks: &'a mut Vec<Stack>,
}

impl Stacks<'_> {
    pub(super) fn is_served_here(stacks: &[Stack], call: &Call) -> bool {
        call.operation.name() == "CreateStack"
            && text(call, "TemplateBody").contains(EMULATED_TYPES)
            || stacks.iter().any(|stack| stack.is_named(call))
    }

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
                stack.report(call, None, DELETED, None);
                self.stacks[index] = stack;
                Ok(json!({}))
            }
            _ => not_emulated(),
        }
    }

    async fn create_stack(&mut self, call: &Call) -> Handled {
        let (name, body) = (text(call, "StackName"), text(call, "TemplateBody"));
        let Some(template) = template::parse(body) else {
            return refuse(
                call,
                "ValidationError",
                "Template format error: the template is not well-formed",
            );
        };
        let account = self.services.link.account().to_owned();
        let id = format!(
            "arn:aws:cloudformation:{}:{account}:stack/{name}/{}",
            call.region,
            uuid()
        );
        let mut description: Value = REPEATED
            .iter()
            .map(|name| (*name, call.params[name].clone()))
            .collect();
        let skips_rollback =
            call.params["DisableRollback"] == true || call.params["OnFailure"] == "DO_NOTHING";
        (description["StackId"], description["CreationTime"]) = (id.as_str().into(), now().into());
        description["DisableRollback"] = skips_rollback.into();
        let mut stack = Stack {
            region: call.region.clone(),
            description,
            body: body.into(),
            ..Stack::default()
        };
        stack.report(
            call,
            None,
            "CREATE_IN_PROGRESS",
            Some("User Initiated".into()),
        );

        let mut scope = Scope::from([
            ("AWS::Region".into(), json!(call.region)),
            ("AWS::AccountId".into(), json!(account)),
            ("AWS::StackName".into(), json!(name)),
            ("AWS::StackId".into(), json!(id)),
            ("AWS::Partition".into(), json!("aws")),
        ]);
        for (name, parameter) in members(&template["Parameters"]) {
            scope.extend(
                parameter
                    .get("Default")
                    .map(|default| (name.clone(), default.clone())),
            );
        }
        for given in items(&call.params["Parameters"]) {
            scope.insert(
                plain_text(&given["ParameterKey"]),
                given["ParameterValue"].clone(),
            );
        }

        match self.build(call, &template, &mut scope, &mut stack).await {
            Ok(None) => {
                let output = |(name, output): (&String, &Value)| {
                    let value = template::resolve(&output["Value"], &scope).ok()?;
                    Some(json!({ "OutputKey": name, "OutputValue": value }))
                };
                stack.description["Outputs"] =
                    members(&template["Outputs"]).filter_map(output).collect();
                stack.report(call, None, "CREATE_COMPLETE", None);
            }
            Ok(Some(failed)) => {
                let reason = format!("The following resource(s) failed to create: [{failed}].");
                if skips_rollback {
                    stack.report(call, None, "CREATE_FAILED", Some(reason));
                } else {
                    let reason = reason + " Rollback requested by user.";
                    stack.report(call, None, "ROLLBACK_IN_PROGRESS", Some(reason));
                    self.delete_resources(&mut stack).await?;
                    let status = if call.params["OnFailure"] == "DELETE" {
                        DELETED
                    } else {
                        "ROLLBACK_COMPLETE"
                    };
                    stack.report(call, None, status, None);
                }
            }
            Err(failure) => return self.delete_resources(&mut stack).await.and(Err(failure)),
        }
        self.stacks.push(stack);
        Ok(json!({ "StackId": id }))
    }

    /// Makes each resource once all that it refers to is there. Returns the name of one that failed.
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
            let (name, resource) = waiting.remove(index);
            let type_name = resource["Type"].as_str().unwrap_or_default();
            let kind = self
                .services
                .kind(type_name, &call.region)
                .filter(|_| resource["Condition"].is_null());
            let kind =
                kind.ok_or_else(|| Failure::Gap(format!("it cannot make {name}, a {type_name}")))?;
            let (mut model, mut id) = (properties.as_object().cloned().unwrap_or_default(), None);
            let made = match kind.complete(&mut model) {
                Ok(()) => self.services.create(&kind, &model, &mut id).await,
                refused => refused,
            };
            stack.made.extend(id.clone().map(|id| (kind.clone(), id)));
            if let Err(Failure::Refused(error)) = &made {
                let (message, code) = (&error.message, error_code(error));
                let reason = format!(
                    "Resource handler returned message: \"{message}\" (HandlerErrorCode: {code})"
                );
                stack.report(call, Some((name, type_name)), "CREATE_FAILED", Some(reason));
                return Ok(Some(name.clone()));
            }
            made?;
            let id = id.unwrap_or_default();
            let attributes = self.services.read(&kind, &id).await?.unwrap_or_default();
            scope.extend(
                attributes
                    .into_iter()
                    .map(|(key, value)| (format!("{name}.{key}"), value)),
            );
            scope.insert(name.clone(), id.into());
            stack.report(call, Some((name, type_name)), "CREATE_COMPLETE", None);
        }
        Ok(None)
    }

    async fn delete_resources(&mut self, stack: &mut Stack) -> Handled<()> {
        while let Some((kind, id)) = stack.made.pop() {
            self.services.delete(&kind, &id).await?;
        }
        Ok(())
    }
}

fn next_ready(
    call: &Call,
    waiting: &[(&String, &Value)],
    scope: &Scope,
) -> Handled<(usize, Value)> {
    let mut lacking = Vec::new();
    for (index, (_, resource)) in waiting.iter().enumerate() {
        let awaited = leaves(&resource["DependsOn"])
            .into_iter()
            .find(|name| !scope.contains_key(*name));
        match (template::resolve(&resource["Properties"], scope), awaited) {
            (Err(Unresolved::Function(name)), _) => {
                return Err(Failure::Gap(format!(
                    "its templates lack this form of {name}"
                )));
            }
            (Err(Unresolved::Name(name)), _) => lacking.push(name),
            (Ok(_), Some(name)) => lacking.push(name.to_owned()),
            (Ok(properties), None) => return Ok((index, properties)),
        }
    }
    let message = format!(
        "Template format error: Unresolved resource dependencies [{}]",
        lacking.join(", ")
    );
    refuse(call, "ValidationError", message)
}
