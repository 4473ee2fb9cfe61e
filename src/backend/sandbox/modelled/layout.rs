//! What each operation of a service does, and to which kind of object, going by its name and its siblings.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use super::corrections::{self, Section};
use super::names::{core, stem};
use crate::api::aws::AwsOperation;
use crate::api::{ApiOperation, Direction};
use crate::vocabulary::verb_and_noun;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Verb {
    Create,
    /// Sets something that may or may not exist yet.
    Put,
    Update,
    Delete,
    Read,
    Tag,
    Untag,
    ListTags,
    Start,
    Stop,
    /// Nothing that a store of objects can do, such as invoking a function.
    Other,
}

/// These make or break a link between objects, which is an object of its own.
const LINKING: [&str; 4] = ["Associate", "Attach", "Detach", "Disassociate"];
const LINK: &str = "association";

#[derive(Clone, Debug)]
pub(super) struct Meaning {
    pub verb: Verb,
    /// The stem of the kind of object.
    pub kind: String,
    /// The kind as the operation spells it.
    pub noun: String,
}

#[derive(Default)]
pub(super) struct Layout {
    meanings: HashMap<String, Meaning>,
    /// By verb and kind, the stems of the members that such operations take.
    inputs: HashMap<(Verb, String), HashSet<String>>,
    /// By kind, the stems of the members that its reads and deletes require.
    addresses: HashMap<String, HashSet<String>>,
}

impl Layout {
    pub fn of(operation: &AwsOperation) -> Arc<Self> {
        static KNOWN: LazyLock<Mutex<HashMap<String, Arc<Layout>>>> = LazyLock::new(Mutex::default);
        KNOWN
            .lock()
            .entry(operation.service().into())
            .or_insert_with(|| Self::work_out(operation).into())
            .clone()
    }

    pub fn meaning(&self, operation: &AwsOperation) -> &Meaning {
        &self.meanings[operation.name()]
    }

    pub fn has(&self, verb: Verb, kind: &str) -> bool {
        self.inputs.contains_key(&(verb, kind.into()))
    }

    /// Whether a caller can give the member a value. If none has, the sandbox must not make one up.
    pub fn is_settable(&self, kind: &str, member: &str) -> bool {
        let inputs = [Verb::Create, Verb::Put].map(|verb| self.inputs.get(&(verb, kind.into())));
        inputs
            .into_iter()
            .flatten()
            .any(|members| members.contains(member))
    }

    /// The members by which reads and deletes find an object of this kind.
    pub fn address(&self, kind: &str) -> Option<&HashSet<String>> {
        self.addresses
            .get(kind)
            .filter(|members| !members.is_empty())
    }

    fn work_out(any: &AwsOperation) -> Self {
        let named: Vec<_> = any
            .siblings()
            .map(|operation| (by_name(&operation), operation))
            .collect();
        let kinds = |verb| -> HashSet<&str> {
            named
                .iter()
                .filter(|(it, _)| it.verb == verb)
                .map(|(it, _)| it.kind.as_str())
                .collect()
        };
        let (created, deleted, put) = (kinds(Verb::Create), kinds(Verb::Delete), kinds(Verb::Put));
        let mut layout = Self::default();
        for (meaning, operation) in &named {
            let corrected = correction(operation);
            let meaning = corrected.unwrap_or_else(|| {
                among_siblings(meaning.clone(), operation, &created, &deleted, &put)
            });
            let input = operation.shape(Direction::Input);
            let members = input.fields().map(|(name, _)| stem(name));
            layout
                .inputs
                .entry((meaning.verb, meaning.kind.clone()))
                .or_default()
                .extend(members);
            if matches!(meaning.verb, Verb::Read | Verb::Delete) {
                let required = input.shape.required.iter().map(|name| stem(name));
                layout
                    .addresses
                    .entry(meaning.kind.clone())
                    .or_default()
                    .extend(required);
            }
            layout.meanings.insert(operation.name().into(), meaning);
        }
        layout
    }
}

fn correction(operation: &AwsOperation) -> Option<Meaning> {
    let row = corrections::find(Section::Meanings, operation.service(), operation.name())?;
    let (verb, noun) = row.as_str()?.split_once(' ')?;
    Some(Meaning {
        verb: verb.parse().ok()?,
        kind: stem(noun),
        noun: noun.into(),
    })
}

