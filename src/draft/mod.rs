//! A first suite for a program: plain, or replaying what a user's log shows.

mod assemble;
mod attempts;
mod complete;
mod diagnostic;
mod diff;
mod event;
mod fault_free;
mod fields;
mod lifecycle;
mod lines;
mod origin;
mod quoted;
mod redact;
mod regression;
mod repair;
mod replay;
mod rules;
mod secrets;
mod stand_ins;
mod starter;
mod summary;
mod symptoms;
pub mod target;
mod template;
mod unexplained;
mod versions;
mod wordings;

pub use self::origin::Origin;
pub use self::replay::replay;
pub use self::secrets::Marks;
pub use self::starter::{starter, sure_write};
pub use self::summary::LogSummary;
pub use self::template::variables;

#[cfg(test)]
mod tests;
