//! The user's credentials, and the proof that they lead to an account that may be used.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::ProvideCredentials;
use bytes::Bytes;
use http::Request;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::client::AwsClient;
use super::forecast::Forecast;
use crate::api::aws::{Keys, sign_anew};
use crate::api::{Api, ApiError, Call, Reply, is_denied, is_throttled};
use crate::backend::account::{Account, Caller, Forwarded, Upstream};
use crate::backend::custody::{Role, now};
use crate::backend::reader::Reader;
use crate::clock::Clock;
use crate::support::{Problem, leaves};

/// Keys are fetched again this long before they expire. Keys with no expiry are fetched again after this long.
const RENEWAL: Duration = Duration::from_secs(300);
/// How often a throttled call is sent, at most. Such a call has had no effect, so it is safe to repeat, and the
/// provider then sees only the faults that a suite injects.
const THROTTLED_ATTEMPTS: u32 = 8;
/// How often a read is sent, at most, when its response is lost.
const LOST_READ_ATTEMPTS: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
pub(super) const UNNAMED_CALL: &str =
    "no API model names the call, so what it would do is not known";
const PRODUCTION: [&str; 4] = ["prod", "production", "prd", "live"];

pub struct Aws {
    pub account: String,
    pub(super) partition: String,
    /// The region of the user's configuration.
    pub region: String,
    pub api: Arc<dyn Api>,
    allowed: Vec<String>,
    route: Route,
    /// The case's virtual clock in a rehearsal, and real time otherwise.
    pub(super) clock: Arc<Clock>,
    /// The keys of the user and of each role, with the time to renew them.
    keys: tokio::sync::Mutex<HashMap<Option<Role>, (Keys, SystemTime)>>,
}

enum Route {
    Real(AwsClient, Box<SdkConfig>),
    /// An account of the local sandbox stands in for AWS, and what is sent to it is noted.
    Rehearsed(Arc<Account>, Arc<Mutex<Forecast>>),
}

/// Whom a call is made as: the user, or a role that a program has assumed.
#[derive(Clone)]
pub struct Identity {
    pub aws: Arc<Aws>,
    pub(super) role: Option<Role>,
}

impl Aws {
    /// Loads credentials from AWS's standard chain, and checks that their account is allowed and does not look like
    /// production. The check makes two reads, and nothing else is sent to the account before it passes.
    pub async fn connect(allowed: Vec<String>, api: Arc<dyn Api>) -> Result<Arc<Self>> {
        if allowed.is_empty() {
            let problem = Problem::new("no AWS account is allowed");
            bail!(problem.hint("name a sandbox account with --allow-account ID"));
        }
        let client = AwsClient::new()?;
        let loader = aws_config::defaults(BehaviorVersion::latest()).http_client(client.for_sdk());
        let region = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
            .or_else(ProfileFileRegionProvider::new())
            .or_else(Region::from_static("us-east-1"));
        let config = loader.region(region).load().await;
        let region = config.region().map(ToString::to_string).unwrap_or_default();
        let mut aws = Self {
            account: String::new(),
            partition: String::new(),
            region,
            api,
            allowed,
            route: Route::Real(client, config.into()),
            clock: Arc::default(),
            keys: Default::default(),
        };
        // `None` stands for the user, as opposed to an assumed role, here and in the cache of keys.
        let (keys, renew) = aws.fetch(None).await?;
        let (account, partition) = aws.verify(&keys).await?;
        aws.account = account;
        aws.partition = partition;
        aws.keys.get_mut().insert(None, (keys, renew));
        Ok(Arc::new(aws))
    }

