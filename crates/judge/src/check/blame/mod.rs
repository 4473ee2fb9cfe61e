//! Decides who could have prevented a finding, by one rule.
//!
//! The program, the engine and the API are ruled out first. Then the worst grade among the responses that can have led
//! to the finding decides: `broken` blames the sandbox, and `guessed` leaves the blame unknown. Otherwise the provider
//! is blamed, but only if there is a witness.

mod bearing;
mod inquiry;
mod others;
mod question;
mod trigger;
mod witness;

pub(super) use self::inquiry::Inquiry;
pub(super) use self::trigger::trigger_of;
pub(super) use self::witness::of_update as witness_of_update;
use super::finding::{Blame, Exhibit};
use crate::history::{CallRecord, Grade};
use crate::support::shortened;

/// The parameters of a witness's call are cut to this length.
const LONGEST_REQUEST: usize = 200;

/// The blame for a finding, with its reason and its evidence.
pub(super) struct Ruling {
    pub blame: Blame,
    pub reason: String,
    /// The calls that show the provider's mistake.
    pub witness: Vec<Exhibit>,
    /// What a run on the real cloud would settle, if the blame is unknown.
    pub question: Option<String>,
    /// Whether the finding would not stand if a guess about the real API were wrong.
    pub rests_on_guess: bool,
}

impl Ruling {
    fn new(blame: Blame, reason: String) -> Self {
        Self {
            blame,
            reason,
            witness: Vec::new(),
            question: None,
            rests_on_guess: false,
        }
    }

    /// The ruling on a finding that stands only if `assumption` is true of the real API.
    fn on_guess(assumption: &str) -> Self {
        Self {
            question: Some(format!("Is it true on the real cloud that {assumption}?")),
            rests_on_guess: true,
            ..Self::new(
                Blame::Unknown,
                format!("it rests on a guess, that {assumption}"),
            )
        }
    }
}

/// Decides the blame for a violation. The program, the engine and the API are tried first, then a flawed response, and
/// last the provider, which is blamed only if there is a witness.
pub(super) fn assign(inquiry: &Inquiry<'_, '_>) -> Ruling {
    if let Some((blame, reason)) = others::blame(inquiry) {
        return Ruling::new(blame, reason);
    }
    let witness = witness::find(inquiry);
    if let Some(flaw) = bearing::worst_flaw(inquiry, witness.as_ref()) {
        if flaw.grade == Grade::Broken {
            return Ruling::new(Blame::Sandbox, flaw.reason);
        }
        return Ruling::on_guess(&flaw.reason);
    }
    match witness {
        Some(witness) => Ruling {
            witness: witness.calls.iter().copied().map(exhibit).collect(),
            ..Ruling::new(Blame::Provider, witness.claim)
        },
        None if inquiry.has_unseen_calls() => Ruling::new(
            Blame::Unknown,
            "its calls pass no proxy, so none shows whether it or the server is wrong".into(),
        ),
        None => Ruling {
            question: question::for_lack_of_witness(inquiry),
            ..Ruling::new(Blame::Unknown, "no call shows who is wrong".into())
        },
    }
}

/// Summarises one call of a witness for a report.
fn exhibit(call: &CallRecord) -> Exhibit {
    Exhibit {
        id: call.id,
        call: call.call.clone(),
        request: shortened(&call.params.to_string(), LONGEST_REQUEST),
        response: call.told.clone().unwrap_or_else(|| "no response".into()),
    }
}
