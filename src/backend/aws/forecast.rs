//! What a rehearsal shows that a case would do in a real account.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::actions;
use crate::api::{Api, Call};
use crate::catalog::{ObjectType, Read};

/// The calls by which a sweep finds and deletes an object through Cloud Control.
const CLOUD_CONTROL: [&str; 4] = [
    "cloudcontrol:ListResources",
    "cloudcontrol:GetResource",
    "cloudcontrol:DeleteResource",
    "cloudcontrol:GetResourceRequestStatus",
];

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
        let contents = kind
            .contents
            .iter()
            .flat_map(|it| [&it.list.request, &it.delete]);
        let tags = kind
            .tagging
            .iter()
            .flat_map(|it| it.read.iter().chain([&it.list]));
        let read = if let Read::Call(fetch) = &kind.read {
            Some(&**fetch)
        } else {
            None
        };
        let reads = tags
            .chain(read)
            .chain(&kind.revision)
            .map(|fetch| &fetch.request);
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
        let mut names: Vec<_> = requests.map(String::as_str).collect();
        names.extend(kind.created.first().map(|first| first.call.as_str()));
        if matches!(kind.read, Read::Control(_)) {
            names.extend(CLOUD_CONTROL);
        }
        for operation in names
            .into_iter()
            .filter_map(|name| api.operation(name).ok())
        {
            self.actions.extend(actions::of(&*operation));
        }
    }
}
