//! How a job is named in its history, in `--out` and on a command line.

use itertools::Itertools;
use serde_json::{Map, json};
use sha2::{Digest, Sha256};

use super::job::Job;
use super::options::{Cloud, Options};
use super::secrecy;
use super::tools::{JobTools, candidates, described};
use crate::backend::Permissions;
use crate::history::{CaseInfo, Reproduction, flags_among};
use crate::model::{Constraint, EngineKind, Source};
use crate::support::{shell_word, yaml};
use crate::target;

/// Describes the job for its history. `tools` is `None` for a job that is skipped.
pub(super) fn info(job: &Job, options: &Options, tools: Option<&JobTools>) -> CaseInfo {
    let tested = tools.and_then(|tools| tools.tested_version(job));
    let known = job.case.known.iter().filter(|entry| {
        let allows = |all: &Vec<_>| {
            tested.is_some_and(|it| all.iter().any(|one| Constraint::allows(one, it)))
        };
        entry
            .engines
            .as_ref()
            .is_none_or(|engines| engines.contains(&job.engine))
            && entry.versions.as_ref().is_none_or(allows)
    });
    let (rerun, flags) = rerun(job, options);
    let mut info = CaseInfo {
        suite: job.suite.name.clone(),
        file: job.suite.path.display().to_string(),
        name: job.case.name.clone(),
        about: job.case.about.clone(),
        issue: job.case.issue.clone(),
        engine: job.engine.name().into(),
        engine_binary: tools
            .map(|tools| described(&tools.engine))
            .unwrap_or_default(),
        cloud: if job.case.is_only_on_servers() {
            CaseInfo::SERVER
        } else {
            options.cloud.name()
        }
        .into(),
        known: known.map(|entry| entry.known.clone()).collect(),
        adapter: job.engine == EngineKind::Pulumi
            && tools.is_some_and(|tools| {
                tools
                    .providers
                    .iter()
                    .any(|(address, _)| address.name == "aws")
            }),
        strict: options.strict && job.mode.trace.is_none(),
        builds: tools.map(|tools| tools.digest(job)).unwrap_or_default(),
        program: job.mode.program.clone(),
        trial: job.mode.trial.clone(),
        repeat: job.mode.repeat,
        failed_rehearsal: job.mode.failed_rehearsal,
        chosen_by: tools
            .iter()
            .flat_map(|tools| &tools.choosers)
            .map(|(name, it)| (name.clone(), it.to_string()))
            .collect(),
        sdks: tools.map(|tools| tools.sdks.clone()).unwrap_or_default(),
        rerun,
        flags,
        ..CaseInfo::default()
    };
    let builds = tools
        .iter()
        .flat_map(|tools| tools.providers.iter().chain(&tools.setup_providers));
    for (address, build) in builds {
        match info.providers.contains_key(&address.name) {
            true => info
                .other_builds
                .push((address.name.clone(), described(build))),
            false => drop(
                info.providers
                    .insert(address.name.clone(), described(build)),
            ),
        }
    }
    if tools.is_some() && job.mode.trial.is_none() {
        info.reproduction = reproduction(job, options, &info);
    }
    info
}

fn reproduction(job: &Job, options: &Options, info: &CaseInfo) -> Reproduction {
    let swapped = job.mode.swap.program(job.program());
    let program = swapped
        .as_text(None)
        .or_else(|| swapped.inline_python_text());
    let mut case = job
        .case
        .source
        .as_ref()
        .and_then(|node| node.json().as_object().cloned())
        .unwrap_or_default();
    case.retain(|key, _| {
        !["known", "providers", "tags", "terraform", "pulumi"].contains(&key.as_str())
            && !key.starts_with("x-")
    });
    secrecy::write_made_up_inputs(job, options, &mut case);
    case.insert("engines".into(), json!([job.engine.name()]));
    case.shift_insert(
        1,
        job.engine.language().engine().name().into(),
        json!(program),
    );
    let is_whole = program.is_some() && !json!(case).to_string().contains(r#"{"dir":"#);
    let providers = Map::from_iter(
        info.providers
            .iter()
            .map(|(name, tool)| (name.clone(), json!(tool.version))),
    );
    let mut suite = json!({ "format": 1, "providers": providers, "targets": target::file::written(&job.case.targets()), "catalog": job.suite.own_types, "cases": [case] });
    suite
        .as_object_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|_, value| !value.is_null()));
    Reproduction {
        program,
        suite: is_whole.then(|| yaml::block(&suite, 0)),
    }
}

