//! A provider's schemas: kept on disk under its binary's hash, and served cut down to the types in use.
//!
//! A provider gives two responses: its schemas proper, and its *identity schemas*, which list the attributes that
//! identify each type's objects. A `Block` is the decoded schema of one type, or of the provider's own settings.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::client::Client;
use super::interface::Interface;
use super::nested;
use super::tfplugin::{Block, Diagnostic, IdentitySummary, Named, SchemaResponse, SchemaSummary};
use crate::model::Resource;
use crate::support::write_whole;

const FORMAT: u32 = 1;
/// A large provider's schemas take several megabytes.
const MOST_LOADED: usize = 32;

/// One of the two calls whose response is a schema.
struct Method {
    /// The method's name in protocol 5, then in 6.
    names: [&'static str; 2],
    /// The fields that map type names to schemas.
    maps: &'static [u32],
}

/// The method that gives a provider's schemas. Its maps are of resources,
/// data sources, ephemeral resources, lists and actions.
const PROVIDER: Method = Method {
    names: ["GetSchema", "GetProviderSchema"],
    maps: &[2, 3, 8, 9, 11],
};
const IDENTITIES: Method = Method {
    names: ["GetResourceIdentitySchemas"; 2],
    maps: &[1],
};

pub struct Schemas {
    pub protocol: u8,
    provider: SchemaFields,
    /// The identity schemas, or `None` for a provider that has no such method.
    identities: Option<SchemaFields>,
    /// The provider works without having been asked for its schema.
    is_optional: bool,
}

/// A response's top-level fields as they were encoded. An entry of a map of schemas comes with its type's name.
struct SchemaFields(Vec<(Option<String>, Bytes)>);

/// The first line of a cache file. The two responses follow it.
#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    protocol: u8,
    provider_bytes: usize,
    has_identities: bool,
    sha256: String,
}

impl Schemas {
    /// Asks a provider for its schemas, and caches the responses in `file` if that is given.
    pub async fn fetch(provider: &Client, file: Option<&Path>) -> Result<Self> {
        let schema = ask(provider, &PROVIDER)
            .await?
            .context("it has no schema")?;
        let identities = ask(provider, &IDENTITIES).await?;
        let body = [&schema[..], identities.as_deref().unwrap_or_default()].concat();
        let header = Header {
            format: FORMAT,
            protocol: provider.protocol,
            provider_bytes: schema.len(),
            has_identities: identities.is_some(),
            sha256: hex::encode(Sha256::digest(&body)),
        };
        // A cache that cannot be written only makes the next run slower.
        if let Some(file) = file {
            let header_line = serde_json::to_vec(&header)?;
            let content = [&header_line[..], b"\n", &body].concat();
            if let Err(error) = write_whole(file, &content) {
                tracing::warn!("cannot cache a provider's schema: {error:#}");
            }
        }
        Self::new(&header, body.into())
    }

    /// Reads a cache file. Fails for one that is missing, damaged or of another format.
    pub fn load(file: &Path) -> Result<Self> {
        let bytes = Bytes::from(std::fs::read(file)?);
        let end = bytes
            .iter()
            .position(|byte| *byte == b'\n')
            .context("no header")?;
        let header: Header = serde_json::from_slice(&bytes[..end])?;
        let body = bytes.slice(end + 1..);
        ensure!(
            header.format == FORMAT && header.provider_bytes <= body.len(),
            "another format"
        );
        ensure!(
            header.sha256 == hex::encode(Sha256::digest(&body)),
            "damaged"
        );
        Self::new(&header, body)
    }

    /// Loads the most recently cached schemas in a folder, newest first, for at most `MOST_LOADED` builds. Files that
    /// cannot be read are skipped.
    pub fn load_all(folder: &Path) -> Vec<Self> {
        let Ok(entries) = std::fs::read_dir(folder) else {
            return Vec::new();
        };
        let mut files: Vec<_> = entries.flatten().collect();
        files.sort_by_cached_key(|file| file.metadata().ok()?.modified().ok());
        let newest_first = files.iter().rev();
        newest_first
            .filter_map(|file| Self::load(&file.path()).ok())
            .take(MOST_LOADED)
            .collect()
    }

    /// Reads the two responses, which follow each other in `body`. Fails if either reports an error.
    fn new(header: &Header, mut body: Bytes) -> Result<Self> {
        let provider = body.split_to(header.provider_bytes);
        let summary = SchemaSummary::decode(provider.clone())?;
        let identity_summary = IdentitySummary::decode(body.clone())?;
        let mut diagnostics = summary
            .diagnostics
            .iter()
            .chain(&identity_summary.diagnostics);
        ensure!(
            !diagnostics.any(Diagnostic::is_error),
            "its schema has an error"
        );
        let provider = SchemaFields::split(provider, &PROVIDER)?;
        let identities = if header.has_identities {
            Some(SchemaFields::split(body, &IDENTITIES)?)
        } else {
            None
        };
        Ok(Self {
            protocol: header.protocol,
            provider,
            identities,
            is_optional: summary.capabilities.unwrap_or_default().schema_is_optional,
        })
    }

    pub fn resource_types(&self) -> impl Iterator<Item = &str> {
        let fields = self.provider.0.iter();
        fields
            .filter(|(_, field)| is_resource_schema(field))
            .filter_map(|(name, _)| name.as_deref())
    }

    /// Decodes the schemas of the provider and of all its types.
    pub fn interface(&self) -> Result<Interface> {
        let type_names = self.type_names().map(str::to_owned).collect();
        Interface::decode(&self.provider.trimmed(&type_names))
    }

