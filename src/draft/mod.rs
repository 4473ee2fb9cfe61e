//! A first suite for a program: plain, or replaying what a user's log shows.

mod complaint;
mod diary;
mod lines;
mod redact;
mod replay;
mod rules;
mod sign;
mod starter;
mod story;
mod template;
mod versions;
mod wording;

pub use self::diary::Diary;
pub use self::replay::replay;
pub use self::starter::starter;

#[cfg(test)]
mod tests;
