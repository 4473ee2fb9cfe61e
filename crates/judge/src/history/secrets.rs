//! What a case knows of its secrets, and of what is public. `docs/secrets.md` describes how this knowledge is used.
//!
//! A *token* is a run of letters and digits. A *piece* is a text from which the program puts a secret together. A
//! *suspect* is a token that may be part of a secret which is not known as a whole. A text is *unfollowed* if its use
//! in the program could not be traced. A *stand-in* is the digest that is stored in the place of a secret.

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

/// The random end of an object's name is taken to have at most this many characters.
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
    /// The texts whose use in the program could not be traced. Such a text is public once a state has it unmarked.
    pub unfollowed: Vec<String>,
    /// A secret is read from a file, a data source or an ephemeral resource, so its value may never be seen.
    pub has_unseen_secret: bool,
    /// The program may make a secret that only a state would mark.
    pub may_make_secrets: bool,
    /// The sources may spell out a secret, so no report quotes them.
    pub may_spell_secret: bool,
}

/// Collects what a running case learns of its secrets, and masks them in whatever is stored or shown.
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
    /// The real inputs that made-up values replaced. The case never got these inputs, but its texts are searched for
    /// them all the same.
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

    /// Notes a server's credential that no engine or provider is given. Texts are searched for it all the same.
    pub fn note_withheld(&self, credential: &str) {
        let mut knowledge = self.knowledge.lock();
        knowledge.known.add(credential);
        knowledge.replaced.insert(credential.to_owned());
    }

    /// Whether the case runs with made-up values.
    pub fn has_swap(&self) -> bool {
        self.knowledge.lock().made_up.secrets().next().is_some()
    }

    /// Notes a value that a sensitive variable has in this case.
    pub fn note_input(&self, value: &str) {
        let mut knowledge = self.knowledge.lock();
        knowledge.has_real_input |= !knowledge.made_up.has(value);
        knowledge.known.add(value);
    }

    /// Notes what the program's sources show to be public, secret or doubtful.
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
            knowledge.add_piece(piece);
        }
        knowledge.unfollowed.extend(facts.unfollowed);
        knowledge.has_unseen_secret |= facts.has_unseen_secret;
        knowledge.may_make_secrets |= facts.may_make_secrets;
        knowledge.may_spell_secret |= facts.may_spell_secret;
    }

    /// Notes the secrets that a state marks, and every text that its resources hold.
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

    /// Every secret that the case has met.
    pub fn known(&self) -> Vec<String> {
        let knowledge = self.knowledge.lock();
        knowledge.known.secrets().map(str::to_owned).collect()
    }

    /// Removes the digests from a text's stand-ins, so that `<secret 1f2e>` becomes `<secret>`. Digests differ from
    /// case to case, so the texts of two cases can be compared only without them.
    pub fn without_stand_ins(text: &str) -> String {
        static STAND_IN: LazyLock<Regex> = LazyLock::new(|| pattern("<(secret|hidden) [0-9a-f]+>"));
        STAND_IN.replace_all(text, "<$1>").into()
    }

    pub fn is_stand_in(text: &str) -> bool {
        text.starts_with("<secret ")
    }

    /// Whether a text holds a secret, made up or real, or a part of one.
    pub fn is_in(&self, text: &str) -> bool {
        self.knowledge.lock().has_secret_or_suspect(text)
    }

    /// Whether a text holds a secret that was not made up, or a part of one.
    pub fn is_real_one_in(&self, text: &str) -> bool {
        let knowledge = self.knowledge.lock();
        if knowledge.is_published && !knowledge.has_real_input {
            return false;
        }
        knowledge.has_secret_or_suspect(&knowledge.without_made_up(text))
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

    /// Makes the stored form of an attribute: a digest of `canonical` to compare, and `written`, masked, to show.
    pub fn attribute_value(&self, canonical: &Value, written: &Value) -> AttributeValue {
        let knowledge = self.knowledge.lock();
        let shown = if knowledge.knows_any_secret() {
            // `false` masks only the known secrets, and hides no other word.
            let censor = knowledge.censor(&self.key, false);
            censor.value(written).to_string()
        } else {
            written.to_string()
        };
        AttributeValue {
            digest: self.key.digest(&canonical.to_string()),
            shown,
        }
    }

    /// Learns what it can of the secrets from a finished history, and then calls `rewrite` with a censor for that
    /// history. `rewrite` gets no censor if the case has nothing to hide.
    pub(super) fn conclude(
        &self,
        history: &mut History,
        rewrite: impl FnOnce(&mut History, Option<&Censor<'_>>),
    ) {
        let knowledge = &mut *self.knowledge.lock();
        let keeps_only_public = knowledge.has_remaining_secret(history);
        if !keeps_only_public && !knowledge.knows_any_secret() {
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

    /// Notes a text from which the program puts a secret together. Its tokens that are not public become suspects.
    fn add_piece(&mut self, piece: String) {
        if self.made_up.has(&piece) {
            return;
        }
        let private_tokens: Vec<_> = tokens(&piece)
            .filter(|token| !self.known_tokens.is_public(token))
            .map(str::to_lowercase)
            .collect();
        // No token of a password such as `Admin@2024` would be hidden, so it is searched for as a whole.
        if private_tokens.is_empty() && is_spelt_as_password(&piece) {
            self.known.add(&piece);
        }
        self.suspects.extend(private_tokens);
        self.pieces.push(piece);
    }

    fn knows_any_secret(&self) -> bool {
        self.known.secrets().next().is_some()
    }

    /// Whether a text holds a known secret, or a token that may be a part of a secret.
    fn has_secret_or_suspect(&self, text: &str) -> bool {
        let places = self
            .known
            .find(text, TextKind::Value, &self.known_tokens.names);
        !places.is_empty() || self.has_suspect(text)
    }

    fn has_suspect(&self, text: &str) -> bool {
        !self.suspects.is_empty()
            && tokens(text).any(|token| self.suspects.contains(&token.to_lowercase()))
    }

    /// The text with a space in the place of each made-up value.
    fn without_made_up(&self, text: &str) -> String {
        let places = self
            .made_up
            .find(text, TextKind::Value, &self.known_tokens.names);
        let mut rest = text.to_owned();
        for place in places.into_iter().rev() {
            rest.replace_range(place, " ");
        }
        rest
    }

    /// Whether the case has, or may have, a secret that is not wholly made of made-up values and public words. If so,
    /// its history may keep only what is known to be public.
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
        for secret in self.known.secrets() {
            if self.replaced.contains(secret) {
                continue;
            }
            let rest = self.without_made_up(secret);
            if tokens(&rest).any(|token| !self.known_tokens.is_public(token)) {
                return true;
            }
        }
        false
    }

    /// Decides for each token of the case whether it is public. The order matters, since the first decision stands.
    fn sort_tokens(&mut self, history: &History) {
        for secret in self.known.secrets() {
            self.known_tokens.add_private(secret);
        }
        for piece in &self.pieces {
            self.known_tokens.add_private(piece);
        }

        let object_names = provenance::object_names(history);
        let mut saved_tokens = HashSet::new();
        for text in &self.in_state {
            saved_tokens.extend(tokens(text).map(str::to_lowercase));
        }
        saved_tokens.extend(object_names.iter().map(|token| token.to_lowercase()));
        self.sort_unfollowed_tokens(&saved_tokens);

        // Engines and providers end names with a few random characters. With a real input, these could be its hash.
        if !self.has_real_input {
            for token in object_names {
                if token.len() <= LONGEST_SUFFIX && !self.known_tokens.resembles_private(token) {
                    self.known_tokens.add_public(token);
                }
            }
        }
        provenance::trace_calls(history, &mut self.known_tokens);
        if self.has_unseen_secret {
            self.suspect_unsaved_tokens(history, &saved_tokens);
        }
    }

    /// Classifies the tokens of the texts whose use in the program could not be traced. A token that resembles a
    /// private one becomes a suspect, a token among `saved_tokens` becomes public, and any other becomes private.
    ///
    /// `saved_tokens` are the tokens, in lower case, that a state or an object's name holds.
    fn sort_unfollowed_tokens(&mut self, saved_tokens: &HashSet<String>) {
        let mut unsaved = Vec::new();
        for token in self.unfollowed.iter().flat_map(|text| tokens(text)) {
            if self.known_tokens.is_public(token) {
                continue;
            }
            if self.known_tokens.resembles_private(token) {
                self.suspects.insert(token.to_lowercase());
            } else if saved_tokens.contains(&token.to_lowercase()) {
                self.known_tokens.add_public(token);
            } else {
                unsaved.push(token);
            }
        }
        for token in unsaved {
            self.known_tokens.add_private(token);
        }
    }

    /// Suspects each token that was sent to the cloud, and that is neither public nor among `saved_tokens`.
    ///
    /// Such a token may be part of a write-only secret, which is sent and never saved, so no trial may be given the
    /// token.
    fn suspect_unsaved_tokens(&mut self, history: &History, saved_tokens: &HashSet<String>) {
        for text in history.ended_calls().flat_map(|call| leaves(&call.params)) {
            if Secrets::is_stand_in(text) {
                continue;
            }
            for token in tokens(text) {
                let lower = token.to_lowercase();
                if !self.known_tokens.is_public(token) && !saved_tokens.contains(&lower) {
                    self.suspects.insert(lower);
                }
            }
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
    for entry in &history.entries {
        if let Event::CallEnded(_) = entry.event
            && let Some(step) = entry.step
            && !saved.contains(&step)
        {
            return true;
        }
    }
    false
}
