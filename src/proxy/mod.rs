//! The fault proxy: it ends TLS, names each call, applies faults, and hands the rest to the cloud.

mod authority;
mod edit;
mod exchange;
mod filter;
mod port;
mod rule;
mod stage;
mod stale;
mod traffic;

pub use authority::Authority;
pub use edit::Edit;
pub use filter::matches;
pub use port::{Port, Routed};
pub use rule::{CallPattern, Fault, Kill, Rule, Span, Victim};
pub use stage::Stage;
pub use traffic::{Seen, Traffic};

#[cfg(test)]
mod tests;
