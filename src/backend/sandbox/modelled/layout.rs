//! What each operation of a service does, and to which kind of object, going by its name and its siblings.
//!
//! An operation's *siblings* are the operations of its service. A *stem* is a name in lower case and singular, and a
//! *kind* is the stem of the noun for a type of object. An operation's `Meaning` is its verb and its kind. A *link* is
//! the object that an `Attach` or an `Associate` makes. A kind's *address* is the set of members that its reads and
//! deletes require.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use super::corrections::{self, Section};
use super::names::{core, ends_with_any, stem};
use crate::api::aws::AwsOperation;
use crate::api::{ApiOperation, Direction};
use crate::vocabulary::{self, verb_and_noun};

/// What the store does for an operation.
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

/// The verbs that make or break a link between objects, which is an object of its own.
const LINKING: [&str; 4] = ["Associate", "Attach", "Detach", "Disassociate"];
/// The ending that the kind of every link is given.
pub(super) const LINK: &str = "association";
/// The words that end the noun in an operation's name, as `To` does in `AddUserToGroup`.
const PREPOSITIONS: [&str; 8] = ["To", "From", "With", "For", "By", "Of", "In", "On"];

/// What one operation does, and to which kind of object.
#[derive(Clone, Debug)]
pub(super) struct Meaning {
    pub verb: Verb,
    /// The stem of the kind of object.
    pub kind: String,
    /// The kind as the operation spells it.
    pub noun: String,
}

/// The meanings of all the operations of one service.
#[derive(Default)]
pub(super) struct Layout {
    meanings: HashMap<String, Meaning>,
    /// By verb and kind, the stems of the members that such operations take.
    inputs: HashMap<(Verb, String), HashSet<String>>,
    /// By kind, the stems of the members that its reads and deletes require.
    addresses: HashMap<String, HashSet<String>>,
    /// The stems of the members that any write takes, each without the endings that `core` strips.
    written: HashSet<String>,
}

impl Layout {
    /// The layout of the operation's service, which is worked out on first use.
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

    /// Whether the service has an operation with this verb for this kind of object.
    pub fn has(&self, verb: Verb, kind: &str) -> bool {
        self.inputs.contains_key(&(verb, kind.into()))
    }

    /// Whether a caller can give the member a value. If none has, the sandbox must not make one up.
    pub fn is_settable(&self, kind: &str, member: &str) -> bool {
        self.takes(Verb::Create, kind, member) || self.takes(Verb::Put, kind, member)
    }

    /// Whether some write of the service takes a member of this name, whatever ending packs it.
    pub fn is_ever_sent(&self, member: &str) -> bool {
        self.written.contains(&core(member))
    }

    fn takes(&self, verb: Verb, kind: &str, member: &str) -> bool {
        self.inputs
            .get(&(verb, kind.into()))
            .is_some_and(|members| members.contains(member))
    }

    /// The members by which reads and deletes find an object of this kind.
    pub fn address(&self, kind: &str) -> Option<&HashSet<String>> {
        self.addresses
            .get(kind)
            .filter(|members| !members.is_empty())
    }

    /// Builds the layout of a whole service. Each operation's meaning is guessed from its name, and then refined by the
    /// service's other operations, unless `corrections.yaml` gives the meaning.
    fn work_out(any_operation: &AwsOperation) -> Self {
        let operations: Vec<_> = any_operation.siblings().collect();
        let whole_nouns = whole_nouns(&operations);
        let guesses: Vec<_> = operations
            .iter()
            .map(|operation| meaning_of_name(operation, &whole_nouns))
            .collect();
        let written = WrittenKinds {
            created: kinds_with(Verb::Create, &guesses),
            deleted: kinds_with(Verb::Delete, &guesses),
            put: kinds_with(Verb::Put, &guesses),
        };
        let mut layout = Self::default();
        for (operation, guess) in operations.iter().zip(&guesses) {
            let meaning = corrected_meaning(operation)
                .unwrap_or_else(|| written.refine(guess.clone(), operation));
            layout.insert(operation, meaning);
        }
        layout
    }

    /// Records an operation's meaning and its inputs. For a read or a delete, also records the members that it
    /// requires.
    fn insert(&mut self, operation: &AwsOperation, meaning: Meaning) {
        let input = operation.shape(Direction::Input);
        let members = input.fields().map(|(name, _)| stem(name));
        self.inputs
            .entry((meaning.verb, meaning.kind.clone()))
            .or_default()
            .extend(members);
        if !operation.is_read() {
            let members = input.fields().map(|(name, _)| core(&stem(name)));
            self.written.extend(members);
        }
        if matches!(meaning.verb, Verb::Read | Verb::Delete) {
            let required = input.shape.required.iter().map(|name| stem(name));
            self.addresses
                .entry(meaning.kind.clone())
                .or_default()
                .extend(required);
        }
        self.meanings.insert(operation.name().into(), meaning);
    }
}