/// What the store does for a write whose name starts with this word.
fn store_verb(word: &str) -> Verb {
    use crate::vocabulary::Verb as Word;
    match Word::of(word) {
        Word::Make | Word::Register | Word::Add => Verb::Create,
        Word::Put | Word::Set => Verb::Put,
        Word::Update | Word::Configure => Verb::Update,
        Word::Delete | Word::Detach | Word::Reset => Verb::Delete,
        Word::Start => Verb::Start,
        Word::Stop | Word::Cancel => Verb::Stop,
        Word::Submit | Word::Operate | Word::Unknown => Verb::Other,
    }
}

fn by_name(operation: &AwsOperation) -> Meaning {
    let name = operation.name();
    let (word, noun) = verb_and_noun(
        ["Batch", "Admin"]
            .iter()
            .find_map(|it| name.strip_prefix(it))
            .unwrap_or(name),
    );
    let is_preposition = |at: &usize| {
        ["To", "From", "With", "For", "By", "Of", "In", "On"]
            .contains(&verb_and_noun(&noun[*at..]).0)
    };
    let noun = &noun[..(1..noun.len()).find(is_preposition).unwrap_or(noun.len())];
    let verb = if operation.is_read() {
        Verb::Read
    } else {
        store_verb(word)
    };
    let verb = match (word, verb) {
        ("Tag", _) => Verb::Tag,
        ("Untag", _) => Verb::Untag,
        _ if !noun.ends_with("Tags") => verb,
        (_, Verb::Read) => Verb::ListTags,
        (_, Verb::Delete) => Verb::Untag,
        _ => Verb::Tag,
    };
    let linked = ["Associated", "Attached"]
        .iter()
        .find_map(|word| noun.strip_prefix(word));
    let kind = stem(linked.unwrap_or(noun));
    let link = if linked.is_some() || LINKING.contains(&word) {
        LINK
    } else {
        ""
    };
    Meaning {
        verb,
        kind: kind + link,
        noun: noun.into(),
    }
}

/// Settles what a name alone leaves open, by the kinds that the service creates, deletes and puts.
fn among_siblings(
    mut meaning: Meaning,
    operation: &AwsOperation,
    created: &HashSet<&str>,
    deleted: &HashSet<&str>,
    put: &HashSet<&str>,
) -> Meaning {
    let (word, kind) = (verb_and_noun(operation.name()).0, meaning.kind.clone());
    let is_created = created.contains(kind.as_str());
    match meaning.verb {
        // `CreateEnvironmentEC2` makes what `DeleteEnvironment` deletes.
        Verb::Create if !deleted.contains(kind.as_str()) => {
            let unpaired = deleted
                .iter()
                .filter(|it| it.len() > 2 && !created.contains(**it) && !put.contains(**it));
            let alike = unpaired.filter(|it| kind.contains(**it) || it.ends_with(&kind));
            meaning.kind = alike
                .max_by_key(|it| (it.len(), **it))
                .map_or(kind.clone(), |it| (*it).into());
        }
        Verb::Update if !is_created && !deleted.contains(kind.as_str()) => meaning.verb = Verb::Put,
        Verb::Delete if is_created && word == "Reset" => meaning.verb = Verb::Start,
        Verb::Start if !is_created => {
            meaning.verb = if word == "Start" {
                Verb::Create
            } else {
                Verb::Put
            }
        }
        Verb::Stop if !is_created => meaning.verb = Verb::Delete,
        Verb::Read
            if !is_created && !put.contains(kind.as_str()) && !deleted.contains(kind.as_str()) =>
        {
            let linked = kind.strip_suffix("attachment").unwrap_or(&kind).to_owned() + LINK;
            let summarised = ["summary", "detail", "info"]
                .iter()
                .any(|it| kind.ends_with(it))
                .then(|| core(&kind));
            let mut others = [Some(linked), summarised].into_iter().flatten();
            meaning.kind = others
                .find(|it| created.contains(it.as_str()))
                .unwrap_or(kind);
        }
        _ => {}
    }
    meaning
}
