//! The fault proxy: it ends TLS, names each call, applies faults, and hands the rest to the cloud.

mod async_write;
mod authority;
mod dispatch;
mod effect;
mod exchange;
mod faults;
mod grading;
mod page;
mod playback;
mod plugin_kill;
mod port;
mod probe;
mod race;
mod reads;
mod stale;
mod step_proxy;
mod tally;
#[cfg(test)]
mod tests;
mod traffic;
mod transcript;

pub use self::authority::Authority;
pub use self::faults::Faults;
pub use self::grading::Assumptions;
pub use self::playback::{Playback, PlayedRead};
pub use self::port::{Port, Proxy, Routed};
pub use self::probe::StackProbe;
pub use self::step_proxy::StepProxy;
pub use self::traffic::{CapturedCall, PluginRead, Traffic};
pub use self::transcript::Transcribed;
