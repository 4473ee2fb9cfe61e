//! What happened in a case, as typed events. Checks and reports read nothing else.
//!
//! These types are a stored format: add fields with defaults, and never rename or remove one.

mod breaking;
mod call;
mod case;
mod censor;
mod change;
mod dead_end;
mod diagnostic;
mod event;
mod grade;
mod known_tokens;
mod lines;
mod migrate;
mod naming;
mod observation;
mod owners;
mod provenance;
mod rename;
mod reproduction;
mod retelling;
mod scrub;
mod search;
mod secrets;
mod spellings;
mod step;
mod step_end;
mod summary;
pub mod wire;
pub mod words;

pub use self::breaking::{BreakingChange, SchemaRule};
pub use self::call::{CallRecord, CloudResponse, Fired, Given, Modelled};
pub use self::case::{
    CaseInfo, FindingKind, Invention, Known, Tool, Trial, TrialKind, flags_among,
};
pub use self::censor::FEWEST_SECRET_DIGITS;
pub use self::change::{Change, ChangeKind, Difference, Source};
pub use self::diagnostic::{Breach, Diagnostic, ErrorFacts, PanicSite};
pub use self::event::{Entry, Event, History, NOTABLE_SKIP, SkipReason, skipped};
pub use self::grade::{Flaw, Grade};
pub use self::naming::is_named_in;
pub use self::observation::{
    AttributeValue, Attributes, Claim, ObjectReading, Origin, Presence, Snapshot, StateEntry,
    TieKind, WHOLE_OBJECT,
};
pub use self::owners::keep_fitting;
pub use self::reproduction::{PLAIN_PREFIX, PlainCommand, PlainStep, Reproduction, TestManner};
pub use self::retelling::ToldStep;
pub use self::scrub::scrub;
pub use self::secrets::{Secrets, SourceFacts};
pub use self::step::{
    Branch, Exit, Expect, FaultInfo, Outcome, Phase, Refresh, Seconds, StepId, StepInfo, Work,
    shifted,
};
pub use self::summary::{ArgumentUse, ArgumentUses, CommandCounts, Outline, Summary};
