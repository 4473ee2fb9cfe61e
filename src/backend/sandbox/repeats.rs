//! Gives a request that is sent again the reply that it got the first time, where AWS does so.
//!
//! moto ignores most idempotency tokens, and refuses or repeats the creates that AWS documents as idempotent. A
//! provider that counts on either would be blamed for a duplicate.

use std::collections::HashMap;

use serde_json::Value;

use crate::api::aws::AwsOperation;
use crate::api::{Call, Reply, StandardError};
use crate::support::leaves;

/// A provider makes this call several times in every command, so the emulator is asked only once.
const IDENTITY: &str = "sts:GetCallerIdentity";

#[derive(Default)]
pub(super) struct Repeats {
    by_token: HashMap<TokenUse, (Value, Reply)>,
    /// The idempotent creates whose objects may still exist, each with its reply.
    creates: Vec<(Call, Reply)>,
    /// The reply to `IDENTITY`, which never changes.
    identity: Option<Reply>,
}

#[derive(PartialEq, Eq, Hash)]
struct TokenUse {
    call: String,
    region: String,
    token: String,
}

impl Repeats {
    /// The earlier reply, if the call repeats an idempotent call. Reusing a token with other parameters gets the
    /// service's mismatch error, if it has one. `None` means that the call must be served normally.
    pub fn reply_to(&self, call: &Call) -> Option<Reply> {
        if call.operation.call() == IDENTITY {
            return self.identity.clone();
        }
        let Some(token) = TokenUse::of(call) else {
            let (_, reply) = self
                .creates
                .iter()
                .find(|(earlier, _)| is_same_call(earlier, call))?;
            return Some(reply.clone());
        };
        let (params, reply) = self.by_token.get(&token)?;
        if *params == call.params {
            return Some(reply.clone());
        }
        let mismatch = call
            .operation
            .standard_error(StandardError::TokenMismatch)?;
        Some(Reply::refusal(call, mismatch))
    }

    /// Stores the reply to a successful idempotent write, for repeats. A delete discards the replies that it may have
    /// made stale.
    pub fn remember(&mut self, call: &Call, reply: &Reply) {
        if reply.output().is_none() {
            return;
        }
        if call.operation.call() == IDENTITY {
            self.identity = Some(reply.clone());
        }
        if call.operation.is_removing() {
            // A delete may remove other objects too, so forget every stored create of its service.
            self.creates
                .retain(|(earlier, _)| earlier.operation.service() != call.operation.service());
            // A token is free again once the object that it made has been deleted.
            self.by_token
                .retain(|_, (_, earlier)| !names_object_of(call, earlier));
        }
        if let Some(token) = TokenUse::of(call) {
            self.by_token
                .insert(token, (call.params.clone(), reply.clone()));
        } else if is_idempotent_create(call) {
            self.creates.push((call.clone(), reply.clone()));
        }
    }
}

impl TokenUse {
    /// The idempotency token of a write, with its call and region. `None` for a read, or a write with no token.
    fn of(call: &Call) -> Option<Self> {
        if call.operation.is_read() {
            return None;
        }
        let token = call.params[call.operation.token()?].as_str()?;
        Some(Self {
            call: call.operation.call(),
            region: call.region.clone(),
            token: token.to_owned(),
        })
    }
}

/// Whether a call has a text, such as an id, that an earlier reply gave.
fn names_object_of(call: &Call, earlier: &Reply) -> bool {
    let given = earlier.output().map(leaves).unwrap_or_default();
    leaves(&call.params)
        .iter()
        .any(|text| !text.is_empty() && given.contains(text))
}

/// Whether a call is a create that AWS documents as idempotent, and that takes no token. An operation that takes a
/// token is idempotent only when the token is repeated.
fn is_idempotent_create(call: &Call) -> bool {
    let is_create = call.operation.verb_and_noun().0 == "Create";
    is_create
        && call.operation.token().is_none()
        && AwsOperation::of(call).is_some_and(AwsOperation::is_idempotent)
}

fn is_same_call(first: &Call, second: &Call) -> bool {
    first.operation.call() == second.operation.call()
        && first.region == second.region
        && first.params == second.params
}
