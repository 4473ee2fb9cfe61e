//! What a call would touch, and which calls are refused whatever they touch. Nothing here talks to a cloud.

mod kinds;
mod owned;
mod reach;
mod references;
pub mod refusals;
mod secrets;
#[cfg(test)]
mod tests;

pub use self::kinds::{Effect, effect, kind_of, noun_of};
pub use self::owned::Owned;
pub use self::reach::Reach;
pub use self::references::{Reference, references};
pub use self::secrets::{SecretSearch, is_private_read};
