//! The syntaxes of AWS's protocols. Decoders take any bytes; encoders take values that fit their shapes.

pub mod body;
pub mod cbor;
mod document;
pub mod failure;
pub mod json;
mod message;
pub mod query;
pub mod rest;
pub mod scalar;
pub mod xml;

pub use self::document::decode_document;
pub use self::message::{
    CBOR_PROTOCOL, Decoded, MAX_DEPTH, Outgoing, Pairs, header, host, pairs, to_form,
};
