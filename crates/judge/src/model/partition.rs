//! A share of the cases of a run, for splitting it across machines.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// One of `count` shares of the cases, numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Partition {
    #[serde(default)]
    pub kind: PartitionKind,
    pub count: u64,
    pub share: u64,
    /// For a division by cost, a hash of all that was divided. Shares with different hashes do not add up to one run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole: Option<u32>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PartitionKind {
    /// A case stays in its share from release to release, whatever other cases there are.
    #[default]
    Hash,
    /// The shares are expected to take equally long.
    Cost,
}

impl Partition {
    /// Whether the case with this id falls to the share by its hash.
    pub fn holds_hash_of(self, id: &str) -> bool {
        hash_of(id) % self.count + 1 == self.share
    }

    /// Says of each item whether it is in the share. An item is a name with its expected cost. Every share must be
    /// given the same items, in any order, so a division by cost notes a hash of them.
    pub fn divide(&mut self, items: &[(String, u64)]) -> Vec<bool> {
        if self.kind == PartitionKind::Hash {
            let names = items.iter().map(|(name, _)| name);
            return names.map(|name| self.holds_hash_of(name)).collect();
        }
        // The costliest item that is left goes to the share that has the least so far.
        let costliest_first = (0..items.len())
            .sorted_by_key(|&index| (Reverse(items[index].1), &items[index].0))
            .collect_vec();
        let shares = 1..=self.count.min(items.len() as u64);
        let mut loads: BinaryHeap<_> = shares.map(|share| Reverse((0, share))).collect();
        let mut is_own = vec![false; items.len()];
        for &index in &costliest_first {
            if let Some(mut lightest) = loads.peek_mut() {
                let Reverse((load, share)) = &mut *lightest;
                *load += items[index].1.max(1);
                is_own[index] = *share == self.share;
            }
        }
        let in_order = costliest_first.iter().map(|&index| &items[index]);
        let mut lines = in_order.map(|(name, cost)| format!("{cost} {name}"));
        self.whole = Some(hash_of(&lines.join("\n")) as u32);
        is_own
    }
}

fn hash_of(text: &str) -> u64 {
    let mut first_bytes = [0; 8];
    first_bytes.copy_from_slice(&Sha256::digest(text)[..8]);
    u64::from_be_bytes(first_bytes)
}

impl fmt::Display for Partition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}/{}", self.kind, self.share, self.count)
    }
}

impl FromStr for Partition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some((kind, numbers)) = text.split_once(':')
            && let Ok(kind) = kind.parse()
            && let Some((share, count)) = numbers.split_once('/')
            && let Ok(share) = share.parse()
            && let Ok(count) = count.parse()
            && (1..=count).contains(&share)
        {
            return Ok(Self {
                kind,
                count,
                share,
                whole: None,
            });
        }
        Err("write `hash:M/N` or `cost:M/N`, with M from 1 to N")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn items(costs: &[u64]) -> Vec<(String, u64)> {
        let numbered = costs.iter().enumerate();
        numbered
            .map(|(number, cost)| (number.to_string(), *cost))
            .collect()
    }

    fn share_of(text: &str, items: &[(String, u64)]) -> Vec<(String, u64)> {
        let is_own = text.parse::<Partition>().unwrap().divide(items);
        let own = items.iter().zip(is_own).filter(|(_, is_own)| *is_own);
        own.map(|(item, _)| item.clone()).sorted().collect()
    }

    #[test]
    fn shares_by_cost_are_equally_heavy() {
        let all = items(&[1, 9, 2, 3, 1, 2]);
        let weight = |text| {
            share_of(text, &all)
                .iter()
                .map(|(_, cost)| cost)
                .sum::<u64>()
        };
        assert_eq!([weight("cost:1/2"), weight("cost:2/2")], [9, 9]);
    }

    #[test]
    fn shares_by_cost_hold_each_item_once_in_whatever_order_they_get_them() {
        let all = items(&[4, 4, 4, 0, 1]);
        let reversed = all.iter().rev().cloned().collect_vec();
        let together = [share_of("cost:1/2", &all), share_of("cost:2/2", &reversed)];
        assert_eq!(together.concat().into_iter().sorted().collect_vec(), all);
    }

    #[test]
    fn a_share_beyond_the_items_is_empty() {
        assert_eq!(share_of("cost:9/18446744073709551615", &items(&[1, 2])), []);
    }

    #[test]
    fn a_partition_of_an_earlier_release_is_by_hash() {
        let stored: Partition = serde_json::from_str(r#"{"share": 2, "count": 3}"#).unwrap();
        assert_eq!(stored.to_string(), "hash:2/3");
    }
}
