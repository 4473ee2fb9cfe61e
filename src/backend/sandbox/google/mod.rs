//! Google Cloud in the sandbox: the conventions by which its calls make, read and change the objects of the store.
//!
//! Every call gives the *resource name* of what it is about, such as `projects/a/topics/b`, and the store keeps each object
//! under that name. A *collection* is a resource name without its last segment. `docs/google.md` describes the conventions.

mod actions;
mod cloud;
mod corrections;
mod creates;
mod filled;
mod particulars;
mod policies;
mod reads;
mod serving;
#[cfg(test)]
mod tests;
mod updates;

pub use self::cloud::GoogleCloud;
