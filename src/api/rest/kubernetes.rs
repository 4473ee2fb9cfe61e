//! Converts the protobuf bodies that Kubernetes's clients send into the equivalent JSON.
//!
//! stackquake ships no descriptors of the messages. It extracts them from Go programs, which embed them as gzip
//! streams.
//!
//! A *descriptor* is the compiled form of one `.proto` file, and a *pool* is a set of descriptors. A body is an
//! *envelope*, which holds an API version, a kind and the encoded message.

use std::io::Read;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MapKey, ReflectMessage, Value as Field};
use prost_types::FileDescriptorProto;
use serde_json::{Map, Value};

pub const CONTENT_TYPE: &str = "application/vnd.kubernetes.protobuf";
const ENVELOPE: &[u8] = b"k8s\0";
const GZIP_START: [u8; 8] = [0x1f, 0x8b, 0x08, 0, 0, 0, 0, 0];
const LARGEST_DESCRIPTOR: u64 = 4 << 20;
/// The fields whose members JSON puts straight into the enclosing object.
const INLINE: [&str; 7] = [
    "ephemeralContainerCommon",
    "handler",
    "localObjectReference",
    "persistentVolumeSource",
    "rule",
    "ruleWithOperations",
    "volumeSource",
];

pub struct Messages(DescriptorPool);

impl Messages {
    /// The messages that these Go programs describe.
    pub fn within(programs: &[PathBuf]) -> Self {
        let mut waiting = programs
            .iter()
            .flat_map(descriptors)
            .unique_by(|file| file.name.clone())
            .collect_vec();
        let mut pool = DescriptorPool::new();
        // A file is accepted only after the files that it imports.
        loop {
            let before = waiting.len();
            waiting.retain(|file| !try_to_add(&mut pool, file));
            if waiting.len() == before {
                return Self(pool);
            }
        }
    }

    /// Converts a protobuf body to JSON. `None` if the body is malformed, or if no descriptor is known for its kind.
    pub fn decode(&self, body: &[u8]) -> Option<Value> {
        let envelope = Envelope::decode(body.strip_prefix(ENVELOPE)?).ok()?;
        let TypeMeta { api_version, kind } = envelope.type_meta?;
        let (group, version) = api_version
            .split_once('/')
            .unwrap_or(("core", &api_version));
        // The message is looked for in its group's package, and then among the shared kinds, such as `DeleteOptions`.
        let names = [
            format!(".{}.{version}.{kind}", group.split('.').next()?),
            format!(".meta.v1.{kind}"),
        ];
        let message = names.iter().find_map(|name| {
            self.0
                .all_messages()
                .find(|message| message.full_name().ends_with(name))
        })?;
        Some(object(
            &DynamicMessage::decode(message, &*envelope.raw).ok()?,
        ))
    }
}

/// Adds a file to the pool if its imports are there, and says whether the pool took it.
fn try_to_add(pool: &mut DescriptorPool, file: &FileDescriptorProto) -> bool {
    let has_imports = file
        .dependency
        .iter()
        .all(|name| pool.get_file_by_name(name).is_some());
    has_imports && pool.add_file_descriptor_proto(file.clone()).is_ok()
}

#[derive(Message)]
struct Envelope {
    #[prost(message, tag = 1)]
    type_meta: Option<TypeMeta>,
    #[prost(bytes, tag = 2)]
    raw: Vec<u8>,
}

#[derive(Message)]
struct TypeMeta {
    #[prost(string, tag = 1)]
    api_version: String,
    #[prost(string, tag = 2)]
    kind: String,
}

/// The descriptors of Kubernetes's messages that a Go program holds.
fn descriptors(program: &PathBuf) -> Vec<FileDescriptorProto> {
    let bytes = std::fs::read(program).unwrap_or_default();
    memchr::memmem::find_iter(&bytes, &GZIP_START)
        .filter_map(|start| unpack_descriptor(&bytes[start..]))
        .collect()
}

/// The descriptor in the gzip stream that these bytes start with, if it is one of Kubernetes's.
fn unpack_descriptor(bytes: &[u8]) -> Option<FileDescriptorProto> {
    let mut plain = Vec::new();
    let mut decoder = flate2::bufread::GzDecoder::new(bytes).take(LARGEST_DESCRIPTOR);
    decoder.read_to_end(&mut plain).ok()?;
    let mut file = FileDescriptorProto::decode(&*plain).ok()?;
    if !file.package().starts_with("k8s.io") {
        return None;
    }
    // The other imports only give options to Go's code generator.
    file.dependency.retain(|name| name.starts_with("k8s.io"));
    Some(file)
}

/// A message as JSON. Kubernetes writes a few types of message as scalars.
fn object(message: &DynamicMessage) -> Value {
    let mut members = Map::new();
    for (field, value) in message.fields() {
        match json(value) {
            // Go writes every plain field, whether or not it was set.
            Value::Null => {}
            Value::String(text) if text.is_empty() => {}
            Value::Object(inner) if INLINE.contains(&field.name()) => members.extend(inner),
            value => {
                members.insert(field.name().into(), value);
            }
        }
    }
    let mut take = |name: &str| members.remove(name).unwrap_or_default();
    match message.descriptor().name() {
        "Quantity" => take("string"),
        // The type is 1 for a string, and 0 for a number.
        "IntOrString" if take("type") == 1 => take("strVal"),
        "IntOrString" => take("intVal"),
        "Time" | "MicroTime" => {
            let time = take("seconds")
                .as_i64()
                .and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
            time.map(|time| time.to_string()).into()
        }
        "FieldsV1" | "RawExtension" => {
            let raw = message.fields().find_map(|(_, value)| value.as_bytes());
            raw.and_then(|raw| serde_json::from_slice(raw).ok())
                .unwrap_or_default()
        }
        _ => members.into(),
    }
}

/// The value of a protobuf field as JSON. Bytes become base64, and a map is sorted by key.
fn json(field: &Field) -> Value {
    let name = |key: &MapKey| key.as_str().unwrap_or_default().to_owned();
    match field {
        Field::Bool(flag) => (*flag).into(),
        Field::I32(number) | Field::EnumNumber(number) => (*number).into(),
        Field::I64(number) => (*number).into(),
        Field::U32(number) => (*number).into(),
        Field::U64(number) => (*number).into(),
        Field::F32(number) => (*number).into(),
        Field::F64(number) => (*number).into(),
        Field::String(text) => text.as_str().into(),
        Field::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        Field::Message(message) => object(message),
        Field::List(items) => items.iter().map(json).collect(),
        Field::Map(entries) => entries
            .iter()
            .sorted_by_key(|(key, _)| *key)
            .map(|(key, value)| (name(key), json(value)))
            .collect(),
    }
}
