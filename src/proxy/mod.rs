//! The fault proxy: it ends TLS, names each call, applies faults, and hands the rest to the cloud.

mod authority;
mod exchange;
mod faults;
mod port;
mod progress;
mod race;
mod stale;
mod step_proxy;
mod tally;
#[cfg(test)]
mod tests;
mod traffic;

pub use self::authority::Authority;
pub use self::faults::Faults;
pub use self::port::{Port, Routed};
pub use self::step_proxy::StepProxy;
pub use self::traffic::{CapturedCall, Traffic};
