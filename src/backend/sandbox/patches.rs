//! Where moto is known to differ from AWS in ways that would decide a verdict.

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::Request;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::link::Link;
use crate::api::{ApiError, Call, Reply};
use crate::support::{plain_text, uuid};

/// Stands in where moto needs a password that the caller did not send. No call reads it back.
const SOME_PASSWORD: &str = "stackquake-sandbox";

pub(super) async fn send(link: &Link, request: Request<Bytes>, call: &Call) -> Reply {
    let new_name = &call.params["NewGroupName"];
    let reply = match call.operation.call().as_str() {
        "iam:CreateLoginProfile" => create_login_profile(link, request, call).await,
        "iam:UpdateLoginProfile" => update_login_profile(link, call).await,
        "iam:RemoveRoleFromInstanceProfile" => Ok(remove_role(link, request, call).await),
        "iam:UpdateGroup" if new_name.is_null() || *new_name == call.params["GroupName"] => {
            move_group(link, call).await
        }
        "dynamodb:DeleteTable" => Ok(delete_table(link, request, call).await),
        "dynamodb:ListTagsOfResource" => Ok(patch(
            link.send(request, Some(call)).await,
            call,
            latest_tags,
        )),
        "ec2:DeleteDhcpOptions" => Ok(delete_dhcp_options(link, request, call).await),
        "s3:CreateBucket" => create_bucket(link, request, call).await,
        "sqs:CreateQueue" | "sqs:GetQueueUrl" | "sqs:ListQueues" => Ok(patch(
            link.send(request, Some(call)).await,
            call,
            secure_urls,
        )),
        "sqs:GetQueueAttributes" => Ok(patch(
            link.send(request, Some(call)).await,
            call,
            tidy_policies,
        )),
        "sqs:SetQueueAttributes" if call.params["Attributes"]["Policy"].is_null() => {
            keep_policy(link, call).await
        }
        "stepfunctions:ValidateStateMachineDefinition" => Ok(validate_definition(call)),
        _ => Ok(link.send(request, Some(call)).await),
    };
    reply.unwrap_or_else(|error| Reply::Unsupported(format!("{error:#}")))
}

/// moto drops `PasswordResetRequired` on create, but takes it on update.
async fn create_login_profile(link: &Link, request: Request<Bytes>, call: &Call) -> Result<Reply> {
    let reply = link.send(request, Some(call)).await;
    let Some(mut output) = reply
        .output()
        .filter(|output| output["LoginProfile"].is_object())
        .cloned()
    else {
        return Ok(reply);
    };
    let required = call.params["PasswordResetRequired"] == true;
    let params = json!({
        "UserName": call.params["UserName"], "Password": SOME_PASSWORD, "PasswordResetRequired": required,
    });
    let update = link.call("iam:UpdateLoginProfile", call, &params).await?;
    ensure!(
        update.output().is_some(),
        "PasswordResetRequired was not stored: {}",
        update.explanation()
    );
    output["LoginProfile"]["PasswordResetRequired"] = required.into();
    Ok(Reply::success(call, output))
}

/// moto clears whatever an update leaves out, and a profile with no password no longer exists.
async fn update_login_profile(link: &Link, call: &Call) -> Result<Reply> {
    let current = link
        .call(
            "iam:GetLoginProfile",
            call,
            &json!({ "UserName": call.params["UserName"] }),
        )
        .await?;
    let required = current
        .output()
        .is_some_and(|output| output["LoginProfile"]["PasswordResetRequired"] == true);
    let mut params = json!({ "Password": SOME_PASSWORD, "PasswordResetRequired": required });
    for (name, value) in call.params.as_object().into_iter().flatten() {
        params[name] = value.clone();
    }
    link.call("iam:UpdateLoginProfile", call, &params).await
}

/// moto lacks this check, which the provider makes in every plan. Only the outline of a definition is checked here.
fn validate_definition(call: &Call) -> Reply {
    let definition: Value =
        serde_json::from_str(&plain_text(&call.params["definition"])).unwrap_or_default();
    let output = match definition["States"][plain_text(&definition["StartAt"])].is_object() {
        true => json!({ "result": "OK", "diagnostics": [] }),
        false => json!({ "result": "FAIL", "diagnostics": [
            { "severity": "ERROR", "code": "SCHEMA_VALIDATION_FAILED", "message": "`StartAt` names no state" },
        ] }),
    };
    Reply::success(call, output)
}

/// moto fails on a role that is not in the profile, where IAM says that there is no such thing.
async fn remove_role(link: &Link, request: Request<Bytes>, call: &Call) -> Reply {
    match link.send(request, Some(call)).await {
        Reply::Unsupported(_) => {
            Reply::refusal(call, call.operation.error("NoSuchEntity", None, None))
        }
        reply => reply,
    }
}