    /// A stand-in for AWS that sends every call to a sandbox account, and records the call in `forecast`.
    pub(super) fn rehearsed(
        sandbox: Arc<Account>,
        allowed: Vec<String>,
        clock: Arc<Clock>,
        forecast: Arc<Mutex<Forecast>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            account: sandbox.id.clone(),
            partition: "aws".into(),
            region: "us-east-1".into(),
            api: sandbox.api.clone(),
            allowed,
            route: Route::Rehearsed(sandbox, forecast),
            clock,
            keys: Default::default(),
        })
    }

    /// The sandbox account and the forecast of a rehearsal. `None` on real AWS.
    pub(super) fn rehearsal(&self) -> Option<(&Account, &Mutex<Forecast>)> {
        if let Route::Rehearsed(sandbox, forecast) = &self.route {
            Some((sandbox, forecast))
        } else {
            None
        }
    }

    /// Seconds since 1970.
    pub(super) fn now(&self) -> u64 {
        now() + self.clock.skipped().as_secs()
    }

    /// Whether a run may write to an account. Only a dry run has no list of accounts, and it allows any.
    pub(super) fn allows(&self, account: &str) -> bool {
        self.allowed.is_empty() || self.allowed.iter().any(|allowed| allowed == account)
    }

    /// Returns the account and the partition that the keys belong to. Fails if the account is not allowed, or has an
    /// alias that looks like production.
    pub(super) async fn verify(&self, keys: &Keys) -> Result<(String, String)> {
        let caller = self.read("sts:GetCallerIdentity", keys).await?;
        let account = caller["Account"].as_str().unwrap_or_default();
        if !self.allows(account) {
            let problem = Problem::new(format!(
                "the credentials are for account {account}, which is not allowed"
            ));
            bail!(problem.hint("check AWS_PROFILE; if it is a sandbox, add it to --allow-account"));
        }
        let aliases = self.read("iam:ListAccountAliases", keys).await?;
        let aliases = leaves(&aliases["AccountAliases"]);
        if let Some(alias) = aliases
            .into_iter()
            .find(|alias| looks_like_production(alias))
        {
            let problem = Problem::new(format!(
                "account {account} is called `{alias}`, which looks like production"
            ));
            bail!(problem.hint("use an account that holds nothing of value"));
        }
        let partition = caller["Arn"]
            .as_str()
            .and_then(|arn| arn.split(':').nth(1))
            .unwrap_or("aws");
        Ok((account.to_owned(), partition.to_owned()))
    }

    /// Makes one of the reads by which an account is checked.
    async fn read(&self, name: &str, keys: &Keys) -> Result<Value> {
        let (request, call) = self
            .api
            .operation(name)?
            .request(&self.region, &json!({}))?;
        let reply = self.send(request, &call, keys).await;
        if let Some(output) = reply.output() {
            return Ok(output.clone());
        }
        let failure = format!(
            "the account cannot be checked: {name} answered {}",
            reply.explanation()
        );
        if !reply.error().is_some_and(is_denied) {
            bail!(failure);
        }
        // Nothing else shows an account's alias, so the check has no way round a denial.
        let statement = json!({ "Effect": "Allow", "Action": name, "Resource": "*" });
        bail!(Problem::new(failure).hint(format!(
            "stackquake reads the account's alias to keep out of production, which PowerUserAccess does not allow; \
             add this statement to a policy of your user, role or permission set: {statement}"
        )))
    }

    /// Gets new keys for the user or for a role, with the time at which to renew them.
    async fn fetch(&self, role: Option<&Role>) -> Result<(Keys, SystemTime)> {
        let Route::Real(_, config) = &self.route else {
            bail!("a rehearsal has no credentials")
        };
        let provided = match role {
            None => {
                let chain = config
                    .credentials_provider()
                    .context("there is no source of credentials")?;
                chain.provide_credentials().await
            }
            Some(Role { arn, external_id }) => {
                let mut builder = AssumeRoleProvider::builder(arn)
                    .session_name("stackquake")
                    .configure(config);
                if let Some(id) = external_id {
                    builder = builder.external_id(id);
                }
                builder.build().await.provide_credentials().await
            }
        };
        let found = provided.map_err(|error| {
            Problem::new(format!(
                "no AWS credentials: {:#}",
                anyhow::Error::new(error)
            ))
            .hint("set AWS_PROFILE, or log in again with `aws login` or `aws sso login`")
        })?;
        let keys = Keys {
            id: found.access_key_id().into(),
            secret: found.secret_access_key().into(),
            token: found.session_token().map(Into::into),
        };
        let renew = found.expiry().and_then(|end| end.checked_sub(RENEWAL));
        Ok((keys, renew.unwrap_or_else(|| SystemTime::now() + RENEWAL)))
    }

    /// Signs a request with these keys and sends it. It is repeated if it is throttled, or is a read that gets lost. In
    /// a rehearsal the request goes to the sandbox instead, once and with no signing here.
    pub(super) async fn send(&self, request: Request<Bytes>, call: &Call, keys: &Keys) -> Reply {
        let client = match &self.route {
            Route::Real(client, _) => client,
            Route::Rehearsed(sandbox, forecast) => {
                forecast.lock().note_call(call);
                return sandbox
                    .forward(request, Some(call), Caller::Harness)
                    .await
                    .0;
            }
        };
        let mut attempt = 1;
        loop {
            let mut request = request.clone();
            if let Err(error) = sign_anew(&mut request, Some(call), keys) {
                return Reply::Forbidden(format!("{error:#}"));
            }
            let reply = match client.send(request).await {
                Ok(response) => Reply::read(response, Some(call)),
                Err(error) => Reply::Lost(format!("{error:#}")),
            };
            let is_lost_read = call.operation.is_read() && matches!(reply, Reply::Lost(_));
            let may_repeat = reply.error().is_some_and(is_throttled)
                || (is_lost_read && attempt < LOST_READ_ATTEMPTS);
            if !may_repeat || attempt == THROTTLED_ATTEMPTS {
                return without_keys(reply, call, keys);
            }
            let backoff = FIRST_BACKOFF * 2u32.pow(attempt);
            let jitter = rand::random_range(0.25..1.0);
            tokio::time::sleep(backoff.mul_f64(jitter)).await;
            attempt += 1;
        }
    }
}

