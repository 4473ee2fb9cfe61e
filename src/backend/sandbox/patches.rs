//! Corrects moto where it is known to differ from AWS in a way that could change a verdict.

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::Request;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::link::Link;
use super::refusals::refusal;
use crate::api::{ApiError, Call, Reply};
use crate::backend::json::members;
use crate::support::{plain_text, uuid};

/// The password that stands in where moto needs one that the caller did not send. No call reads it back.
const SOME_PASSWORD: &str = "stackquake-sandbox";

/// Sends a call to the emulator, with the patch for its operation if there is one. A call that AWS would
/// refuse by one of the rules in `refusals.rs` is not sent.
pub(super) async fn send(link: &Link, request: Request<Bytes>, call: &Call) -> Reply {
    if let Some(error) = refusal(call, link.account()) {
        return Reply::refusal(call, error);
    }
    let new_name = &call.params["NewGroupName"];
    let reply = match call.operation.call().as_str() {
        "iam:CreateLoginProfile" => create_login_profile(link, request, call).await,
        "iam:UpdateLoginProfile" => update_login_profile(link, call).await,
        "iam:RemoveRoleFromInstanceProfile" => Ok(remove_role(link, request, call).await),
        "iam:UpdateGroup" if new_name.is_null() || *new_name == call.params["GroupName"] => {
            move_group(link, call).await
        }
        "dynamodb:DeleteTable" => Ok(delete_table(link, request, call).await),
        "dynamodb:ListTagsOfResource" => Ok(send_and_patch(link, request, call, latest_tags).await),
        "ec2:DeleteDhcpOptions" => Ok(delete_dhcp_options(link, request, call).await),
        "s3:CreateBucket" => create_bucket(link, request, call).await,
        "sqs:CreateQueue" | "sqs:GetQueueUrl" | "sqs:ListQueues" => {
            Ok(send_and_patch(link, request, call, secure_urls).await)
        }
        "sqs:GetQueueAttributes" => Ok(send_and_patch(link, request, call, tidy_policies).await),
        "sqs:SetQueueAttributes" if call.params["Attributes"]["Policy"].is_null() => {
            keep_policy(link, call).await
        }
        "stepfunctions:ValidateStateMachineDefinition" => Ok(validate_definition(call)),
        _ => Ok(link.send(request, Some(call)).await),
    };
    reply.unwrap_or_else(|error| Reply::Unsupported(format!("{error:#}")))
}

