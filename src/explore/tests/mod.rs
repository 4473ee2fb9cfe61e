//! Planning, narrowing and grouping, with no engine.

mod grouping;
mod narrowing;
mod parts;
mod planning;
