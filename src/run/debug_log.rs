//! The engine's own log, which `TF_LOG` asks for.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::Result;
use parking_lot::Mutex;

use super::options::Options;
use crate::model::{EngineKind, Language};
use crate::support::Problem;
use crate::target::Settings;

const LEVELS: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "JSON"];

/// Where a run writes the logs of its engines and providers, once their secrets have been masked.
pub(super) struct DebugLog {
    /// The user's variables that set a level of logging, which each engine is given.
    pub levels: Settings,
    output: Mutex<Box<dyn Write + Send>>,
}

impl DebugLog {
    /// Opens the log that the user's environment asks for, and says where it goes. Returns `None` if no log is asked
    /// for, or if a run of jobs under these engines can have none.
    pub fn open(options: &Options, engines: &[EngineKind]) -> Result<Option<Self>> {
        let levels = levels_in(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }));
        if levels.iter().all(|(_, level)| is_off(level)) {
            return Ok(None);
        }
        if let Some(reason) = reason_for_no_log(options, engines) {
            note(&format!("TF_LOG is not used, since {reason}"));
            return Ok(None);
        }
        let path = std::env::var_os("TF_LOG_PATH").filter(|path| !path.is_empty());
        let output: Box<dyn Write + Send> = match &path {
            Some(path) => Box::new(open_to_append(Path::new(path))?),
            None => Box::new(std::io::stderr()),
        };
        let place = match &path {
            Some(path) => path.display().to_string(),
            None => "standard error".to_owned(),
        };
        let effect = if options.debugger {
            "under --debugger it has the engine's lines alone"
        } else {
            "the run is --isolated, and so slower"
        };
        note(&format!(
            "TF_LOG goes to {place} as each case ends, with secrets masked; {effect}"
        ));
        Ok(Some(Self {
            levels,
            output: Mutex::new(output),
        }))
    }

    /// Writes the masked logs of one job's commands, each under a heading. No other job's lines come between them.
    pub fn write(&self, job_id: &str, logs: &[(String, String)]) {
        let mut output = self.output.lock();
        for (command, log) in logs {
            // A log that cannot be written is no reason to lose the case's result.
            if let Err(error) = write!(output, "=== {job_id}, {command}\n{log}") {
                return note(&format!("cannot write the log of {job_id}: {error}"));
            }
        }
    }
}

/// Picks the variables that set a level of logging. The other `TF_LOG_` variables name files and folders, into which an
/// engine or a provider would write secrets unmasked.
fn levels_in(variables: impl Iterator<Item = (String, String)>) -> Settings {
    let mut levels = Settings::new();
    for (name, value) in variables {
        let is_general = ["TF_LOG", "TF_LOG_CORE", "TF_LOG_PROVIDER"].contains(&name.as_str());
        let is_level = LEVELS.contains(&value.to_uppercase().as_str()) || is_off(&value);
        let is_of_one_logger = name.starts_with("TF_LOG_PROVIDER_")
            || (name.starts_with("TF_LOG_SDK") && !name.ends_with("_DIR"));
        // The engine takes any other value of a general variable, such as `1`, for `TRACE`.
        if (is_general && !value.is_empty()) || (is_of_one_logger && is_level) {
            levels.push((name, if is_level { value } else { "TRACE".into() }));
        }
    }
    levels
}

fn is_off(level: &str) -> bool {
    level.eq_ignore_ascii_case("off")
}

fn reason_for_no_log(options: &Options, engines: &[EngineKind]) -> Option<&'static str> {
    if options.cloud.is_real() {
        return Some("the log of a real account may hold secrets that nothing marks");
    }
    let is_pulumi = |engine: &EngineKind| engine.language() == Language::Pulumi;
    if !engines.is_empty() && engines.iter().all(is_pulumi) {
        return Some("Pulumi does not write that log");
    }
    None
}

/// Opens the file of `TF_LOG_PATH`. As with the engine itself, what the file already holds is kept.
fn open_to_append(path: &Path) -> Result<File, Problem> {
    let opened = File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path);
    opened.map_err(|error| {
        let path = path.display();
        Problem::new(format!(
            "TF_LOG_PATH names {path}, which cannot be written: {error}"
        ))
        .hint("name a file in a folder that exists, or unset it")
    })
}

pub(super) fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "note: {text}");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passed(name: &str, value: &str) -> Option<String> {
        let variables = [(name.to_owned(), value.to_owned())];
        let (_, level) = levels_in(variables.into_iter()).pop()?;
        Some(level)
    }

    #[test]
    fn each_variable_that_sets_a_level_is_passed_on() {
        for name in ["TF_LOG", "TF_LOG_CORE", "TF_LOG_PROVIDER_AWS", "TF_LOG_SDK"] {
            assert_eq!(passed(name, "debug").unwrap(), "debug");
        }
    }

    #[test]
    fn an_unknown_level_means_trace_as_it_does_to_the_engine() {
        assert_eq!(passed("TF_LOG", "1").unwrap(), "TRACE");
    }

    #[test]
    fn no_variable_that_names_a_file_is_passed_on() {
        for name in [
            "TF_LOG_PATH",
            "TF_LOG_PATH_MASK",
            "TF_LOG_SDK_PROTO_DATA_DIR",
        ] {
            assert_eq!(passed(name, "trace"), None);
        }
    }
}
