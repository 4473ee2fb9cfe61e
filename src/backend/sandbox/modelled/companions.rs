//! Makes the objects that AWS makes along with another, such as the default queue of a contact centre.
//!
//! The section `comes_with` of `corrections.yaml` lists them, each as the call that would create it.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::corrections::{self, Section};
use super::request::Request;
use super::store::Store;
use super::writes::Write;
use crate::api::aws::AwsOperation;
use crate::api::{ApiOperation, Direction};
use crate::backend::json::{items, members};

/// Adds the companions of the object at the index `owner`, which `request` has just created. They go with their owner
/// when it is deleted.
pub(super) fn add(store: &mut Store, request: &Request<'_>, owner: usize) {
    let Some(companions) = corrections::find(
        Section::ComesWith,
        request.service(),
        request.operation.name(),
    ) else {
        return;
    };
    for (name, listed) in members(companions) {
        let mut siblings = request.operation.siblings();
        let Some(create) = siblings.find(|operation| operation.name() == name) else {
            continue;
        };
        for own_params in items(listed) {
            let params = params_of(&create, own_params, request, &store.objects[owner].id);
            let operation = Arc::new(create.clone());
            let call = AwsOperation::unchecked_call(operation, &request.call.region, params);
            let Some(request) = Request::new(&call) else {
                continue;
            };
            let mut write = Write {
                store,
                request: &request,
                emulated: None,
                assumed: None,
            };
            let mut companion = write.new_object();
            companion.parent = Some(owner);
            write.add(companion);
        }
    }
}

/// The parameters of a companion's create: those of its owner's create that it takes too, and then its own. In its own,
/// `{id}` stands for the owner's id.
fn params_of(create: &AwsOperation, own: &Value, owner: &Request<'_>, owner_id: &str) -> Value {
    let input = create.shape(Direction::Input);
    let mut params = Map::new();
    for (name, value) in members(&owner.call.params) {
        if input.field(name).is_some() {
            params.insert(name.clone(), value.clone());
        }
    }
    for (name, value) in members(own) {
        let value = match value.as_str() {
            Some(text) => text.replace("{id}", owner_id).into(),
            None => value.clone(),
        };
        params.insert(name.clone(), value);
    }
    params.into()
}
