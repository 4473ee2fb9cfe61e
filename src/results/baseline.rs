//! The file of `--baseline`, which lists the findings that are known.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::check::Signature;
use crate::support::yaml::{self, Node};
use crate::support::{Problem, write_whole};

const FORMAT: u32 = 1;
const HEADING: &str = "\
# The findings that are known. `--accept` writes this file again: it keeps `reason` and `link`, and no comment.
";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub findings: Vec<Accepted>,
    /// Those of them that the run shows to be gone.
    #[serde(default)]
    pub fixed: Vec<Signature>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Accepted {
    pub(super) signature: Signature,
    reason: Option<String>,
    link: Option<String>,
    /// The cases that showed it. It is fixed only once they have all run without it.
    pub(super) cases: Vec<String>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        if !path.exists() {
            return Err(Problem::new(format!("there is no baseline {}", path.display()))
                .hint("add --accept, to write it from this run"));
        }
        let root = yaml::read(path)?;
        let format = root.entries()?.iter().find(|(key, _)| key.key() == "format").map(|(_, format)| format);
        if let Some(format) = format
            && format.whole(1)? > FORMAT
        {
            return Err(format
                .problem(format!("this release reads baseline format {FORMAT}"))
                .hint("upgrade stackquake"));
        }
        let fields = root.fields("a baseline", &["format", "findings"])?;
        let findings =
            fields.get("findings").into_iter().flat_map(Node::one_or_many).map(accepted).try_collect()?;
        Ok(Self { findings, fixed: Vec::new() })
    }

    /// The file is sorted, with a line for each value, so that a change to it reads well in a review.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut text = format!(
            "{HEADING}format: {FORMAT}\nfindings:{}\n",
            if self.findings.is_empty() { " []" } else { "" }
        );
        for Accepted { signature, reason, link, cases } in
            self.findings.iter().sorted_by_key(|it| &it.signature)
        {
            let keys = json!({ "signature": signature, "reason": reason.as_deref().unwrap_or_default(), "link": link.as_deref().unwrap_or_default() });
            text += &format!(
                "  - {}    cases:\n{}",
                yaml::block(&keys, 4).trim_start(),
                yaml::block(&json!(cases), 6)
            );
        }
        write_whole(path, text.as_bytes())
    }
}

fn accepted(node: &Node) -> Result<Accepted, Problem> {
    let fields = node.fields("a baseline's finding", &["signature", "reason", "link", "cases"])?;
    let text = |name| fields.get(name).filter(|node| !node.is_null()).map(Node::string).transpose();
    let cases = fields.read("cases", Node::strings)?.into_iter().flatten().sorted().collect();
    Ok(Accepted {
        signature: Signature(fields.need("signature")?.string()?),
        reason: text("reason")?,
        link: text("link")?,
        cases,
    })
}