/// Creates a login profile, and then sets `PasswordResetRequired` with an update, since moto drops it on create.
async fn create_login_profile(link: &Link, request: Request<Bytes>, call: &Call) -> Result<Reply> {
    let reply = link.send(request, Some(call)).await;
    let mut output = match reply.output() {
        Some(output) if output["LoginProfile"].is_object() => output.clone(),
        _ => return Ok(reply),
    };
    let required = call.params["PasswordResetRequired"] == true;
    let params = json!({
        "UserName": call.params["UserName"],
        "Password": SOME_PASSWORD,
        "PasswordResetRequired": required,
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

/// Updates a login profile, filling in the password and `PasswordResetRequired` if the call leaves them out. moto would
/// clear both, and treats a profile with no password as missing.
async fn update_login_profile(link: &Link, call: &Call) -> Result<Reply> {
    let user = json!({ "UserName": call.params["UserName"] });
    let current = link.call("iam:GetLoginProfile", call, &user).await?;
    let required = current
        .output()
        .is_some_and(|output| output["LoginProfile"]["PasswordResetRequired"] == true);
    let mut params = json!({ "Password": SOME_PASSWORD, "PasswordResetRequired": required });
    for (name, value) in members(&call.params) {
        params[name] = value.clone();
    }
    link.call("iam:UpdateLoginProfile", call, &params).await
}

/// Validates a state machine's definition, checking only that `StartAt` names a state. moto lacks this call, and the
/// provider makes it in every plan.
fn validate_definition(call: &Call) -> Reply {
    let definition: Value =
        serde_json::from_str(&plain_text(&call.params["definition"])).unwrap_or_default();
    let first_state = plain_text(&definition["StartAt"]);
    if definition["States"][first_state].is_object() {
        return Reply::success(call, json!({ "result": "OK", "diagnostics": [] }));
    }
    let diagnostic = json!({
        "severity": "ERROR",
        "code": "SCHEMA_VALIDATION_FAILED",
        "message": "`StartAt` names no state",
    });
    Reply::success(
        call,
        json!({ "result": "FAIL", "diagnostics": [diagnostic] }),
    )
}

/// Removes a role from an instance profile. If the role is not in the profile, moto crashes, and this returns
/// `NoSuchEntity` as IAM does.
async fn remove_role(link: &Link, request: Request<Bytes>, call: &Call) -> Reply {
    match link.send(request, Some(call)).await {
        Reply::Unsupported(_) => {
            Reply::refusal(call, call.operation.error("NoSuchEntity", None, None))
        }
        reply => reply,
    }
}

/// Deletes DHCP options, and corrects the not-found code. EC2 spells that code differently for a read and for a delete,
/// and moto uses the read's spelling for both.
async fn delete_dhcp_options(link: &Link, request: Request<Bytes>, call: &Call) -> Reply {
    let reply = link.send(request, Some(call)).await;
    let Some(mut error) = error_with_code(&reply, "InvalidDhcpOptionID.NotFound") else {
        return reply;
    };
    error.code = "InvalidDhcpOptionsID.NotFound".into();
    Reply::refusal(call, error)
}

/// Deletes a table, and puts the table's name in a not-found message. DynamoDB does so, and the provider matches that
/// wording.
async fn delete_table(link: &Link, request: Request<Bytes>, call: &Call) -> Reply {
    let reply = link.send(request, Some(call)).await;
    let Some(mut error) = error_with_code(&reply, "ResourceNotFoundException") else {
        return reply;
    };
    let table = plain_text(&call.params["TableName"]);
    error.message = format!("Requested resource not found: Table: {table} not found");
    Reply::refusal(call, error)
}

fn error_with_code(reply: &Reply, code: &str) -> Option<ApiError> {
    reply.error().filter(|error| error.code == code).cloned()
}

/// Keeps only the latest tag of each key. moto keeps a table's old tag beside a new one with the same key.
fn latest_tags(output: &mut Value) {
    let Some(Value::Array(tags)) = output.get_mut("Tags") else {
        return;
    };
    let mut by_key = IndexMap::new();
    for tag in tags.drain(..) {
        by_key.insert(tag["Key"].to_string(), tag);
    }
    tags.extend(by_key.into_values());
}

/// Changes a group's path by renaming the group to a temporary name and back. moto changes a path only along with the
/// name, and refuses the group's current name as being in use.
async fn move_group(link: &Link, call: &Call) -> Result<Reply> {
    let name = &call.params["GroupName"];
    let temporary = uuid();
    let away = json!({
        "GroupName": name,
        "NewGroupName": temporary,
        "NewPath": call.params["NewPath"],
    });
    let reply = link.call("iam:UpdateGroup", call, &away).await?;
    if reply.output().is_none() {
        return Ok(reply);
    }
    let back = json!({ "GroupName": temporary, "NewGroupName": name });
    link.call("iam:UpdateGroup", call, &back).await
}

/// Creates a bucket, and then sets its tags in a second call, since moto drops the tags of a create.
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

/// Turns each `http` URL into an `https` one. moto builds a queue's URL with the scheme of the request, which is HTTP.
fn secure_urls(output: &mut Value) {
    match output {
        Value::String(text) if text.starts_with("http://") => text.insert(4, 's'),
        Value::Array(items) => {
            for item in items {
                secure_urls(item);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                secure_urls(member);
            }
        }
        _ => {}
    }
}

/// Removes empty policies from a queue's attributes, and strips the spaces from the JSON of its redrive policy. SQS
/// does both, and the provider depends on that.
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

/// Sets a queue's attributes, and sends its current policy along. moto would otherwise clear the policy.
async fn keep_policy(link: &Link, call: &Call) -> Result<Reply> {
    let asked = json!({ "QueueUrl": call.params["QueueUrl"], "AttributeNames": ["Policy"] });
    let current = link.call("sqs:GetQueueAttributes", call, &asked).await?;
    let mut params = call.params.clone();
    if let Some(output) = current.output()
        && let Some(policy) = output["Attributes"]["Policy"].as_str()
    {
        params["Attributes"]["Policy"] = policy.into();
    }
    let reply = link.call("sqs:SetQueueAttributes", call, &params).await?;
    let Reply::Responded { output, .. } = reply else {
        return Ok(reply);
    };
    // The caller may speak another protocol than the harness does, so the response is encoded anew.
    match output {
        Ok(output) => Ok(Reply::success(call, output)),
        Err(error) => Ok(Reply::refusal(call, error)),
    }
}

/// Sends a call as it is, and changes its output if it succeeds.
async fn send_and_patch(
    link: &Link,
    request: Request<Bytes>,
    call: &Call,
    change: fn(&mut Value),
) -> Reply {
    let reply = link.send(request, Some(call)).await;
    let Some(mut output) = reply.output().cloned() else {
        return reply;
    };
    change(&mut output);
    Reply::success(call, output)
}