/// The meaning that `corrections.yaml` gives to an operation whose name misleads.
fn corrected_meaning(operation: &AwsOperation) -> Option<Meaning> {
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
    use vocabulary::Verb as Word;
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

/// The nouns that the service both creates and deletes. A preposition inside one, as in `HoursOfOperation`, is part of
/// the noun.
fn whole_nouns(operations: &[AwsOperation]) -> Vec<&str> {
    let names: HashSet<_> = operations.iter().map(AwsOperation::name).collect();
    let mut nouns = Vec::new();
    for name in &names {
        if let Some(noun) = name.strip_prefix("Create")
            && names.contains(format!("Delete{noun}").as_str())
        {
            nouns.push(noun);
        }
    }
    nouns
}

/// What an operation does, going by its name.
fn meaning_of_name(operation: &AwsOperation, whole_nouns: &[&str]) -> Meaning {
    let name = operation.name();
    let name = name
        .strip_prefix("Batch")
        .or_else(|| name.strip_prefix("Admin"))
        .unwrap_or(name);
    let (word, rest) = verb_and_noun(name);
    let noun = before_preposition(rest, whole_nouns);
    Meaning {
        verb: verb_of(operation, word, noun),
        kind: kind_of(word, noun),
        noun: noun.into(),
    }
}

/// The part of a CamelCase name before its first preposition, such as `User` for `UserToGroup`.
fn before_preposition<'a>(words: &'a str, whole_nouns: &[&str]) -> &'a str {
    let leading = whole_nouns.iter().filter(|noun| words.starts_with(**noun));
    let shortest = leading.map(|noun| noun.len()).max().unwrap_or(1);
    for index in shortest..words.len() {
        let (next_word, _) = verb_and_noun(&words[index..]);
        if PREPOSITIONS.contains(&next_word) {
            return &words[..index];
        }
    }
    words
}

/// The store's verb for an operation whose name has this first word and this noun.
fn verb_of(operation: &AwsOperation, word: &str, noun: &str) -> Verb {
    if word == "Tag" {
        return Verb::Tag;
    }
    if word == "Untag" {
        return Verb::Untag;
    }
    let verb = if operation.is_read() {
        Verb::Read
    } else {
        store_verb(word)
    };
    if !noun.ends_with("Tags") {
        return verb;
    }
    match verb {
        Verb::Read => Verb::ListTags,
        Verb::Delete => Verb::Untag,
        _ => Verb::Tag,
    }
}

/// The kind of object for a first word and a noun. `AttachPolicy` and `ListAttachedPolicies` are both about a link.
fn kind_of(word: &str, noun: &str) -> String {
    let linked = noun
        .strip_prefix("Associated")
        .or_else(|| noun.strip_prefix("Attached"));
    let kind = stem(linked.unwrap_or(noun));
    if linked.is_some() || LINKING.contains(&word) {
        kind + LINK
    } else {
        kind
    }
}

fn kinds_with(verb: Verb, meanings: &[Meaning]) -> HashSet<&str> {
    meanings
        .iter()
        .filter(|meaning| meaning.verb == verb)
        .map(|meaning| meaning.kind.as_str())
        .collect()
}

/// The kinds of object that a service creates, deletes and puts, going by the names of its operations.
struct WrittenKinds<'a> {
    created: HashSet<&'a str>,
    deleted: HashSet<&'a str>,
    put: HashSet<&'a str>,
}

impl WrittenKinds<'_> {
    /// Corrects a meaning that was guessed from one operation's name, using the service's other operations. For
    /// example, an update of a kind that nothing creates or deletes is really a put.
    fn refine(&self, mut meaning: Meaning, operation: &AwsOperation) -> Meaning {
        let (word, _) = verb_and_noun(operation.name());
        let is_created = self.created.contains(meaning.kind.as_str());
        let is_deleted = self.deleted.contains(meaning.kind.as_str());
        let is_put = self.put.contains(meaning.kind.as_str());
        match meaning.verb {
            Verb::Create if !is_deleted => {
                if let Some(kind) = self.deleted_as(&meaning.kind) {
                    meaning.kind = kind.into();
                }
            }
            Verb::Update if !is_created && !is_deleted => meaning.verb = Verb::Put,
            // Resetting an object that has a create of its own does not delete the object.
            Verb::Delete if is_created && word == "Reset" => meaning.verb = Verb::Start,
            // With no create for the kind, `StartJob` makes the job.
            Verb::Start if !is_created && word == "Start" => meaning.verb = Verb::Create,
            // With no create for the kind, enabling puts a setting, and disabling deletes the setting.
            Verb::Start if !is_created => meaning.verb = Verb::Put,
            Verb::Stop if !is_created => meaning.verb = Verb::Delete,
            Verb::Read if !is_created && !is_put && !is_deleted => {
                if let Some(kind) = self.created_as(&meaning.kind) {
                    meaning.kind = kind;
                }
            }
            _ => {}
        }
        meaning
    }

    /// The other name under which a created kind is deleted: `CreateEnvironmentEC2` makes what `DeleteEnvironment`
    /// deletes. Only a deleted kind that nothing creates or puts counts, and the longest name wins. `None` if there is
    /// no such kind.
    fn deleted_as(&self, created_kind: &str) -> Option<&str> {
        let mut alike = Vec::new();
        for &kind in &self.deleted {
            let is_paired = self.created.contains(kind) || self.put.contains(kind);
            let is_alike = created_kind.contains(kind) || kind.ends_with(created_kind);
            if kind.len() > 2 && !is_paired && is_alike {
                alike.push(kind);
            }
        }
        alike.into_iter().max_by_key(|&kind| (kind.len(), kind))
    }

    /// The other name under which a kind that is only read is created: as a link, or as the object that it summarises.
    fn created_as(&self, read_kind: &str) -> Option<String> {
        let linked = read_kind.strip_suffix("attachment").unwrap_or(read_kind);
        let link = format!("{linked}{LINK}");
        if self.created.contains(link.as_str()) {
            return Some(link);
        }
        let summarised = core(read_kind);
        let is_summary = ends_with_any(read_kind, &["summary", "detail", "info"]);
        if is_summary && self.created.contains(summarised.as_str()) {
            return Some(summarised);
        }
        None
    }
}
