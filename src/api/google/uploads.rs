//! Uploads to Cloud Storage, whose body has two parts: the object as JSON, and then its content.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::{Digest, Md5};
use memchr::memmem;
use serde_json::Value;

/// The object of an upload, with the size and the digest of its content in place of the content.
pub(super) fn described(body: &[u8]) -> Option<Value> {
    let (boundary, rest) = split_once(body, b"\r\n")?;
    let delimiter = [b"\r\n", boundary].concat();
    let (_headers, rest) = split_once(rest, b"\r\n\r\n")?;
    let (object, rest) = split_once(rest, &delimiter)?;
    let (_headers, rest) = split_once(rest, b"\r\n\r\n")?;
    let (content, _) = split_once(rest, &delimiter)?;
    let mut object: serde_json::Map<_, _> = serde_json::from_slice(object).ok()?;
    object.insert("size".into(), content.len().to_string().into());
    object.insert(
        "md5Hash".into(),
        BASE64_STANDARD.encode(Md5::digest(content)).into(),
    );
    Some(object.into())
}

fn split_once<'a>(bytes: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let start = memmem::find(bytes, separator)?;
    Some((&bytes[..start], &bytes[start + separator.len()..]))
}
