//! The suite that `from-log` writes: the log's failures as faults, and a control with none.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::attempts::Attempts;
use super::lifecycle::Lifecycle;
use super::rules::{self, Faults, Rule};
use super::secrets::{Disguise, Marks};
use super::summary::LogSummary;
use super::template::{case, comment, shared};
use crate::model::EngineKind;
use crate::program::{Program, Subject};
use crate::support::{counted, yaml};

/// How long a provider that keeps trying is given. The control has the same limit, and shows if that is too short.
const RETRY_TIMEOUT: &str = "60s";
/// Enough to see the SDK try again and give up.
const FEW_RETRIES: u32 = 3;

const MISSING: &str = "program";
const STRANGERS: &str = "The program below is the report's own, and has not been run. Read it first: Python, provisioners and `external` programs run as you.";
const IAM_LAG: &str = "30s";

pub struct Draft {
    pub text: String,
    /// What could not be inferred.
    pub unknowns: Vec<String>,
}

/// The program that a draft runs.
pub struct Origin {
    subject: Subject,
    /// As the suite gives it.
    source: Value,
    unknowns: Vec<String>,
    /// An error that the draft repeats may quote one of the program's secrets.
    disguise: Disguise,
}

impl Origin {
    /// `folder` is the path to the program from the suite.
    pub fn folder(subject: Subject, folder: &Path) -> Self {
        Self {
            subject,
            source: json!({ "dir": folder }),
            unknowns: Vec::new(),
            disguise: Disguise::default(),
        }
    }

    /// The program that the report itself quotes, or else a folder for the one that it lacks.
    pub fn quoted(summary: &LogSummary, marks: &Marks<'_>) -> anyhow::Result<Self> {
        let empty = tempfile::tempdir()?;
        let (found, mut unknowns) = summary.quoted.program(empty.path());
        let mut disguise = Disguise::default();
        let (program, source) = match found {
            Some((program, text)) => {
                let text = disguise.program(&program, &text, marks);
                (program, text.into())
            }
            None => {
                unknowns.push(format!(
                    "what the program is: ask for it, and put it in the folder `{MISSING}`"
                ));
                let language = summary
                    .quoted
                    .language()
                    .unwrap_or(summary.versions.language());
                (
                    Program::new(language, empty.path())?,
                    json!({ "dir": MISSING }),
                )
            }
        };
        let subject = Subject {
            folder: MISSING.into(),
            engine: program.language.engine(),
            program: program.into(),
        };
        Ok(Self {
            subject,
            source,
            unknowns,
            disguise,
        })
    }
}

