//! One service's `service-2.json`, without its documentation.
//!
//! A *shape* is a type of the API, and a `Member` is one use of a shape. A *wire name* is what a member is called in a
//! request or a response, which may differ from its name in the model. A *flattened* list or map has no wrapper element
//! in XML or in a form. A *document* is free-form JSON.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use indexmap::IndexMap;
use regex::Regex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Query,
    Ec2,
    Json,
    RestJson,
    RestXml,
    #[serde(rename = "smithy-rpc-v2-cbor")]
    Cbor,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct Service {
    /// The name of botocore's folder.
    #[serde(skip)]
    pub name: String,
    /// Where the model was read from: `DATA/SERVICE/VERSION`.
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(skip)]
    pub endpoints: OnceLock<Option<RuleSet>>,
    #[serde(skip)]
    pub waiters: OnceLock<Value>,
    #[serde(skip)]
    pub paginators: OnceLock<Value>,
    pub metadata: Metadata,
    pub operations: IndexMap<String, OperationModel>,
    pub shapes: HashMap<String, Shape>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub api_version: String,
    #[serde(default)]
    pub service_id: String,
    #[serde(default)]
    pub service_full_name: String,
    pub endpoint_prefix: String,
    pub target_prefix: Option<String>,
    pub json_version: Option<String>,
    pub xml_namespace: Option<String>,
    signing_name: Option<String>,
    protocol: Protocol,
    #[serde(default)]
    protocols: Vec<Protocol>,
    aws_query_compatible: Option<IgnoredAny>,
}

impl Metadata {
    pub fn signing_name(&self) -> &str {
        self.signing_name
            .as_deref()
            .unwrap_or(&self.endpoint_prefix)
    }

    /// Whether the service has moved from the query protocol to another, but keeps the old error codes and clients.
    pub fn query_compatible(&self) -> bool {
        self.aws_query_compatible.is_some()
    }

    pub fn speaks(&self, protocol: Protocol) -> bool {
        self.protocol == protocol
            || self.protocols.contains(&protocol)
            || (protocol == Protocol::Query && self.query_compatible())
    }

