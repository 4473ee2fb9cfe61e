//! How an object whose key AWS chooses is found when the answer to its create is lost: by its name, by the run's
//! tag, or by the other objects that it was made with.

use itertools::Itertools;
use serde_json::{Value, json};

use super::log::Seen;
use super::params::Templates;
use crate::api::Call;
use crate::backend::aws::rules::{kind_of, stem};
use crate::backend::aws::tag;
use crate::catalog::infer::KeyPart;
use crate::catalog::infer::path::{Path, exact, flattened, last_name, nodes, through_lists};
use crate::support::{leaves, plain_text};

/// The endings of the parameters by which a caller names an object.
const NAMING: [&str; 8] = [
    "name",
    "famil",
    "alia",
    "identifier",
    "title",
    "domain",
    "callerreference",
    "creationtoken",
];

/// A value of the create's request that a listing may show.
struct Mark {
    placeholder: String,
    member: String,
    value: String,
    /// It is the object's own name. A listing that is asked for one may also give those that only start with it.
    is_name: bool,
}

/// Adds `found`, `named` and `tagging` to an entry. `log` ends with its create, and `object` is what its read gave.
pub(super) fn add(
    entry: &mut Value,
    log: &[Seen],
    templates: &Templates<'_>,
    object: Option<&Value>,
) {
    let Some((create, earlier)) = log.split_last() else {
        return;
    };
    if templates
        .parts
        .iter()
        .all(|part| part.source.starts_with("request"))
    {
        return;
    }
    let all = nodes(&create.call.params)
        .into_iter()
        .filter(|(path, _)| path.len() <= 3);
    let kind = kind_of(&*create.call.operation);
    let is_name = |member: &str| {
        NAMING.iter().any(|ending| {
            member.strip_suffix(ending).is_some_and(|word| {
                kind.contains(word)
                    || ["display", "friendly"].contains(&word)
                    || !["name", "identifier"].contains(ending)
            })
        })
    };
    let mark = |(path, value): (Path<'_>, &Value)| {
        let (member, value) = (
            stem(last_name(&path)),
            value.as_str().filter(|text| !text.is_empty())?.into(),
        );
        Some(Mark {
            placeholder: format!("{{{{ request.{} }}}}", exact(&path)),
            is_name: is_name(&member) && path.len() <= 2,
            member,
            value,
        })
    };
    let marks = all.filter_map(mark).collect_vec();
    let is_other = |mark: &&Mark| {
        !mark.is_name
            && earlier.iter().any(|it| {
                !it.call.operation.is_read()
                    && mark.value.len() > 5
                    && leaves(&it.exchange()).contains(&mark.value.as_str())
            })
            && ["id", "arn", "name", "url"]
                .iter()
                .any(|it| mark.member.ends_with(it))
    };
    let (names, others) = (
        marks.iter().filter(|it| it.is_name).collect_vec(),
        marks.iter().filter(is_other).collect_vec(),
    );
    let listings = create
        .reads()
        .filter_map(|(call, output)| Listing::of(call, output, &templates.parts, &marks))
        .collect_vec();
    let by_name = listings
        .iter()
        .find_map(|it| Some((it, names.iter().find_map(|name| it.condition(name))?)));
    entry["named"] = by_name.is_some().into();
    let by_others = || {
        let conditions = |it: &Listing<'_>| {
            others
                .iter()
                .filter_map(|mark| it.condition(mark))
                .collect_vec()
        };
        listings
            .iter()
            .map(|it| (it, conditions(it)))
            .filter(|(_, conditions)| !conditions.is_empty())
            .max_by_key(|(it, conditions)| {
                conditions.len() + it.params.to_string().matches("{{").count()
            })
    };
    if let Some((listing, conditions)) = by_name
        .as_ref()
        .map(|(it, name)| (*it, vec![name.clone()]))
        .or_else(by_others)
    {
        entry["created"]["found"] = listing.search(
            &conditions,
            entry["read"]
                .get("missing")
                .filter(|_| entry["read"]["call"] == listing.call.operation.call()),
        );
    }
    if let ([part], Some(add), None) = (&templates.parts[..], &create.tag, by_name) {
        let is_shown = |value: &Value| tag::of(value).is_some();
        let read = create
            .reads()
            .find(|(call, output)| is_shown(output) && leaves(&call.params) == [&part.value]);
        let list = listings
            .iter()
            .find(|it| it.base.ends_with("[]") && leaves(&it.params).is_empty());
        let Some(list) = list.filter(|_| object.is_some_and(is_shown) || read.is_some()) else {
            return;
        };
        entry["tagging"] = json!({ "add": add, "list": { "call": list.call.operation.call(), "at": format!("map(&{}, {} || `[]`)", list.key[0], list.base) } });
        if let Some((call, _)) = read.filter(|_| !object.is_some_and(is_shown)) {
            let params: Value = serde_json::from_str(
                &call
                    .params
                    .to_string()
                    .replace(&part.value, &part.placeholder()),
            )
            .unwrap_or_default();
            entry["tagging"]["read"] = json!({ "call": call.operation.call(), "params": params });
        }
    }
}

