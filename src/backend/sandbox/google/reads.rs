//! Reads of one object, and listings with their pages.

use serde_json::{Value, json};

use super::serving::{Serving, not_found, split};
use crate::backend::sandbox::failure::Handled;

impl Serving<'_> {
    pub(super) fn read(&mut self) -> Handled {
        let method = self.operation.method();
        let is_setting = !method.ends_with_parameter() && method.short_name() != "get";
        let is_stored = self.store.at(self.service, &self.name).is_some();
        if !is_setting || is_stored || self.store.has_deleted_at(self.service, &self.name) {
            return self.object();
        }
        // A setting, such as `projects/a/settings`, exists before anybody writes it.
        let given = super::corrections::given(self.service, &self.name);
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
        for (name, object) in self.store.of_service(self.service) {
            if is_within(split(name).0, &self.name) {
                items.push(object);
            }
        }
        if self.text("filter").or(self.text("query")).is_some() && !items.is_empty() {
            self.assume("lists every object, whatever its filter");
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
        if let Some((member, _)) = list.filter(|_| !items.is_empty()) {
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
