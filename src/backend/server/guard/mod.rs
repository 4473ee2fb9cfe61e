//! One case's calls to a server that holds somebody's data. A write goes through only if it creates something that a
//! sweep can find and delete, or if it changes what the case has made.
//!
//! Nothing describes such a server's API well enough to go by, so the guard finds out by reading. An *address* is the
//! path and the query at which an object is read and deleted. A name is *fresh* if it holds the case's prefix, so that no
//! older object can have it, and otherwise it is *fixed*.

mod admit;
mod case;
mod experiment;
mod forward;
mod item;
mod keeper;
mod outcome;
mod swept;
mod view;

pub use self::case::Guard;
pub use self::keeper::Keeper;
pub use self::swept::SweptServer;
