//! `report.html`: one file that holds the results, every history, and the script that draws them.

use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::check::Verdict;
use crate::report::words::word_all;
use crate::results::{CaseResult, Results};
use crate::support::OwnedFolder;

pub const PAGE: &str = "report.html";

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("parts.js"),
    include_str!("grid.js"),
    include_str!("overview.js"),
    include_str!("timeline.js"),
    include_str!("case.js"),
    include_str!("main.js"),
);

/// Writes `report.html` into `folder`, with the results and the histories that are saved there. Each history is
/// compressed, and the page unpacks it only when its case is opened.
pub fn save(results: &Results, folder: &OwnedFolder) -> Result<()> {
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    let (script, style) = (hash(SCRIPT), hash(STYLE));
    let mut data = serde_json::to_value(results.stored())?;
    word_all(&mut data);
    // The page shows the ledger's sums. A line for each of the gaps could be most of the file.
    if let Some(exploration) = data["explore"].as_object_mut() {
        exploration.retain(|name, _| !["gaps", "not_tried"].contains(&name.as_str()));
    }
    let needs_attention = |case: &CaseResult| {
        results.is_listed(case)
            && matches!(
                case.judgement.verdict,
                Verdict::Fail | Verdict::Inconclusive
            )
    };
    data["attention"] = results.cases.iter().positions(needs_attention).collect();
    // Escape every `<`, so that no text in the results can close the `<script>` element.
    let data = data.to_string().replace('<', r"\u003c");
    let mut page = format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'">
<meta name="viewport" content="width=device-width">
<title>stackquake</title>
<style>{STYLE}</style>
<main><noscript>This page needs JavaScript. results.json has the same results.</noscript></main>
<script type="application/json" id="results">{data}</script>
"#
    );
    for (index, case) in results.cases.iter().enumerate() {
        let Some(history) = case
            .history
            .as_ref()
            .and_then(|file| std::fs::read(folder.path().join(file)).ok())
        else {
            continue;
        };
        let mut packer = GzEncoder::new(Vec::new(), Compression::new(3));
        packer.write_all(&history)?;
        let packed = BASE64_STANDARD.encode(packer.finish()?);
        page += &format!("<script type=\"text/plain\" id=\"history-{index}\">{packed}</script>\n");
    }
    page += &format!("<script>{SCRIPT}</script>\n");
    folder.write(PAGE, page.as_bytes())
}
