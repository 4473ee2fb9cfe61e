//! The fault proxy: it ends TLS, names each call, applies faults, and hands the rest to the cloud.

mod authority;
mod edit;
mod exchange;
mod faults;
mod filter;
mod port;
mod progress;
mod race;
mod rule;
mod stage;
mod stale;
mod traffic;

pub use authority::Authority;
pub use edit::Edit;
pub use faults::Faults;
pub use filter::matches;
pub use port::{Port, Routed};
pub use rule::{CallPattern, Fault, Kill, LONGEST_HOLD, Refusal, Rule, Span, Victim};
pub use stage::Stage;
pub use traffic::{Seen, Traffic};

#[cfg(test)]
mod tests;