pub fn replay(summary: &LogSummary, origin: &Origin) -> Draft {
    let Origin {
        subject, source, ..
    } = origin;
    let mut unknowns: Vec<_> = summary
        .unknowns
        .iter()
        .map(|(what, line)| format!("{what} (line {line})"))
        .collect();
    let (mut steps, mut all) = (
        BTreeMap::<Lifecycle, Vec<Rule>>::from([(Lifecycle::Create, Vec::new())]),
        Faults::default(),
    );
    let by_call = summary
        .by_call
        .values()
        .map(|tried| (tried, rules::of(tried)));
    let by_call = by_call.filter(|(_, own)| !own.rules.is_empty() || !own.unknowns.is_empty());
    let (mut fitting, mut foreign): (Vec<_>, Vec<_>) =
        by_call.partition(|(tried, _)| fits(tried, &subject.program));
    // A resource's calls need not be named like it, so an error that came alone is believed.
    if fitting.is_empty() {
        fitting.extend(foreign.extract_if(.., |(tried, _)| tried.resource_type.is_none()));
    }
    for (tried, own) in fitting {
        steps.entry(tried.lifecycle).or_default().extend(own.rules);
        unknowns.extend(own.unknowns);
        all.waited = all.waited.max(own.waited);
        (all.never_ends, all.exhausts_retries) = (
            all.never_ends || own.never_ends,
            all.exhausts_retries || own.exhausts_retries,
        );
    }
    for (tried, _) in foreign {
        let (call, line) = (tried.operation.call(), tried.line);
        unknowns.push(format!(
            "what in this program makes the {call} of line {line}: it is left out"
        ));
    }
    if steps.values().all(Vec::is_empty) {
        let advice = "what went wrong: it shows no call that failed. Ask for the error or a log made with TF_LOG=DEBUG, or try `stackquake explore`";
        let advice = unknowns.is_empty().then(|| advice.into());
        unknowns.extend(kill_if_cut_off(summary, &mut steps).or(advice));
    }
    let mut disguise = origin.disguise.clone();
    for rule in steps.values_mut().flatten() {
        if let Some(Value::String(message)) = rule.keys.get_mut("message") {
            *message = disguise.text(message);
        }
    }
    if steps.contains_key(&Lifecycle::Update) {
        unknowns.push("what the update changed: give its step the new `vars` or program".into());
    }

    if let Some(line) = summary.late_iam {
        unknowns.push(format!(
            "whether IAM was only late for the stack of line {line}, or a name is wrong: a lag is tried"
        ));
    }
    unknowns.extend(origin.unknowns.iter().cloned());

    let is_pulumi = subject.engine == EngineKind::Pulumi;
    let is_opentofu = !is_pulumi && summary.versions.of("opentofu").is_some();
    let engine = if is_opentofu {
        EngineKind::OpenTofu
    } else {
        subject.engine
    };
    let used = subject.program.providers();
    let names = if is_pulumi {
        ["pulumi-aws", "pulumi-aws-native"]
    } else {
        ["aws", "awscc"]
    };
    let mut providers = serde_json::Map::new();
    for name in names {
        let address = used.keys().find(|address| address.name == name);
        match (summary.versions.of(name), address) {
            (Some(version), _) if address.is_some() || used.is_empty() => {
                providers.insert(name.into(), version.to_string().into());
            }
            (None, Some(address)) if subject.program.constraint(address).is_none() => {
                unknowns.push(format!(
                    "the version of {name}: name it with --provider {name}=VERSION"
                ));
            }
            _ => {}
        }
    }
    if used.is_empty() && providers.is_empty() {
        unknowns.push("the provider's version: name it with --provider NAME=VERSION".into());
    }

    let calls = counted(summary.calls as usize, "call");
    let caveat =
        "An error's message is kept less its names and values, as far as they can be told.";
    let mut text = comment(0, &format!("Drafted from a log of {calls}. {caveat}"));
    if let Some(version) = summary.versions.of(engine.name()) {
        let advice = match engine.oldest().filter(|oldest| version < oldest) {
            Some(oldest) => {
                format!(
                    "The log's own engine is {engine} {version}, and the oldest that works is {oldest}."
                )
            }
            None => format!("To use the log's own engine, add --engine {engine}={version}"),
        };
        text += &comment(0, &advice);
    }
    if source.is_string() {
        text += &comment(0, STRANGERS);
    }
    if !unknowns.is_empty() {
        text += "#\n# The log does not say:\n";
        text.extend(
            unknowns
                .iter()
                .map(|unknown| comment(0, &format!("- {unknown}."))),
        );
    }
    text += "format: 1\n";
    if !providers.is_empty() {
        if providers.contains_key("pulumi-aws") {
            let note = "Without the next line, the adapter serves terraform-provider-aws in this plugin's place.";
            text += &comment(0, note);
        }
        text += &yaml::block(&json!({ "providers": providers }), 0);
    }
    // The provider must get to the end of its own wait.
    let outlasting = all
        .waited
        .map(|waited| format!("{}m", waited.as_secs() / 60 + 10));
    let keys = json!({
        "engines": is_opentofu.then_some(["opentofu"]),
        "region": summary.region.as_ref().filter(|region| *region != "us-east-1"),
        "timeout": all.never_ends.then(|| RETRY_TIMEOUT.to_owned()).or(outlasting),
        "retries": all.exhausts_retries.then_some(FEW_RETRIES),
    });
    text += &format!(
        "\n{}\ncases:\n",
        shared(subject, source, keys, &Default::default())
    );
    if summary.late_iam.is_some() || steps.values().any(|rules| !rules.is_empty()) {
        let about =
            "What the log shows. Add `expect: success` to a step that should get past its faults.";
        text += &case("from-log", about);
        text.extend(
            summary
                .late_iam
                .map(|_| format!("    lag: {{ iam: {IAM_LAG} }}\n")),
        );
        text += &steps_text(&steps, true);
        if all.never_ends || steps.contains_key(&Lifecycle::Destroy) {
            text += "    settle: false\n";
        }
        text += "\n";
    }
    text += &(case("control", "The same steps with no fault.") + &steps_text(&steps, false));
    Draft { text, unknowns }
}

/// Whether this program could have made the call. An issue's thread mixes the errors of several programs.
fn fits(tried: &Attempts, program: &Program) -> bool {
    let noun = tried.operation.verb_and_noun().1.to_lowercase();
    let is_about = |name: &String| name.replace('_', "").contains(noun.trim_end_matches('s'));
    let types = &program.resource_types;
    match &tried.resource_type {
        _ if types.is_empty() => true,
        Some(name) => {
            program.has_word(name)
                || tried.operation.service() == "cloudcontrol"
                    && program.has_word("aws_cloudcontrolapi_resource")
        }
        None => !tried.is_only_reported || types.iter().any(is_about),
    }
}

/// With no error in it, a log that stops during a write may be that of a process that was killed.
fn kill_if_cut_off(
    summary: &LogSummary,
    steps: &mut BTreeMap<Lifecycle, Vec<Rule>>,
) -> Option<String> {
    let pending_calls = summary
        .pending_calls
        .values()
        .rev()
        .filter(|pending| !pending.has_unseen_failures);
    let mut calls = pending_calls
        .filter_map(|pending| Some((pending.line, summary.by_call.get(&pending.key)?)));
    let (line, tried) = calls.find(|(_, tried)| !tried.operation.is_read())?;
    let call = tried.operation.call();
    let why = format!("Line {line}: the log ends with {call} in flight.");
    let mut keys = json!({ "call": call, "do": "kill" });
    if tried.earlier_successes > 0 {
        keys["nth"] = (tried.earlier_successes + 1).into();
    }
    steps
        .entry(tried.lifecycle)
        .or_default()
        .push(Rule { why, keys });
    Some("whether the process was killed, or the log was only cut off".into())
}

fn steps_text(steps: &BTreeMap<Lifecycle, Vec<Rule>>, with_faults: bool) -> String {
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
