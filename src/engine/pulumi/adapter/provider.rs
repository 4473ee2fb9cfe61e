//! The provider process behind the adapter, and its methods in plugin protocol 5.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use serde_json::Value;
use tokio::process::{Child, Command};

use super::shape::Shape;
use super::wire::{dynamic, dynamic_value};
use crate::engine::pulumi::types::TYPES;
use crate::plugin::grpc::{self, Message};
use crate::plugin::{Client, Schemas};

/// The settings that are passed on. Others would bring credentials or endpoints, or have no like here.
const SETTINGS: [&str; 5] = ["region", "defaultTags", "ignoreTags", "maxRetries", "retryMode"];
/// The beginnings of those that say how a plugin is fetched or checks its surroundings.
const IGNORED: [&str; 4] = ["version", "pluginDownloadURL", "skip", "__"];

pub struct Provider {
    client: Client,
    own: Shape,
    /// Each type's schema and its version.
    pub types: HashMap<String, (Shape, u64)>,
    _process: Child,
}

/// A resource's attributes, and what the provider keeps with them.
#[derive(Default)]
pub struct Held {
    pub value: Value,
    pub private: Bytes,
}

pub struct Plan {
    pub new: Held,
    /// The attributes that cannot be changed in place.
    pub replacing: Vec<String>,
}

impl Provider {
    /// The process stays in the adapter's group, so that whatever ends the adapter's ends it too.
    pub async fn start(binary: &Path, cache: Option<&Path>) -> Result<Self> {
        let mut command = Command::new(binary);
        Client::prepare(
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true),
        );
        let mut process = command.spawn().with_context(|| format!("cannot start {}", binary.display()))?;
        let client = Client::connect(&mut process).await?;
        ensure!(client.protocol == 5, "the adapter speaks only plugin protocol 5");
        let schemas = match cache.map(Schemas::load) {
            Some(Ok(schemas)) => schemas.prime(&client).await.map(|()| schemas)?,
            _ => Schemas::fetch(&client, cache).await?,
        };
        let names: BTreeSet<_> = TYPES.iter().map(|known| known.name.to_owned()).collect();
        let answer = Bytes::from(schemas.answer("GetSchema", &names).flatten().unwrap_or_default());
        let schema = |message: &Bytes, number| {
            let schema = grpc::field(message, number).unwrap_or_default();
            (Shape::of_block(&grpc::field(&schema, 2).unwrap_or_default()), grpc::number(&schema, 1))
        };
        let types =
            grpc::repeated(&answer, 2).iter().map(|entry| (grpc::text(entry, 1), schema(entry, 2))).collect();
        Ok(Self { client, own: schema(&answer, 1).0, types, _process: process })
    }

    pub async fn configure(&self, mut settings: Value) -> Result<()> {
        let members = settings.as_object_mut().context("the settings are not a map")?;
        members.retain(|name, _| !IGNORED.iter().any(|start| name.starts_with(start)));
        if let Some(name) = members.keys().find(|name| !SETTINGS.contains(&name.as_str())) {
            bail!(
                "stackquake's adapter does not take the setting `{name}`; it takes {}",
                SETTINGS.join(", ")
            );
        }
        let config = self.own.to_terraform(&settings, true)?;
        let prepared = self
            .call("PrepareProviderConfig", Message::default().bytes(1, dynamic_value(&config)), 2)
            .await?;
        let config = Some(dynamic(&prepared, 1)?).filter(Value::is_object).unwrap_or(config);
        self.call("Configure", Message::default().bytes(1, "1.0.0").bytes(2, dynamic_value(&config)), 1)
            .await
            .map(drop)
    }

    /// What is wrong with a configuration.
    pub async fn validate(&self, name: &str, config: &Value) -> Result<Vec<String>> {
        Ok(errors(
            &self.send("ValidateResourceTypeConfig", about(name).bytes(2, dynamic_value(config))).await?,
            1,
        ))
    }

    pub async fn upgrade(&self, name: &str, version: u64, stored: &Value) -> Result<Value> {
        let request =
            about(name).number(2, version).bytes(3, Message::default().bytes(1, stored.to_string()));
        dynamic(&self.call("UpgradeResourceState", request, 2).await?, 1)
    }

    pub async fn read(&self, name: &str, old: &Held) -> Result<Held> {
        let request = about(name).bytes(2, dynamic_value(&old.value)).bytes(3, &old.private);
        held(&self.call("ReadResource", request, 2).await?, 1, 3)
    }

    pub async fn import(&self, name: &str, id: &str) -> Result<Held> {
        let answer = self.call("ImportResourceState", about(name).bytes(2, id), 2).await?;
        let own = grpc::repeated(&answer, 1).into_iter().find(|found| grpc::text(found, 1) == name);
        held(&own.context("the provider imported nothing")?, 2, 3)
    }

    pub async fn plan(&self, name: &str, old: &Held, proposed: &Value, config: &Value) -> Result<Plan> {
        let answer = self
            .call("PlanResourceChange", change(name, &old.value, proposed, config).bytes(5, &old.private), 4)
            .await?;
        let first_step = |path: &Bytes| grpc::text(&grpc::field(path, 1).unwrap_or_default(), 1);
        Ok(Plan {
            new: held(&answer, 1, 3)?,
            replacing: grpc::repeated(&answer, 2).iter().map(first_step).collect(),
        })
    }

    /// A change can fail and still leave an object, so the errors come beside it.
    pub async fn apply(
        &self,
        name: &str,
        old: &Value,
        planned: &Held,
        config: &Value,
    ) -> Result<(Held, Vec<String>)> {
        let answer = self
            .send("ApplyResourceChange", change(name, old, &planned.value, config).bytes(5, &planned.private))
            .await?;
        Ok((held(&answer, 1, 2)?, errors(&answer, 3)))
    }

    async fn call(&self, method: &str, request: Message, diagnostics: u32) -> Result<Bytes> {
        let answer = self.send(method, request).await?;
        match &errors(&answer, diagnostics)[..] {
            [] => Ok(answer),
            errors => bail!("{}", errors.join("; ")),
        }
    }

    /// The adapter dies with its provider, and of the same panic, as a plugin that held it would.
    async fn send(&self, method: &str, request: Message) -> Result<Bytes> {
        let answer = self.client.call(method, &request.0).await;
        if answer.as_ref().is_err_and(|error| error.is::<hyper::Error>()) {
            eprint!("{}", self.client.last_words().await);
            std::process::exit(2);
        }
        answer?.with_context(|| format!("the provider has no method {method}"))
    }
}

fn about(type_name: &str) -> Message {
    Message::default().bytes(1, type_name)
}

fn change(type_name: &str, old: &Value, new: &Value, config: &Value) -> Message {
    about(type_name).bytes(2, dynamic_value(old)).bytes(3, dynamic_value(new)).bytes(4, dynamic_value(config))
}

fn held(answer: &Bytes, value: u32, private: u32) -> Result<Held> {
    Ok(Held { value: dynamic(answer, value)?, private: grpc::field(answer, private).unwrap_or_default() })
}

fn errors(answer: &Bytes, number: u32) -> Vec<String> {
    let errors =
        grpc::repeated(answer, number).into_iter().filter(|diagnostic| grpc::number(diagnostic, 1) == 1);
    errors
        .map(|error| {
            format!("{}: {}", grpc::text(&error, 2), grpc::text(&error, 3)).trim_end_matches(": ").to_owned()
        })
        .collect()
}
