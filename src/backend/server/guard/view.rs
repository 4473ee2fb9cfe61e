//! The reads by which the guard and the sweep find out what a server holds. No history records them.

use anyhow::{Result, bail};
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, LINK};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::item::{self, Item};
use crate::api::rest::{decode_body, decode_error, escaped};
use crate::api::{ApiError, is_not_found};
use crate::backend::custody::Collection;
use crate::backend::server::link::Link;
use crate::support::{members, spool};
use crate::target::ServerSpec;

const MOST_PAGES: usize = 1000;

pub enum Reading {
    Found(Value),
    Absent,
    /// The server gave another error, which does not say whether anything is there.
    Refused(ApiError),
}

/// A path with a query, which may say where the path is to be looked up, as a namespace does.
#[derive(Clone, PartialEq)]
pub struct Address {
    pub path: String,
    /// This is empty, or starts with `?`.
    query: String,
}

impl Address {
    pub fn parse(text: &str) -> Self {
        let (path, query) = text.split_at(text.find('?').unwrap_or(text.len()));
        Self {
            path: path.into(),
            query: query.into(),
        }
    }

    /// Another path with the same query.
    pub fn beside(&self, path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            query: self.query.clone(),
        }
    }

    pub fn child(&self, name: &str) -> Self {
        self.beside(format!(
            "{}/{}",
            self.path.trim_end_matches('/'),
            escaped(name)
        ))
    }

    /// The path before its last segment, and that segment as text.
    pub fn parent_and_name(&self) -> (&str, String) {
        let (parent, name) = self
            .path
            .trim_end_matches('/')
            .rsplit_once('/')
            .unwrap_or_default();
        (
            parent,
            percent_decode_str(name).decode_utf8_lossy().into_owned(),
        )
    }

    /// Whether the address has the case's prefix, or lies right in a collection. A write may only add somebody's object to
    /// a collection, as a user to a team. Deleting there undoes that, while any other address is of the object itself.
    pub fn is_within(&self, collection: Option<&Collection>, prefix: &str) -> bool {
        let (parent, _) = self.parent_and_name();
        let is_parent = |path: &String| Self::parse(path).path.trim_end_matches('/') == parent;
        self.path.contains(prefix)
            || collection.is_some_and(|collection| is_parent(&collection.path))
    }

    /// The address itself, and then each address above it.
    pub fn upwards(&self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.clone()), |address| {
            let (parent, _) = address.parent_and_name();
            (!parent.is_empty()).then(|| address.beside(parent))
        })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}{}", self.path, self.query)
    }
}

pub struct View<'a> {
    pub spec: &'a ServerSpec,
    pub link: &'a Link,
    /// The headers of a provider's write. A server may hide an object from other credentials, so whether a write's key is
    /// free is asked with the write's own. With `None`, the target's are used.
    pub headers: Option<&'a HeaderMap>,
}

