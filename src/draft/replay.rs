//! The suite that `from-log` writes: the log's failures as faults, a control with none, and the cases for a bug that
//! needs no fault.
//!
//! A *draft* is that suite, and the *report* is the log or issue that it comes from. An *unknown* is a note on
//! something that the report does not say. Unknowns are listed in the draft's opening comment. A `Rule` is one fault
//! with its comment, and an `Ending` says how the provider's retries ended. `tried` is always the `Attempts` at one
//! operation in one stage of a resource's life.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::assemble::is_runnable;
use super::attempts::Attempts;
use super::fault_free::FaultFree;
use super::lifecycle::Lifecycle;
use super::origin::Origin;
use super::rules::{self, Ending, Rule};
use super::secrets::Disguise;
use super::summary::LogSummary;
use super::template::{case, comment, shared, variables};
use crate::model::EngineKind;
use crate::program::{Program, Subject};
use crate::support::{counted, plain_text, yaml};
use crate::vocabulary::stem;

/// How long a provider that keeps trying is given. The control has the same limit, and shows if that is too short.
const RETRY_TIMEOUT: &str = "60s";
/// This many retries are enough to see the SDK try again and give up.
const FEW_RETRIES: u32 = 3;

const STRANGERS: &str = "The program below is the report's own, and has not been run. Read it first: Python, provisioners and `external` programs run as you.";
const IAM_LAG: &str = "30s";

pub struct Draft {
    pub text: String,
    /// What could not be inferred.
    pub unknowns: Vec<String>,
    /// The flags of the exploration to try if the draft passes. Empty if that is no way to the bug.
    pub explore_flags: Vec<String>,
}

/// The faults of each step, in the order in which the steps run.
type Steps = BTreeMap<Lifecycle, Vec<Rule>>;

/// What a draft replays, before it is written out.
struct Plan {
    steps: Steps,
    /// How the provider's tries ended, over all the calls.
    ending: Ending,
    /// What could not be inferred.
    unknowns: Vec<String>,
}

/// Drafts the suite that replays a log's failures on a program.
pub fn replay(summary: &LogSummary, origin: &Origin) -> Draft {
    let subject = &origin.subject;
    let fault_free = FaultFree::new(summary, origin);
    let mut plan = Plan::new(summary, &subject.program, fault_free.has_symptom());
    plan.disguise_messages(origin.disguise.clone());
    plan.unknowns.extend(origin.unknowns.iter().cloned());
    let providers = provider_versions(summary, subject, &fault_free, &mut plan.unknowns);
    plan.unknowns.extend(fault_free.unknowns());

    let is_opentofu =
        subject.engine != EngineKind::Pulumi && summary.versions.of("opentofu").is_some();
    let engine = if is_opentofu {
        EngineKind::OpenTofu
    } else {
        subject.engine
    };
    let mut text = opening_comments(summary, origin, engine, &plan.unknowns);
    text += "format: 1\n";
    text += &providers_text(&providers);

    let keys = shared_keys(summary, &plan.ending, is_opentofu);
    // The empty map says that the user gave no values for variables.
    let program = shared(subject, &origin.source, keys, &Map::new());
    text += &format!("\n{program}\ncases:\n");
    text += &cases_text(summary, &plan, &fault_free);
    let mut explore_flags = fault_free.explore_flags();
    if !explore_flags.is_empty() {
        explore_flags.extend(setting_flags(summary, subject, &providers, is_opentofu));
    }
    Draft {
        text,
        unknowns: plan.unknowns,
        explore_flags,
    }
}

/// The flags that give an exploration the draft's providers, engine, region and variables.
fn setting_flags(
    summary: &LogSummary,
    subject: &Subject,
    providers: &Map<String, Value>,
    is_opentofu: bool,
) -> Vec<String> {
    let mut flags = Vec::new();
    for (name, version) in providers {
        flags.extend([
            "--provider".into(),
            format!("{name}={}", plain_text(version)),
        ]);
    }
    if is_opentofu {
        flags.extend(["--engine".into(), "opentofu".into()]);
    }
    if let Some(region) = &summary.region {
        flags.extend(["--region".into(), region.clone()]);
    }
    for (name, value) in variables(subject, &Map::new()) {
        // The command line has no placeholders.
        let value = plain_text(&value).replace("{{ prefix }}", "stand-in");
        flags.extend(["--var".into(), format!("{name}={value}")]);
    }
    flags
}

