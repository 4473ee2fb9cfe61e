//! Reads of one object, and listings with their pages.

use serde_json::{Value, json};

use super::corrections;
use super::serving::{Serving, not_found, split};
use crate::backend::sandbox::failure::Handled;

const OF_PAGES: [&str; 3] = ["pageToken", "pageSize", "maxResults"];

impl Serving<'_> {
    pub(super) fn read(&mut self) -> Handled {
        let method = self.operation.method();
        let is_setting = !method.ends_with_parameter() && method.short_name() != "get";
        let is_stored = self.store.at(self.service, &self.name).is_some();
        if !is_setting || is_stored || self.store.has_deleted_at(self.service, &self.name) {
            return self.object();
        }
        // A setting, such as `projects/a/settings`, exists before anybody writes it.
        let given = corrections::given(self.service, &self.name);
        let mut setting = given.map_or(json!({}), |given| self.with_placeholders_filled(given));
        self.fill(&mut setting, self.operation, None);
        Ok(setting)
    }

    pub(super) fn is_listing(&self) -> bool {
        let name = self.operation.method().short_name();
        name.starts_with("list") || ["aggregatedList", "search"].contains(&name)
    }

    pub(super) fn list(&mut self) -> Handled {
        if self.store.has_deleted_at(self.service, &self.name) {
            return Err(not_found(split(&self.name).0));
        }
        let mut items = Vec::new();
        for name in self.store.paths_in(self.service) {
            // The id of an object in a bucket may have slashes.
            let is_in_bucket =
                self.name.ends_with("/o") && name.starts_with(&format!("{}/", self.name));
            if is_in_bucket || is_within(split(name).0, &self.name) {
                items.extend(self.store.at(self.service, name));
            }
        }
        items.retain(|item| {
            self.query()
                .all(|(member, value)| item[member].is_null() || item[member] == *value)
        });
        let is_ignored = |name: &String| {
            !OF_PAGES.contains(&name.as_str()) && items.iter().any(|item| item[name].is_null())
        };
        if let Some((name, _)) = self.query().find(|(name, _)| is_ignored(name)) {
            self.assume(&format!("lists the same objects whatever its `{name}`"));
        }
        if items.is_empty() && self.operation.method().short_name() != "list" {
            self.assume("lists nothing");
        }
        Ok(self.page_of(items))
    }

    /// The page of a listing that the call asks for. A page's token is the number of the items before it.
    pub(super) fn page_of(&self, items: Vec<Value>) -> Value {
        let number = |name: &str| self.text(name).and_then(|text| text.parse::<usize>().ok());
        let start = number("pageToken").unwrap_or_default();
        let size = number("pageSize")
            .or(number("maxResults"))
            .filter(|size| *size > 0);
        let end = start.saturating_add(size.unwrap_or(usize::MAX));
        let mut page = json!({});
        if end < items.len() {
            page["nextPageToken"] = end.to_string().into();
        }
        let mut lists = self.operation.output().fields();
        let list = lists.find(|(_, field)| field.is_list() && field.item().shape.kind == "object");
        let items: Vec<_> = items.into_iter().take(end).skip(start).collect();
        if let Some((member, _)) = list
            && !items.is_empty()
        {
            page[member] = items.into();
        }
        page
    }
}

/// Whether a collection is the one that a listing asks for, in which `-` stands for any id.
fn is_within(collection: &str, asked: &str) -> bool {
    let (own, asked): (Vec<_>, Vec<_>) =
        (collection.split('/').collect(), asked.split('/').collect());
    own.len() == asked.len()
        && own
            .iter()
            .zip(&asked)
            .all(|(own, asked)| own == asked || *asked == "-")
}
