//! The values of a resource's tied arguments, in its state and in the cloud.
//!
//! A *tie* links an argument to the member of a response that it follows. A `BoundRead` is a read with such members,
//! for one resource. Values are *pooled*: all the values that an argument has in all its blocks count as one set.

use serde_json::Value;

use crate::backend::Reader;
use crate::catalog::{BoundRead, TiedRead};
use crate::history::{AttributeValue, Attributes, Claim, Secrets};
use crate::model::{ObjectId, argument_values, pooled};

/// Adds a resource's tied arguments to its claim, and returns the reads that give their values in the cloud. An
/// argument that the claim already has from the catalog keeps that value.
pub(super) fn add_to_claim(
    claim: &mut Claim,
    reads: &[TiedRead],
    attributes: &Value,
    secrets: &Secrets,
) -> Vec<BoundRead> {
    let mut bound_reads = Vec::new();
    for mut bound in reads.iter().filter_map(|read| read.bound_to(attributes)) {
        let ties = &mut bound.read.ties;
        ties.retain(|tie| !claim.values.contains_key(&tie.argument));
        for tie in ties.iter() {
            let value = argument_values(attributes, &tie.argument)
                .into_iter()
                .cloned()
                .collect();
            claim
                .values
                .insert(tie.argument.clone(), stored(&value, secrets));
            claim.ties.insert(tie.argument.clone(), tie.kind);
        }
        if !ties.is_empty() {
            bound_reads.push(bound);
        }
    }
    bound_reads
}

/// Reads the cloud's values of an object's tied arguments. Those whose read fails are left out, and so not compared.
pub(super) async fn in_cloud(
    reads: &[BoundRead],
    object: &ObjectId,
    reader: &Reader,
    secrets: &Secrets,
) -> Attributes {
    let mut values = Attributes::default();
    for bound in reads {
        let Ok(pages) = reader.tied(bound, object).await else {
            continue;
        };
        for tie in &bound.read.ties {
            let value = tie.values_in(&pages);
            values.insert(tie.argument.clone(), stored(&value, secrets));
        }
    }
    values
}

/// The form in which a list of values is compared and shown. A list of one is shown as its item.
fn stored(values: &Value, secrets: &Secrets) -> AttributeValue {
    let mut written = values;
    while let Some([only]) = written.as_array().map(Vec::as_slice) {
        written = only;
    }
    secrets.attribute_value(&pooled(values), written)
}

/// The paths of the attributes whose values are among the parts of a key. Only lists of blocks are entered, since the
/// keys of a map are the user's own text.
pub(super) fn key_attributes(attributes: &Value, parts: &[&String]) -> Vec<String> {
    let mut paths = Vec::new();
    for (name, value) in attributes.as_object().into_iter().flatten() {
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        for item in items {
            if parts.iter().any(|part| item == *part) {
                paths.push(name.clone());
            } else if value.is_array() {
                let inner = key_attributes(item, parts);
                paths.extend(inner.iter().map(|path| format!("{name}.{path}")));
            }
        }
    }
    paths.dedup();
    paths
}
