//! The file of `--baseline`, which lists the findings that are known, and the gaps that are accepted.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;

use super::gap::Why;
use crate::check::Signature;
use crate::support::Problem;
use crate::support::yaml::{self, Fields, Node};

const FORMAT: u32 = 1;
const HEADING: &str = "\
# The findings that are known. `--accept` writes this file again: it keeps `reason` and `link`, and no comment.
";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub findings: Vec<Accepted>,
    /// The signatures of the accepted findings that the run shows to be gone.
    #[serde(default)]
    pub fixed: Vec<Signature>,
    #[serde(default)]
    pub(super) gaps: Vec<AcceptedGap>,
}

/// A program or a trial that reaches no verdict, which the user has accepted. As long as its `why` stays the same, it
/// does not make an exploration inconclusive.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AcceptedGap {
    pub name: String,
    pub why: Why,
    pub reason: String,
}

/// The entry of one known finding.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Accepted {
    pub(super) signature: Signature,
    pub(super) reason: Option<String>,
    pub(super) link: Option<String>,
    /// The cases that showed the finding. The finding is fixed only once they have all run without it.
    pub(super) cases: Vec<String>,
}

impl Baseline {
    /// Parses the YAML of a baseline file. `name` names the file in errors. An empty text is an empty baseline.
    pub fn parse(name: &str, text: &str) -> Result<Self, Problem> {
        let root = yaml::parse_long(name, text)?;
        refuse_newer_format(&root)?;
        let fields = root.fields("a baseline", &["format", "findings", "gaps"])?;
        // Comments alone, or keys that start with `x-`, would otherwise pass for a baseline with no findings.
        if fields.get("findings").is_none() && !text.trim().is_empty() {
            return Err(Problem::new(format!(
                "{name} is not a baseline, since it has no `findings`"
            ))
            .hint("name another file, or add `findings: []` to this one"));
        }
        let mut baseline = Self::default();
        if let Some(findings) = fields.get("findings") {
            for node in findings.one_or_many() {
                baseline.findings.push(read_finding(node)?);
            }
        }
        if let Some(gaps) = fields.get("gaps") {
            for node in gaps.one_or_many() {
                baseline.gaps.push(read_gap(node)?);
            }
        }
        Ok(baseline)
    }

    pub(super) fn accepts_gap(&self, name: &str, why: Why) -> bool {
        self.gaps
            .iter()
            .any(|gap| gap.name == name && gap.why == why)
    }

    /// The text of the baseline's file. It is sorted, with a line for each value, so that a change reads well in a review.
    pub fn text(&self) -> String {
        let mut text = format!("{HEADING}format: {FORMAT}\n");
        if self.findings.is_empty() {
            text += "findings: []\n";
        } else {
            text += "findings:\n";
        }
        for entry in self.findings.iter().sorted_by_key(|entry| &entry.signature) {
            text += &finding_text(entry);
        }
        if !self.gaps.is_empty() {
            text += "gaps:\n";
        }
        for gap in self.gaps.iter().sorted_by_key(|gap| &gap.name) {
            text += &format!("  - {}", yaml::block(&json!(gap), 4).trim_start());
        }
        text
    }
}

/// An accepted finding as an item of the file's `findings`.
fn finding_text(entry: &Accepted) -> String {
    let keys = json!({
        "signature": entry.signature,
        "reason": entry.reason.as_deref().unwrap_or_default(),
        "link": entry.link.as_deref().unwrap_or_default(),
    });
    let keys = yaml::block(&keys, 4);
    let cases = yaml::block(&json!(entry.cases), 6);
    format!("  - {}    cases:\n{cases}", keys.trim_start())
}

/// Refuses a file that a later release wrote. This comes before the check of the keys, since such a file may have new ones.
fn refuse_newer_format(root: &Node) -> Result<(), Problem> {
    for (key, value) in root.entries()? {
        if key.key() == "format" && value.whole(1)? > FORMAT {
            let problem = value.problem(format!("this release reads baseline format {FORMAT}"));
            return Err(problem.hint("upgrade stackquake"));
        }
    }
    Ok(())
}

/// Reads a text whose key may be absent, or may have no value.
fn optional_text(fields: &Fields<'_>, name: &str) -> Result<Option<String>, Problem> {
    match fields.get(name) {
        Some(node) if !node.is_null() => Ok(Some(node.string()?)),
        _ => Ok(None),
    }
}

/// Reads one item of `gaps`. Refuses a `why` that another run might not repeat, such as `over-budget`.
fn read_gap(node: &Node) -> Result<AcceptedGap, Problem> {
    let fields = node.fields("a baseline's gap", &["name", "why", "reason"])?;
    let given = fields.need("why")?;
    let word = given.string()?;
    let lasting = Why::VARIANTS
        .iter()
        .copied()
        .filter(|why| why.is_lasting())
        .collect_vec();
    let Some(why) = lasting.iter().find(|why| why.to_string() == word) else {
        let choices = lasting.iter().map(ToString::to_string).collect_vec();
        return Err(given
            .problem(format!("`{word}` is not a reason that can be accepted"))
            .suggest(&word, &choices));
    };
    let reason = optional_text(&fields, "reason")?;
    Ok(AcceptedGap {
        name: fields.need("name")?.string()?,
        why: *why,
        reason: reason.unwrap_or_default(),
    })
}

fn read_finding(node: &Node) -> Result<Accepted, Problem> {
    let fields = node.fields(
        "a baseline's finding",
        &["signature", "reason", "link", "cases"],
    )?;
    let mut cases = fields.read("cases", Node::strings)?.unwrap_or_default();
    cases.sort();
    Ok(Accepted {
        signature: Signature(fields.need("signature")?.string()?),
        reason: optional_text(&fields, "reason")?,
        link: optional_text(&fields, "link")?,
        cases,
    })
}