impl Plan {
    /// Turns a log's failed calls into the faults of each step, and lists what the log leaves open. `has_symptom` says
    /// that the report tells of a bug that needs no failed call.
    fn new(summary: &LogSummary, program: &Program, has_symptom: bool) -> Self {
        let mut plan = Self {
            // Every draft starts with an apply, even if that step has no fault.
            steps: Steps::from([(Lifecycle::Create, Vec::new())]),
            ending: Ending::default(),
            unknowns: Vec::new(),
        };
        for (what, line) in &summary.unknowns {
            plan.unknowns.push(format!("{what} (line {line})"));
        }
        plan.add_failed_calls(summary, program);
        if !plan.has_faults() && !has_symptom {
            plan.explain_lack_of_failures(summary);
        }
        if plan.steps.contains_key(&Lifecycle::Update) {
            plan.unknowns
                .push("what the update changed: give its step the new `vars` or program".into());
        }
        if let Some(line) = summary.late_iam {
            plan.unknowns.push(format!(
                "whether IAM was only late for the stack of line {line}, or a name is wrong: a lag is tried"
            ));
        }
        plan
    }

    fn has_faults(&self) -> bool {
        self.steps.values().any(|rules| !rules.is_empty())
    }

    /// Adds the faults for each failed call that the program could have made, and a note for each other one.
    fn add_failed_calls(&mut self, summary: &LogSummary, program: &Program) {
        // A call is fitting if this program could have made it, and foreign if not.
        let mut fitting = Vec::new();
        let mut foreign = Vec::new();
        for tried in summary.by_call.values() {
            let faults = rules::of(tried);
            if faults.rules.is_empty() && faults.unknowns.is_empty() {
                continue;
            }
            if fits(tried, program) {
                fitting.push((tried, faults));
            } else {
                foreign.push((tried, faults));
            }
        }
        // A resource's calls need not be named like its type. So if nothing fits, keep the errors that name no resource
        // type.
        if fitting.is_empty() {
            fitting.extend(foreign.extract_if(.., |(tried, _)| tried.resource_type.is_none()));
        }
        for (tried, faults) in fitting {
            self.steps
                .entry(tried.lifecycle)
                .or_default()
                .extend(faults.rules);
            self.unknowns.extend(faults.unknowns);
            self.ending.include(&faults.ending);
        }
        for (tried, _) in foreign {
            let call = tried.operation.call();
            let line = tried.line;
            self.unknowns.push(format!(
                "what in this program makes the {call} of line {line}: it is left out"
            ));
        }
    }

    /// Handles a log with no failed call. If the log ends during a write, this adds a `kill` fault on that write.
    /// Otherwise it notes that the log does not say what went wrong, unless there is another note.
    fn explain_lack_of_failures(&mut self, summary: &LogSummary) {
        if let Some((tried, line)) = last_pending_write(summary) {
            let rules = self.steps.entry(tried.lifecycle).or_default();
            rules.push(kill_during(tried, line));
            self.unknowns
                .push("whether the process was killed, or the log was only cut off".into());
        } else if self.unknowns.is_empty() {
            let advice = "what went wrong: it shows no call that failed. \
                Ask for the error or a log made with TF_LOG=DEBUG, or try `stackquake explore`";
            self.unknowns.push(advice.into());
        }
    }

    /// Takes the program's secrets out of the error messages that the faults repeat.
    fn disguise_messages(&mut self, mut disguise: Disguise) {
        for rule in self.steps.values_mut().flatten() {
            if let Some(Value::String(message)) = rule.keys.get_mut("message") {
                *message = disguise.text(message);
            }
        }
    }
}

