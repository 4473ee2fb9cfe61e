//! Reads the values of flags.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Map, Value};
use strum::VariantArray;

use crate::history::TrialKind;
use crate::model::{EngineKind, Source};
use crate::program::var_file;
use crate::suite::provider_choice;
use crate::support::Problem;

/// Reads `NAME=VERSION` or `NAME=PATH`.
pub(super) fn provider(text: &str) -> Result<(String, Source), Problem> {
    let usage = || Problem::new("write NAME=VERSION or NAME=PATH, as in aws=6.46.0");
    let (name, value) = text.split_once('=').ok_or_else(usage)?;
    Ok((name.to_owned(), provider_choice(value, Path::new("."))?))
}

/// Reads `NAME`, `NAME=VERSION` or `NAME=PATH`.
pub(super) fn engine(text: &str) -> Result<(EngineKind, Source), Problem> {
    match text.split_once('=') {
        Some((name, build)) => Ok((engine_named(name)?, provider_choice(build, Path::new("."))?)),
        None => Ok((engine_named(text)?, Source::Default)),
    }
}

fn engine_named(name: &str) -> Result<EngineKind, Problem> {
    if name == "tofu" {
        return Ok(EngineKind::OpenTofu);
    }
    for (known, engine) in EngineKind::NAMES {
        if known == name {
            return Ok(engine);
        }
    }
    let problem = Problem::new(format!("unknown engine `{name}`"));
    if name.contains('/') {
        return Err(problem.hint(format!("name the engine too, as in terraform={name}")));
    }
    Err(problem.suggest(name, &EngineKind::NAMES.map(|(name, _)| name)))
}

pub(super) fn trial_kind(text: &str) -> Result<TrialKind, Problem> {
    let names = TrialKind::VARIANTS
        .iter()
        .map(ToString::to_string)
        .collect_vec();
    text.trim()
        .parse()
        .map_err(|_| Problem::new(format!("unknown kind of trial `{text}`")).suggest(text, &names))
}

/// Reads an AWS account id of twelve digits. Hyphens between the digits are dropped.
pub(super) fn account(text: &str) -> Result<String, &'static str> {
    let id = text.trim().replace('-', "");
    let is_valid = id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_digit());
    if !is_valid {
        return Err("an account's id has twelve digits");
    }
    Ok(id)
}

pub(super) fn run_tag(text: &str) -> Result<String, &'static str> {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if !is_plain || !(1..=128).contains(&text.len()) {
        return Err("use up to 128 letters, digits, `-`, `_` and `.`");
    }
    Ok(text.to_owned())
}

/// Reads a size such as `1500M`, `4G` or `4GiB`, as a number of bytes.
pub(super) fn size(text: &str) -> Result<u64, &'static str> {
    const UNITS: [(char, u64); 3] = [('M', 1 << 20), ('G', 1 << 30), ('T', 1 << 40)];
    let text = text.to_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    for (unit, unit_bytes) in UNITS {
        if let Some(number) = text.strip_suffix(unit)
            && let Ok(number) = number.trim().parse::<f64>()
        {
            let bytes = number * unit_bytes as f64;
            if bytes >= 1.0 {
                return Ok(bytes as u64);
            }
        }
    }
    Err("give a unit, as in 1500M or 4G")
}

/// Reads `NAME=VALUE`. A value that is a JSON list or map is taken as one, and any other value is a text.
pub(super) fn variable(text: &str) -> Result<(String, Value), Problem> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| Problem::new("write NAME=VALUE"))?;
    let structured = serde_json::from_str(value)
        .ok()
        .filter(|value: &Value| value.is_array() || value.is_object());
    Ok((name.to_owned(), structured.unwrap_or_else(|| value.into())))
}

/// Reads files of variables. A later file's value replaces an earlier one's.
pub(super) fn var_files(files: &[PathBuf]) -> Result<Map<String, Value>, Problem> {
    let mut vars = Map::new();
    for file in files {
        vars.extend(var_file::read(file)?);
    }
    Ok(vars)
}
