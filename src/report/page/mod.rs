//! `report.html`: one file that holds the results, every history, and the script that draws them.

mod data;

use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

use crate::results::Results;
use crate::support::OwnedFolder;

pub const PAGE: &str = "report.html";

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("parts.js"),
    include_str!("model.js"),
    include_str!("history.js"),
    include_str!("ledger.js"),
    include_str!("grid.js"),
    include_str!("todo.js"),
    include_str!("summary.js"),
    include_str!("coverage.js"),
    include_str!("trigger.js"),
    include_str!("timeline.js"),
    include_str!("finding.js"),
    include_str!("case.js"),
    include_str!("search.js"),
    include_str!("main.js"),
);

/// Writes `report.html` into `folder`, with the results and the histories that are saved there. Each history is
/// compressed by itself, and the page unpacks it only when its case is opened.
pub fn save(results: &Results, folder: &OwnedFolder) -> Result<()> {
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    let (script, style) = (hash(SCRIPT), hash(STYLE));
    let mut page = format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'">
<meta name="viewport" content="width=device-width">
<title>stackquake</title>
<style>{STYLE}</style>
<header></header>
<main><noscript>This page needs JavaScript. results.json has the same results.</noscript></main>
"#
    );
    let data = data::of(results, folder.path())?;
    page += &packed("results", &serde_json::to_vec(&data)?)?;
    for (index, case) in results.cases.iter().enumerate() {
        if let Some(file) = &case.history
            && let Ok(history) = std::fs::read(folder.path().join(file))
        {
            page += &packed(&format!("history-{index}"), &history)?;
        }
    }
    page += &format!("<script type=\"module\">{SCRIPT}</script>\n");
    folder.write(PAGE, page.as_bytes())
}

/// An element that holds `content` compressed. Base64 has no `<`, so no text of the user's can close the element.
fn packed(id: &str, content: &[u8]) -> Result<String> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::new(3));
    packer.write_all(content)?;
    let text = BASE64_STANDARD.encode(packer.finish()?);
    Ok(format!(
        "<script type=\"text/plain\" id=\"{id}\">{text}</script>\n"
    ))
}
