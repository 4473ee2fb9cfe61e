//! A chaos and conformance harness for infrastructure-as-code providers.

mod aws;
mod suggest;
