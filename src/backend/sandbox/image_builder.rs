//! Image Builder's infrastructure configurations, and nothing else of it.

use serde_json::{Value, json};

use super::failure::{Failure, Handled, from_reply, not_emulated, now, refuse, text};
use super::link::Link;
use crate::api::{Call, Reply, is_not_found};
use crate::backend::json::items;
use crate::backend::lag::unknown_name_error;
use crate::support::uuid;

const ARN: &str = "infrastructureConfigurationArn";
/// The members that an update keeps. It replaces all the others.
const LASTING: [&str; 4] = ["arn", "name", "dateCreated", "tags"];

#[derive(Default)]
pub(super) struct ImageBuilder {
    configurations: Vec<Value>,
}

impl ImageBuilder {
    pub(super) async fn serve(&mut self, link: &Link, call: &Call) -> Handled {
        let receipt = |arn: &Value| json!({ "requestId": uuid(), ARN: arn });
        match call.operation.name() {
            "CreateInfrastructureConfiguration" => {
                let mut made = settings(link, call).await?;
                let name = text(call, "name").to_lowercase().replace([' ', '_'], "-");
                let (region, account) = (&call.region, link.account());
                let arn =
                    format!("arn:aws:imagebuilder:{region}:{account}:infrastructure-configuration/{name}");
                if self.configurations.iter().any(|other| other["arn"] == arn) {
                    let message =
                        format!("The following resource 'InfrastructureConfiguration' already exists: {arn}");
                    return refuse(call, "ResourceAlreadyExistsException", message);
                }
                (made["arn"], made["dateCreated"]) = (arn.into(), now().into());
                self.configurations.push(made.clone());
                Ok(receipt(&made["arn"]))
            }
            "GetInfrastructureConfiguration" => {
                Ok(json!({ "infrastructureConfiguration": self.configuration(call, ARN)? }))
            }
            "UpdateInfrastructureConfiguration" => {
                let mut new = settings(link, call).await?;
                let old = self.configuration(call, ARN)?;
                LASTING.into_iter().for_each(|name| new[name] = old[name].take());
                new["dateUpdated"] = now().into();
                *old = new;
                Ok(receipt(&old["arn"]))
            }
            "DeleteInfrastructureConfiguration" => {
                let arn = self.configuration(call, ARN)?["arn"].clone();
                self.configurations.retain(|other| other["arn"] != arn);
                Ok(receipt(&arn))
            }
            "ListInfrastructureConfigurations" if call.params["filters"].is_null() => {
                let is_in_region = |one: &&Value| {
                    one["arn"].as_str().and_then(|arn| arn.split(':').nth(3)) == Some(&call.region)
                };
                let summary = |one: &Value| Value::from_iter(LASTING.map(|name| (name, one[name].clone())));
                let summaries: Value = self.configurations.iter().filter(is_in_region).map(summary).collect();
                Ok(json!({ "infrastructureConfigurationSummaryList": summaries }))
            }
            "ListTagsForResource" => Ok(json!({ "tags": self.configuration(call, "resourceArn")?["tags"] })),
            "TagResource" | "UntagResource" => {
                let stored = &mut self.configuration(call, "resourceArn")?["tags"];
                let mut tags = stored.as_object().cloned().unwrap_or_default();
                tags.extend(call.params["tags"].as_object().cloned().unwrap_or_default());
                tags.retain(|key, _| !items(&call.params["tagKeys"]).any(|removed| removed == key));
                *stored = tags.into();
                Ok(json!({}))
            }
            _ => not_emulated(),
        }
    }

    fn configuration(&mut self, call: &Call, parameter: &str) -> Handled<&mut Value> {
        let arn = text(call, parameter);
        let message = format!("The following resource does not exist: {arn}");
        let found = self.configurations.iter_mut().find(|one| one["arn"] == arn);
        found.map_or_else(|| refuse(call, "ResourceNotFoundException", message), Ok)
    }
}

/// What a create or an update asks for, once IAM has confirmed its instance profile.
async fn settings(link: &Link, call: &Call) -> Handled {
    let profile = json!({ "InstanceProfileName": call.params["instanceProfileName"] });
    let found = link.call("iam:GetInstanceProfile", call, &profile).await;
    match from_reply(found.unwrap_or_else(|error| Reply::Unsupported(error.to_string()))) {
        Err(Failure::Refused(error)) if is_not_found(&error) => {
            return Err(Failure::Refused(unknown_name_error(call, "").unwrap_or(error)));
        }
        other => other?,
    };
    let mut settings = call.params.as_object().cloned().unwrap_or_default();
    settings.retain(|name, _| name != "clientToken" && name != ARN);
    settings.entry("terminateInstanceOnFailure").or_insert(true.into());
    Ok(settings.into())
}