/// Whether this program could have made the call. An issue's thread mixes the errors of several programs. Any call fits
/// a program whose resource types are unknown. A call with a resource type fits if the program mentions that type, or
/// has a generic Cloud Control resource that could make the call. A call with no type fits if the log records it. If
/// only an error names it, some resource type must be named after its noun.
fn fits(tried: &Attempts, program: &Program) -> bool {
    let types = &program.resource_types;
    if types.is_empty() {
        return true;
    }
    if let Some(resource_type) = &tried.resource_type {
        let may_be_generic = tried.operation.service() == "cloudcontrol"
            && program.has_word("aws_cloudcontrolapi_resource");
        return program.has_word(resource_type) || may_be_generic;
    }
    if !tried.is_only_reported {
        return true;
    }
    let noun = tried.operation.noun_stem();
    types.iter().any(|name| is_named_after(name, &noun))
}

/// Whether the name of a resource type holds a noun, which is given as its stem, in the singular or the plural.
fn is_named_after(resource_type: &str, noun: &str) -> bool {
    let as_written = resource_type.replace('_', "");
    let in_singulars: String = resource_type.split('_').map(stem).collect();
    as_written.contains(noun) || in_singulars.contains(noun)
}

/// The last write that had no response when the log ended, and the line of its request. A retry whose earlier attempts
/// the log lacks does not count. Returns `None` if there is no such write.
fn last_pending_write(summary: &LogSummary) -> Option<(&Attempts, usize)> {
    for pending in summary.pending_calls.values().rev() {
        if !pending.has_unseen_failures
            && let Some(tried) = summary.by_call.get(&pending.key)
            && !tried.operation.is_read()
        {
            return Some((tried, pending.line));
        }
    }
    None
}

/// The `kill` fault for a write that was in flight when the log ended. `line` is the line of its request.
fn kill_during(tried: &Attempts, line: usize) -> Rule {
    let call = tried.operation.call();
    let why = format!("Line {line}: the log ends with {call} in flight.");
    let mut keys = json!({ "call": call, "do": "kill" });
    if tried.earlier_successes > 0 {
        keys["nth"] = (tried.earlier_successes + 1).into();
    }
    Rule { why, keys }
}

/// The report's versions of the providers that the program uses. If nothing gives the version of the provider that the
/// report is about, that is added to `unknowns`.
fn provider_versions(
    summary: &LogSummary,
    subject: &Subject,
    fault_free: &FaultFree<'_>,
    unknowns: &mut Vec<String>,
) -> Map<String, Value> {
    let used = subject.program.providers();
    let is_pulumi = subject.engine == EngineKind::Pulumi;
    let mut names = if is_pulumi {
        vec!["pulumi-aws", "pulumi-aws-native"]
    } else {
        vec!["aws", "awscc"]
    };
    // Naming a provider's version lets it run, which only the user may allow for one that has no target.
    let reported = fault_free.provider.as_deref();
    if let Some(name) = reported
        && !is_pulumi
        && is_runnable(name)
        && !names.contains(&name)
    {
        names.push(name);
    }
    let mut providers = Map::new();
    for name in names {
        let address = used.keys().find(|address| address.name == name);
        let is_reported = reported == Some(name);
        let version = match &fault_free.regression {
            Some(regression) if is_reported => Some(&regression.bad),
            _ if is_pulumi => summary.versions.of(name),
            _ => summary.versions.of_provider(name, is_reported),
        };
        if let Some(version) = version {
            // A program with no providers is one that the report lacks, so every version in the log is kept.
            if address.is_some() || used.is_empty() {
                providers.insert(name.into(), version.to_string().into());
            }
        } else if let Some(address) = address
            && subject.program.constraint(address).is_none()
        {
            unknowns.push(format!(
                "the version of {name}: name it with --provider {name}=VERSION"
            ));
        }
    }
    if used.is_empty() && providers.is_empty() {
        unknowns.push("the provider's version: name it with --provider NAME=VERSION".into());
    }
    providers
}

