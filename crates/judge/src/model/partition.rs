//! A share of the cases of a run, for splitting it across machines.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// One of `count` shares of the cases, numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub share: u64,
    pub count: u64,
}

impl Partition {
    /// Whether the case with this id is in the share.
    ///
    /// A case stays in its share from release to release, whatever other cases there are.
    pub fn holds(self, id: &str) -> bool {
        let mut first_bytes = [0; 8];
        first_bytes.copy_from_slice(&Sha256::digest(id)[..8]);
        let hash = u64::from_be_bytes(first_bytes);
        hash % self.count + 1 == self.share
    }
}

impl FromStr for Partition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(numbers) = text.strip_prefix("hash:")
            && let Some((share, count)) = numbers.split_once('/')
            && let Ok(share) = share.parse()
            && let Ok(count) = count.parse()
            && (1..=count).contains(&share)
        {
            return Ok(Self { share, count });
        }
        Err("write `hash:M/N`, with M from 1 to N")
    }
}
