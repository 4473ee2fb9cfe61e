//! Expands a contract, which is a file of clauses, into one case for each clause and subject.

use std::sync::LazyLock;

use regex::Regex;

use super::reader::{Reader, check_format};
use crate::model::schema;
use crate::support::Problem;
use crate::support::yaml::{self, Fields, Node};

/// This file name ending distinguishes a contract from a suite.
pub(super) const ENDING: &str = ".contract.yaml";
/// The keys of a subject that its cases do not take over as they are.
const OWN_KEYS: [&str; 5] = ["name", "contract", "with", "except", "known"];

static VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*with\.([\w-]+)\s*\}\}").expect("a valid pattern"));

/// The cases that an entry of `cases` stands for: itself, unless it names a contract.
pub(super) fn expand(node: &Node, reader: &Reader<'_>) -> Result<Vec<Node>, Problem> {
    if !node
        .entries()?
        .iter()
        .any(|(key, _)| key.key() == "contract")
    {
        return Ok(vec![node.clone()]);
    }
    let subject = schema::fields(node, "a contract's subject", "subject")?;
    subject.refuse(&["steps"], "comes from the contract")?;
    let root = open(subject.need("contract")?, reader)?;
    let contract = schema::fields(&root, "a contract", "contract")?;
    let takes: Vec<_> = contract
        .need("takes")?
        .entries()?
        .iter()
        .map(|(name, _)| name.key())
        .collect();
    let clauses = contract.need("clauses")?.list()?;
    let names = clauses.iter().map(|clause| {
        schema::fields(clause, "a clause", "case")?
            .need("name")?
            .text()
    });
    let names = names.collect::<Result<Vec<_>, _>>()?;

    let nothing = node.emptied();
    let given = |key| subject.get(key).unwrap_or(&nothing);
    let values = given("with").fields("`with`", &takes)?;
    let (except, known) = (
        given("except").fields("`except`", &names)?,
        given("known").fields("`known`", &names)?,
    );
    let (own_name, mut cases) = (subject.need("name")?, Vec::new());
    for (name, clause) in names.iter().copied().zip(clauses) {
        if let Some(reason) = except.get(name) {
            reason
                .text()
                .map_err(|problem| problem.hint("say why the clause does not apply"))?;
            known.refuse(&[name], "is excepted, so it finds nothing")?;
            continue;
        }
        let clause = clause.rewritten(&|scalar| fill(scalar, &takes, &values))?;
        let inherited = node
            .entries()?
            .iter()
            .filter(|(key, _)| !OWN_KEYS.contains(&key.key()));
        let mut entries: Vec<_> = clause.entries()?.iter().chain(inherited).cloned().collect();
        let key = |text: &str| own_name.with_text(text.to_owned());
        entries.push((key("name"), key(&format!("{}/{name}", own_name.text()?))));
        let of_clause = clause
            .entries()?
            .iter()
            .filter(|(key, _)| key.key() == "known")
            .map(|(_, value)| value);
        let all = of_clause
            .chain(known.get(name))
            .flat_map(Node::one_or_many)
            .cloned()
            .collect();
        entries.push((key("known"), node.with_items(all)));
        cases.push(node.with_entries(entries));
    }
    Ok(cases)
}

fn open(path: &Node, reader: &Reader<'_>) -> Result<Node, Problem> {
    if !path.text()?.ends_with(ENDING) {
        let problem = path.problem("this is not a contract");
        return Err(problem.hint(format!("name a file that ends in {ENDING}")));
    }
    let root = yaml::read(&reader.folder.join(path.text()?)).map_err(|problem| {
        if problem.place.is_some() {
            problem
        } else {
            problem.at(path.place())
        }
    })?;
    check_format(&root).map(|()| root)
}

/// A scalar that is one placeholder becomes the subject's own node, so that a mistake is shown there.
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
    Ok(if text == scalar.key() {
        scalar.clone()
    } else {
        scalar.with_text(text)
    })
}
