//! Reads and deletes objects by their CloudFormation type, with AWS's SDK for Cloud Control.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_sdk_cloudcontrol::types::{HandlerErrorCode, OperationStatus, ProgressEvent};
use aws_sdk_cloudcontrol::{Client, Error};
use serde_json::Value;
use tokio::time::{sleep, timeout};

const LONGEST_REQUEST: Duration = Duration::from_secs(30 * 60);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The object's properties, without the write-only ones. `None` only if there is no such object.
pub async fn read(client: &Client, type_name: &str, id: &str) -> Result<Option<Value>> {
    let request = client.get_resource().type_name(type_name).identifier(id);
    let output = match request.send().await.map_err(Error::from) {
        Ok(output) => output,
        Err(Error::ResourceNotFoundException(_)) => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    let properties = output
        .resource_description
        .and_then(|found| found.properties)
        .context("Cloud Control gave no properties")?;
    Ok(Some(serde_json::from_str(&properties)?))
}

/// The identifiers of the objects of a type that have this text in a property. Each object is read separately, since a
/// listing may leave properties out.
pub async fn holding(client: &Client, type_name: &str, text: &str) -> Result<Vec<String>> {
    let pages = client
        .list_resources()
        .type_name(type_name)
        .into_paginator();
    let listed = pages.items().send().try_collect().await;
    let mut found = Vec::new();
    for description in listed.map_err(Error::from)? {
        if let Some(id) = description.identifier
            && let Some(properties) = read(client, type_name, &id).await?
            && properties.to_string().contains(text)
        {
            found.push(id);
        }
    }
    Ok(found)
}

/// Deletes an object, and waits until that has ended. An object that does not exist is no error.
pub async fn delete(client: &Client, type_name: &str, id: &str) -> Result<()> {
    let sent = client
        .delete_resource()
        .type_name(type_name)
        .identifier(id)
        .send()
        .await;
    let accepted = match sent.map_err(Error::from) {
        Ok(output) => output.progress_event,
        Err(Error::ResourceNotFoundException(_)) => return Ok(()),
        Err(error) => return Err(error.into()),
    };
    let token = accepted
        .and_then(|event| event.request_token)
        .context("Cloud Control gave no request token")?;
    let ended = outcome(client, &token).await?;
    if ended.operation_status != Some(OperationStatus::Success)
        && ended.error_code != Some(HandlerErrorCode::NotFound)
    {
        bail!(
            "Cloud Control could not delete it: {}",
            ended.status_message().unwrap_or_default()
        );
    }
    Ok(())
}

/// Waits for a request to end.
pub async fn outcome(client: &Client, token: &str) -> Result<ProgressEvent> {
    timeout(LONGEST_REQUEST, poll_until_ended(client, token))
        .await
        .with_context(|| format!("request {token} never ended"))?
}

async fn poll_until_ended(client: &Client, token: &str) -> Result<ProgressEvent> {
    let mut pause = FIRST_PAUSE;
    loop {
        let request = client.get_resource_request_status().request_token(token);
        let output = request.send().await.map_err(Error::from)?;
        if let Some(event) = output.progress_event
            && has_ended(&event)
        {
            return Ok(event);
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

fn has_ended(event: &ProgressEvent) -> bool {
    matches!(
        event.operation_status,
        Some(OperationStatus::Success | OperationStatus::Failed | OperationStatus::CancelComplete)
    )
}

/// The identifier of the object that a finished create made, if the create succeeded or timed out. After any other
/// failure returns `None`, since the identifier may be that of someone else's object.
pub fn made_by(ended: &ProgressEvent) -> Option<&str> {
    let timed_out = matches!(
        ended.error_code,
        Some(HandlerErrorCode::NotStabilized | HandlerErrorCode::ServiceTimeout)
    );
    if ended.operation_status == Some(OperationStatus::Success) || timed_out {
        ended.identifier()
    } else {
        None
    }
}
