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
    let update = iam(account, "UpdateLoginProfile", call, &params).await?;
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
        iam(account, "GetLoginProfile", call, &json!({ "UserName": call.params["UserName"] })).await?;
    let required =
        current.answer().is_some_and(|answer| answer["LoginProfile"]["PasswordResetRequired"] == true);
    let mut params = json!({ "Password": SOME_PASSWORD, "PasswordResetRequired": required });
    for (name, value) in call.params.as_object().into_iter().flatten() {
        params[name] = value.clone();
    }
    iam(account, "UpdateLoginProfile", call, &params).await
}

/// moto fails on a role that is not in the profile, where IAM says that there is no such thing.
async fn remove_role(account: &Account, request: Request<Bytes>, call: &Call) -> Reply {
    match account.send_unmended(request, Some(call)).await {
        Reply::Unsupported(_) => Reply::refusal(call, call.operation.error("NoSuchEntity", None, None)),
        reply => reply,
    }
}

async fn iam(account: &Account, name: &str, beside: &Call, params: &Value) -> Result<Reply> {
    let (request, call) =
        account.models().operation(&format!("iam:{name}"))?.request(&beside.region, params)?;
    Ok(account.send_unmended(request, Some(&call)).await)
}
