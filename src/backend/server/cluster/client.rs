//! The few kinds of request that the stand-ins make of Kubernetes's API. None of them passes through the proxy, so none
//! is part of a case's history.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures::stream::{self, StreamExt};
use http::header::CONTENT_TYPE;
use http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::activity::Activity;
use crate::backend::server::link::Link;

const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const BEFORE_WATCHING_AGAIN: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Client {
    link: Link,
    activity: Activity,
}

impl Client {
    pub fn new(link: Link, activity: Activity) -> Self {
        Self { link, activity }
    }

    /// Reads an object or a list. The result is null if there is none.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, JSON, Bytes::new()).await
    }

    /// Adds an object to a collection, unless one of that name is there.
    pub async fn create(&self, collection: &str, object: Value) -> Result<()> {
        self.write(Method::POST, collection, JSON, object).await
    }

    /// Merges `status` into the status of an object. A later object of the same name is left alone.
    pub async fn set_status(&self, path: &str, object: &Value, status: Value) -> Result<()> {
        let patch = json!({ "metadata": { "uid": object["metadata"]["uid"] }, "status": status });
        self.write(Method::PATCH, &format!("{path}/status"), MERGE_PATCH, patch)
            .await
    }

    /// Deletes an object with no period of grace. A later object of the same name is left alone.
    pub async fn delete(&self, path: &str, object: &Value) -> Result<()> {
        let preconditions = json!({ "uid": object["metadata"]["uid"] });
        let options = json!({ "gracePeriodSeconds": 0, "preconditions": preconditions });
        self.write(Method::DELETE, path, JSON, options).await
    }

    /// Deletes every object of a collection, with no period of grace.
    pub async fn delete_all(&self, collection: &str) -> Result<()> {
        let options = json!({ "gracePeriodSeconds": 0, "propagationPolicy": "Background" });
        self.write(Method::DELETE, collection, JSON, options).await
    }

    async fn write(&self, method: Method, path: &str, media_type: &str, body: Value) -> Result<()> {
        self.send(method, path, media_type, body.to_string().into())
            .await?;
        Ok(())
    }

    /// Sends a request, and returns the response's body. Controllers change the same objects meanwhile, so it is no
    /// error if an object has gone or conflicts with the request. The result is then null.
    async fn send(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Bytes,
    ) -> Result<Value> {
        let request = Request::builder()
            .method(&method)
            .uri(path)
            .header(CONTENT_TYPE, media_type);
        let response = self.link.send_own(request.body(body)?).await?;
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::CONFLICT => Ok(Value::Null),
            status if status.is_success() => Ok(serde_json::from_slice(response.body())?),
            status => bail!("{method} {path} gave {status}"),
        }
    }

    /// Calls `react` with each object of a collection, and again whenever that object changes. This never returns.
    pub async fn follow<Reaction>(self, collection: &str, react: fn(Self, Value) -> Reaction)
    where
        Reaction: Future<Output = Result<()>>,
    {
        loop {
            // The server ends a watch after a while. A new watch starts with all the objects, so nothing is missed.
            if let Err(error) = self.watch(collection, react).await {
                tracing::debug!(%error, collection, "a watch of the cluster failed");
            }
            tokio::time::sleep(BEFORE_WATCHING_AGAIN).await;
        }
    }

    /// Reacts to the events of one watch, until the server ends it. Reactions run side by side, since some take time.
    async fn watch<Reaction>(
        &self,
        collection: &str,
        react: fn(Self, Value) -> Reaction,
    ) -> Result<()>
    where
        Reaction: Future<Output = Result<()>>,
    {
        let body = self.link.watch(&format!("{collection}?watch=true")).await?;
        let events = stream::unfold(Events::new(body), |mut events| async {
            Some((events.next().await?, events))
        });
        let react_to = |mut event: Value| async move {
            self.activity.note();
            if event["type"] != "ADDED" && event["type"] != "MODIFIED" {
                return;
            }
            if let Err(error) = react(self.clone(), event["object"].take()).await {
                tracing::debug!(%error, collection, "a stand-in could not change the cluster");
            }
        };
        events.for_each_concurrent(None, react_to).await;
        Ok(())
    }
}

/// The events of a watch, which the server sends as one line of JSON each.
struct Events {
    body: reqwest::Body,
    unread: Vec<u8>,
}

impl Events {
    fn new(body: reqwest::Body) -> Self {
        Self {
            body,
            unread: Vec::new(),
        }
    }

    /// The next event. `None` once the watch has ended or broken.
    async fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unread) {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                return serde_json::from_slice(&line).ok();
            }
            let frame = self.body.frame().await?.ok()?;
            self.unread.extend_from_slice(frame.data_ref()?);
        }
    }
}

/// The path of an object, given the path of its group, such as `/api/v1`, and the plural name of its kind.
pub fn path_of(group: &str, plural: &str, object: &Value) -> Result<String> {
    let name = object["metadata"]["name"]
        .as_str()
        .context("an object has no name")?;
    Ok(format!("{}/{name}", collection_of(group, plural, object)))
}

/// The path of the collection that holds an object, which is within the object's namespace if it has one.
pub fn collection_of(group: &str, plural: &str, object: &Value) -> String {
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{group}/namespaces/{namespace}/{plural}"),
        None => format!("{group}/{plural}"),
    }
}

pub fn is_being_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}
