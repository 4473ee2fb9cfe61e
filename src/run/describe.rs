//! How a job is described in its history, and named under `--out`.

use std::collections::btree_map::Entry;

use itertools::Itertools;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::job::Job;
use super::options::{Cloud, Options};
use super::plain::plain_steps;
use super::tools::{JobTools, described};
use super::{rerun, secrecy};
use crate::history::{CaseInfo, Known, Reproduction, flags_among};
use crate::model::{EngineKind, Version};
use crate::support::{shell_word, yaml};
use crate::target;

/// The keys of a case that its reproduction leaves out, or writes afresh.
const KEYS_LEFT_OUT: [&str; 5] = ["known", "providers", "tags", "terraform", "pulumi"];

/// Describes the job for its history. `tools` is `None` for a job that is skipped.
pub(super) fn info(job: &Job, options: &Options, tools: Option<&JobTools>) -> CaseInfo {
    let tested = tools.and_then(|tools| tools.tested_version(job));
    let is_modelled = job.case.servers().iter().any(|server| server.is_modelled);
    let cloud = match (job.case.is_only_on_servers(), is_modelled) {
        (true, true) => Cloud::Local.name(),
        (true, false) => CaseInfo::SERVER,
        (false, _) => options.cloud.name(),
    };
    let arguments = rerun::arguments(job, options);
    let command_line = arguments.iter().map(|word| shell_word(word)).join(" ");
    let targets = job.case.targets();
    let unproxied = targets.iter().filter(|target| !target.server.is_proxied());
    let mut info = CaseInfo {
        suite: job.suite.name.clone(),
        file: job.suite.path.display().to_string(),
        name: job.case.name.clone(),
        about: job.case.about.clone(),
        issue: job.case.issue.clone(),
        engine: job.engine.name().into(),
        cloud: cloud.into(),
        known: known_findings(job, tested),
        // `--strict` does not apply to a run that is traced, such as a rehearsal or a fault-free run.
        strict: options.strict && job.mode.trace.is_none(),
        program: job.mode.program.clone(),
        trial: job.mode.trial.clone(),
        repeat: job.mode.repeat,
        failed_rehearsal: job.mode.failed_rehearsal,
        is_acceptance_test: job.case.acceptance.is_some(),
        unproxied: unproxied
            .map(|target| target.provider.name.clone())
            .collect(),
        rerun: format!("stackquake run {command_line}"),
        flags: flags_among(&arguments.iter().map(String::as_str).collect_vec()),
        ..CaseInfo::default()
    };
    if let Some(tools) = tools {
        add_builds(&mut info, job, tools);
        // `explore` writes the reproductions of trials itself.
        if job.mode.trial.is_none() {
            info.reproduction = reproduction(job, options, &info);
        }
    }
    info
}

/// The case's `known` entries that hold under the job's engine, and for the version of the provider that is tested.
fn known_findings(job: &Job, tested: Option<&Version>) -> Vec<Known> {
    let mut known = Vec::new();
    for entry in &job.case.known {
        let fits_engine = match &entry.engines {
            Some(engines) => engines.contains(&job.engine),
            None => true,
        };
        let fits_version = match (&entry.versions, tested) {
            (Some(constraints), Some(tested)) => constraints
                .iter()
                .any(|constraint| constraint.allows(tested)),
            (Some(_), None) => false,
            (None, _) => true,
        };
        if fits_engine && fits_version {
            known.push(entry.known.clone());
        }
    }
    known
}

/// Adds the binaries that the job runs with, and what chose each.
fn add_builds(info: &mut CaseInfo, job: &Job, tools: &JobTools) {
    let uses_terraform_aws = tools
        .providers
        .iter()
        .any(|(address, _)| address.name == "aws");
    info.adapter = job.engine == EngineKind::Pulumi && uses_terraform_aws;
    info.engine_binary = described(&tools.engine);
    info.builds = tools.digest(job);
    info.sdks = tools.sdks.clone();
    for (name, chooser) in &tools.choosers {
        info.chosen_by.insert(name.clone(), chooser.to_string());
    }
    for (address, build) in tools.providers.iter().chain(&tools.setup_providers) {
        let name = address.name.clone();
        match info.providers.entry(name.clone()) {
            Entry::Vacant(first) => {
                first.insert(described(build));
            }
            Entry::Occupied(_) => info.other_builds.push((name, described(build))),
        }
    }
}

/// Builds what a report needs to reproduce the job: the program as one text, and a standalone suite of this case. The
/// suite is `None` if the program cannot be given as one text, or if the case refers to a folder.
fn reproduction(job: &Job, options: &Options, info: &CaseInfo) -> Reproduction {
    let swapped = job.mode.swap.program(job.program());
    let program = swapped
        .as_text(None)
        .or_else(|| swapped.inline_python_text());
    let case = case_with_program(job, options, program.as_deref());
    let names_folder = case.to_string().contains(r#"{"dir":"#);
    if program.is_none() || names_folder {
        return Reproduction {
            program,
            ..Reproduction::default()
        };
    }
    let mut providers = Map::new();
    for (name, tool) in &info.providers {
        providers.insert(name.clone(), json!(tool.version));
    }
    let mut suite = json!({
        "format": 1,
        "providers": providers,
        "targets": target::file::written(&job.case.targets()),
        "catalog": job.suite.own_types,
        "cases": [case],
    });
    if let Some(keys) = suite.as_object_mut() {
        keys.retain(|_, value| !value.is_null());
    }
    // The values of the command line may be secret, and a provider's own test needs no other form.
    let mut given = options.vars.keys();
    let has_plain_form =
        job.case.acceptance.is_none() && !given.any(|name| rerun::uses_variable(job, name));
    Reproduction {
        program,
        suite: Some(yaml::block(&suite, 0)),
        plain: if has_plain_form {
            plain_steps(job).unwrap_or_default()
        } else {
            Vec::new()
        },
        manner: None,
    }
}

/// The case as its suite wrote it, but for the job's engine alone, with made-up inputs and with `program` inline.
fn case_with_program(job: &Job, options: &Options, program: Option<&str>) -> Value {
    let mut case = match job.case.source.as_ref().map(|node| node.json()) {
        Some(Value::Object(keys)) => keys,
        _ => Map::new(),
    };
    case.retain(|key, _| !KEYS_LEFT_OUT.contains(&key.as_str()) && !key.starts_with("x-"));
    secrecy::write_made_up_inputs(job, options, &mut case);
    case.insert("engines".into(), json!([job.engine.name()]));
    let program_key = job.engine.language().engine().name();
    case.shift_insert(1, program_key.into(), json!(program));
    Value::Object(case)
}

/// Names the job's folder under `--out`. The name is readable, and a hash makes it unique if the id had to be changed.
pub(super) fn folder_name(job: &Job) -> String {
    let id = job.id();
    let dotted = id.replace("::", ".");
    let mut name: String = dotted.chars().map(safe_in_file_name).take(120).collect();
    // Ids stay distinct only if no character was replaced or cut, no letter is upper case (which some file systems
    // ignore), and the only dots are the two separators.
    let is_faithful = name == dotted.to_lowercase() && name.matches('.').count() == 2;
    if !is_faithful {
        name += &format!("-{}", hex::encode(&Sha256::digest(&id)[..4]));
    }
    if let Some(nth) = job.mode.repeat {
        name += &format!(".{nth}");
    }
    name
}

fn safe_in_file_name(letter: char) -> char {
    if letter.is_ascii_alphanumeric() || "._".contains(letter) {
        letter
    } else {
        '-'
    }
}
