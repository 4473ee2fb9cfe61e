//! What a case knows of its secrets, and of what is public. `docs/secrets.md` describes how that is used.

use std::collections::HashSet;
use std::sync::LazyLock;

use parking_lot::Mutex;
use regex::Regex;
use serde_json::Value;

use super::censor::{Censor, DigestKey};
use super::event::{Event, History};
use super::known_tokens::KnownTokens;
use super::observation::AttributeValue;
use super::provenance;
use super::search::{Search, TextKind};
use super::words::{is_spelt_as_password, tokens};
use crate::model::State;
use crate::support::{leaves, pattern};

const LONGEST_SUFFIX: usize = 12;

/// What a reading of a program's sources and inputs shows, before the program runs.
#[derive(Default)]
pub struct SourceFacts {
    /// The names of types, blocks, attributes and variables.
    pub names: Vec<String>,
    /// The texts that the program uses openly.
    pub public: Vec<String>,
    /// The texts that are the whole value of something secret.
    pub secrets: Vec<String>,
    /// The texts from which a secret is put together.
    pub pieces: Vec<String>,
    /// The texts whose use could not be followed. One of them is public once a state has it openly.
    pub unfollowed: Vec<String>,
    /// A secret is read from a file, a data source or an ephemeral resource, so its value may never be seen.
    pub has_unseen_secret: bool,
    /// The program may make a secret that only a state would mark.
    pub may_make_secrets: bool,
    /// The sources may spell out a secret, so no report quotes them.
    pub may_spell_secret: bool,
}

pub struct Secrets {
    key: DigestKey,
    knowledge: Mutex<Knowledge>,
}

#[derive(Default)]
struct Knowledge {
    /// Every secret that the case has met, the made-up ones included.
    known: Search,
    /// The values that were made up in the place of sensitive inputs.
    made_up: Search,
    /// The inputs that they replaced. The case never had these, but is searched for them all the same.
    replaced: HashSet<String>,
    known_tokens: KnownTokens,
    /// Every text that a state has held.
    in_state: HashSet<String>,
    pieces: Vec<String>,
    unfollowed: Vec<String>,
    /// The tokens, in lower case, that may be a part of a secret which is not known as a whole.
    suspects: HashSet<String>,
    has_real_input: bool,
    has_unseen_secret: bool,
    may_make_secrets: bool,
    may_spell_secret: bool,
    /// The programs are published, and the cloud is not real, so nothing but a real input is anyone's secret.
    is_published: bool,
}

impl Default for Secrets {
    fn default() -> Self {
        Self {
            key: DigestKey::random(),
            knowledge: Mutex::default(),
        }
    }
}

impl Secrets {
    /// Notes a text that the harness made up, such as the case's prefix.
    pub fn note_name(&self, text: &str) {
        self.knowledge.lock().known_tokens.add_names(text);
    }

    /// Notes that the case's programs are published ones, and that it runs in no real account.
    pub fn note_published(&self) {
        self.knowledge.lock().is_published = true;
    }

    /// Notes that the case runs with a made-up value in the place of a real one.
    pub fn note_swap(&self, real: &str, made_up: &str) {
        let mut knowledge = self.knowledge.lock();
        knowledge.known.add(real);
        knowledge.known.add(made_up);
        knowledge.made_up.add(made_up);
        knowledge.replaced.insert(real.to_owned());
    }

    /// Whether the case runs with made-up values.
    pub fn has_swap(&self) -> bool {
        !self.knowledge.lock().replaced.is_empty()
    }

    /// Notes a value that a sensitive variable has in this case.
    pub fn note_input(&self, value: &str) {
        let mut knowledge = self.knowledge.lock();
        knowledge.has_real_input |= !knowledge.made_up.has(value);
        knowledge.known.add(value);
    }

