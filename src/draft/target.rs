//! The target that `init` writes for a provider, from the provider's schema and the program's block for it.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::template::comment;
use crate::backend::Sightings;
use crate::model::{ProviderAddress, Version};
use crate::plugin::{Member, Members, Shape};
use crate::program::ProviderSettings;
use crate::support::{plain_text, template, yaml};
use crate::target::{Credential, ServerAddress, scheme_and_secret};
use crate::vocabulary::{address_rank, is_credential};

/// Where the program sets no credential, the provider's first setting with one of these endings is taken.
const LIKELIEST_CREDENTIALS: [&str; 3] = ["token", "key", "password"];
/// The address that a draft has until the user has put in the real one.
const SAMPLE_URL: &str = "http://127.0.0.1:8080";

pub struct TargetDraft {
    pub name: String,
    /// The target's `provider`, without the argument for the address. It is null if a built-in target supplies it.
    provider: Value,
    /// Each way in which the provider might take the address, as arguments, with the likeliest first.
    address_arguments: Vec<Value>,
    pub address: Option<ServerAddress>,
    pub credentials: Vec<Credential>,
    headers: IndexMap<String, String>,
    ready: Option<String>,
    /// What the user still has to fill in or do.
    pub left: Vec<String>,
}

impl TargetDraft {
    /// The target of a running server whose provider and API a built-in target of this name describes.
    pub fn of_built_in(name: &str, address: ServerAddress) -> Self {
        Self::new(name, Value::Null, Some(address))
    }

    /// Drafts a target. `schema` has the provider's settings, and `block` has those that the program gives. `address`
    /// is the server's, if the user gave it.
    pub fn of_provider(
        provider: &ProviderAddress,
        version: Option<&Version>,
        schema: &Members,
        block: &ProviderSettings,
        address: Option<ServerAddress>,
    ) -> Self {
        let settings = &block.filled;
        let mut places = texts_of(schema)
            .filter(|name| address_rank(name).is_some())
            .collect_vec();
        places.sort_by_key(|name| (!settings.contains_key(*name), address_rank(name)));
        let mut written = places
            .iter()
            .filter_map(|name| settings.get(*name)?.as_str());
        let address = address.or_else(|| written.find_map(|url| ServerAddress::parse(url).ok()));

        let mut entry = json!({ "source": provider.to_string() });
        if let Some(version) = version {
            entry["version"] = version.to_string().into();
        }
        entry["arguments"] = json!({});
        let mut draft = Self::new(&provider.name.replace('_', "-"), entry, address);
        for name in &places {
            draft
                .address_arguments
                .push(json!({ *name: "{{ address }}" }));
            if name.starts_with("host") {
                let mut by_host = json!({ *name: "{{ host }}" });
                if schema.contains_key("port") {
                    by_host["port"] = "{{ port }}".into();
                }
                // A provider that has a port of its own takes a bare host.
                let index =
                    draft.address_arguments.len() - usize::from(schema.contains_key("port"));
                draft.address_arguments.insert(index, by_host);
            }
        }
        draft.add_credentials(schema, block);
        draft.note_what_is_left(schema, settings, &places);
        draft
    }

    fn new(name: &str, provider: Value, address: Option<ServerAddress>) -> Self {
        Self {
            name: name.into(),
            provider,
            address_arguments: Vec::new(),
            address,
            credentials: Vec::new(),
            headers: IndexMap::new(),
            ready: None,
            left: Vec::new(),
        }
    }

    /// Gives an argument to each credential that the program sets, in a setting or in a map of headers. If it sets none,
    /// the likeliest of the schema's gets one.
    fn add_credentials(&mut self, schema: &Members, block: &ProviderSettings) {
        for (name, value) in &block.filled {
            if let Some(headers) = value
                .as_object()
                .filter(|map| map.keys().any(|key| is_credential(key)))
            {
                let mut argument = template::literal(value);
                for (header, text) in headers {
                    // A variable may hold a secret, whatever its header is called.
                    if is_credential(header) || block.written[name][header] != *text {
                        argument[header] = self.placeholder_for(header, &plain_text(text)).into();
                    }
                }
                self.provider["arguments"][name] = argument;
            } else if is_credential(name) && texts_of(schema).any(|text| text == name) {
                self.provider["arguments"][name] =
                    self.placeholder_for(name, &plain_text(value)).into();
            }
        }
        if !self.credentials.is_empty() {
            return;
        }
        for ending in LIKELIEST_CREDENTIALS {
            let names = texts_of(schema).filter(|name| name.ends_with(ending));
            if let Some(name) = names.min_by_key(|name| name.len()) {
                let credential = self.credential_for(name);
                // A server may need no credential, so this is only used if the user has set it.
                if credential.real().is_some() || schema[name].is_required {
                    self.provider["arguments"][name] = self.placeholder_for(name, "").into();
                } else {
                    self.left.push(format!(
                        "if the server needs a credential, set {} and run `init` again",
                        credential.variable
                    ));
                }
                return;
            }
        }
    }

