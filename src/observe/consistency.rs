//! A real cloud's reads can be stale, so a reading counts only once it stops changing and fits the calls that were made.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::catalog::ObjectType;
use crate::history::{ObjectReading, Presence};
use crate::proxy::CapturedCall;
use crate::support::leaves;

/// Readings that still differ this long after their type's lag has passed are unknown.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
pub(super) const PAUSE: Duration = Duration::from_millis(500);

/// Whether a write is recent enough for a read to miss it.
pub(super) fn is_unsettled(calls: &[Arc<CapturedCall>], lag: Duration) -> bool {
    calls
        .iter()
        .any(|other| other.changed_cloud() && other.at.elapsed() < lag)
}

/// Whether a reading goes against a create or a delete that may not have shown yet.
pub(super) fn may_be_stale(
    reading: &ObjectReading,
    object_type: &ObjectType,
    calls: &[Arc<CapturedCall>],
) -> bool {
    let (key, origin) = (&reading.object.key, reading.origin.as_ref());
    let is_recent = |at: Instant| at.elapsed() < object_type.lag;
    let mentions =
        |other: &CapturedCall, part: &String| leaves(&other.call.params).contains(&part.as_str());
    let made = calls
        .iter()
        .position(|other| origin.is_some_and(|origin| origin.call == other.id));
    let mut since = calls[made.map_or(0, |at| at + 1)..]
        .iter()
        .filter(|other| other.changed_cloud());
    match reading.presence {
        // Whatever names the object or its parent may have taken it away.
        Presence::Absent => {
            let may_remove = |other: &CapturedCall| {
                !other.call.operation.is_creating() && key.iter().any(|part| mentions(other, part))
            };
            made.is_some_and(|at| is_recent(calls[at].at)) && !since.any(|other| may_remove(other))
        }
        Presence::Present(_) => since.any(|other| {
            let is_its_delete = object_type
                .delete
                .as_ref()
                .is_some_and(|delete| delete.call == other.call.operation.call());
            is_its_delete && is_recent(other.at) && key.iter().all(|part| mentions(other, part))
        }),
        Presence::Unknown(_) => false,
    }
}
