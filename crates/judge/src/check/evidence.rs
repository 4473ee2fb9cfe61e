//! Weighs what is on the wire for a finding that the program, the engine and the API do not account for.
//!
//! `provider` is an accusation, so it needs evidence. With none either way, the blame is `unknown`.

use serde_json::{Value, json};

use super::circumstances::{fault_in_words, role};
use super::crash;
use super::finding::{Blame, Violation};
use super::timeline::{Step, Timeline, Trigger};
use crate::history::FindingKind::*;
use crate::history::wire::{self, Sighting};
use crate::history::{CallRecord, CloudResponse, Difference, FaultInfo};
use crate::model::Action;
use crate::model::canonical;
use crate::support::{leaves, shortened};
use crate::vocabulary::Role;
use crate::vocabulary::stem;
use crate::vocabulary::verb_and_noun;

/// A value in a reason is cut to this length.
const LONGEST_VALUE: usize = 80;

type Ruling = Option<(Blame, String)>;

/// What a call acts on, in the singular, so that a read of a list matches the delete of one member.
fn noun(call: &CallRecord) -> String {
    verb_and_noun(call.operation())
        .1
        .trim_end_matches('s')
        .to_owned()
}

struct Case<'t, 'a> {
    timeline: &'t Timeline<'a>,
    violation: &'t Violation,
    /// The step after which it showed.
    step: &'t Step<'a>,
    trigger: Option<Trigger<'t, 'a>>,
}

pub(super) fn weigh<'t, 'a>(
    timeline: &'t Timeline<'a>,
    violation: &'t Violation,
    trigger: Option<Trigger<'t, 'a>>,
) -> (Blame, String) {
    let trigger = trigger.filter(|trigger| !is_unrelated(violation, *trigger));
    let case = Case {
        timeline,
        violation,
        step: &timeline.steps[violation.step],
        trigger,
    };
    let own_call = || {
        violation
            .call
            .and_then(|id| timeline.call(id))
            .map(|(_, call)| &call.call)
    };
    let ruling = match violation.kind {
        Orphan => case.unsaved().or_else(|| case.undeleted()),
        Leak => case.undeleted(),
        UnstablePlan => case.unstable(),
        Ghost | Mismatch => case.misread(),
        Crash => case.crash(),
        LostUpdate => own_call().and_then(|call| {
            provider(format!(
                "{call} was refused, and it saved the change all the same"
            ))
        }),
        WriteOnRead => own_call().and_then(|call| {
            provider(format!(
                "it sent {call} while the engine only asked it to read"
            ))
        }),
        GaveUp => provider("another attempt would have succeeded".into()),
        Stuck | Expectation => case
            .spoilt_state()
            .or_else(|| case.kept_name())
            .or_else(|| case.unrecognised_absence())
            .or_else(|| case.unseen_recreation()),
        MissedDrift => case.kept_object(),
        Alias | Hang | CorruptState | Residue => None,
    };
    let unknown = || {
        (
            Blame::Unknown,
            "no fault led to it, and no call shows who is wrong".into(),
        )
    };
    case.hollow_answer()
        .or(ruling)
        .or_else(|| case.after_fault())
        .or_else(|| case.flawed_answer())
        .unwrap_or_else(unknown)
}

/// Whether a fault hit only other resources, all of which got over it.
fn is_unrelated(violation: &Violation, (step, call): Trigger<'_, '_>) -> bool {
    let Some(address) = &violation.resource else {
        return false;
    };
    let at_work: Vec<_> = step
        .work()
        .iter()
        .filter(|work| work.spans(call.started))
        .collect();
    let is_named = violation
        .object
        .as_ref()
        .is_some_and(|object| call.names_object(object))
        || step
            .after
            .entry(&violation.stack, address)
            .is_some_and(|entry| call.names_entry(entry));
    let is_lag = step.rule_on(call).is_some_and(FaultInfo::is_lag);
    !(at_work.is_empty() || is_named || is_lag)
        && at_work
            .iter()
            .all(|work| work.completed && work.address != *address)
}

fn provider(reason: String) -> Ruling {
    Some((Blame::Provider, reason))
}

fn sandbox(reason: String) -> Ruling {
    Some((Blame::Sandbox, reason))
}

