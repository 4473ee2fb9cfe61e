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

pub(super) fn provider(text: &str) -> Result<(String, Source), Problem> {
    let usage = || Problem::new("write NAME=VERSION or NAME=PATH, as in aws=6.46.0");
    let (name, value) = text.split_once('=').ok_or_else(usage)?;
    Ok((name.to_owned(), provider_choice(value, Path::new("."))?))
}

pub(super) fn engine(text: &str) -> Result<(EngineKind, Source), Problem> {
    let (name, value) = text
        .split_once('=')
        .map_or((text, None), |(name, value)| (name, Some(value)));
    let name = if name == "tofu" { "opentofu" } else { name };
    let (_, engine) = EngineKind::NAMES
        .into_iter()
        .find(|(known, _)| *known == name)
        .ok_or_else(|| {
            let problem = Problem::new(format!("unknown engine `{name}`"));
            match name.contains('/') {
                true => problem.hint(format!("name the engine too, as in terraform={name}")),
                false => problem.suggest(name, &EngineKind::NAMES.map(|(name, _)| name)),
            }
        })?;
    Ok((
        engine,
        value.map_or(Ok(Source::Default), |value| {
            provider_choice(value, Path::new("."))
        })?,
    ))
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

pub(super) fn account(text: &str) -> Result<String, &'static str> {
    let id = text.trim().replace('-', "");
    let is_valid = id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_digit());
    is_valid
        .then_some(id)
        .ok_or("an account's id has twelve digits")
}

pub(super) fn run_tag(text: &str) -> Result<String, &'static str> {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_valid = is_plain && (1..=128).contains(&text.len());
    is_valid
        .then(|| text.to_owned())
        .ok_or("use up to 128 letters, digits, `-`, `_` and `.`")
}

pub(super) fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let scaled = |(unit, shift): (char, u8)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * (1u64 << shift) as f64)
    };
    let bytes = [('M', 20), ('G', 30), ('T', 40)]
        .into_iter()
        .find_map(scaled)
        .filter(|bytes| *bytes >= 1.0);
    bytes
        .map(|bytes| bytes as u64)
        .ok_or("give a unit, as in 1500M or 4G")
}

pub(super) fn variable(text: &str) -> Result<(String, Value), Problem> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| Problem::new("write NAME=VALUE"))?;
    let structured = serde_json::from_str(value)
        .ok()
        .filter(|value: &Value| value.is_array() || value.is_object());
    Ok((name.to_owned(), structured.unwrap_or_else(|| value.into())))
}

/// A later file's value replaces an earlier one's.
pub(super) fn var_files(files: &[PathBuf]) -> Result<Map<String, Value>, Problem> {
    files
        .iter()
        .map(|file| var_file::read(file))
        .flatten_ok()
        .collect()
}
