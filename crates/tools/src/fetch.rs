//! Requests to registries and mirrors, which are tried again after a failure that may pass.

use std::time::Duration;

use reqwest::{Client, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

/// The pause before each further try of a request.
pub(super) const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1200)];

/// Fetches a URL and parses the response as JSON. An HTTP error status is an error.
pub(super) async fn json<T: DeserializeOwned>(client: &Client, url: &Url) -> reqwest::Result<T> {
    for pause in PAUSES {
        match json_once(client, url).await {
            Err(error) if may_pass(&error) => tokio::time::sleep(pause).await,
            result => return result,
        }
    }
    json_once(client, url).await
}

/// Fetches a URL as `json` does, and returns `None` if the server has no such document.
pub(super) async fn json_if_present<T: DeserializeOwned>(
    client: &Client,
    url: &Url,
) -> reqwest::Result<Option<T>> {
    match json(client, url).await {
        Ok(document) => Ok(Some(document)),
        Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
        Err(error) => Err(error),
    }
}

async fn json_once<T: DeserializeOwned>(client: &Client, url: &Url) -> reqwest::Result<T> {
    let response = client.get(url.clone()).send().await?;
    response.error_for_status()?.json().await
}

/// Whether another try may succeed. An error with no status is a broken connection or a body that was cut short.
fn may_pass(error: &reqwest::Error) -> bool {
    match error.status() {
        Some(status) => status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
        None => true,
    }
}
