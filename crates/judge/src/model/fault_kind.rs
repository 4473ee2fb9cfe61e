//! The kinds of fault, without their settings.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

/// A fault's `do`, as suites and histories spell it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FaultKind {
    DropRequest,
    DropResponse,
    #[default]
    Error,
    Throttle,
    Deny,
    Hold,
    Delay,
    Stale,
    Edit,
    Reorder,
    Respell,
    Page,
    Kill,
    Barrier,
    Conflict,
    Fail,
    Stall,
    /// A case's `lag`, which every step lists after its own faults. No suite can give it as a `do`.
    Lag,
}