    /// The protocol that stackquake's own requests use. Emulators support JSON better than CBOR.
    pub fn preferred(&self) -> Protocol {
        if self.speaks(Protocol::Json) {
            Protocol::Json
        } else {
            self.protocol
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperationModel {
    pub http: Http,
    pub input: Option<Member>,
    pub output: Option<Member>,
    pub endpoint: Option<HostPrefix>,
    #[serde(default)]
    pub errors: Vec<Member>,
    #[serde(default)]
    pub readonly: bool,
    #[serde(default)]
    pub deprecated: bool,
    /// Whether the documentation says that the same request, sent again, succeeds and makes nothing.
    #[serde(
        default,
        rename = "documentation",
        deserialize_with = "says_idempotent"
    )]
    pub is_idempotent: bool,
    #[serde(default)]
    pub static_context_params: HashMap<String, StaticParam>,
    #[serde(default)]
    pub http_checksum_required: bool,
    #[serde(default)]
    pub http_checksum: Checksum,
}

fn says_idempotent<'de, D: Deserializer<'de>>(documentation: D) -> Result<bool, D::Error> {
    let text = String::deserialize(documentation)?;
    Ok(text.contains(" is idempotent") || text.contains(" is an idempotent "))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Http {
    pub method: String,
    pub request_uri: String,
    pub response_code: Option<u16>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostPrefix {
    pub host_prefix: String,
}

#[derive(Deserialize)]
pub struct StaticParam {
    pub value: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Checksum {
    pub request_checksum_required: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Structure,
    List,
    Map,
    Boolean,
    #[serde(alias = "long", alias = "short", alias = "byte")]
    Integer,
    #[serde(alias = "double")]
    Float,
    Timestamp,
    Blob,
    #[serde(other)]
    String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TimeFormat {
    Iso8601,
    Rfc822,
    UnixTimestamp,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shape {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub members: IndexMap<String, Member>,
    pub required: Vec<String>,
    #[serde(rename = "enum")]
    pub choices: Vec<String>,
    pub payload: Option<String>,
    pub pattern: Option<String>,
    /// `pattern` for a whole text, compiled on first use.
    #[serde(skip)]
    pub whole_pattern: OnceLock<Option<Regex>>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub union: bool,
    pub member: Option<Box<Member>>,
    pub key: Option<Box<Member>>,
    pub value: Option<Box<Member>>,
    pub location_name: Option<String>,
    pub xml_namespace: Option<Namespace>,
    pub timestamp_format: Option<TimeFormat>,
    pub error: ErrorTrait,
    pub exception: bool,
    pub fault: bool,
    pub flattened: bool,
    pub sensitive: bool,
    pub streaming: bool,
    pub eventstream: bool,
    pub document: bool,
}

impl Shape {
    /// The shape's pattern, anchored to match a whole text. `None` if there is no pattern, or if it uses syntax that
    /// only Java's regular expressions have.
    pub fn whole_pattern(&self) -> Option<&Regex> {
        let pattern = self.pattern.as_ref()?;
        self.whole_pattern
            .get_or_init(|| Regex::new(&format!("(?s)^(?:{pattern})$")).ok())
            .as_ref()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ErrorTrait {
    pub code: Option<String>,
    pub http_status_code: Option<u16>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Namespace {
    Plain(String),
    Full { uri: String, prefix: Option<String> },
}

/// Where a REST protocol puts a member that is not in the body.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    Uri,
    Querystring,
    Header,
    Headers,
    StatusCode,
}

/// A reference to a shape, with the traits of that one use.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Member {
    pub shape: String,
    pub location: Option<Location>,
    pub location_name: Option<String>,
    pub query_name: Option<String>,
    pub result_wrapper: Option<String>,
    pub xml_namespace: Option<Namespace>,
    pub timestamp_format: Option<TimeFormat>,
    pub xml_attribute: bool,
    pub flattened: bool,
    pub idempotency_token: bool,
    pub jsonvalue: bool,
    pub streaming: bool,
}

impl Service {
    /// Looks up the shape that a member refers to. A missing member or shape gives a structure with no members.
    pub fn typed<'a>(&'a self, member: Option<&'a Member>) -> Typed<'a> {
        static NOTHING: LazyLock<(Member, Shape)> = LazyLock::new(Default::default);
        let member = member.unwrap_or(&NOTHING.0);
        Typed {
            service: self,
            member,
            shape: self.shapes.get(&member.shape).unwrap_or(&NOTHING.1),
        }
    }
}

/// A shape together with the member that refers to it. Encoders and decoders walk these.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    service: &'a Service,
    pub member: &'a Member,
    pub shape: &'a Shape,
}

impl<'a> Typed<'a> {
    pub fn kind(self) -> Kind {
        self.shape.kind
    }

    pub fn fields(self) -> impl Iterator<Item = (&'a str, Typed<'a>)> {
        self.shape
            .members
            .iter()
            .map(|(name, member)| (name.as_str(), self.service.typed(Some(member))))
    }

    pub fn field(self, name: &str) -> Option<Typed<'a>> {
        self.shape
            .members
            .get(name)
            .map(|member| self.service.typed(Some(member)))
    }

    pub fn requires(self, name: &str) -> bool {
        self.shape.required.iter().any(|required| required == name)
    }

    /// What a list or a map holds.
    pub fn item(self) -> Typed<'a> {
        self.service
            .typed(self.shape.member.as_deref().or(self.shape.value.as_deref()))
    }

    /// The names of the key and of the value in a map's entry, in the query protocol and in XML.
    pub fn entry_names(self) -> (&'a str, &'a str) {
        (
            self.service
                .typed(self.shape.key.as_deref())
                .wire_name("key"),
            self.item().wire_name("value"),
        )
    }

    pub fn wire_name(self, default: &'a str) -> &'a str {
        self.member.location_name.as_deref().unwrap_or(default)
    }

    /// The name in query and XML, where a flattened list may go by the name of its items.
    pub fn element_name(self, default: &'a str) -> &'a str {
        let name = self.wire_name(default);
        if self.kind() == Kind::List && self.flattened() {
            self.item().wire_name(name)
        } else {
            name
        }
    }

    pub fn flattened(self) -> bool {
        self.member.flattened || self.shape.flattened
    }

    /// Whether some member goes in the body of a REST message, and not in its path, query, headers or status.
    pub fn has_body(self) -> bool {
        self.shape
            .members
            .values()
            .any(|member| member.location.is_none())
    }

    /// The member that is the whole body of a REST message.
    pub fn payload(self) -> Option<(&'a str, Typed<'a>)> {
        let name = self.shape.payload.as_deref()?;
        Some((name, self.field(name)?))
    }

    /// Whether a payload of this shape is sent as raw bytes rather than as JSON or XML.
    pub fn is_raw(self) -> bool {
        matches!(self.kind(), Kind::Blob | Kind::String) || self.shape.eventstream
    }
}

/// The rules that give a service's host in each region.
#[derive(Deserialize)]
pub struct RuleSet {
    pub parameters: HashMap<String, Value>,
    pub rules: Vec<Value>,
    #[serde(skip)]
    pub partitions: Value,
}
