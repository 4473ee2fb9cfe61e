//! A real cloud's reads can be stale, so a reading counts only once it stops changing and fits the calls that were made.
//!
//! A reading's *presence* says whether the object was there, absent or unreadable. Its *origin* is the call that
//! created the object, if the case made it.

use std::sync::Arc;
use std::time::Duration;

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
        .any(|captured| captured.changed_cloud() && captured.at.elapsed() < lag)
}

/// Whether a reading contradicts a recent create or delete, which the cloud may not show yet: a new object is absent
/// with no later write to explain that, or a deleted object is still present.
pub(super) fn may_be_stale(
    reading: &ObjectReading,
    object_type: &ObjectType,
    calls: &[Arc<CapturedCall>],
) -> bool {
    let key = &reading.object.key;
    let create_index = reading
        .origin
        .as_ref()
        .and_then(|origin| calls.iter().position(|captured| captured.id == origin.call));
    let since_create = &calls[create_index.map_or(0, |index| index + 1)..];
    let mut later_writes = since_create
        .iter()
        .filter(|captured| captured.changed_cloud());
    match reading.presence {
        Presence::Absent => {
            let is_new = create_index.is_some_and(|index| is_recent(&calls[index], object_type));
            is_new && !later_writes.any(|write| may_remove(write, key))
        }
        Presence::Present(_) => later_writes
            .any(|write| is_recent(write, object_type) && deletes(write, object_type, key)),
        Presence::Unknown(_) => false,
    }
}

fn is_recent(write: &CapturedCall, object_type: &ObjectType) -> bool {
    write.at.elapsed() < object_type.lag
}

/// Whether a write may have removed the object with this key: the write is not a create, and its parameters name part
/// of the key, which is the object or its parent.
fn may_remove(write: &CapturedCall, key: &[String]) -> bool {
    !write.call.operation.is_creating() && key.iter().any(|part| mentions(write, part))
}

/// Whether a write is the catalog's delete for the object with this key.
fn deletes(write: &CapturedCall, object_type: &ObjectType, key: &[String]) -> bool {
    let Some(delete) = &object_type.delete else {
        return false;
    };
    delete.call == write.call.operation.call() && key.iter().all(|part| mentions(write, part))
}

fn mentions(write: &CapturedCall, text: &str) -> bool {
    leaves(&write.call.params).contains(&text)
}
