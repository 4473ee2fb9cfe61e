//! Stands in for the helpers that draw random names and numbers. The draws are seeded, so a test is the same each time
//! that it is read.

use std::net::Ipv4Addr;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

use super::StandIns;
use crate::go::{Call, Halt, Machine, Value};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz";
/// The library's own set lacks the digit 5.
const LETTERS_AND_DIGITS: &str = "abcdefghijklmnopqrstuvwxyz012346789";

pub(super) fn generator(seed: u64, test: &str) -> StdRng {
    StdRng::from_seed(Sha256::digest(format!("{seed} {test}")).into())
}

pub(super) fn constant(name: &str) -> Option<Value> {
    match name {
        "CharSetAlpha" => Some(LETTERS.into()),
        "CharSetAlphaNum" => Some(LETTERS_AND_DIGITS.into()),
        _ => None,
    }
}

impl StandIns<'_> {
    /// Calls a function of the library's `acctest` or `id`, or of `math/rand`.
    pub(super) fn draw(
        &self,
        machine: &Machine<'_>,
        call: &Call<'_>,
    ) -> Result<Option<Value>, Halt> {
        let name = &*call.callee.name;
        if name.starts_with("RandString") {
            let length = call.arguments.first().and_then(Value::integer);
            machine.spend(length.unwrap_or(0).max(0) as usize, || call.origin.clone())?;
        }
        Ok(self.drawn(name, call.arguments))
    }

    fn drawn(&self, function: &str, arguments: &[Value]) -> Option<Value> {
        Some(match (function, arguments) {
            ("RandInt" | "Int" | "Int63", []) => self.large_number().into(),
            ("RandIntRange", [least, limit]) => {
                self.number_in(least.integer()?, limit.integer()?)?.into()
            }
            ("Intn", [limit]) => self.number_in(0, limit.integer()?)?.into(),
            ("RandomWithPrefix", [start]) => {
                let start = start.text()?;
                let name = format!("{start}-{}", self.large_number());
                self.programs.borrow_mut().note_drawn_name(&name, start);
                name.into()
            }
            ("RandString", [length]) => self
                .text_from(LETTERS_AND_DIGITS, length.integer()?)?
                .into(),
            ("RandStringFromCharSet", [length, set]) => {
                self.text_from(set.text()?, length.integer()?)?.into()
            }
            ("UniqueId", []) => format!("terraform-{}", self.text_from("0123456789", 26)?).into(),
            ("PrefixedUniqueId", [start]) => {
                format!("{}{}", start.text()?, self.text_from("0123456789", 26)?).into()
            }
            ("RandIpAddress", [range]) => Value::pair(self.address_in(range.text()?)?, Value::Nil),
            _ => return None,
        })
    }

    /// A number of 19 digits, as most of the library's are.
    fn large_number(&self) -> i64 {
        self.random
            .borrow_mut()
            .random_range(10_i64.pow(18)..i64::MAX)
    }

    fn number_in(&self, least: i64, limit: i64) -> Option<i64> {
        (least < limit).then(|| self.random.borrow_mut().random_range(least..limit))
    }

    pub(super) fn text_from(&self, set: &str, length: i64) -> Option<String> {
        let characters: Vec<char> = set.chars().collect();
        let mut random = self.random.borrow_mut();
        (0..length)
            .map(|_| characters.choose(&mut *random))
            .collect()
    }

    fn address_in(&self, range: &str) -> Option<String> {
        let (first, fixed_bits) = range.split_once('/')?;
        let free = u32::MAX.checked_shr(fixed_bits.parse().ok()?).unwrap_or(0);
        let drawn: u32 = self.random.borrow_mut().random();
        let first = first.parse::<Ipv4Addr>().ok()?.to_bits();
        Some(Ipv4Addr::from_bits(first & !free | drawn & free).to_string())
    }
}
