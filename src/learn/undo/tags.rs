//! How an API's model says that a new object is tagged, and how its tags are read.

use serde_json::{Value, json};

use super::kinds::{kind_of, root};
use crate::api::aws::{AwsOperation, Kind, Typed};
use crate::api::{ApiOperation, Direction};
use crate::backend::tag::KEY;
use crate::support::leaves;

/// The parameters that would give a new object the run's tag. The tag's value is the placeholder `{{ run }}`. `None` if
/// the create has no parameter that can hold the tag.
pub(super) fn to_add(create: &AwsOperation) -> Option<Value> {
    for (member, typed) in create.shape(Direction::Input).fields() {
        let value = match root(member).as_str() {
            "tag" | "taglist" | "resourcetag" => only_run_tag(typed),
            "tagspecification" => tag_specifications(create, typed.item()),
            _ => None,
        };
        if let Some(value) = value {
            return Some(json!({ member: value }));
        }
    }
    None
}

/// EC2's `TagSpecifications`, in which each list of tags names the type of the object that it is for.
fn tag_specifications(create: &AwsOperation, specification: Typed<'_>) -> Option<Value> {
    let mut kind = kind_of(create);
    // `AllocateAddress` makes what EC2's tags call an `elastic-ip`.
    if kind == root("Address") {
        kind = root("elastic-ip");
    }
    let choices = &specification.field("ResourceType")?.shape.choices;
    let resource_type = choices
        .iter()
        .filter(|choice| root(choice).ends_with(&kind))
        .min_by_key(|choice| choice.len())?;
    let tags = only_run_tag(specification.field("Tags")?)?;
    Some(json!([{ "ResourceType": resource_type, "Tags": tags }]))
}

/// A map or a list of tags that holds the run's tag alone.
fn only_run_tag(tags: Typed<'_>) -> Option<Value> {
    if tags.kind() == Kind::Map {
        return Some(json!({ KEY: "{{ run }}" }));
    }
    let key = member_ending_in(tags.item(), "key")?;
    let value = member_ending_in(tags.item(), "value")?;
    Some(json!([{ key: KEY, value: "{{ run }}" }]))
}

fn member_ending_in<'a>(structure: Typed<'a>, ending: &str) -> Option<&'a str> {
    let mut names = structure.fields().map(|(name, _)| name);
    names.find(|name| name.to_lowercase().ends_with(ending))
}

/// The reads that may give the tags of the object whose ARN is in a create's response, with their parameters.
pub(super) fn reads(create: &AwsOperation, output: &Value) -> Vec<(String, Value)> {
    let texts = leaves(output);
    let Some(arn) = texts.iter().find(|text| text.starts_with("arn:")) else {
        return Vec::new();
    };
    let mut reads = Vec::new();
    for sibling in create.siblings() {
        let is_about_tags = ["tag", "tagsforresource"].contains(&kind_of(&sibling).as_str());
        if sibling.is_read()
            && is_about_tags
            && let [member] = &sibling.shape(Direction::Input).shape.required[..]
        {
            reads.push((sibling.call(), json!({ member: arn })));
        }
    }
    reads
}
