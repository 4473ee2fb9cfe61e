//! One case's calls to a real account. A write goes through only if the journal holds the way to undo it, or if it
//! changes nothing but the case's own objects.

mod admit;
mod claim;
mod delegated;
mod forward;
mod names;
mod outcome;
mod quota;
mod state;
#[cfg(test)]
mod tests;
mod write;

pub use self::state::Guard;
