//! Tests against the real models, and against botocore as a second implementation.

mod botocore;
mod emulator;
mod junk;
mod names;
mod peer;
mod traffic;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use super::Models;

/// An interpreter that has botocore, and botocore's `data` folder.
pub(crate) fn python() -> (PathBuf, PathBuf) {
    let python = std::env::var_os("STACKQUAKE_TEST_PYTHON").expect("STACKQUAKE_TEST_PYTHON names a Python");
    let script = "import botocore; print(botocore.__path__[0])";
    let output = Command::new(&python).args(["-c", script]).output().expect("Python starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (python.into(), PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()).join("data"))
}

pub(crate) fn models() -> Arc<Models> {
    static MODELS: LazyLock<Arc<Models>> = LazyLock::new(|| Arc::new(Models::open(&python().1).unwrap()));
    Arc::clone(&MODELS)
}

fn operation(call: &str) -> super::Operation {
    models().operation(call).unwrap()
}

fn keys() -> super::Keys {
    super::Keys { id: "AKIDEXAMPLE".into(), secret: "not-a-secret".into(), token: Some("a-token".into()) }
}