/// A read that needs only the create's request, and has the object's key in its answer.
struct Listing<'a> {
    call: &'a Call,
    params: Value,
    /// The expression for all the items, and the object's own item.
    base: String,
    item: &'a Value,
    /// For each part of the key, its expression in an item.
    key: Vec<String>,
}

impl<'a> Listing<'a> {
    fn of(call: &'a Call, output: &'a Value, parts: &[KeyPart], marks: &[Mark]) -> Option<Self> {
        let mut params = call.params.clone();
        for (member, value) in params
            .as_object_mut()?
            .into_iter()
            .filter(|(_, value)| !value.is_number())
        {
            let same = marks.iter().filter(|mark| *value == mark.value);
            *value = same
                .min_by_key(|mark| mark.member != stem(member))?
                .placeholder
                .clone()
                .into();
        }
        let is_requested =
            |part: &KeyPart| part.source.starts_with("request") && !part.source.contains('"');
        let (anchor, all) = (
            parts.iter().find(|part| !is_requested(part))?,
            nodes(output),
        );
        let (path, _) = all
            .iter()
            .find(|(_, value)| expression("@".into(), value, &anchor.value).is_some())?;
        let holder = if through_lists(path) > 0 {
            &path[..through_lists(path)]
        } else {
            &path[..path.len() - 1]
        };
        let item = all
            .iter()
            .find(|(path, _)| path == holder)
            .map_or(output, |(_, item)| item);
        let base = if through_lists(path) > 0 {
            flattened(holder)
        } else {
            format!("[{}]", flattened(holder))
        };
        let key = |part: &KeyPart| {
            if is_requested(part) {
                Some(format!("'{{{{ {} }}}}'", part.source))
            } else {
                within(item, &part.value)
            }
        };
        Some(Self {
            call,
            params,
            base,
            item,
            key: parts.iter().map(key).collect::<Option<_>>()?,
        })
    }

    /// What must hold of an item for it to have the mark. It is empty if the listing was asked for that mark.
    fn condition(&self, mark: &Mark) -> Option<String> {
        let is_asked = (!mark.is_name || !self.base.ends_with("[]"))
            && self.params.to_string().contains(&mark.placeholder);
        let own = nodes(self.item)
            .into_iter()
            .find(|(path, value)| **value == mark.value && stem(last_name(path)) == mark.member);
        let at = own
            .map(|(path, _)| exact(&path))
            .or_else(|| within(self.item, &mark.value));
        at.map(|at| format!("{at} == '{}'", mark.placeholder))
            .or(is_asked.then(String::new))
    }

    fn search(&self, conditions: &[String], missing: Option<&Value>) -> Value {
        let conditions = conditions.iter().filter(|it| !it.is_empty()).join(" && ");
        let filter = if conditions.is_empty() {
            "*".into()
        } else {
            format!("?{conditions}")
        };
        let mut search = json!({ "call": self.call.operation.call(), "params": self.params, "at": format!("{} | [{filter}].[{}]", self.base, self.key.join(", ")) });
        missing
            .into_iter()
            .for_each(|codes| search["missing"] = codes.clone());
        search
    }
}

/// The expression for a text in an item.
fn within(item: &Value, text: &str) -> Option<String> {
    let all = [(Path::new(), item)].into_iter().chain(nodes(item));
    all.filter_map(|(path, value)| expression(exact(&path), value, text))
        .min_by_key(|it| it.starts_with("split("))
}

/// The same for one value, which may be the text itself or an ARN with the text as a segment.
fn expression(path: String, value: &Value, text: &str) -> Option<String> {
    if plain_text(value) == text {
        return Some(path);
    }
    let whole = value.as_str()?;
    let segment = ['/', ':'].into_iter().find_map(|separator| {
        let from_end = whole
            .rsplit(separator)
            .position(|segment| segment == text)?;
        Some(format!("split({path}, '{separator}')[-{}]", from_end + 1))
    });
    // An ARN may end in a name and a revision.
    let is_revised = whole.rsplit('/').next()?.split(':').next() == Some(text);
    segment.or(is_revised.then(|| format!("split(split({path}, '/')[-1], ':')[0]")))
}