    fn credential_for(&self, setting: &str) -> Credential {
        let variable = format!("{}_{setting}", self.name).to_uppercase();
        Credential {
            variable: variable.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"),
        }
    }

    /// The text that stands in the target for a setting's credential. `written` is what the program has there. If that is
    /// the credential itself, it is used for trying the target, and is not written out.
    fn placeholder_for(&mut self, setting: &str, written: &str) -> String {
        let (scheme, secret) = scheme_and_secret(written);
        let credential = self.credential_for(if scheme.is_empty() { setting } else { "token" });
        if credential.real().is_none() {
            self.left.push(format!(
                "set {} to the credential for `{setting}`",
                credential.variable
            ));
        }
        if !secret.is_empty() && !secret.contains("${") && !secret.contains('(') {
            credential.supply(secret);
        }
        let placeholder = format!("{scheme}{}", credential.placeholder());
        self.credentials.push(credential);
        placeholder
    }

    fn note_what_is_left(
        &mut self,
        schema: &Members,
        settings: &Map<String, Value>,
        places: &[&str],
    ) {
        if self.address.is_none() {
            self.left
                .push("put the server's address in `url`, or give it to `init` with --url".into());
        }
        if places.is_empty() {
            self.left.push(
                "add the setting that takes the address to `arguments`, as `{{ address }}`".into(),
            );
        }
        for (name, member) in schema {
            let is_given = settings.contains_key(name)
                || places.contains(&name.as_str())
                || !self.provider["arguments"][name].is_null();
            if member.is_required && !is_given {
                self.left.push(format!(
                    "add `{name}`, which the provider requires, to `arguments`"
                ));
            }
        }
    }

    /// Whether a built-in target supplies all but the address.
    pub fn is_built_in(&self) -> bool {
        self.provider.is_null()
    }

    /// Goes on to the next way in which the provider might take the address. Returns `false`, and keeps the present way, if
    /// there is no other.
    pub fn try_next_address(&mut self) -> bool {
        let has_another = self.address_arguments.len() > 1;
        if has_another {
            self.address_arguments.remove(0);
        }
        has_another
    }

    /// Takes the headers that carry the credentials, and a path to check them at, from a try of the target.
    pub fn complete(&mut self, sightings: &Sightings) {
        self.headers = sightings.headers.clone().into_iter().collect();
        self.ready = sightings
            .readable
            .iter()
            .max_by_key(|path| path.trim_end_matches('/').len())
            .cloned();
        let root = self
            .address
            .as_ref()
            .map(|address| format!("{}/", address.path));
        self.ready.take_if(|path| Some(&*path) == root.as_ref());
        if self.credentials.is_empty() {
            return;
        }
        if self.headers.is_empty() {
            self.left
                .push("check `headers`, since the provider sent its credential in none".into());
        }
        if self.ready.is_none() {
            self.left
                .push("add `ready`, a path that only a valid credential can read".into());
        }
    }

    /// The target's entry in `targets`.
    pub fn entry(&self) -> Value {
        let url = self
            .address
            .as_ref()
            .map_or(SAMPLE_URL.into(), ToString::to_string);
        if self.is_built_in() {
            return json!({ "url": url });
        }
        let mut entry = json!({ "provider": self.provider, "url": url });
        for (name, value) in self
            .address_arguments
            .iter()
            .take(1)
            .flat_map(Value::as_object)
            .flatten()
        {
            entry["provider"]["arguments"][name] = value.clone();
        }
        if self
            .address
            .as_ref()
            .is_some_and(|address| !address.is_http())
        {
            return entry;
        }
        if !self.headers.is_empty() {
            entry["headers"] = json!(self.headers);
        } else if let Some(credential) = self.credentials.first() {
            entry["headers"] =
                json!({ "Authorization": format!("Bearer {}", credential.placeholder()) });
        }
        if let Some(path) = &self.ready {
            entry["ready"] = path.as_str().into();
        }
        entry
    }
}

/// The value of a suite's key `targets` for these drafts.
pub fn entries(drafts: &[TargetDraft]) -> Value {
    drafts
        .iter()
        .map(|draft| (&draft.name, draft.entry()))
        .collect()
}

/// The key `targets` of a drafted suite, with what is left to do in comments. It is empty if there is no draft.
pub(super) fn text(drafts: &[TargetDraft]) -> String {
    if drafts.is_empty() {
        return String::new();
    }
    let mut text = "targets:\n".to_owned();
    for draft in drafts {
        for left in &draft.left {
            text += &comment(2, &format!("To do: {left}."));
        }
        text += &yaml::block(&json!({ &draft.name: draft.entry() }), 2);
    }
    text + "\n"
}

/// The names of the settings that take a text.
fn texts_of(schema: &Members) -> impl Iterator<Item = &str> {
    let is_text = |member: &Member| {
        member.is_settable && matches!(&member.shape, Shape::Primitive(kind) if kind == "string")
    };
    schema
        .iter()
        .filter(move |(_, member)| is_text(member))
        .map(|(name, _)| name.as_str())
}
