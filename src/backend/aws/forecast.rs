//! What a rehearsal shows that a case would do in a real account.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::actions;
use crate::api::{Api, Call};
use crate::catalog::{ObjectType, Read};

#[derive(Clone, Default)]
pub struct Forecast {
    /// One line for each object.
    pub made: Vec<String>,
    /// Each call that the guard would refuse, with the reason.
    pub refused: IndexSet<String>,
    /// The IAM actions that the case and its sweep need.
    pub actions: BTreeSet<String>,
}

impl Forecast {
    pub(super) fn note_call(&mut self, call: &Call) {
        self.actions.extend(actions::of_call(call));
    }

    /// A sweep after a crash makes calls that a whole run does not.
    pub(super) fn note_type(&mut self, kind: &ObjectType, api: &dyn Api) {
        let contents = kind.contents.iter().flat_map(|it| [&it.list.request, &it.delete]);
        let tags = kind.tagging.iter().flat_map(|it| it.read.iter().chain([&it.list]));
        let read = if let Read::Call(fetch) = &kind.read { Some(&**fetch) } else { None };
        let reads = tags.chain(read).chain(&kind.revision).map(|fetch| &fetch.request);
        // Cloud Control makes a type's own calls with the caller's permissions.
        let properties = kind
            .handlers
            .iter()
            .flat_map(|it| it.properties.values())
            .filter(|_| self.actions.contains("cloudformation:CreateResource"));
        let handlers: Vec<_> = properties
            .flat_map(|it| {
                it.update
                    .iter()
                    .chain(&it.add)
                    .chain(&it.remove)
                    .chain(it.read.iter().map(|read| &read.request))
            })
            .collect();
        let requests = contents
            .chain(reads)
            .chain(&kind.prepare)
            .chain(&kind.delete)
            .chain(handlers)
            .map(|request| &request.call);
        let names = requests.chain(kind.created.first().map(|first| &first.call));
        self.actions
            .extend(names.filter_map(|name| api.operation(name).ok()).flat_map(|it| actions::of(&*it)));
    }

    /// The IAM policy that allows what these forecasts need, and no other action.
    pub fn policy<'a>(all: impl Iterator<Item = &'a Self>) -> Value {
        let own = all.flat_map(|it| &it.actions).map(String::as_str);
        let actions: BTreeSet<_> = own.chain(["iam:ListAccountAliases", "sts:GetCallerIdentity"]).collect();
        json!({ "Version": "2012-10-17", "Statement": [{ "Effect": "Allow", "Action": actions, "Resource": "*" }] })
    }
}
