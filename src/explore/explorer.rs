//! What the user asked of an exploration, and the cases and jobs that follow from that alone.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::program::Subject;
use crate::run::{Job, Mode, Selection};
use crate::suite::Suite;

/// What the user is shown while an exploration runs.
pub enum Progress {
    Message(String),
    Planned(usize),
    Tried,
}

pub struct Explorer<'a> {
    pub subject: &'a Subject,
    pub region: Option<&'a str>,
    /// A second program to update the subject to.
    pub update: Option<&'a Subject>,
    pub update_vars: Map<String, Value>,
    pub selection: &'a Selection,
    pub budget: Option<Duration>,
    /// Whether each finding is run again with `--isolated`.
    pub confirms: bool,
    pub out: &'a Path,
    pub show: &'a dyn Fn(Progress),
}

impl Explorer<'_> {
    pub(super) fn say(&self, text: String) {
        (self.show)(Progress::Message(text));
    }

    /// The keys of the step that updates the program, if there is an update.
    pub(super) fn update_step(&self) -> Option<Value> {
        let program = self.update.map(|update| (update.key(), json!({ "dir": update.folder })));
        let vars = (!self.update_vars.is_empty()).then(|| ("vars", self.update_vars.clone().into()));
        Some(program.into_iter().chain(vars).collect::<Value>()).filter(|keys| *keys != json!({}))
    }

    /// Whether either program marks a variable as sensitive.
    pub(super) fn is_sensitive(&self, name: &str) -> bool {
        let mut subjects = [self.subject].into_iter().chain(self.update);
        subjects.any(|subject| subject.program.sensitive_variables().any(|own| own == name))
    }

    /// Gives each sensitive variable of an update a made-up value, in a case that is to be written to a file.
    pub(super) fn mask_update(&self, case: &mut Value) {
        let steps = case.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten();
        for vars in steps.filter_map(|step| step.get_mut("apply")?.get_mut("vars")?.as_object_mut()) {
            vars.iter_mut()
                .filter(|(name, _)| self.is_sensitive(name))
                .for_each(|(_, value)| *value = "a-changed-secret".into());
        }
    }

    /// A whole case, from the keys that are its own.
    pub(super) fn case(&self, name: &str, program: Value, own: &Value) -> Map<String, Value> {
        let (engine, key) = (self.subject.engine.name(), self.subject.key());
        merged(&[&json!({ "name": name, "engines": [engine], "region": self.region, key: program }), own])
    }

    pub(super) fn jobs(&self, suite: &Arc<Suite>) -> Vec<Job> {
        let mode = Mode { catalog: Some(suite.catalog.clone()), ..Mode::default() };
        let job = |case| Job { suite: suite.clone(), case, engine: self.subject.engine, mode: mode.clone() };
        suite.cases.iter().cloned().map(job).collect()
    }
}

/// The members of all the objects that are not null. Of members with one name, the last gives the value.
pub(super) fn merged(objects: &[&Value]) -> Map<String, Value> {
    let mut all = Map::from_iter(objects.iter().filter_map(|object| object.as_object().cloned()).flatten());
    all.retain(|_, value| !value.is_null());
    all
}