/// Readable, and made unique by a hash where the id had to be changed to fit.
pub(super) fn folder_name(job: &Job) -> String {
    let id = job.id();
    let plain = id.replace("::", ".");
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || "._".contains(c) {
            c
        } else {
            '-'
        }
    };
    let name: String = plain.chars().map(safe).take(120).collect();
    let is_faithful = name == plain.to_lowercase() && name.matches('.').count() == 2;
    let name = if is_faithful {
        name
    } else {
        format!("{name}-{}", hex::encode(&Sha256::digest(&id)[..4]))
    };
    job.mode
        .repeat
        .map_or(name.clone(), |nth| format!("{name}.{nth}"))
}

/// The command that runs this job alone. Variables' values are left out, since they may be secret.
fn rerun(job: &Job, options: &Options) -> (String, Vec<String>) {
    let value = |source: &Source| {
        source
            .written()
            .map(|build| format!("={build}"))
            .unwrap_or_default()
    };
    let mut words = vec![
        job.suite.path.display().to_string(),
        "--filter".into(),
        job.case.name.clone(),
    ];
    let others = job
        .suite
        .cases
        .iter()
        .filter(|case| case.name != job.case.name);
    let mut ids = others.map(|case| format!("{}::{}::{}", job.suite.name, case.name, job.engine));
    // Looking through all the cases of a large suite, for each of them, would be slow.
    if job.suite.cases.len() > 100 || ids.any(|id| id.contains(&job.case.name)) {
        words.push("--exact".into());
    }
    let source = options
        .engines
        .iter()
        .find(|(kind, _)| *kind == job.engine)
        .map(|(_, it)| value(it));
    if source.is_some()
        || job
            .case
            .engines
            .as_ref()
            .map_or(job.case.program.0.len(), Vec::len)
            > 1
    {
        words.extend([
            "--engine".into(),
            format!("{}{}", job.engine, source.unwrap_or_default()),
        ]);
    }
    let used = candidates(job, options);
    for (name, source) in job
        .candidates(options)
        .unique_by(|(name, _)| *name)
        .filter(|(name, _)| used.contains(name))
    {
        words.extend(["--provider".into(), format!("{name}{}", value(source))]);
    }
    let is_used = |name: &&String| {
        let is_of_package = job.engine == EngineKind::Pulumi && name.contains(':');
        is_of_package
            || job
                .case
                .programs()
                .any(|program| program.variables().any(|used| used == *name))
    };
    for file in &options.var_files {
        words.extend(["--var-file".into(), file.display().to_string()]);
    }
    for name in options
        .vars
        .keys()
        .filter(is_used)
        .filter(|name| !options.vars_from_files.contains(*name))
    {
        words.extend(["--var".into(), format!("{name}=...")]);
    }
    match &options.cloud {
        Cloud::Local => {}
        Cloud::Url(url) => words.extend(["--cloud".into(), url.clone()]),
        Cloud::Aws(Permissions { accounts, .. }) => {
            words.extend(
                ["--cloud", "aws", "--allow-account", &accounts.join(",")].map(String::from),
            );
        }
    }
    let Options {
        isolated,
        strict,
        no_learning,
        real_time,
        ..
    } = *options;
    // The suite that this command runs holds the targets of `--targets` as its own.
    let needs_trust = options.trusts_program
        || job
            .case
            .targets()
            .iter()
            .any(|target| target.written.is_some());
    let switches = [
        ("--trust-program", needs_trust),
        ("--isolated", isolated),
        ("--strict", strict),
        ("--no-learning", no_learning),
        ("--real-time", real_time),
    ];
    words.extend(
        switches
            .iter()
            .filter(|(_, on)| *on)
            .map(|(flag, _)| flag.to_string()),
    );

    let flags = flags_among(&Vec::from_iter(words.iter().map(String::as_str)));
    (
        format!(
            "stackquake run {}",
            words
                .iter()
                .map(|word| shell_word(word))
                .collect::<Vec<_>>()
                .join(" ")
        ),
        flags,
    )
}
