//! Judges the case that stands for one breaking change of a schema. Such a case runs no command, so it has no timeline.

use super::finding::{Blame, Finding};
use super::signature::{Detail, NOTHING, Setting, Signature};
use super::verdict::Judgement;
use crate::history::{BreakingChange, FindingKind};

/// A program meets a breaking change as soon as the engine validates it.
const PHASE: &str = "validate";

pub(super) fn judge(change: &BreakingChange, engine: &str) -> Judgement {
    let kind = FindingKind::BreakingChange;
    let BreakingChange { subject, rule, .. } = change;
    let mut signature = format!("{subject}/{kind}/{PHASE}/{NOTHING}/{NOTHING} ({rule})");
    if let Some(path) = &change.path {
        signature += &format!(" {}", Detail::At.word(path));
    }
    let finding = Finding {
        kind,
        blame: Blame::Provider,
        signature: Signature(signature),
        setting: Setting {
            type_name: Some(subject.clone()),
            phase: PHASE,
            ..Setting::default()
        },
        resource: Some(subject.clone()),
        message: format!("{} {}", change.name(), change.change),
        reason: change.broken_programs(),
        site: change.site.clone(),
        // Like a program that runs only on the old build, a breaking change is new, fails its case, and has no calls.
        ..Finding::of_lost_program(engine, "")
    };
    let mut judgement = Judgement {
        findings: vec![finding],
        ..Judgement::default()
    };
    judgement.decide_verdict();
    judgement
}
