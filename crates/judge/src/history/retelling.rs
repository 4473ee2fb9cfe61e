//! Tells a case's steps in words, with the values of their edits and faults.

use std::collections::HashMap;

use super::event::{Event, History};
use super::step::{Phase, StepId, StepInfo};
use crate::model::{Action, EngineKind};
use crate::support::shortened;

/// The parameters of an out-of-band call are cut to this length.
const LONGEST_PARAMETERS: usize = 400;

/// What a person would do to take one step.
#[derive(Clone)]
pub struct ToldStep {
    pub text: String,
    /// Whether the step does more than run the program as it is, and so may be what brings a bug out.
    pub is_trigger: bool,
    /// The paths that the step's edit changes.
    pub edited: Vec<String>,
}

impl History {
    /// The steps that the suite wrote, in words.
    pub fn told_steps(&self) -> Vec<ToldStep> {
        let mut typed_commands = self.typed_commands();
        let mut steps: Vec<ToldStep> = Vec::new();
        for entry in &self.entries {
            match &entry.event {
                Event::StepStarted(info)
                    if info.phase == Phase::Suite && info.action != Action::Compare =>
                {
                    steps.push(tell(info, typed_commands.remove(&entry.step)));
                }
                Event::Recovered { what } if self.case.engine == EngineKind::Pulumi.name() => {
                    if let Some(step) = steps.last_mut()
                        && step.text.starts_with("recover")
                    {
                        step.text += &format!(": {what}");
                    }
                }
                Event::CallEnded(call) => {
                    if let Some(step) = steps.last_mut()
                        && step.text == Action::Cloud.to_string()
                    {
                        let parameters = shortened(&call.params.to_string(), LONGEST_PARAMETERS);
                        step.text = format!("call {} out of band, with {parameters}", call.call);
                    }
                }
                _ => {}
            }
        }
        steps
    }

    /// The command of each step as its user would type it. Only Pulumi's steps record such a command.
    fn typed_commands(&self) -> HashMap<Option<StepId>, String> {
        let mut commands = HashMap::new();
        for entry in &self.entries {
            if let Event::StepEnded(outcome) = &entry.event
                && let Some(command) = &outcome.command
            {
                commands.insert(entry.step, command.clone());
            }
        }
        commands
    }
}

/// Describes one step: its command, the resources that it replaces, what it changes in the program, and its faults.
fn tell(info: &StepInfo, typed_command: Option<String>) -> ToldStep {
    let change = if !info.edits.is_empty() {
        format!(" with {}", info.edits.join(", "))
    } else if typed_command.is_some() && info.reconfigured {
        " with a changed program or settings".to_owned()
    } else if !info.edited.is_empty() {
        // The histories of older releases have an edit's paths, and not its values.
        format!(" with a change to {}", info.edited.join(", "))
    } else if info.upgraded {
        " with the new provider".to_owned()
    } else if info.reconfigured {
        " a changed program".to_owned()
    } else {
        String::new()
    };

    let mut text = typed_command.unwrap_or_else(|| info.action.to_string());
    if !text.contains("--replace") {
        for address in &info.replaced {
            text += &format!(" -replace={address}");
        }
    }
    text += &change;
    if info.fresh {
        text += ", to compare the update with a fresh apply";
    }
    for fault in &info.faults {
        text += &format!(", with `{}` on {}", fault.kind, fault.call);
        if !fault.values.is_empty() {
            text += &format!(" ({})", fault.values);
        }
    }
    ToldStep {
        text,
        edited: info.edited.clone(),
        is_trigger: info.reconfigured
            || !info.faults.is_empty()
            || !info.replaced.is_empty()
            || matches!(info.action, Action::Cloud | Action::Import | Action::State),
    }
}
