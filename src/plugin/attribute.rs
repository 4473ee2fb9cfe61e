//! An attribute in a provider's schema, in plugin protocol 5 or 6.

use bytes::{Buf, BufMut, Bytes};
use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message};

#[derive(Debug, Default, PartialEq)]
pub struct Attribute {
    pub name: String,
    pub type_json: Bytes,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub write_only: bool,
    /// The encoded attributes within this one. Only protocol 6 has them, in the place of a type.
    pub nested_type: Bytes,
}

impl Attribute {
    /// Whether the attribute is sensitive or write-only. A write-only value reaches no state, so only the schema shows
    /// that it is a secret.
    pub fn is_secret(&self) -> bool {
        self.sensitive || self.write_only
    }

    /// Each boolean field, with its number in protocol 5.
    fn flags(&self) -> [(u32, &bool); 5] {
        [
            (4, &self.required),
            (5, &self.optional),
            (6, &self.computed),
            (7, &self.sensitive),
            (10, &self.write_only),
        ]
    }
}

/// The write-only flag is field 10 in protocol 5 and field 11 in protocol 6, and each protocol has a field of another
/// type under the other number. A derived decoder would refuse that field, so this one goes by the wire type.
impl Message for Attribute {
    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buffer: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        let flag = match (tag, wire_type) {
            (1, _) => return encoding::string::merge(wire_type, &mut self.name, buffer, context),
            (2, _) => {
                return encoding::bytes::merge(wire_type, &mut self.type_json, buffer, context);
            }
            (10, WireType::LengthDelimited) => {
                return encoding::bytes::merge(wire_type, &mut self.nested_type, buffer, context);
            }
            (4, _) => &mut self.required,
            (5, _) => &mut self.optional,
            (6, _) => &mut self.computed,
            (7, _) => &mut self.sensitive,
            (10 | 11, WireType::Varint) => &mut self.write_only,
            _ => return encoding::skip_field(wire_type, tag, buffer, context),
        };
        encoding::bool::merge(wire_type, flag, buffer, context)
    }

    fn encode_raw(&self, buffer: &mut impl BufMut) {
        encoding::string::encode(1, &self.name, buffer);
        encoding::bytes::encode(2, &self.type_json, buffer);
        encoding::bytes::encode(10, &self.nested_type, buffer);
        for (tag, flag) in self.flags() {
            encoding::bool::encode(tag, flag, buffer);
        }
    }

    fn encoded_len(&self) -> usize {
        let flags: usize = self
            .flags()
            .iter()
            .map(|(tag, flag)| encoding::bool::encoded_len(*tag, flag))
            .sum();
        encoding::string::encoded_len(1, &self.name)
            + encoding::bytes::encoded_len(2, &self.type_json)
            + encoding::bytes::encoded_len(10, &self.nested_type)
            + flags
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_write_only_flag_of_either_protocol_makes_a_secret_and_the_name_does_not() {
        let is_secret = |fields: &[u8]| {
            let message = [b"\x0a\x04a_wo", fields].concat();
            Attribute::decode(&message[..]).unwrap().is_secret()
        };
        assert!(is_secret(&[10 << 3, 1]));
        assert!(is_secret(&[10 << 3 | 2, 0, 11 << 3, 1]));
        assert!(!is_secret(&[10 << 3 | 2, 0, 11 << 3 | 2, 1, b'x']));
    }
}
