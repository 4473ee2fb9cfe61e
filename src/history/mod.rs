//! What happened in a case, as typed events. Checks and reports read nothing else.
//!
//! These types are a stored format: add fields with defaults, and never rename or remove one.

mod call;
mod case;
mod event;
mod journal;
mod observation;
mod secrets;
mod step;

pub use call::{CallRecord, CloudAnswer, Fired, Signal, is_name_in_use};
pub use case::{CaseInfo, FindingKind, Known, Place, Tool, Trial};
pub use event::{Entry, Event, History, Seconds, StepId};
pub use journal::Journal;
pub use observation::{
    Claim, Datum, ObjectId, Origin, PendingOperation, Presence, Sighting, Snapshot, StateEntry, Values,
    WHOLE_OBJECT,
};
pub use secrets::{Secrets, leaves};
pub use step::{
    Action, Branch, Change, ChangeKind, Diagnostic, Exit, Expect, FaultInfo, Outcome, Phase, StepInfo, Work,
};
