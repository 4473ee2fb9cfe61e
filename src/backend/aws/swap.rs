//! Keeps real keys from children: each holds a dummy, and so does whatever AWS issues to it.

use bytes::Bytes;
use http::Request;
use parking_lot::Mutex;
use serde_json::Value;

use super::identity::Role;
use crate::api::aws::{Keys, scope};
use crate::api::{Call, ClientKey, Reply};
use crate::support::random_letters;

/// Calls whose answer is a credential that no signature can stand in for.
const UNSWAPPABLE: [&str; 7] = [
    "AuthorizationToken",
    "BearerToken",
    "WebIdentityToken",
    "sso:",
    "sso-oidc:",
    "s3:CreateSession",
    "ServiceSpecificCredential",
];

/// The keys that AWS has issued to a case's children, by the ids of the dummies that they got instead.
#[derive(Default)]
pub(super) struct Issued(Mutex<Vec<(String, Session)>>);

#[derive(Clone)]
pub(super) struct Session {
    pub keys: Keys,
    /// Only if it is in another account than the user's.
    pub role: Option<Role>,
}

impl Issued {
    /// The session that a child's request is signed for, or `None` for the child's own key.
    pub fn signer(&self, request: &Request<Bytes>) -> Result<Option<Session>, String> {
        let id = scope(request).ok_or("the request is not signed")?.key_id;
        if request.extensions().get::<ClientKey>().is_some_and(|own| own.0 == id) {
            return Ok(None);
        }
        let issued = self.0.lock().iter().find(|(dummy, _)| *dummy == id).map(|(_, session)| session.clone());
        issued.map(Some).ok_or_else(|| "the request is signed with a key that this case was not given".into())
    }

    /// The reply with a dummy in the place of any key. A lasting key keeps its id, by which it is managed.
    pub fn swap(&self, reply: Reply, call: &Call, role: Option<Role>) -> Reply {
        let Some(mut answer) = reply.output().cloned() else { return reply };
        if self.swap_within(&mut answer, &role) { Reply::success(call, answer) } else { reply }
    }

    /// Says whether any of the values held a key.
    fn swap_each<'a>(&self, values: impl Iterator<Item = &'a mut Value>, role: &Option<Role>) -> bool {
        values.fold(false, |found, value| self.swap_within(value, role) | found)
    }

    fn swap_within(&self, value: &mut Value, role: &Option<Role>) -> bool {
        let members = match value {
            Value::Array(items) => return self.swap_each(items.iter_mut(), role),
            Value::Object(members) => members,
            _ => return false,
        };
        let find = |names: &[&str]| {
            members.keys().find(|key| names.iter().any(|name| name.eq_ignore_ascii_case(key))).cloned()
        };
        let (Some(id), Some(secret), token) =
            (find(&["AccessKeyId"]), find(&["SecretAccessKey", "SecretKey"]), find(&["SessionToken"]))
        else {
            return self.swap_each(members.values_mut(), role);
        };
        let mut take = |name: &String, dummy: String| {
            std::mem::replace(&mut members[name], dummy.into()).as_str().unwrap_or_default().to_owned()
        };
        let secret = take(&secret, random_letters(40));
        if let Some(token) = token {
            let dummy = format!("ASIASQ{}", random_letters(14));
            let keys =
                Keys { id: take(&id, dummy.clone()), secret, token: Some(take(&token, random_letters(40))) };
            self.0.lock().push((dummy, Session { keys, role: role.clone() }));
        }
        true
    }
}

pub(super) fn is_unswappable(call: &Call) -> bool {
    let name = call.operation.call();
    UNSWAPPABLE.iter().any(|part| name.starts_with(part) || name.ends_with(part) && !name.contains(":Delete"))
}
