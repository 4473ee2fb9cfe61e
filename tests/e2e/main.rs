//! The built binary, with the real engines, provider and emulator.

mod aws;
mod ci;
mod fast_path;
mod input;
mod isolation;
mod pulumi;
mod stand_in;
mod support;
mod sweep;
mod verdicts;
