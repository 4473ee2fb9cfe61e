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
    match client
        .get_resource()
        .type_name(type_name)
        .identifier(id)
        .send()
        .await
        .map_err(Error::from)
    {
        Ok(output) => {
            let properties = output
                .resource_description
                .and_then(|found| found.properties);
            Ok(Some(serde_json::from_str(
                &properties.context("Cloud Control gave no properties")?,
            )?))
        }
        Err(Error::ResourceNotFoundException(_)) => Ok(None),
        Err(error) => Err(anyhow::Error::new(error)),
    }
}

/// The identifiers of the objects that have this text in a property. A listing may leave properties out.
pub async fn holding(client: &Client, type_name: &str, text: &str) -> Result<Vec<String>> {
    let listed = client
        .list_resources()
        .type_name(type_name)
        .into_paginator()
        .items()
        .send()
        .try_collect()
        .await;
    let mut found = Vec::new();
    for id in listed
        .map_err(Error::from)?
        .into_iter()
        .filter_map(|it| it.identifier)
    {
        if read(client, type_name, &id)
            .await?
            .is_some_and(|it| it.to_string().contains(text))
        {
            found.push(id);
        }
    }
    Ok(found)
}

pub async fn delete(client: &Client, type_name: &str, id: &str) -> Result<()> {
    let sent = client
        .delete_resource()
        .type_name(type_name)
        .identifier(id)
        .send()
        .await;
    let accepted = match sent.map_err(Error::from) {
        Err(Error::ResourceNotFoundException(_)) => return Ok(()),
        other => other.map_err(anyhow::Error::new)?.progress_event,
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
    let ends = [
        OperationStatus::Success,
        OperationStatus::Failed,
        OperationStatus::CancelComplete,
    ];
    let has_ended =
        |event: &ProgressEvent| event.operation_status().is_some_and(|it| ends.contains(it));
    let poll = async {
        let mut pause = FIRST_PAUSE;
        loop {
            let sent = client
                .get_resource_request_status()
                .request_token(token)
                .send()
                .await;
            let event = sent
                .map_err(|error| anyhow::Error::new(Error::from(error)))?
                .progress_event;
            if let Some(event) = event.filter(has_ended) {
                return Ok(event);
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    };
    timeout(LONGEST_REQUEST, poll)
        .await
        .with_context(|| format!("request {token} never ended"))?
}

/// The object that a create has made, even if it then failed. Other failures name an object that is not its own.
pub fn made_by(ended: &ProgressEvent) -> Option<&str> {
    let timed_out = matches!(
        ended.error_code,
        Some(HandlerErrorCode::NotStabilized | HandlerErrorCode::ServiceTimeout)
    );
    ended
        .identifier()
        .filter(|_| ended.operation_status == Some(OperationStatus::Success) || timed_out)
}
