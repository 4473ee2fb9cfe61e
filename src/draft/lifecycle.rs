//! The stages of a resource's life, each of which becomes a step of a drafted case.

/// What the engine was doing to a resource when a call was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Lifecycle {
    Create,
    Update,
    Refresh,
    Destroy,
}