impl View<'_> {
    /// Sends a request with no body.
    pub async fn ask(&self, method: Method, address: &str) -> Result<Response<Bytes>> {
        let request = Request::builder().method(method).uri(address);
        let mut request = request.body(Bytes::new())?;
        for (name, value) in self.headers.into_iter().flatten() {
            // A write's conditions, such as `If-Match`, are not the read's.
            if ![CONTENT_LENGTH, CONTENT_TYPE].contains(name) && !name.as_str().starts_with("if-") {
                request.headers_mut().append(name, value.clone());
            }
        }
        let accepted = request.headers_mut().entry(ACCEPT);
        accepted.or_insert(HeaderValue::from_static("application/json"));
        match self.headers {
            Some(_) => self.link.send_patiently(request).await,
            None => self.link.send_own(request).await,
        }
    }

    /// Reads an address, or else what remains of an object that was there. Fails only if the server does not respond.
    pub async fn read(&self, address: &Address) -> Result<Reading> {
        let response = self.ask(Method::GET, &address.to_string()).await?;
        let reading = self.reading_of(&response);
        if let (Reading::Absent, Some(remains)) = (&reading, self.remains_of(address)) {
            let response = self.ask(Method::GET, &remains.to_string()).await?;
            if let found @ Reading::Found(_) = self.reading_of(&response) {
                return Ok(found);
            }
        }
        Ok(reading)
    }

    /// Where the server keeps an object after its delete, if the target says that it does.
    pub fn remains_of(&self, address: &Address) -> Option<Address> {
        let mut rules = self.spec.remains.iter();
        let (part, other) = rules.find(|(part, _)| address.path.contains(part))?;
        Some(address.beside(address.path.replacen(part, other, 1)))
    }

    pub fn reading_of(&self, response: &Response<Bytes>) -> Reading {
        if response.status().is_success() {
            return Reading::Found(decode_body(&spool::decodable(response.body())));
        }
        let error = decode_error(self.spec, response);
        if is_not_found(&error) || response.status() == StatusCode::GONE {
            Reading::Absent
        } else {
            Reading::Refused(error)
        }
    }

    /// A digest of what is at an address, without the members that differ between two reads. `None` if nothing is found.
    pub async fn digest(&self, address: &Address) -> Result<Option<String>> {
        let Reading::Found(first) = self.read(address).await? else {
            return Ok(None);
        };
        let Reading::Found(second) = self.read(address).await? else {
            return Ok(None);
        };
        let steady = if first == second {
            first.to_string()
        } else {
            let pairs = members(&first).into_iter().zip(members(&second));
            let same = pairs.filter(|(one, other)| one == other);
            same.map(|((path, value), _)| format!("{path:?}{value}"))
                .join("\n")
        };
        Ok(Some(hex::encode(Sha256::digest(steady))))
    }

    /// The items of a listing, from all the pages that `Link` headers lead to. `None` if the response is no listing.
    pub async fn list(&self, listing: &Address) -> Result<Option<Vec<Item>>> {
        let mut items = Vec::new();
        let mut page = listing.to_string();
        for _ in 0..MOST_PAGES {
            let response = self.ask(Method::GET, &page).await?;
            let Reading::Found(body) = self.reading_of(&response) else {
                return Ok(None);
            };
            let Some(listed) = item::listed(&body, &listing.path) else {
                return Ok(None);
            };
            items.extend(listed);
            match next_page(response.headers()) {
                Some(next) if next != page => page = next,
                _ => return Ok(Some(items)),
            }
        }
        bail!("{listing} has more than {MOST_PAGES} pages")
    }

    /// Finds the address of an item that the case with this prefix has added to a collection. Each guess is proved by a
    /// read, except one that has the prefix in it and that no `GET` is served at. With `has_fixed_name`, an experiment
    /// has shown that the write makes a new object.
    pub async fn locate(
        &self,
        collection: &Collection,
        item: &Item,
        prefix: &str,
        has_fixed_name: bool,
    ) -> Result<Option<Address>> {
        let created_at = Address::parse(&collection.path);
        let is_new = has_fixed_name || item.has_fresh_name(prefix);
        let mut unreadable = None;
        for guess in guesses(collection, item) {
            if !is_new && !guess.is_within(Some(collection), prefix) {
                continue;
            }
            match self.read(&guess).await? {
                Reading::Found(found) if item.is_same(&Item::of(&found), prefix) => {
                    return Ok(Some(guess));
                }
                Reading::Refused(error) if error.status == StatusCode::METHOD_NOT_ALLOWED => {
                    let (parent, name) = guess.parent_and_name();
                    if parent == created_at.path && name.contains(prefix) {
                        unreadable.get_or_insert(guess);
                    }
                }
                _ => {}
            }
        }
        Ok(unreadable)
    }
}

/// The addresses that an item of a collection may have: under the collection, at the URL that it gives for itself, or
/// under a collection of the same name that is higher up.
fn guesses(collection: &Collection, item: &Item) -> Vec<Address> {
    let created_at = Address::parse(&collection.path);
    let mut guesses = Vec::new();
    for parent in [&created_at, &Address::parse(&collection.listing)] {
        guesses.extend(item.handles().map(|handle| parent.child(handle)));
    }
    for link in item.links().filter_map(path_and_query) {
        guesses.push(created_at.beside(Address::parse(&link).path));
    }
    let (_, kind) = created_at.parent_and_name();
    for above in created_at.upwards().skip(2) {
        guesses.extend(
            item.handles()
                .map(|handle| above.child(&kind).child(handle)),
        );
    }
    guesses.into_iter().unique_by(Address::to_string).collect()
}

/// The path and the query of the next page, from a `Link` header.
fn next_page(headers: &HeaderMap) -> Option<String> {
    let values = headers
        .get_all(LINK)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let mut links = values
        .flat_map(|value| value.split('<'))
        .filter_map(|link| link.split_once('>'));
    let (url, _) = links.find(|(_, relation)| relation.contains("next"))?;
    path_and_query(url)
}

/// A URL without its host, which is never taken from a response.
fn path_and_query(url: &str) -> Option<String> {
    let uri: http::Uri = url.parse().ok()?;
    Some(uri.path_and_query()?.to_string()).filter(|path| path.starts_with('/'))
}
