//! Where moto is known to differ from AWS in ways that would decide a verdict.

use anyhow::Result;
use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};

use crate::aws::Call;
use crate::cloud::{Account, Reply};

/// Stands in where moto needs a password that the caller did not send. No call reads it back.
const SOME_PASSWORD: &str = "stackquake-sandbox";

pub(super) async fn send(account: &Account, request: Request<Bytes>, call: &Call) -> Reply {
    let reply = match call.operation.call().as_str() {
        "iam:CreateLoginProfile" => create_login_profile(account, request, call).await,
        "iam:UpdateLoginProfile" => update_login_profile(account, call).await,
        "iam:RemoveRoleFromInstanceProfile" => Ok(remove_role(account, request, call).await),
        "iam:UpdateGroup"
            if [&Value::Null, &call.params["GroupName"]].contains(&&call.params["NewGroupName"]) =>
        {
            move_group(account, call).await
        }
        "s3:CreateBucket" => create_bucket(account, request, call).await,
        "sqs:CreateQueue" | "sqs:GetQueueUrl" | "sqs:ListQueues" => {
            Ok(amend(account.send_unmended(request, Some(call)).await, call, secure_urls))
        }
        "apigatewayv2:CreateDomainName" | "apigatewayv2:GetDomainName" => {
            Ok(amend(account.send_unmended(request, Some(call)).await, call, make_available))
        }
        _ => Ok(account.send_unmended(request, Some(call)).await),
    };
    reply.unwrap_or_else(|error| Reply::Unsupported(format!("{error:#}")))
}

/// moto drops `PasswordResetRequired` on create, but takes it on update.
async fn create_login_profile(account: &Account, request: Request<Bytes>, call: &Call) -> Result<Reply> {
    let reply = account.send_unmended(request, Some(call)).await;
    let Some(mut answer) = reply.answer().filter(|answer| answer["LoginProfile"].is_object()).cloned() else {
        return Ok(reply);
    };
    let required = call.params["PasswordResetRequired"] == true;
    let params = json!({
        "UserName": call.params["UserName"], "Password": SOME_PASSWORD, "PasswordResetRequired": required,
    });
    let update = ask(account, "iam:UpdateLoginProfile", call, &params).await?;
    anyhow::ensure!(
        update.answer().is_some(),
        "PasswordResetRequired was not stored: {}",
        update.explanation()
    );
    answer["LoginProfile"]["PasswordResetRequired"] = required.into();
    Ok(Reply::success(call, answer))
}

/// moto clears whatever an update leaves out, and a profile with no password no longer exists.
async fn update_login_profile(account: &Account, call: &Call) -> Result<Reply> {
    let current =
        ask(account, "iam:GetLoginProfile", call, &json!({ "UserName": call.params["UserName"] })).await?;
    let required =
        current.answer().is_some_and(|answer| answer["LoginProfile"]["PasswordResetRequired"] == true);
    let mut params = json!({ "Password": SOME_PASSWORD, "PasswordResetRequired": required });
    for (name, value) in call.params.as_object().into_iter().flatten() {
        params[name] = value.clone();
    }
    ask(account, "iam:UpdateLoginProfile", call, &params).await
}

/// moto fails on a role that is not in the profile, where IAM says that there is no such thing.
async fn remove_role(account: &Account, request: Request<Bytes>, call: &Call) -> Reply {
    match account.send_unmended(request, Some(call)).await {
        Reply::Unsupported(_) => Reply::refusal(call, call.operation.error("NoSuchEntity", None, None)),
        reply => reply,
    }
}

/// moto changes a group's path only along with its name, and takes its own name for one that is in use.
async fn move_group(account: &Account, call: &Call) -> Result<Reply> {
    let (name, passing) = (&call.params["GroupName"], crate::aws::uuid());
    let away = json!({ "GroupName": name, "NewGroupName": passing, "NewPath": call.params["NewPath"] });
    let reply = ask(account, "iam:UpdateGroup", call, &away).await?;
    if reply.answer().is_none() {
        return Ok(reply);
    }
    ask(account, "iam:UpdateGroup", call, &json!({ "GroupName": passing, "NewGroupName": name })).await
}

/// moto drops the tags that a bucket is created with.
async fn create_bucket(account: &Account, request: Request<Bytes>, call: &Call) -> Result<Reply> {
    let reply = account.send_unmended(request, Some(call)).await;
    let tags = &call.params["CreateBucketConfiguration"]["Tags"];
    if reply.answer().is_some() && tags.as_array().is_some_and(|tags| !tags.is_empty()) {
        let params = json!({ "Bucket": call.params["Bucket"], "Tagging": { "TagSet": tags } });
        let tagged = ask(account, "s3:PutBucketTagging", call, &params).await?;
        anyhow::ensure!(
            tagged.answer().is_some(),
            "the bucket's tags were not stored: {}",
            tagged.explanation()
        );
    }
    Ok(reply)
}

/// moto gives a queue the scheme that it was itself reached by.
fn secure_urls(answer: &mut Value) {
    match answer {
        Value::String(text) if text.starts_with("http://") => text.insert(4, 's'),
        Value::Array(items) => items.iter_mut().for_each(secure_urls),
        Value::Object(members) => members.values_mut().for_each(secure_urls),
        _ => {}
    }
}

/// moto gives a domain name no status, and the provider waits for one.
fn make_available(answer: &mut Value) {
    let configurations = answer["DomainNameConfigurations"].as_array_mut().into_iter().flatten();
    configurations.for_each(|configuration| configuration["DomainNameStatus"] = "AVAILABLE".into());
}

fn amend(reply: Reply, call: &Call, change: fn(&mut Value)) -> Reply {
    let Some(mut answer) = reply.answer().cloned() else { return reply };
    change(&mut answer);
    Reply::success(call, answer)
}

async fn ask(account: &Account, name: &str, beside: &Call, params: &Value) -> Result<Reply> {
    let (request, call) = account.models().operation(name)?.request(&beside.region, params)?;
    Ok(account.send_unmended(request, Some(&call)).await)
}