    pub fn note_sources(&self, facts: SourceFacts) {
        let knowledge = &mut *self.knowledge.lock();
        for name in &facts.names {
            knowledge.known_tokens.add_names(name);
        }
        for text in &facts.public {
            knowledge.known_tokens.add_public(text);
        }
        for secret in &facts.secrets {
            knowledge.known.add(secret);
        }
        if knowledge.is_published {
            return;
        }
        for piece in facts.pieces {
            if knowledge.made_up.has(&piece) {
                continue;
            }
            let own: Vec<_> = tokens(&piece)
                .filter(|token| !knowledge.known_tokens.is_public(token))
                .collect();
            // No token of a password such as `Admin@2024` would be hidden, so it is searched for as a whole.
            if own.is_empty() && is_spelt_as_password(&piece) {
                knowledge.known.add(&piece);
            }
            knowledge
                .suspects
                .extend(own.into_iter().map(str::to_lowercase));
            knowledge.pieces.push(piece);
        }
        knowledge.unfollowed.extend(facts.unfollowed);
        knowledge.has_unseen_secret |= facts.has_unseen_secret;
        knowledge.may_make_secrets |= facts.may_make_secrets;
        knowledge.may_spell_secret |= facts.may_spell_secret;
    }

    pub fn note_state(&self, state: &State) {
        let mut knowledge = self.knowledge.lock();
        for secret in &state.secrets {
            knowledge.known.add(secret);
        }
        let texts = state
            .resources
            .iter()
            .flat_map(|resource| leaves(&resource.attributes));
        knowledge.in_state.extend(texts.map(str::to_owned));
    }

    /// Remembers a secret, and returns what is stored in its place.
    pub fn mask(&self, secret: &str) -> String {
        self.knowledge.lock().known.add(secret);
        self.key.stand_in(secret)
    }

    /// A text that is the same in every case, although each case has stand-ins of its own.
    pub fn without_stand_ins(text: &str) -> String {
        static STAND_IN: LazyLock<Regex> = LazyLock::new(|| pattern("<(secret|hidden) [0-9a-f]+>"));
        STAND_IN.replace_all(text, "<$1>").into()
    }

    pub fn is_stand_in(text: &str) -> bool {
        text.starts_with("<secret ")
    }

    /// Whether a text holds a secret, made up or real, or a part of one.
    pub fn is_in(&self, text: &str) -> bool {
        let knowledge = self.knowledge.lock();
        let found = knowledge
            .known
            .find(text, TextKind::Value, &knowledge.known_tokens.names);
        !found.is_empty() || knowledge.has_suspect(text)
    }

    /// Whether a text holds a secret that was not made up, or a part of one.
    pub fn is_real_one_in(&self, text: &str) -> bool {
        let knowledge = self.knowledge.lock();
        if knowledge.is_published && !knowledge.has_real_input {
            return false;
        }
        let rest = knowledge.without_made_up(text);
        let found = knowledge
            .known
            .find(&rest, TextKind::Value, &knowledge.known_tokens.names);
        !found.is_empty() || knowledge.has_suspect(&rest)
    }

    /// Whether a report may quote a source of the case.
    pub fn may_quote(&self, source: &str) -> bool {
        let may_spell_secret = self.knowledge.lock().may_spell_secret;
        !may_spell_secret && !self.is_real_one_in(source)
    }

    /// Masks the secrets that are known by now in a message.
    pub fn scrub(&self, text: &str) -> String {
        self.knowledge
            .lock()
            .censor(&self.key, false)
            .masked(text, TextKind::Prose)
    }

    /// `canonical` is what is compared, `written` what is shown.
    pub fn attribute_value(&self, canonical: &Value, written: &Value) -> AttributeValue {
        let knowledge = self.knowledge.lock();
        let shown = match knowledge.known.secrets().next() {
            Some(_) => knowledge
                .censor(&self.key, false)
                .value(written)
                .to_string(),
            None => written.to_string(),
        };
        AttributeValue {
            digest: self.key.digest(&canonical.to_string()),
            shown,
        }
    }

    /// Takes in all that a finished history shows, and lends out the censor for it. There is none if the case has
    /// nothing to keep out.
    pub(super) fn conclude(
        &self,
        history: &mut History,
        rewrite: impl FnOnce(&mut History, Option<&Censor<'_>>),
    ) {
        let knowledge = &mut *self.knowledge.lock();
        let keeps_only_public = knowledge.has_remaining_secret(history);
        if !keeps_only_public && knowledge.known.secrets().next().is_none() {
            return rewrite(history, None);
        }
        provenance::add_names(history, &mut knowledge.known_tokens);
        if keeps_only_public {
            knowledge.sort_tokens(history);
        }
        rewrite(
            history,
            Some(&knowledge.censor(&self.key, keeps_only_public)),
        );
    }
}

impl Knowledge {
    fn censor<'a>(&'a self, key: &'a DigestKey, keeps_only_public: bool) -> Censor<'a> {
        Censor {
            key,
            search: &self.known,
            known_tokens: &self.known_tokens,
            keeps_only_public,
        }
    }

