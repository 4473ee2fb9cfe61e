//! The file of `--baseline`, which lists the findings that are known, and the gaps that are accepted.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;

use super::gap::Why;
use crate::check::Signature;
use crate::support::Problem;
use crate::support::yaml::{self, Node};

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
    #[serde(default)]
    pub(super) gaps: Vec<AcceptedGap>,
}

/// A program or a trial that reaches no verdict, and is not to make an exploration inconclusive for that reason.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AcceptedGap {
    pub name: String,
    pub why: Why,
    pub reason: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Accepted {
    pub(super) signature: Signature,
    pub(super) reason: Option<String>,
    pub(super) link: Option<String>,
    /// The cases that showed it. It is fixed only once they have all run without it.
    pub(super) cases: Vec<String>,
}

impl Baseline {
    pub fn parse(name: &str, text: &str) -> Result<Self, Problem> {
        let root = yaml::parse_long(name, text)?;
        let format = root
            .entries()?
            .iter()
            .find(|(key, _)| key.key() == "format")
            .map(|(_, format)| format);
        if let Some(format) = format
            && format.whole(1)? > FORMAT
        {
            return Err(format
                .problem(format!("this release reads baseline format {FORMAT}"))
                .hint("upgrade stackquake"));
        }
        let fields = root.fields("a baseline", &["format", "findings", "gaps"])?;
        // Comments alone, or keys that start with `x-`, would otherwise pass for a baseline with no findings.
        if fields.get("findings").is_none() && !text.trim().is_empty() {
            return Err(Problem::new(format!(
                "{name} is not a baseline, since it has no `findings`"
            ))
            .hint("name another file, or add `findings: []` to this one"));
        }
        let findings = fields
            .get("findings")
            .into_iter()
            .flat_map(Node::one_or_many)
            .map(accepted)
            .try_collect()?;
        let gaps = fields
            .get("gaps")
            .into_iter()
            .flat_map(Node::one_or_many)
            .map(accepted_gap)
            .try_collect()?;
        Ok(Self {
            findings,
            fixed: Vec::new(),
            gaps,
        })
    }

    pub(super) fn accepts_gap(&self, name: &str, why: Why) -> bool {
        self.gaps
            .iter()
            .any(|gap| gap.name == name && gap.why == why)
    }

    /// The file is sorted, with a line for each value, so that a change to it reads well in a review.
    pub fn text(&self) -> String {
        let mut text = format!(
            "{HEADING}format: {FORMAT}\nfindings:{}\n",
            if self.findings.is_empty() { " []" } else { "" }
        );
        for Accepted {
            signature,
            reason,
            link,
            cases,
        } in self.findings.iter().sorted_by_key(|it| &it.signature)
        {
            let keys = json!({ "signature": signature, "reason": reason.as_deref().unwrap_or_default(), "link": link.as_deref().unwrap_or_default() });
            text += &format!(
                "  - {}    cases:\n{}",
                yaml::block(&keys, 4).trim_start(),
                yaml::block(&json!(cases), 6)
            );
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

fn accepted_gap(node: &Node) -> Result<AcceptedGap, Problem> {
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
    let reason = fields
        .get("reason")
        .filter(|node| !node.is_null())
        .map(Node::string)
        .transpose()?;
    Ok(AcceptedGap {
        name: fields.need("name")?.string()?,
        why: *why,
        reason: reason.unwrap_or_default(),
    })
}

fn accepted(node: &Node) -> Result<Accepted, Problem> {
    let fields = node.fields(
        "a baseline's finding",
        &["signature", "reason", "link", "cases"],
    )?;
    let text = |name| {
        fields
            .get(name)
            .filter(|node| !node.is_null())
            .map(Node::string)
            .transpose()
    };
    let cases = fields
        .read("cases", Node::strings)?
        .into_iter()
        .flatten()
        .sorted()
        .collect();
    Ok(Accepted {
        signature: Signature(fields.need("signature")?.string()?),
        reason: text("reason")?,
        link: text("link")?,
        cases,
    })
}
