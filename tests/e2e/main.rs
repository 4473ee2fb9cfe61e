//! The built binary, with the real engines, provider and emulator.

mod aws;
mod baseline;
mod blame;
mod browser;
mod ci;
mod explore;
mod fast_path;
mod first_steps;
mod from_log;
mod input;
mod isolation;
mod learning;
mod lifecycle;
mod manual;
mod many_programs;
mod modules;
mod outputs;
mod page;
mod pulumi;
mod secrets;
mod stand_in;
mod support;
mod sweep;
mod verdicts;
mod virtual_time;
