//! Records the history of a case while it runs.

mod recorder;
#[cfg(test)]
mod tests;

pub use self::recorder::Recorder;
