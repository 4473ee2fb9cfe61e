//! Expands a contract, which is a file of clauses, into one case for each clause and subject.
//!
//! A *subject* is an entry of a suite's `cases` that names a contract and supplies the program. The contract's `takes`
//! declares the values that its clauses need, and the subject's `with` gives them. The subject's `except` and `known`
//! are maps whose keys are the names of clauses.

use std::sync::LazyLock;

use regex::Regex;

use super::reader::{Reader, check_format, placed_at};
use crate::model::schema;
use crate::support::Problem;
use crate::support::yaml::{self, Fields, Node};

/// This file name ending distinguishes a contract from a suite.
pub(super) const ENDING: &str = ".contract.yaml";
/// The keys of a subject that its cases do not take over as they are.
const OWN_KEYS: [&str; 5] = ["name", "contract", "with", "except", "known"];

static VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*with\.([\w-]+)\s*\}\}").expect("a valid pattern"));

/// Expands an entry of `cases` that names a contract into one case for each clause that its `except` does not list. Any
/// other entry is returned as it is.
pub(super) fn expand(node: &Node, reader: &Reader<'_>) -> Result<Vec<Node>, Problem> {
    let entries = node.entries()?;
    if !entries.iter().any(|(key, _)| key.key() == "contract") {
        return Ok(vec![node.clone()]);
    }
    let subject = schema::fields(node, "a contract's subject", "subject")?;
    subject.refuse(&["steps"], "comes from the contract")?;
    let root = open(subject.need("contract")?, reader)?;
    let contract = schema::fields(&root, "a contract", "contract")?;
    let takes = contract.need("takes")?.entries()?;
    let takes: Vec<_> = takes.iter().map(|(name, _)| name.key()).collect();
    let clauses = contract.need("clauses")?.list()?;
    let mut names = Vec::new();
    for clause in clauses {
        let fields = schema::fields(clause, "a clause", "case")?;
        names.push(fields.need("name")?.text()?);
    }

    // A key that the subject lacks is read as an empty value at the subject's place.
    let nothing = node.emptied();
    let given = |key| subject.get(key).unwrap_or(&nothing);
    let values = given("with").fields("`with`", &takes)?;
    let except = given("except").fields("`except`", &names)?;
    let known = given("known").fields("`known`", &names)?;
    let subject_name = subject.need("name")?;
    let mut cases = Vec::new();
    for (name, clause) in names.iter().copied().zip(clauses) {
        // The reason is only for readers of the suite, but it must be there.
        if let Some(reason) = except.get(name) {
            reason
                .text()
                .map_err(|problem| problem.hint("say why the clause does not apply"))?;
            known.refuse(&[name], "is excepted, so it finds nothing")?;
            continue;
        }
        let clause = clause.rewritten(&|scalar| fill(scalar, &takes, &values))?;
        let case_name = subject_name.with_text(format!("{}/{name}", subject_name.text()?));
        cases.push(case_of(node, &clause, case_name, known.get(name))?);
    }
    Ok(cases)
}

/// Makes the case of one clause and one subject. The case has the keys of both, and the known findings of both.
fn case_of(
    subject: &Node,
    clause: &Node,
    name: Node,
    known_for_subject: Option<&Node>,
) -> Result<Node, Problem> {
    let mut entries = clause.entries()?.to_vec();
    for (key, value) in subject.entries()? {
        if !OWN_KEYS.contains(&key.key()) {
            entries.push((key.clone(), value.clone()));
        }
    }
    let mut known = Vec::new();
    for (key, value) in clause.entries()? {
        if key.key() == "known" {
            known.extend_from_slice(value.one_or_many());
        }
    }
    if let Some(more) = known_for_subject {
        known.extend_from_slice(more.one_or_many());
    }
    // `with_text` makes a new scalar at the same place in the file. These entries go last, so that they replace the
    // clause's own.
    let name_key = name.with_text("name".to_owned());
    let known_key = name.with_text("known".to_owned());
    entries.push((name_key, name));
    entries.push((known_key, subject.with_items(known)));
    Ok(subject.with_entries(entries))
}

/// Reads the contract that a subject names.
fn open(path: &Node, reader: &Reader<'_>) -> Result<Node, Problem> {
    if !path.text()?.ends_with(ENDING) {
        let problem = path.problem("this is not a contract");
        return Err(problem.hint(format!("name a file that ends in {ENDING}")));
    }
    let file = reader.folder.join(path.text()?);
    let root = yaml::read(&file).map_err(|problem| placed_at(path, problem))?;
    check_format(&root)?;
    Ok(root)
}

/// Puts the subject's values in the place of a scalar's `{{ with.NAME }}` placeholders.
///
/// A scalar that is one placeholder becomes the subject's own node, so that a mistake is shown there. Fails if a
/// placeholder's name is not in `takes`, or if the subject gives it no value.
fn fill(scalar: &Node, takes: &[&str], values: &Fields<'_>) -> Result<Node, Problem> {
    let mut text = scalar.key().to_owned();
    for found in VALUE.captures_iter(scalar.key()) {
        if !takes.contains(&&found[1]) {
            let problem = scalar.problem(format!("the contract takes no `{}`", &found[1]));
            return Err(problem.suggest(&found[1], takes));
        }
        let value = values.need(&found[1])?;
        if found[0] == *scalar.key() {
            return Ok(value.clone());
        }
        text = text.replace(&found[0], value.text()?);
    }
    if text == scalar.key() {
        return Ok(scalar.clone());
    }
    Ok(scalar.with_text(text))
}
