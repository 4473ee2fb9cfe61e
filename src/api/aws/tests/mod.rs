//! Tests against the real models, and against botocore as a second implementation.

mod botocore;
mod emulator;
mod junk;
mod names;
mod peer;
mod provider;
mod traffic;

use std::sync::{Arc, LazyLock};

use super::model::Protocol;
use super::models::AwsApi;
use super::operation::AwsOperation;
use crate::api::operation::Operation;
use crate::testing::{models, python};

fn operation(call: &str) -> Operation {
    models().operation(call).unwrap()
}

/// The operation as a client that speaks this protocol has it.
fn operation_in(protocol: Protocol, call: &str) -> Operation {
    static API: LazyLock<AwsApi> =
        LazyLock::new(|| AwsApi::open(crate::testing::models_folder()).unwrap());
    Arc::new(AwsOperation {
        protocol,
        ..API.find(call).unwrap()
    })
}

fn keys() -> super::Keys {
    super::Keys {
        id: "AKIDEXAMPLE".into(),
        secret: "not-a-secret".into(),
        token: Some("a-token".into()),
    }
}