impl Identity {
    /// The id of the account that calls go to: the one in the role's ARN, or else the user's.
    pub fn account(&self) -> &str {
        self.role
            .as_ref()
            .and_then(|role| role.arn.split(':').nth(4))
            .unwrap_or(&self.aws.account)
    }

    /// A reader that bypasses the guard, for the guard's own reads and for a sweep's reads and deletes.
    pub(super) fn reader(&self, region: &str) -> Reader {
        let api = self.aws.api.clone();
        let account = Account::new(self.account(), api, Arc::default(), self.clone());
        Reader::new(account, region)
    }

    /// The keys to sign with, renewed if their time has come. New keys may lead to another account, as when a profile
    /// has been changed, so they are checked again. A rehearsal gets empty keys.
    pub(super) async fn keys(&self) -> Result<Keys> {
        if self.aws.rehearsal().is_some() {
            return Ok(Keys {
                id: String::new(),
                secret: String::new(),
                token: None,
            });
        }
        let mut cache = self.aws.keys.lock().await;
        let old = cache.get(&self.role).cloned();
        if let Some((keys, renew)) = &old
            && SystemTime::now() < *renew
        {
            return Ok(keys.clone());
        }
        let (keys, renew) = self.aws.fetch(self.role.as_ref()).await?;
        if old.is_none_or(|(old, _)| old.id != keys.id) {
            let (account, _) = self.aws.verify(&keys).await?;
            anyhow::ensure!(
                account == self.account(),
                "the credentials are now for account {account}"
            );
        }
        cache.insert(self.role.clone(), (keys.clone(), renew));
        Ok(keys)
    }
}

#[async_trait]
impl Upstream for Identity {
    async fn forward(&self, request: Request<Bytes>, call: Option<&Call>, _: Caller) -> Forwarded {
        let reply = match (call, self.keys().await) {
            (Some(call), Ok(keys)) => self.aws.send(request, call, &keys).await,
            (None, _) => Reply::Forbidden(UNNAMED_CALL.into()),
            (_, Err(error)) => Reply::Forbidden(format!("{error:#}")),
        };
        (reply, None)
    }
}

/// Drops the message of an error that may hold credentials. AWS quotes a request whose signature it rejects, with its
/// key and token.
fn without_keys(reply: Reply, call: &Call, keys: &Keys) -> Reply {
    let Reply::Responded {
        response,
        output: Err(error),
    } = &reply
    else {
        return reply;
    };
    let body = String::from_utf8_lossy(response.body());
    let quotes_keys = [&keys.id]
        .into_iter()
        .chain(&keys.token)
        .any(|secret| body.contains(secret));
    if error.code.contains("Signature") || quotes_keys {
        let message = "the message quoted credentials, and is left out".into();
        return Reply::refusal(
            call,
            ApiError {
                message,
                ..error.clone()
            },
        );
    }
    reply
}

/// Whether a word of an account's alias suggests production. `non-prod` and `pre-prod` do not count.
fn looks_like_production(alias: &str) -> bool {
    let alias = alias
        .to_lowercase()
        .replace("non-prod", "nonprod")
        .replace("pre-prod", "preprod");
    let is_negated = |word: &&str| word.contains("nonprod") || word.contains("preprod");
    let mut words = alias
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| !is_negated(word));
    words.any(|word| {
        PRODUCTION.contains(&word) || word.ends_with("prod") || word.contains("production")
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn production_is_told_from_words_that_only_resemble_it() {
        for alias in [
            "acme-prod",
            "prod2",
            "acmeprod",
            "acme-production-eu",
            "prd-data",
            "acme-live",
        ] {
            assert!(super::looks_like_production(alias), "{alias}");
        }
        for alias in [
            "acme-nonprod",
            "non-production",
            "product-sandbox",
            "delivery-test",
            "pre-prod",
        ] {
            assert!(!super::looks_like_production(alias), "{alias}");
        }
    }
}
