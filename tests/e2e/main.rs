//! The built binary, with the real engines, provider and emulator.

mod fast_path;
mod input;
mod isolation;
mod pulumi;
mod support;
mod verdicts;
