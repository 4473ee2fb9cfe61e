//! The suite that `from-log` writes: the log's trouble as faults, and a control with none.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::diary::Diary;
use super::rules::{self, Replay, Rule};
use super::sign::Lifecycle;
use super::story::Story;
use super::template::{case, comment, shared};
use crate::explore::Subject;
use crate::model::EngineKind;
use crate::program::Program;
use crate::support::{counted, yaml};

/// How long a provider that keeps trying is given. The control has the same limit, and shows if that is too short.
const PATIENCE: &str = "60s";
/// Enough to see the SDK try again and give up.
const FEW_RETRIES: u32 = 3;

pub struct Draft {
    pub text: String,
    /// What could not be inferred.
    pub doubts: Vec<String>,
}

/// `folder` is the way to the program from the suite.
pub fn replay(diary: &Diary, subject: &Subject, folder: &Path) -> Draft {
    let mut doubts: Vec<_> =
        diary.doubts.iter().map(|(what, line)| format!("{what} (line {line})")).collect();
    let (mut steps, mut all) =
        (BTreeMap::<Lifecycle, Vec<Rule>>::from([(Lifecycle::Create, Vec::new())]), Replay::default());
    let stories = diary.stories.values().map(|story| (story, rules::of(story)));
    let stories = stories.filter(|(_, own)| !own.rules.is_empty());
    let (mut fitting, mut foreign): (Vec<_>, Vec<_>) =
        stories.partition(|(story, _)| fits(story, &subject.program));
    // A resource's calls need not be named like it, so an error that came alone is believed.
    if fitting.is_empty() {
        fitting.extend(foreign.extract_if(.., |(story, _)| story.resource_type.is_none()));
    }
    for (story, own) in fitting {
        steps.entry(story.lifecycle).or_default().extend(own.rules);
        doubts.extend(own.doubts);
        (all.never_ends, all.wears_out) = (all.never_ends || own.never_ends, all.wears_out || own.wears_out);
    }
    for (story, _) in foreign {
        let (call, line) = (story.operation.call(), story.line);
        doubts.push(format!("what in this program makes the {call} of line {line}: it is left out"));
    }
    if steps.values().all(Vec::is_empty) {
        let advice = "what went wrong: no call in it failed, so try `stackquake explore`";
        let advice = doubts.is_empty().then(|| advice.into());
        doubts.extend(last_resort(diary, &mut steps).or(advice));
    }
    if steps.contains_key(&Lifecycle::Update) {
        doubts.push("what the update changed: give its step the new `vars` or program".into());
    }

    let is_pulumi = subject.engine == EngineKind::Pulumi;
    let is_opentofu = !is_pulumi && diary.versions.of("opentofu").is_some();
    let engine = if is_opentofu { EngineKind::OpenTofu } else { subject.engine };
    let is_used = |name: &&str| subject.program.providers().keys().any(|address| address.name == *name);
    let names = if is_pulumi { &["pulumi-aws"][..] } else { &["aws", "awscc"] };
    let mut providers = serde_json::Map::new();
    for name in names.iter().copied().filter(is_used) {
        match diary.versions.of(name) {
            Some(version) => drop(providers.insert(name.into(), version.to_string().into())),
            None => doubts.push(format!("the version of {name}: name it with --provider {name}=VERSION")),
        }
    }

    let calls = counted(diary.calls as usize, "call");
    let caveat = "An error's message is kept less its names and values, as far as they can be told.";
    let mut text = comment(0, &format!("Drafted from a log of {calls}. {caveat}"));
    if let Some(version) = diary.versions.of(engine.name()) {
        text += &comment(0, &format!("To use the log's own engine, add --engine {engine}={version}"));
    }
    if !doubts.is_empty() {
        text += "#\n# The log does not say:\n";
        text.extend(doubts.iter().map(|doubt| comment(0, &format!("- {doubt}."))));
    }
    text += "format: 1\n";
    if !providers.is_empty() {
        if is_pulumi {
            let note =
                "Without the next line, the adapter serves terraform-provider-aws in this plugin's place.";
            text += &comment(0, note);
        }
        text += &yaml::block(&json!({ "providers": providers }), 0);
    }
    let keys = json!({
        "engines": is_opentofu.then_some(["opentofu"]),
        "region": diary.region.as_ref().filter(|region| *region != "us-east-1"),
        "timeout": all.never_ends.then_some(PATIENCE),
        "retries": all.wears_out.then_some(FEW_RETRIES),
    });
    text += &format!("\n{}\ncases:\n", shared(subject, folder, keys));
    if steps.values().any(|rules| !rules.is_empty()) {
        let about = "What the log shows. Add `expect: success` to a step that should get past its faults.";
        text += &case("from-log", about);
        text += &written(&steps, true);
        if all.never_ends || steps.contains_key(&Lifecycle::Destroy) {
            text += "    settle: false\n";
        }
        text += "\n";
    }
    text += &(case("control", "The same steps with no fault.") + &written(&steps, false));
    Draft { text, doubts }
}

/// An issue's thread mixes the errors of several people's programs.
fn fits(story: &Story, program: &Program) -> bool {
    let noun = story.operation.verb_and_noun().1.to_lowercase();
    let is_about = |name: &String| name.replace('_', "").contains(noun.trim_end_matches('s'));
    let types = &program.resource_types;
    match &story.resource_type {
        _ if types.is_empty() => true,
        Some(name) => {
            program.has_word(name)
                || story.operation.service() == "cloudcontrol"
                    && program.has_word("aws_cloudcontrolapi_resource")
        }
        None => !story.is_hearsay || types.iter().any(is_about),
    }
}

/// With no error in it, a log that stops during a write may be that of a process that was killed.
fn last_resort(diary: &Diary, steps: &mut BTreeMap<Lifecycle, Vec<Rule>>) -> Option<String> {
    let flights = diary.flights.values().rev();
    let mut calls = flights.filter_map(|flight| Some((flight.line, diary.stories.get(&flight.story)?)));
    let (line, story) = calls.find(|(_, story)| !story.operation.is_read())?;
    let call = story.operation.call();
    let why = format!("Line {line}: the log ends with {call} in flight.");
    let mut keys = json!({ "call": call, "do": "kill" });
    if story.before > 0 {
        keys["nth"] = (story.before + 1).into();
    }
    steps.entry(story.lifecycle).or_default().push(Rule { why, keys });
    Some("whether the process was killed, or the log was only cut off".into())
}

fn written(steps: &BTreeMap<Lifecycle, Vec<Rule>>, with_faults: bool) -> String {
    let mut text = "    steps:\n".to_owned();
    for (lifecycle, rules) in steps {
        let command = match lifecycle {
            Lifecycle::Create | Lifecycle::Update => "apply",
            Lifecycle::Refresh => "refresh",
            Lifecycle::Destroy => "destroy",
        };
        if rules.is_empty() || !with_faults {
            text += &format!("      - {command}\n");
            continue;
        }
        text += &format!("      - {command}:\n          faults:\n");
        for Rule { why, keys } in rules {
            text += &(comment(12, why) + &yaml::block(&Value::from(vec![keys.clone()]), 12));
        }
        if rules.iter().any(|rule| rule.keys["do"] == "kill") {
            text += "      - recover\n";
        }
    }
    text
}
