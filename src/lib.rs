//! A chaos and conformance harness for infrastructure-as-code providers.

mod cli {
    pub mod tools;
}
mod suggest;
mod toolchain;
mod version;
