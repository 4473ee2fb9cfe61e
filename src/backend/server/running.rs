//! A run's connection to a server that was already running.

use std::sync::Arc;

use anyhow::{Result, bail};
use http::{Method, StatusCode};
use tokio::net::TcpStream;

use super::guard::{Keeper, SweptServer};
use super::link::Link;
use crate::api::rest::{Description, decode_error};
use crate::backend::custody::{
    Custody, Journal, Permissions, Scope, ServerNote, Sweep, SweptCloud,
};
use crate::support::Problem;
use crate::target::{self, ServerSpec};

pub struct Running {
    pub link: Link,
    pub description: Arc<Description>,
    pub keeper: Arc<Keeper>,
}

impl Running {
    /// Checks that the server may be used, is up, and takes its credentials. Nothing is written to it.
    pub async fn connect(spec: &Arc<ServerSpec>, permissions: &Permissions) -> Result<Arc<Self>> {
        let link = checked_link(spec, permissions).await?;
        let (document, base) = match link.openapi(spec).await {
            Ok(openapi) => openapi,
            Err(error) => bail!(
                problem(spec, &format!("has no description: {error:#}")).hint("check `openapi`")
            ),
        };
        Ok(Arc::new(Self {
            description: Description::new(spec, &document, base, Vec::new()).into(),
            keeper: Keeper::new(spec.clone(), link.clone(), permissions.clone()).into(),
            link,
        }))
    }

    /// The run's writes to the server, if it has made any.
    pub fn used_custody(&self) -> Option<Arc<Custody>> {
        self.keeper.used_custody()
    }
}

/// Finds what is left of the writes in the journal of a run that has ended. `note` is the journal's note of its server.
pub async fn sweep_of_server(
    note: &ServerNote,
    journal: &Journal,
    permissions: &Permissions,
) -> Result<Sweep> {
    // The journal only names the credentials. Reading the target's file makes known those that the file spells out.
    // Another journal's file may have spelt out another server's credential under the same name.
    target::forget_spelt_out();
    let _ = target::file::open(&note.file);
    let spec = target::file::restore(&note.name, &note.entry)?
        .server
        .clone();
    let server: Arc<dyn SweptCloud> = Arc::new(SweptServer {
        link: checked_link(&spec, permissions).await?,
        spec,
        is_run_alive: false,
        headers: None,
    });
    Ok(Sweep::within(&server, journal, Scope::All).await)
}

async fn checked_link(spec: &ServerSpec, permissions: &Permissions) -> Result<Link> {
    let address = &spec.address;
    let host = address.bare_host();
    let mut allowed = permissions.hosts.iter();
    if !address.is_loopback() && !allowed.any(|allowed| allowed.eq_ignore_ascii_case(host)) {
        let hint = format!("if stackquake may write to it, give --allow-host {host}");
        bail!(problem(spec, "is not on loopback").hint(hint));
    }
    let link = Link::new(spec, address)?;
    let is_down = |error: anyhow::Error| {
        let cause = error.root_cause();
        problem(spec, &format!("cannot be reached: {cause}"))
            .hint("start the server, or check `url`")
    };
    if !spec.is_proxied() {
        let connected = TcpStream::connect((host, address.port.unwrap_or_default())).await;
        connected.map_err(|error| is_down(error.into()))?;
        return Ok(link);
    }
    let root = [format!("{}/", address.path)];
    let paths = if spec.ready.is_empty() {
        &root[..]
    } else {
        &spec.ready
    };
    for path in paths {
        let response = link.ask(Method::GET, path).await.map_err(is_down)?;
        let status = response.status();
        let is_refused = match status {
            StatusCode::UNAUTHORIZED => true,
            StatusCode::FORBIDDEN => !spec.ready.is_empty(),
            _ => false,
        };
        let said = || {
            format!(
                "GET {path} gave {status}: {}",
                decode_error(spec, &response).message
            )
        };
        // A run that only reads is how `init` finds out which header carries the credential.
        if is_refused && !permissions.is_read_only {
            let message = format!("refuses the credentials: {}", said());
            bail!(problem(spec, &message).hint(advice_on_credentials(spec)));
        }
        if !status.is_success() && !spec.ready.is_empty() {
            bail!(
                problem(spec, &format!("is not ready: {}", said()))
                    .hint("check the server, or `ready`")
            );
        }
    }
    Ok(link)
}

fn problem(spec: &ServerSpec, what: &str) -> Problem {
    Problem::new(format!(
        "the {} server at {} {what}",
        spec.name, spec.address
    ))
    .at(spec.place.clone())
}

fn advice_on_credentials(spec: &ServerSpec) -> String {
    match spec.credentials.first() {
        Some(credential) => format!("check the target's `headers`, and {}", credential.variable),
        None => "set the provider's own variable for its token, or put one in `headers` as `{{ env.NAME }}`".into(),
    }
}
