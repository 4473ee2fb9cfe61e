//! The guard of one case, and its record of what the case has made.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request};
use itertools::Itertools;

use super::item::Item;
use super::keeper::Keeper;
use super::view::{Address, View};
use crate::api::Call;
use crate::api::rest::RestApi;
use crate::backend::account::Caller;
use crate::backend::custody::Collection;

pub struct Guard {
    pub(super) keeper: Arc<Keeper>,
    pub(super) api: Arc<RestApi>,
    pub(super) prefix: String,
    /// A write holds this lock from its admission to its outcome, so that what the guard read for it still holds.
    pub(super) made: tokio::sync::Mutex<Vec<Made>>,
}

/// An object that the case has made.
pub(super) struct Made {
    /// The id that the create has in the journal.
    pub write: u64,
    pub create: Create,
    /// The object as the create's response or a listing had it.
    pub item: Item,
    /// The addresses that the object is known to have.
    pub addresses: Vec<Address>,
    pub is_gone: bool,
}

/// What an allowed create will make, and how a sweep can find that object if the response is lost.
#[derive(Clone, Default)]
pub(super) struct Create {
    /// The address that the object will have. Nothing was there just before.
    pub free: Option<Address>,
    pub collection: Option<Collection>,
    pub has_fixed_name: bool,
    /// The object lies below another of the case's, and may be deleted with it.
    pub is_part: bool,
    /// The case has deleted an object at this very address, so no experiment need show that it can.
    pub is_repeat: bool,
}

/// What the guard lets a write do.
pub(super) enum Admission {
    Create(Create),
    /// The write changes or deletes the object that has this index in `made`.
    Change(usize),
    /// The write is to something within one of the case's objects, or the user has let it through.
    Other,
}

/// A write that is about to be judged.
pub(super) struct Write {
    pub request: Request<Bytes>,
    pub call: Call,
    pub caller: Caller,
    pub address: Address,
    /// The request's body.
    pub item: Item,
}

impl Write {
    pub fn is_delete(&self) -> bool {
        self.request.method() == Method::DELETE
    }
}

impl Guard {
    pub fn new(keeper: Arc<Keeper>, api: Arc<RestApi>, prefix: &str) -> Self {
        Self {
            keeper,
            api,
            prefix: prefix.into(),
            made: tokio::sync::Mutex::default(),
        }
    }

    pub(super) fn write_of(&self, request: Request<Bytes>, call: Call, caller: Caller) -> Write {
        let uri = request.uri();
        // A stand-in is worth nothing to a later sweep, which signs in by the target's headers.
        let pairs = uri.query().unwrap_or_default().split('&');
        let query = pairs
            .filter(|pair| !self.keeper.link.stand_ins.is_in(pair))
            .join("&");
        let address = match query.as_str() {
            "" => Address::parse(uri.path()),
            query => Address::parse(&format!("{}?{query}", uri.path())),
        };
        Write {
            item: Item::of(&call.params["body"]),
            address,
            request,
            call,
            caller,
        }
    }

    /// The server as the sender of a write sees it.
    pub(super) fn view<'a>(&'a self, write: &'a Write) -> View<'a> {
        View {
            spec: &self.keeper.spec,
            link: &self.keeper.link,
            headers: (write.caller == Caller::Child).then(|| write.request.headers()),
        }
    }
}
