//! The built binary, with the real engines, provider and emulator.

mod input;
mod isolation;
mod support;
mod verdicts;