impl<'a> Case<'_, 'a> {
    /// Whether an emulator's own behaviour could account for the finding, since no fault does.
    fn may_be_emulator(&self) -> bool {
        self.step.is_emulated && self.trigger.is_none()
    }

    /// The calls that providers have made so far, in order.
    fn calls(&self) -> impl DoubleEndedIterator<Item = &'a CallRecord> + Clone {
        let commands = self.timeline.steps[..=self.step.id]
            .iter()
            .filter(|step| step.runs_engine());
        commands
            .flat_map(|step| step.calls.iter().copied())
            .filter(|call| !call.backend)
    }

    fn after_fault(&self) -> Ruling {
        let (step, call) = self.trigger?;
        provider(match step.is(Action::Cloud) {
            true => format!(
                "it follows from {}, which the cloud took out of band",
                call.call
            ),
            false => format!(
                "it follows from a fault on {} ({})",
                call.call,
                fault_in_words(step, call)
            ),
        })
    }

    /// The out-of-band delete that led to the finding, if an emulator took it.
    fn emulated_delete(&self) -> Option<&'a CallRecord> {
        let (step, call) = self.trigger?;
        (step.is_emulated && step.is(Action::Cloud) && role(call) == Role::Delete).then_some(call)
    }

    /// No check saw the object go, and the provider's own read still has it.
    fn kept_object(&self) -> Ruling {
        let delete = self
            .emulated_delete()
            .filter(|_| self.violation.object.is_none())?;
        let has_it = |read: &&CallRecord| {
            let given = read.answer().map(leaves).unwrap_or_default();
            read.id > delete.id
                && !read.write
                && read.fault.is_none()
                && noun(read) == noun(delete)
                && leaves(&delete.params).iter().all(|it| given.contains(it))
        };
        sandbox(format!(
            "the emulator took {}, and its {} still gives the object",
            delete.call,
            self.calls().find(has_it)?.call
        ))
    }

    /// The emulator took the object's delete, and then will not make it again, since something of it is still there.
    fn kept_name(&self) -> Ruling {
        let delete = self.emulated_delete()?;
        let create = self
            .step
            .collisions(self.violation.resource.as_deref())
            .find(|call| noun(call) == noun(delete))?;
        sandbox(format!(
            "the emulator took {}, and still refuses {} for a name in use",
            delete.call, create.call
        ))
    }

    /// The provider made a deleted object again, and its reads then did not show that. An emulator may keep traces of the first.
    fn unseen_recreation(&self) -> Ruling {
        let (delete, work) = (
            self.emulated_delete()?,
            self.step.work_on(self.violation.resource.as_deref())?,
        );
        let own = self
            .step
            .calls
            .iter()
            .filter(|call| work.spans(call.started));
        let create = own.clone().rfind(|call| call.write).filter(|call| {
            call.succeeded() && role(call) == Role::Create && call.fault.is_none()
        })?;
        let reason = format!(
            "after {}, the emulator took {}, and its reads then did not show the object as ready",
            delete.call, create.call
        );
        (!work.completed && own.clone().any(|read| read.id > create.id))
            .then_some((Blame::Unknown, reason))
    }

    /// A provider may know that an object is already gone by the cloud's own wording, which an emulator may not have.
    fn unrecognised_absence(&self) -> Ruling {
        self.emulated_delete()
            .filter(|_| self.step.is(Action::Destroy) && self.step.info.targeted)?;
        let call = self.step.calls.iter().rfind(|call| !call.succeeded())?;
        let CloudResponse::Refused { code, .. } = &call.cloud else {
            return None;
        };
        let reason = format!(
            "it failed on the emulator's {code} for {}, and AWS may word that otherwise",
            call.call
        );
        self.step
            .error()
            .contains(code)
            .then_some((Blame::Unknown, reason))
    }

    /// After an out-of-band delete, the emulator answers the read of that very object with a success that says nothing.
    /// AWS would most likely give an error.
    fn hollow_answer(&self) -> Ruling {
        let delete = self.emulated_delete()?;
        let is_hollow = |read: &&CallRecord| {
            let (asked, is_same) = (
                leaves(&read.params),
                verb_and_noun(read.operation()).1 == verb_and_noun(delete.operation()).1,
            );
            let says_nothing = |answer: &Value| {
                answer.as_object().is_some_and(|it| {
                    it.values().all(|value| {
                        *value == json!({})
                            || value.as_str().is_some_and(|text| asked.contains(&text))
                    })
                })
            };
            read.id > delete.id
                && !read.write
                && read.fault.is_none()
                && is_same
                && asked == leaves(&delete.params)
                && read.answer().is_some_and(says_nothing)
        };
        let read = self.calls().find(is_hollow)?;
        sandbox(format!(
            "after {}, the emulator answers {} with neither the object nor an error",
            delete.call, read.call
        ))
    }

    fn flawed_answer(&self) -> Ruling {
        let (call, flaw) = self
            .step
            .calls
            .iter()
            .rev()
            .find_map(|call| Some((&call.call, &call.flaws.first()?.reason)))?;
        sandbox(format!(
            "the emulator's answer to {call} breaks the API's model: {flaw}"
        ))
    }

    /// An object that a call made, and that never reached the state.
    fn unsaved(&self) -> Ruling {
        let (made_in, call) = self.timeline.call(self.violation.call?)?;
        // A resource that was saved may well have the object, under a key that the harness has got wrong.
        let address = self.violation.resource.as_deref();
        if self.may_be_emulator()
            && made_in.succeeded()
            && (address.is_none() || made_in.saved(address))
        {
            return None;
        }
        provider(match (&call.told, has_name(self.step, self.violation)) {
            (Some(_), _) => "it was told of the object, and did not save it".into(),
            (None, Some(true)) => "it could have found the object by its name".into(),
            (None, _) => "the operation takes a token that makes a retry safe".into(),
        })
    }

    /// An object that left the state, or that a destroy should have removed, and that still exists.
    fn undeleted(&self) -> Ruling {
        let object = self.violation.object.as_ref()?;
        let (_, create) = self.timeline.origin(self.step.after.reading(object)?)?;
        let mut deletes = self
            .calls()
            .filter(|call| call.id > create.id && call.succeeded() && role(call) == Role::Delete);
        let is_own = |call: &&CallRecord| call.names_object(object) && noun(call) == noun(create);
        if let Some(delete) = deletes.clone().find(is_own) {
            return sandbox(format!(
                "the emulator took {}, and kept the object",
                delete.call
            ))
            .filter(|_| self.step.is_emulated);
        }
        let was_owned =
            self.step.before.owner(object).is_some() && self.step.after.holder(object).is_none();
        let is_evident = was_owned && (!self.may_be_emulator() || deletes.next().is_none());
        let cause = self.trigger.filter(|(step, _)| step.id == self.step.id);
        let after = cause.and_then(|(_, call)| {
            Some(format!(
                " after {} answered {}",
                call.call,
                call.told.as_ref()?
            ))
        });
        provider(format!(
            "it dropped the object from state{}, and no call deleted it",
            after.unwrap_or_default()
        ))
        .filter(|_| is_evident)
    }

    /// A refreshed state that disagrees with the cloud. The provider must have been told what the harness was.
    fn misread(&self) -> Ruling {
        let object = self.violation.object.as_ref()?;
        let mut reads = self
            .step
            .calls
            .iter()
            .filter(|call| call.fault.is_none() && call.names_object(object));
        if self.violation.kind == Ghost {
            if let Some(delete) = reads
                .clone()
                .rfind(|call| call.succeeded() && role(call) == Role::Delete)
            {
                return provider(format!(
                    "it sent {}, and kept the object in state",
                    delete.call
                ));
            }
            let read = reads
                .find(|call| !call.write && call.was_given(crate::vocabulary::ErrorClass::NotFound))
                .filter(|_| !reads.any(|it| it.succeeded()))?;
            return provider(format!(
                "{} answered {}, and it kept the object in state",
                read.call,
                read.told.as_ref()?
            ));
        }
        let name = self.violation.particulars.first()?;
        let value =
            serde_json::from_str(&self.step.after.presence(object)?.values()?.get(name)?.shown)
                .ok()?;
        let holds = |call: &&&CallRecord| {
            call.answer().is_some_and(|it| {
                wire::look_for(std::slice::from_ref(name), &value, it) != Sighting::None
            })
        };
        provider(format!(
            "{} gave it that value of {name}, and it saved another",
            reads.find(holds)?.call
        ))
    }

    /// A command that cannot even plan, when nothing has changed since one that worked but what a failed apply saved.
    fn spoilt_state(&self) -> Ruling {
        let earlier = &self.timeline.steps[..self.step.id];
        let since = &earlier[earlier
            .iter()
            .rposition(|it| it.is(Action::Apply) && it.succeeded())?
            + 1..];
        let address = self.violation.resource.as_deref()?;
        let has_failed_on_it = |step: &Step<'_>| {
            step.work_on(Some(address))
                .is_some_and(|work| !work.completed)
        };
        let is_cloud_as_before = !since.iter().any(Step::changed_cloud)
            && self.step.calls.iter().all(|call| call.succeeded());
        let is_evident = self.trigger.is_none()
            && self.step.work().is_empty()
            && is_cloud_as_before
            && since.iter().any(has_failed_on_it);
        provider(format!("the cloud is as the last good apply left it, and only the state that a failed update of {address} saved has changed")).filter(|_| is_evident)
    }

    fn crash(&self) -> Ruling {
        let site = self
            .step
            .outcome?
            .panic_site
            .as_ref()
            .filter(|_| self.trigger.is_none())?;
        let unfinished = || self.step.work().iter().filter(|work| !work.completed);
        let is_its_own = |call: &&&CallRecord| {
            self.step.work().is_empty() || unfinished().any(|work| work.spans(call.started))
        };
        match self
            .step
            .calls
            .iter()
            .rfind(is_its_own)
            .filter(|_| !site.is_in_planning)
        {
            // The SDK failed before it had sent anything, which may be for want of something that a user would have.
            None if site.is_in_sdk => None,
            None => {
                provider("it panicked on the program alone, before any answer of the cloud".into())
            }
            Some(_) if site.is_on_null && crash::is_in_upgrade(self.timeline, self.step) => {
                provider("it panicked on a null, which only a state or a program can hold".into())
            }
            Some(call)
                if self.step.is_emulated
                    && call.flaws.is_empty()
                    && crash::is_in_upgrade(self.timeline, self.step) =>
            {
                let reason = format!(
                    "it panicked in an upgrade, on the state or on the emulator's answer to {}",
                    call.call
                );
                Some((Blame::Unknown, reason))
            }
            Some(call) if self.step.is_emulated => {
                let flaw = call
                    .flaws
                    .first()
                    .map(|flaw| format!(": {}", flaw.reason))
                    .unwrap_or_default();
                sandbox(format!(
                    "it panicked with no fault, on the emulator's answer to {}{flaw}",
                    call.call
                ))
            }
            Some(call) => provider(format!(
                "it panicked on the cloud's own answer to {}",
                call.call
            )),
        }
    }

    fn unstable(&self) -> Ruling {
        let differences = self
            .violation
            .change
            .iter()
            .flat_map(|change| &change.differences);
        let rulings: Vec<_> = differences
            .filter_map(|difference| self.difference(difference))
            .collect();
        // One value that the emulator dropped is enough to make the plan.
        let first = rulings
            .iter()
            .find(|(blame, _)| *blame != Blame::Provider)
            .or(rulings.first());
        first.cloned().or_else(|| {
            provider("the plan differs on the cloud's own answers".into())
                .filter(|_| !self.step.is_emulated)
        })
    }

    /// Compares what the provider sent for a planned value with what the refresh read back.
    fn difference(
        &self,
        Difference {
            path,
            before,
            after,
            is_unknown,
            ..
        }: &Difference,
    ) -> Ruling {
        let [name, old, new] = [path.join("."), before.to_string(), after.to_string()]
            .map(|it| shortened(&it, LONGEST_VALUE));
        let old = if before.is_null() { "none".into() } else { old };
        if after.is_null() {
            let is_key = matches!(&path[..], [_, key] if key.parse::<usize>().is_err());
            if is_key
                && before == ""
                && self.calls().any(|call| {
                    call.write && wire::look_for(path, before, &call.params) == Sighting::Named
                })
            {
                return provider(format!(
                    "{name} is null in the plan, and it sent and saved an empty text"
                ));
            }
            let reason = format!(
                "{name} is null in the plan and absent from the state, which no answer can mend"
            );
            return provider(reason).filter(|_| before.is_null() && !is_unknown);
        }
        let writes = self.calls().filter(|call| call.changed_cloud()).rev();
        let (write, sent) = writes
            .clone()
            .map(|it| (it, wire::look_for(path, after, &it.params)))
            .find(|(_, sent)| *sent != Sighting::None)?;
        let is_undone = writes
            .take_while(|later| later.id > write.id)
            .any(|later| wire::mentions(path, &later.params));
        let outside = self.timeline.steps[..self.step.id]
            .iter()
            .filter(|step| step.is(Action::Cloud));
        if is_undone
            || outside
                .flat_map(|step| &step.calls)
                .any(|call| call.id > write.id && call.write)
        {
            return None;
        }
        let refresh = self
            .step
            .calls
            .iter()
            .filter(|call| !call.write && self.step.is_in_refresh(call));
        let reads =
            refresh.filter_map(|call| Some((*call, wire::look_for(path, after, call.answer()?))));
        let entry = self
            .step
            .before
            .entry(&self.violation.stack, self.violation.resource.as_ref()?)?;
        let has_id = |call: &CallRecord| {
            entry
                .id
                .as_ref()
                .is_some_and(|id| leaves(&call.params).iter().any(|it| it.contains(id)))
        };
        let is_own = |call: &CallRecord| call.names_entry(entry) || has_id(call);
        if let Some((read, _)) = reads
            .clone()
            .find(|(call, seen)| *seen == Sighting::Named && is_own(call))
        {
            let has = |value: &Value| {
                read.answer()
                    .zip(value.as_str())
                    .is_some_and(|(it, text)| leaves(it).contains(&text))
            };
            if self.may_be_emulator()
                && canonical(before) == canonical(after)
                && has(before)
                && !has(after)
            {
                return sandbox(format!(
                    "{} sent {name} as {new}, and the emulator's {} spells it as {old}",
                    write.call, read.call
                ));
            }
            // The provider may go by the read that is named for the attribute, whatever another one has.
            let is_its_read = |call: &CallRecord| {
                stem(call.operation()).contains(&stem(&path[0])) && is_own(call)
            };
            let mut named = reads
                .clone()
                .filter(|(call, _)| self.step.is_emulated && is_its_read(call));
            if let Some((lacking, _)) = named
                .clone()
                .next()
                .filter(|_| named.all(|(_, seen)| seen == Sighting::None))
            {
                return sandbox(format!(
                    "{} sent {name} as {new}, and the emulator's {} does not return it",
                    write.call, lacking.call
                ));
            }
            // A provider may rightly pass over a whole item of a list, for something else that is in it or missing from it.
            let lacks_item =
                before.is_null() && path.iter().any(|key| key.parse::<usize>().is_ok());
            return provider(format!(
                "{} sent {name} as {new} and {} returned it, yet the state has {old}",
                write.call, read.call
            ))
            .filter(|_| !lacks_item);
        }
        // A key within an attribute, such as a tag's, is never renamed on the wire.
        let least = if sent == Sighting::Named && path.len() > 1 {
            Sighting::Named
        } else {
            Sighting::Elsewhere
        };
        let has_own_read = reads.clone().any(|(call, _)| is_own(call));
        let is_dropped = reads
            .filter(|(call, _)| !has_own_read || is_own(call))
            .all(|(_, seen)| seen < least);
        let is_after_fault = self
            .trigger
            .is_some_and(|(_, call)| call.write && call.id >= write.id);
        // A real server drops what its edition or its settings do not support, and the user's own may keep it.
        let (blame, cloud) = if self.step.is_emulated {
            (Blame::Sandbox, "emulator")
        } else {
            (Blame::Unknown, "server")
        };
        let reason = format!(
            "{} sent {name} as {new}, and no read of the {cloud} returns it, so the state has {old}",
            write.call
        );
        (is_dropped && self.step.is_local && !is_after_fault).then_some((blame, reason))
    }
}

/// Whether the caller chose the name. A retry that collides shows that it did, whatever the key is.
pub(super) fn has_name(step: &Step<'_>, violation: &Violation) -> Option<bool> {
    let origin = step
        .after
        .reading(violation.object.as_ref()?)?
        .origin
        .as_ref()?;
    let own = step.calls.iter().find(|call| call.id == origin.call);
    let is_retry = |other: &CallRecord| {
        own.is_some_and(|own| own.call == other.call && own.params == other.params)
    };
    Some(origin.named || step.collisions(violation.resource.as_deref()).any(is_retry))
}
