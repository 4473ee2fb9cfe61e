//! The features that the types of a provider share, and the steps that try each on one resource.
//!
//! In a step's `expect`, `clean` means that the command succeeds or is refused with an ordinary error, and `stable` means
//! that a plan succeeds and has no change. An update with `compare` must leave what a fresh apply leaves.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::address::state_placeholder;
use crate::program::AWS_PROVIDER;

/// The variant's name is the last part of a trial's name.
#[derive(Clone, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Convention {
    /// The provider's `default_tags` are given, changed and taken away.
    DefaultTags,
    /// The resource's tags are updated while the provider is told to ignore one of them.
    IgnoredTags,
    /// The resource and its `dependencies` have a `region` that is not the provider's.
    Region {
        region: String,
        dependencies: Vec<String>,
    },
    /// A write-only argument gets the second of two values, and its version is raised.
    WriteOnly {
        argument: String,
        /// The ordinary argument that the program sets in its place.
        replaces: Option<String>,
        values: [String; 2],
    },
    /// A `moved` block leads to this address.
    Moved { to: String },
    /// The `block` of the data source at `address` reads the resource's object, and must agree with it on these keys.
    DataSource {
        address: String,
        block: String,
        keys: Vec<String>,
    },
}

impl Convention {
    /// The steps that try the convention on the resource at `address`.
    pub fn steps(&self, address: &str) -> Vec<Value> {
        match self {
            Self::DefaultTags => default_tags(),
            Self::IgnoredTags => ignored_tags(address),
            Self::Region {
                region,
                dependencies,
            } => own_region(address, region, dependencies),
            Self::WriteOnly {
                argument,
                replaces,
                values,
            } => write_only(address, argument, replaces.as_deref(), values),
            Self::Moved { to } => vec![
                json!("apply"),
                apply(json!({ "resource": address, "move_to": to })),
                json!("plan"),
            ],
            Self::DataSource {
                address: data_source,
                block,
                keys,
            } => {
                let mut steps = vec![
                    json!("apply"),
                    apply(json!({ "resource": address, "add": block })),
                ];
                for key in keys {
                    let of_resource = json!({ "state": address, "attribute": key });
                    steps.push(json!({ "assert": { "state": data_source, "attribute": key, "same_as": of_resource } }));
                }
                steps
            }
        }
    }
}

fn apply(edit: Value) -> Value {
    json!({ "apply": { "edit": edit, "expect": "clean" } })
}

fn compared_update(edit: Value) -> Value {
    json!({ "apply": { "edit": edit, "compare": true, "expect": "clean" } })
}

fn default_tags() -> Vec<Value> {
    let with_tags =
        |tags: &str| json!({ "resource": AWS_PROVIDER, "set": { "default_tags.0.tags": tags } });
    vec![
        apply(with_tags(r#"{ changed = "first", dropped = "first" }"#)),
        json!("plan"),
        compared_update(with_tags(r#"{ changed = "second", added = "second" }"#)),
        compared_update(json!({ "resource": AWS_PROVIDER, "remove": "default_tags" })),
    ]
}

/// The last plan ignores nothing, so it shows whether the update left the ignored tag alone.
fn ignored_tags(address: &str) -> Vec<Value> {
    let with_tags = |tags: &str| json!({ "resource": address, "set": { "tags": tags } });
    let ignoring =
        json!({ "resource": AWS_PROVIDER, "set": { "ignore_tags.0.keys": r#"["ignored"]"# } });
    let heeding = json!({ "resource": AWS_PROVIDER, "remove": "ignore_tags" });
    let with_both = with_tags(r#"{ managed = "second", ignored = "first" }"#);
    vec![
        apply(with_tags(r#"{ managed = "first", ignored = "first" }"#)),
        json!("plan"),
        apply(json!([ignoring, with_tags(r#"{ managed = "second" }"#)])),
        json!("plan"),
        json!({ "plan": { "edit": [heeding, with_both], "expect": "stable" } }),
    ]
}

/// The provider imports a resource from another region by its id, an `@` and that region.
fn own_region(address: &str, region: &str, dependencies: &[String]) -> Vec<Value> {
    let resources = dependencies.iter().map(String::as_str).chain([address]);
    let edits = resources.map(
        |resource| json!({ "resource": resource, "set": { "region": json!(region).to_string() } }),
    );
    let id = format!("{}@{region}", state_placeholder(address, "id"));
    vec![
        apply(edits.collect_vec().into()),
        json!("plan"),
        json!({ "import": { "address": address, "id": id, "afresh": true, "expect": "clean" } }),
        json!({ "plan": { "expect": "stable" } }),
    ]
}

fn write_only(
    address: &str,
    argument: &str,
    replaces: Option<&str>,
    values: &[String; 2],
) -> Vec<Value> {
    let with_version = |version: usize| {
        let set = json!({ argument: json!(values[version - 1]).to_string(), format!("{argument}_version"): version.to_string() });
        json!({ "resource": address, "set": set })
    };
    let mut first = with_version(1);
    if let Some(ordinary) = replaces {
        first["remove"] = ordinary.into();
    }
    vec![
        apply(first),
        json!("plan"),
        compared_update(with_version(2)),
    ]
}