/// EC2 spells "not found" one way for a read and another for a delete, and moto has only the first.
async fn delete_dhcp_options(link: &Link, request: Request<Bytes>, call: &Call) -> Reply {
    let reply = link.send(request, Some(call)).await;
    let Some(error) = reply
        .error()
        .filter(|error| error.code == "InvalidDhcpOptionID.NotFound")
    else {
        return reply;
    };
    Reply::refusal(
        call,
        ApiError {
            code: "InvalidDhcpOptionsID.NotFound".into(),
            ..error.clone()
        },
    )
}

/// DynamoDB names the table that it cannot find, and the provider goes by those words.
async fn delete_table(link: &Link, request: Request<Bytes>, call: &Call) -> Reply {
    let reply = link.send(request, Some(call)).await;
    let Some(error) = reply
        .error()
        .filter(|error| error.code == "ResourceNotFoundException")
    else {
        return reply;
    };
    let message = format!(
        "Requested resource not found: Table: {} not found",
        plain_text(&call.params["TableName"])
    );
    Reply::refusal(
        call,
        ApiError {
            message,
            ..error.clone()
        },
    )
}

/// moto keeps a table's old tag beside a new one with the same key.
fn latest_tags(output: &mut Value) {
    if let Some(tags) = output.get_mut("Tags").and_then(Value::as_array_mut) {
        *tags = tags
            .drain(..)
            .map(|tag| (tag["Key"].to_string(), tag))
            .collect::<IndexMap<_, _>>()
            .into_values()
            .collect();
    }
}

/// moto changes a group's path only along with its name, and takes its own name for one that is in use.
async fn move_group(link: &Link, call: &Call) -> Result<Reply> {
    let (name, temporary) = (&call.params["GroupName"], uuid());
    let away =
        json!({ "GroupName": name, "NewGroupName": temporary, "NewPath": call.params["NewPath"] });
    let reply = link.call("iam:UpdateGroup", call, &away).await?;
    if reply.output().is_none() {
        return Ok(reply);
    }
    link.call(
        "iam:UpdateGroup",
        call,
        &json!({ "GroupName": temporary, "NewGroupName": name }),
    )
    .await
}

/// moto drops the tags that a bucket is created with.
async fn create_bucket(link: &Link, request: Request<Bytes>, call: &Call) -> Result<Reply> {
    let reply = link.send(request, Some(call)).await;
    let tags = &call.params["CreateBucketConfiguration"]["Tags"];
    if reply.output().is_some() && tags.as_array().is_some_and(|tags| !tags.is_empty()) {
        let params = json!({ "Bucket": call.params["Bucket"], "Tagging": { "TagSet": tags } });
        let tagged = link.call("s3:PutBucketTagging", call, &params).await?;
        ensure!(
            tagged.output().is_some(),
            "the bucket's tags were not stored: {}",
            tagged.explanation()
        );
    }
    Ok(reply)
}

/// moto gives a queue the scheme that it was itself reached by.
fn secure_urls(output: &mut Value) {
    match output {
        Value::String(text) if text.starts_with("http://") => text.insert(4, 's'),
        Value::Array(items) => items.iter_mut().for_each(secure_urls),
        Value::Object(members) => members.values_mut().for_each(secure_urls),
        _ => {}
    }
}

/// SQS writes a redrive policy with no spaces, and leaves out a policy that has been cleared. The provider goes by both.
fn tidy_policies(output: &mut Value) {
    if let Some(attributes) = output.get_mut("Attributes").and_then(Value::as_object_mut) {
        attributes.retain(|name, value| !name.ends_with("Policy") || value != "");
    }
    let policy = output["Attributes"]["RedrivePolicy"]
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    if let Some(policy) = policy {
        output["Attributes"]["RedrivePolicy"] = policy.to_string().into();
    }
}

/// moto clears a queue's policy whenever another of its attributes is set.
async fn keep_policy(link: &Link, call: &Call) -> Result<Reply> {
    let asked = json!({ "QueueUrl": call.params["QueueUrl"], "AttributeNames": ["Policy"] });
    let (current, mut params) = (
        link.call("sqs:GetQueueAttributes", call, &asked).await?,
        call.params.clone(),
    );
    if let Some(policy) = current
        .output()
        .map(|output| &output["Attributes"]["Policy"])
        .filter(|it| it.is_string())
    {
        params["Attributes"]["Policy"] = policy.clone();
    }
    // The caller may speak another protocol than the harness does.
    Ok(
        match link.call("sqs:SetQueueAttributes", call, &params).await? {
            Reply::Responded {
                output: Ok(output), ..
            } => Reply::success(call, output),
            Reply::Responded {
                output: Err(error), ..
            } => Reply::refusal(call, error),
            failed => failed,
        },
    )
}

fn patch(reply: Reply, call: &Call, change: fn(&mut Value)) -> Reply {
    let Some(mut output) = reply.output().cloned() else {
        return reply;
    };
    change(&mut output);
    Reply::success(call, output)
}
