//! A real AWS account: who may use it, what a case may do in it, and taking away all that a run made.

mod actions;
mod backend;
mod client;
mod dummy_keys;
mod forecast;
mod guard;
mod identity;
mod policy;
mod rehearsal;
mod rules;
mod session;
mod sweep;
pub mod tag;
mod values;

pub use self::forecast::Forecast;
pub use self::identity::Aws;
pub use self::policy::{KnownActions, Policy};
pub use self::rehearsal::Rehearsal;
pub use self::rules::{Effect, effect, noun_of};
pub use self::session::AccountSession;
pub use self::sweep::{sweep_of_account, sweep_of_tag};
