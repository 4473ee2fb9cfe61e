//! Stands in for the state that the library gives to a test's functions, such as its `ImportStateIdFunc`.
//!
//! No state exists while a test is read. So an attribute gives a text that stands for it, which becomes one of a suite's
//! placeholders.

use stackquake_judge::model::Address;

use crate::go::{Call, Origin, Term, Value};

/// The name of each term here starts with this.
pub const STATE: &str = "terraform.State";
const MODULE: &str = "terraform.State: module";
const RESOURCES: &str = "terraform.State: resources";
/// The argument of each of these three is the resource's address.
const RESOURCE: &str = "terraform.State: resource";
const INSTANCE: &str = "terraform.State: instance";
const ATTRIBUTES: &str = "terraform.State: attributes";

/// Turns the library's name for a resource into an address. The library writes an index as `aws_subnet.test.0`.
/// Returns `None` if the name is not that of a resource.
pub fn address(name: &str) -> Option<String> {
    let written = match name.rsplit_once('.') {
        Some((block, index)) if index.parse::<usize>().is_ok() => format!("{block}[{index}]"),
        _ => name.to_owned(),
    };
    Some(Address::parse(&written)?.to_string())
}

/// The text that stands for an attribute of a resource.
pub fn attribute(address: &str, key: &str) -> Value {
    Value::later(&format!("state.{address}.{key}"))
}

pub(super) fn call_method(term: &Term, call: &Call<'_>) -> Option<Value> {
    let is_root_module = *term.name == *STATE && *call.callee.name == *"RootModule";
    is_root_module.then(|| call.origin.term(MODULE, Vec::new()))
}

pub(super) fn member(of: &Value, key: &str, origin: &Origin) -> Option<Value> {
    let Value::Term(term) = of.plain() else {
        return None;
    };
    let of_same_resource = |name| origin.term(name, term.arguments.clone());
    let own_address = || term.arguments.first()?.text();
    Some(match (&*term.name, key) {
        (STATE, "Modules") => Value::list([origin.term(MODULE, Vec::new())]),
        (MODULE, "Resources") => origin.term(RESOURCES, Vec::new()),
        (RESOURCES, name) => origin.term(RESOURCE, vec![address(name)?.into()]),
        (RESOURCE, "Primary") => of_same_resource(INSTANCE),
        (INSTANCE, "Attributes") => of_same_resource(ATTRIBUTES),
        (INSTANCE, "ID") => attribute(own_address()?, "id"),
        (ATTRIBUTES, key) => attribute(own_address()?, key),
        _ => return None,
    })
}
