//! An interpreter for the part of Go that tests are built from. Nothing is compiled, and no code of the repository runs.
//!
//! Only the repository's own source is at hand. So a call into another module gives an *unknown* value, unless a
//! `Library` stands in for that module. Unknown values spread through whatever is computed from them, and do no harm
//! until one is needed. Each carries a `Gap`, which names the construct that it came from.

mod builtins;
mod calls;
mod expressions;
pub mod format;
mod literal_values;
pub mod literals;
mod machine;
mod operators;
pub mod parse;
pub mod patterns;
mod repository;
mod statements;
pub mod syntax;
mod value;

pub use self::machine::{Call, Halt, Library, Machine};
pub use self::repository::{Declared, Home, Repository, is_test_file, line_before, read_text};
pub use self::value::{Closure, Fields, Gap, Origin, Term, Value};
