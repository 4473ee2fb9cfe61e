//! A share of the cases of a run, for splitting it across machines.

use std::str::FromStr;

use md5::Digest;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

/// One of `count` shares of the cases, numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub share: u64,
    pub count: u64,
}

impl Partition {
    /// A case stays in its share from release to release, whatever other cases there are.
    pub fn holds(self, id: &str) -> bool {
        let hash = Sha256::digest(id)
            .iter()
            .take(8)
            .fold(0, |hash, byte| hash << 8 | u64::from(*byte));
        hash % self.count + 1 == self.share
    }
}

impl FromStr for Partition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .strip_prefix("hash:")
            .and_then(|rest| rest.split_once('/'));
        let partition = numbers.and_then(|(m, n)| {
            Some(Self {
                share: m.parse().ok()?,
                count: n.parse().ok()?,
            })
        });
        partition
            .filter(|p| (1..=p.count).contains(&p.share))
            .ok_or("write `hash:M/N`, with M from 1 to N")
    }
}