    /// The names of types of every kind.
    pub(super) fn type_names(&self) -> impl Iterator<Item = &str> {
        self.provider
            .0
            .iter()
            .filter_map(|(name, _)| name.as_deref())
    }

    /// The schema of a resource type, or that of the provider's own block if `type_name` is `None`.
    pub(super) fn block(&self, type_name: Option<&str>) -> Option<Block> {
        let mut response = self.decoded(type_name)?;
        let schema = match type_name {
            Some(name) => response.resources.remove(name)?,
            None => response.provider?,
        };
        schema.block
    }

    /// The schema of a resource or a data source in a state. An attribute with attributes of its own is given as a block.
    pub(super) fn block_of(&self, resource: &Resource) -> Option<Block> {
        if self.protocol == 6 {
            let type_names = BTreeSet::from([resource.type_name.clone()]);
            return nested::block_of(&self.provider.trimmed(&type_names), resource);
        }
        let response = self.decoded(Some(&resource.type_name))?;
        let mut schemas = if resource.managed {
            response.resources
        } else {
            response.data_sources
        };
        schemas.remove(&resource.type_name)?.block
    }

    /// Decodes the provider's own schema and that of `type_name`, if it is given. Other types are left out for speed.
    pub fn decoded(&self, type_name: Option<&str>) -> Option<SchemaResponse> {
        let type_names = BTreeSet::from_iter(type_name.map(str::to_owned));
        let trimmed = self.provider.trimmed(&type_names);
        SchemaResponse::decode(&trimmed[..]).ok()
    }

    /// Sends a new process the schema request, unless the provider says that the request is optional. The response is
    /// discarded: older providers set themselves up only when they get this request.
    pub async fn prime(&self, provider: &Client) -> Result<()> {
        if !self.is_optional {
            ask(provider, &PROVIDER).await?;
        }
        Ok(())
    }

    /// Builds the encoded response to a schema method, cut down to the types in `type_names`. Returns `None` if
    /// `method` is not a schema method, and `Some(None)` if the provider lacks the method.
    pub fn response(&self, method: &str, type_names: &BTreeSet<String>) -> Option<Option<Vec<u8>>> {
        let response = if PROVIDER.names.contains(&method) {
            Some(&self.provider)
        } else if IDENTITIES.names.contains(&method) {
            self.identities.as_ref()
        } else {
            return None;
        };
        Some(response.map(|response| response.trimmed(type_names)))
    }
}

/// Calls a method by the name that it has in the provider's protocol. Returns `None` if the provider lacks it.
async fn ask(provider: &Client, method: &Method) -> Result<Option<Bytes>> {
    let [name_in_5, name_in_6] = method.names;
    let name = if provider.protocol == 6 {
        name_in_6
    } else {
        name_in_5
    };
    provider.call(name, &[]).await
}

/// Whether an encoded field of a provider's schemas is an entry in the map of resource types.
fn is_resource_schema(mut field: &[u8]) -> bool {
    decode_key(&mut field).is_ok_and(|(number, _)| number == PROVIDER.maps[0])
}

impl SchemaFields {
    /// Splits a response into its top-level fields.
    ///
    /// The engine must get every field of a schema, also those that are newer than this code, and `prost`
    /// drops the fields that it does not know. So the message is only cut between its fields, with no copying.
    fn split(mut message: Bytes, method: &Method) -> Result<Self> {
        let mut fields = Vec::new();
        while !message.is_empty() {
            let mut rest = &message[..];
            let (number, wire_type) = decode_key(&mut rest)?;
            let name = if method.maps.contains(&number) {
                let entry = Named::decode_length_delimited(rest)?;
                Some(String::from_utf8_lossy(&entry.type_name).into_owned())
            } else {
                None
            };
            skip_field(wire_type, number, &mut rest, DecodeContext::default())?;
            let length = message.len() - rest.len();
            fields.push((name, message.split_to(length)));
        }
        Ok(Self(fields))
    }

    /// The encoded response, without the schemas of any types but these.
    fn trimmed(&self, type_names: &BTreeSet<String>) -> Vec<u8> {
        let mut message = Vec::new();
        for (name, field) in &self.0 {
            if name.as_ref().is_none_or(|name| type_names.contains(name)) {
                message.extend_from_slice(field);
            }
        }
        message
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(number: u8, value: &[u8]) -> Vec<u8> {
        [&[number << 3 | 2, value.len() as u8], value].concat()
    }

    #[test]
    fn trimming_drops_unused_types_and_keeps_every_other_byte() {
        let entry = |number, name: &str| {
            field(
                number,
                &[field(1, name.as_bytes()), field(2, b"schema")].concat(),
            )
        };
        let (own, function, unknown) = (
            field(1, b"provider"),
            entry(7, "unused"),
            vec![15 << 3, 0x96, 0x01],
        );
        let fields = [
            own.clone(),
            entry(2, "used"),
            entry(2, "unused"),
            entry(3, "unused"),
            function.clone(),
            unknown.clone(),
        ];
        let response = SchemaFields::split(fields.concat().into(), &PROVIDER).unwrap();
        assert_eq!(
            response.trimmed(&["used".to_owned()].into()),
            [own, entry(2, "used"), function, unknown].concat()
        );
    }

    #[test]
    fn a_schema_with_an_error_is_not_served_and_one_with_a_warning_is() {
        let header = Header {
            format: FORMAT,
            protocol: 5,
            provider_bytes: 4,
            has_identities: false,
            sha256: String::new(),
        };
        let with_severity = |severity| Schemas::new(&header, field(4, &[1 << 3, severity]).into());
        assert!(with_severity(1).is_err() && with_severity(2).is_ok());
    }
}
