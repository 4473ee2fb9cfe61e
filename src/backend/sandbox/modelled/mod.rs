//! Serves any service from its API model: a store of objects that creates fill and that reads are projected from.
//!
//! The store knows shapes and names, and no service's rules. `docs/sandbox.md` describes what it does.

mod addressed;
mod audit;
mod companions;
mod complete;
mod corrections;
mod creates;
mod fit;
pub(super) mod invent;
mod layout;
mod listing;
mod mend;
mod names;
mod object;
mod objects;
mod offerings;
mod read_back;
mod reads;
mod request;
mod serve;
mod shapes;
mod store;
mod tags;
#[cfg(test)]
mod tests;
mod updates;
mod view;
mod writes;

pub(super) use self::audit::flaws;
pub(super) use self::serve::send;
pub(super) use self::store::Store;
