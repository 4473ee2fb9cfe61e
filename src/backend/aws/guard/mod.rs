//! One case's calls to a real account. A write goes through only if it touches nothing but the case's own
//! objects, and only once the journal has it.

mod admit;
mod delegated;
mod forward;
mod names;
mod outcome;
mod state;

pub use self::state::Guard;
