//! Tests against the real models, and against botocore as a second implementation.

mod botocore;
mod emulator;
mod junk;
mod names;
mod peer;
mod traffic;

use crate::testing::{models, python};

fn operation(call: &str) -> super::Operation {
    models().operation(call).unwrap()
}

fn keys() -> super::Keys {
    super::Keys { id: "AKIDEXAMPLE".into(), secret: "not-a-secret".into(), token: Some("a-token".into()) }
}
