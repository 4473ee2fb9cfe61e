//! A Pulumi plugin that serves the `pulumi_aws` SDK from a build of terraform-provider-aws.
//!
//! The adapter shows how that build behaves under Pulumi's engine. It is not pulumi-aws, whose bridge has a diff and
//! patches of its own.

mod assets;
mod edits;
mod naming;
mod provider;
mod pulumirpc;
mod resource;
mod server;
mod shape;
mod wire;

use std::convert::Infallible;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

pub(super) use self::assets::ASSETS;
pub(super) use self::edits::EDITS;
use self::provider::Build;

/// Pulumi starts the adapter as `stackquake pulumi-adapter PROVIDER [SCHEMA-CACHE]`.
pub const COMMAND: &str = "pulumi-adapter";

/// The variable that names a shim's socket, where the adapter finds a warm provider.
pub const SOCKET: &str = "STACKQUAKE_PROVIDER_SOCKET";

/// If this process was started as the adapter, serves until the engine ends it, and returns only on a failure. Returns
/// `None` at once if the first argument is not `COMMAND`, or if no provider's path follows it.
pub fn intercept() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != COMMAND {
        return None;
    }
    let build = Build {
        binary: PathBuf::from(arguments.next()?),
        schema: arguments.next().map(PathBuf::from),
        socket: std::env::var_os(SOCKET).map(PathBuf::from),
    };
    let Err(error) = serve(build);
    eprintln!("stackquake's adapter: {error:#}");
    Some(ExitCode::FAILURE)
}

/// Serves on this thread, and returns only if that fails.
fn serve(build: Build) -> Result<Infallible> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(server::serve(build))
}
