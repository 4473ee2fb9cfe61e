//! Keeps real AWS keys from child processes, which are the engines and providers. A child signs with a dummy key, and
//! gets another dummy in place of each key that AWS issues to it.

use bytes::Bytes;
use http::Request;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use crate::api::aws::{Keys, scope};
use crate::api::{Call, ClientKey, Reply};
use crate::backend::custody::Role;
use crate::support::random_letters;

/// The keys that AWS has issued to a case's children, by the ids of the dummies that they got instead.
#[derive(Default)]
pub(super) struct IssuedKeys(Mutex<Vec<(String, Session)>>);

#[derive(Clone)]
pub(super) struct Session {
    pub keys: Keys,
    /// The role that the keys belong to, if it is in another account than the user's.
    pub role: Option<Role>,
}

impl IssuedKeys {
    /// Looks up the real session behind the dummy key that signed a child's request. Returns `None` for the key that
    /// the child was started with, and an error for an unknown key or an unsigned request.
    pub fn signer(&self, request: &Request<Bytes>) -> Result<Option<Session>, String> {
        let id = scope(request).ok_or("the request is not signed")?.key_id;
        if request
            .extensions()
            .get::<ClientKey>()
            .is_some_and(|key| key.0 == id)
        {
            return Ok(None);
        }
        match self.0.lock().iter().find(|(dummy, _)| *dummy == id) {
            Some((_, session)) => Ok(Some(session.clone())),
            None => Err("the request is signed with a key that this case was not given".into()),
        }
    }

    /// Replaces any credentials in a reply with dummies. `role` is the role that the credentials belong to. A long-term
    /// access key keeps its real id, since the provider manages the key by that id.
    pub fn hide(&self, reply: Reply, call: &Call, role: Option<Role>) -> Reply {
        let Some(mut output) = reply.output().cloned() else {
            return reply;
        };
        if self.hide_in(&mut output, &role) {
            Reply::success(call, output)
        } else {
            reply
        }
    }

    /// Runs `hide_in` on each of the values, and says whether any of them held a key.
    fn hide_in_each<'a>(
        &self,
        values: impl Iterator<Item = &'a mut Value>,
        role: &Option<Role>,
    ) -> bool {
        let mut found = false;
        for value in values {
            found |= self.hide_in(value, role);
        }
        found
    }

    /// Puts dummies in the place of the keys anywhere in a value, and says whether it held any.
    fn hide_in(&self, value: &mut Value, role: &Option<Role>) -> bool {
        let members = match value {
            Value::Array(items) => return self.hide_in_each(items.iter_mut(), role),
            Value::Object(members) => members,
            _ => return false,
        };
        let id = member_named(members, &["AccessKeyId"]);
        let secret = member_named(members, &["SecretAccessKey", "SecretKey"]);
        let (Some(id), Some(secret)) = (id, secret) else {
            return self.hide_in_each(members.values_mut(), role);
        };
        let secret = swap(&mut members[&secret], random_letters(40));
        // Only temporary keys have a token. They are remembered, so that a call signed with the dummy can be signed
        // again with the real keys.
        if let Some(token) = member_named(members, &["SessionToken"]) {
            let dummy = format!("ASIASQ{}", random_letters(14));
            let keys = Keys {
                id: swap(&mut members[&id], dummy.clone()),
                secret,
                token: Some(swap(&mut members[&token], random_letters(40))),
            };
            let role = role.clone();
            self.0.lock().push((dummy, Session { keys, role }));
        }
        true
    }
}

/// The name of the first member that matches one of `names`, ignoring case. It is spelt as in `members`.
fn member_named(members: &Map<String, Value>, names: &[&str]) -> Option<String> {
    members
        .keys()
        .find(|member| names.iter().any(|name| name.eq_ignore_ascii_case(member)))
        .cloned()
}

/// Puts a dummy in the place of a text, and returns the real one.
fn swap(value: &mut Value, dummy: String) -> String {
    let real = std::mem::replace(value, dummy.into());
    real.as_str().unwrap_or_default().to_owned()
}