/// The comments at the top of a draft: where it comes from, what to beware of, and what the log does not say.
fn opening_comments(
    summary: &LogSummary,
    origin: &Origin,
    engine: EngineKind,
    unknowns: &[String],
) -> String {
    let calls = counted(summary.calls as usize, "call");
    let caveat =
        "An error's message is kept less its names and values, as far as they can be told.";
    let mut text = if summary.by_call.is_empty() {
        comment(0, "Drafted from a report that shows no call.")
    } else {
        comment(0, &format!("Drafted from a log of {calls}. {caveat}"))
    };
    if let Some(version) = summary.versions.of(engine.name()) {
        let advice = match engine.oldest().filter(|oldest| version < oldest) {
            Some(oldest) => format!(
                "The log's own engine is {engine} {version}, and the oldest that works is {oldest}."
            ),
            None => format!("To use the log's own engine, add --engine {engine}={version}"),
        };
        text += &comment(0, &advice);
    }
    if origin.source.is_string() {
        text += &comment(0, STRANGERS);
    }
    if !unknowns.is_empty() {
        text += "#\n# The log does not say:\n";
        for unknown in unknowns {
            text += &comment(0, &format!("- {unknown}."));
        }
    }
    text
}

/// The suite's `providers` key as YAML, or nothing if no version is known.
fn providers_text(providers: &Map<String, Value>) -> String {
    let mut text = String::new();
    if providers.contains_key("pulumi-aws") {
        let note = "Without the next line, the adapter serves terraform-provider-aws in this plugin's place.";
        text += &comment(0, note);
    }
    if !providers.is_empty() {
        text += &yaml::block(&json!({ "providers": providers }), 0);
    }
    text
}

/// The `engines`, `region`, `timeout` and `retries` that both cases have. A key is null, and is then left out of the
/// suite, where the default serves.
fn shared_keys(summary: &LogSummary, ending: &Ending, is_opentofu: bool) -> Value {
    let timeout = if ending.never_ends {
        Some(RETRY_TIMEOUT.to_owned())
    } else {
        // The provider must get to the end of its own wait.
        ending
            .waited
            .map(|waited| format!("{}m", waited.as_secs() / 60 + 10))
    };
    json!({
        "engines": is_opentofu.then_some(["opentofu"]),
        "region": summary.region.as_ref().filter(|region| *region != "us-east-1"),
        "timeout": timeout,
        "retries": ending.exhausts_retries.then_some(FEW_RETRIES),
    })
}

/// The case that replays the log, if there is anything to replay, then the same steps with no fault, and then the
/// other cases for a bug that needs no fault.
fn cases_text(summary: &LogSummary, plan: &Plan, fault_free: &FaultFree<'_>) -> String {
    let mut text = String::new();
    let replays = summary.late_iam.is_some() || plan.has_faults();
    if replays {
        let about =
            "What the log shows. Add `expect: success` to a step that should get past its faults.";
        text += &case("from-log", about);
        if summary.late_iam.is_some() {
            text += &format!("    lag: {{ iam: {IAM_LAG} }}\n");
        }
        text += &steps_text(&plan.steps, true);
        // Settling is turned off if the step can only time out, or if the steps already end in a destroy.
        if plan.ending.never_ends || plan.steps.contains_key(&Lifecycle::Destroy) {
            text += "    settle: false\n";
        }
        text += "\n";
    }
    if replays || !fault_free.has_symptom() {
        text += &case("control", "The same steps with no fault.");
        text += &steps_text(&plan.steps, false);
    } else {
        text += &fault_free.plain_case();
    }
    for further in fault_free.further_cases() {
        text += &format!("\n{further}");
    }
    text
}

/// A case's `steps` as YAML, with or without their faults. A step that has a `kill` is followed by `recover`.
fn steps_text(steps: &Steps, with_faults: bool) -> String {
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
            text += &comment(12, why);
            text += &yaml::block(&json!([keys]), 12);
        }
        if rules.iter().any(|rule| rule.keys["do"] == "kill") {
            text += "      - recover\n";
        }
    }
    text
}
