//! The async runtime, and the process limits that a run needs.

use anyhow::{Context, Result};
use nix::sys::resource::{Resource as Limit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

/// Each case holds a few dozen sockets and pipes; many systems start at 256 or 1024.
const OPEN_FILES: u64 = 10_240;

/// Builds the runtime, after setting the process up for a run.
pub fn build() -> Result<Runtime> {
    start_diagnostics();
    raise_open_file_limit();
    let runtime = Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(8 << 20)
        .build();
    runtime.context("cannot start the runtime")
}

/// Sends the harness's own diagnostics to standard error, as `RUST_LOG` asks. Other crates' are left out, since the SDK
/// and the HTTP clients log credentials and bodies.
fn start_diagnostics() {
    let own = filter_fn(|event| event.target().starts_with(env!("CARGO_CRATE_NAME")));
    let log = fmt::layer()
        .with_writer(std::io::stderr)
        .with_filter(own.and(EnvFilter::from_default_env()));
    // A test binary may already have a subscriber of its own.
    let _ = tracing_subscriber::registry().with(log).try_init();
}

/// Raises the soft limit on open files to `OPEN_FILES`, as far as the hard limit allows. A failure is only logged,
/// since a small run still works with the old limit.
fn raise_open_file_limit() {
    let Ok((soft, hard)) = getrlimit(Limit::RLIMIT_NOFILE) else {
        return;
    };
    let wanted = soft.max(OPEN_FILES.min(hard));
    if let Err(error) = setrlimit(Limit::RLIMIT_NOFILE, wanted, hard) {
        tracing::debug!(%error, soft, "cannot raise the limit on open files");
    }
}