    fn has_suspect(&self, text: &str) -> bool {
        !self.suspects.is_empty()
            && tokens(text).any(|token| self.suspects.contains(&token.to_lowercase()))
    }

    fn without_made_up(&self, text: &str) -> String {
        let mut rest = text.to_owned();
        for place in self
            .made_up
            .find(text, TextKind::Value, &self.known_tokens.names)
            .into_iter()
            .rev()
        {
            rest.replace_range(place, " ");
        }
        rest
    }

    /// Whether the case has a secret, or may have one, that is more than made-up values and public words.
    fn has_remaining_secret(&self, history: &History) -> bool {
        if self.has_real_input {
            return true;
        }
        if self.is_published {
            return false;
        }
        if self.has_unseen_secret || !self.suspects.is_empty() {
            return true;
        }
        if self.may_make_secrets && (!history.case.is_local() || has_unsaved_step(history)) {
            return true;
        }
        let mut met = self
            .known
            .secrets()
            .filter(|secret| !self.replaced.contains(*secret));
        met.any(|secret| {
            !tokens(&self.without_made_up(secret)).all(|token| self.known_tokens.is_public(token))
        })
    }

    /// Decides for each token of the case whether it is public. The order matters, since the first decision stands.
    fn sort_tokens(&mut self, history: &History) {
        for text in self
            .known
            .secrets()
            .chain(self.pieces.iter().map(String::as_str))
        {
            self.known_tokens.add_private(text);
        }
        let object_names = provenance::object_names(history);
        let in_state = self
            .in_state
            .iter()
            .flat_map(|text| tokens(text))
            .chain(object_names.iter().copied());
        let in_state: HashSet<String> = in_state.map(str::to_lowercase).collect();
        let mut unvouched = Vec::new();
        for token in self.unfollowed.iter().flat_map(|text| tokens(text)) {
            if self.known_tokens.is_public(token) {
                continue;
            }
            if self.known_tokens.resembles_private(token) {
                self.suspects.insert(token.to_lowercase());
            } else if in_state.contains(&token.to_lowercase()) {
                self.known_tokens.add_public(token);
            } else {
                unvouched.push(token);
            }
        }
        for token in unvouched {
            self.known_tokens.add_private(token);
        }
        // Engines and providers end names with a few random characters. With a real input, these could be its hash.
        for token in object_names {
            if !self.has_real_input
                && token.len() <= LONGEST_SUFFIX
                && !self.known_tokens.resembles_private(token)
            {
                self.known_tokens.add_public(token);
            }
        }
        provenance::trace_calls(history, &mut self.known_tokens);
        if self.has_unseen_secret {
            // A write-only value is sent and never saved, so a trial must not be given anything of that kind.
            let calls = history
                .entries
                .iter()
                .filter_map(|entry| entry.event.as_call());
            let sent = calls
                .flat_map(|call| leaves(&call.params))
                .filter(|text| !Secrets::is_stand_in(text));
            let unexplained = sent
                .flat_map(tokens)
                .filter(|token| !self.known_tokens.is_public(token));
            self.suspects.extend(
                unexplained
                    .map(str::to_lowercase)
                    .filter(|token| !in_state.contains(token)),
            );
        }
    }
}

/// Whether a command failed or was cut short, so that it may have sent a secret which no state ever marked.
fn has_unsaved_step(history: &History) -> bool {
    let mut saved = HashSet::new();
    for entry in &history.entries {
        match &entry.event {
            Event::StepEnded(outcome) if outcome.succeeded() => saved.extend(entry.step),
            Event::StepEnded(_) | Event::StateUnreadable { .. } => return true,
            _ => {}
        }
    }
    let mut calls = history
        .entries
        .iter()
        .filter(|entry| entry.event.as_call().is_some());
    calls.any(|call| call.step.is_some_and(|step| !saved.contains(&step)))
}
