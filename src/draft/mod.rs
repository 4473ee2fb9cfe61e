//! A first suite for a program: plain, or replaying what a user's log shows.

mod diary;
mod lines;
mod redact;
mod replay;
mod rules;
mod sign;
mod starter;
mod template;
mod versions;

pub use diary::Diary;
pub use replay::replay;
pub use starter::starter;

#[cfg(test)]
mod tests;
