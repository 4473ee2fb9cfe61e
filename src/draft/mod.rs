//! A first suite for a program: plain, or replaying what a user's log shows.

mod attempts;
mod diagnostic;
mod event;
mod fields;
mod lifecycle;
mod lines;
mod quoted;
mod redact;
mod replay;
mod rules;
mod secrets;
mod starter;
mod summary;
mod template;
mod unexplained;
mod versions;
mod wordings;

pub use self::replay::{Origin, replay};
pub use self::secrets::Marks;
pub use self::starter::{starter, sure_write};
pub use self::summary::LogSummary;
pub use self::template::variables;

#[cfg(test)]
mod tests;
