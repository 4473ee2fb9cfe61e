//! How an API's model says that a new object is tagged, and how its tags are read.

use serde_json::{Value, json};

use crate::api::aws::{AwsOperation, Kind, Typed};
use crate::api::{ApiOperation, Direction};
use crate::backend::aws::rules::{kind_of, stem};
use crate::backend::aws::tag::KEY;
use crate::support::leaves;

/// The parameters that would give a new object the run's tag.
pub(super) fn to_add(create: &AwsOperation) -> Option<Value> {
    create.shape(Direction::Input).fields().find_map(|(member, typed)| match stem(member).as_str() {
        "tag" | "taglist" | "resourcetag" => Some(json!({ member: one_tag(typed)? })),
        "tagspecification" => {
            let (kind, item) = (kind_of(create), typed.item());
            let kind = if kind == "addre" { "elasticip" } else { &kind };
            let choices = item.field("ResourceType")?.shape.choices.iter();
            let own =
                choices.filter(|choice| stem(choice).ends_with(kind)).min_by_key(|choice| choice.len())?;
            Some(json!({ member: [{ "ResourceType": own, "Tags": one_tag(item.field("Tags")?)? }] }))
        }
        _ => None,
    })
}

fn one_tag(tags: Typed<'_>) -> Option<Value> {
    if tags.kind() == Kind::Map {
        return Some(json!({ KEY: "{{ run }}" }));
    }
    let named = |ending: &str| {
        tags.item()
            .fields()
            .map(|(name, _)| name)
            .find(|name| name.to_lowercase().ends_with(ending))
    };
    Some(json!([{ named("key")?: KEY, named("value")?: "{{ run }}" }]))
}

/// The reads that may give the tags of the object whose ARN is in a create's answer.
pub(super) fn reads(create: &AwsOperation, output: &Value) -> Vec<(String, Value)> {
    let Some(arn) = leaves(output)
        .into_iter()
        .find(|text| text.starts_with("arn:"))
    else {
        return Vec::new();
    };
    let filled = |read: AwsOperation| match &read.shape(Direction::Input).shape.required[..] {
        [member] => Some((read.call(), json!({ member: arn }))),
        _ => None,
    };
    create
        .siblings()
        .filter(|it| it.is_read() && ["tag", "tagsforresource"].contains(&kind_of(it).as_str()))
        .filter_map(filled)
        .collect()
}
