//! Planning and grouping, with no engine.

mod grouping;
mod parts;
mod planning;
