//! Makes an account repeatable: two accounts with the same seed give the same responses to the same calls.
//!
//! All that the sandbox makes up while it serves a call, such as an id or a time, follows from the call's *occasion*.
//! The occasion depends only on the seed, the call, the writes that the account has accepted, and how long the case has
//! waited. So a retry or an extra read leaves the ids of later objects as they would have been.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

use crate::api::{Call, Reply};
use crate::backend::interface::Seed;
use crate::clock::Clock;

/// A case's own waiting moves the account's time on in steps of this size, so that a short backoff changes no time.
const TICK_SECONDS: u64 = 30;

type CallDigest = [u8; 32];

tokio::task_local! {
    static OCCASION: Occasion;
}

pub(super) struct Occasion {
    time: SystemTime,
    random: RefCell<StdRng>,
}

impl Occasion {
    /// Runs `serving`, whose times and random values then come from this occasion.
    pub async fn govern<T>(self, serving: impl Future<Output = T>) -> T {
        OCCASION.scope(self, serving).await
    }
}

/// The seed of one account, and the writes that the account has accepted.
pub(super) struct SeededAccount {
    seed: Seed,
    clock: Arc<Clock>,
    /// How often each write has been accepted. The order is not kept, since an engine's own order varies.
    writes: BTreeMap<CallDigest, u64>,
    write_count: u64,
}

impl SeededAccount {
    pub fn new(seed: Seed, clock: Arc<Clock>) -> Self {
        Self {
            seed,
            clock,
            writes: BTreeMap::new(),
            write_count: 0,
        }
    }

    pub fn occasion_of(&self, call: &Call) -> Occasion {
        let digest = digest_of(call);
        // A write that is accepted twice must make up two ids.
        let repeats = self.writes.get(&digest).copied().unwrap_or_default();
        let seed = Sha256::new()
            .chain_update(&self.seed.account)
            .chain_update(digest)
            .chain_update(repeats.to_be_bytes());
        // Each write takes a second, so that an update always changes an object's time of modification.
        let waited = self.clock.elapsed().as_secs() / TICK_SECONDS * TICK_SECONDS;
        Occasion {
            time: self.seed.start + Duration::from_secs(self.write_count + waited),
            random: StdRng::from_seed(seed.finalize().into()).into(),
        }
    }

    pub fn note(&mut self, call: &Call, reply: &Reply) {
        if !call.operation.is_read() && reply.output().is_some() {
            *self.writes.entry(digest_of(call)).or_default() += 1;
            self.write_count += 1;
        }
    }

    pub fn digest_of_writes(&self) -> String {
        let mut digest = Sha256::new();
        for (write, count) in &self.writes {
            digest.update(write);
            digest.update(count.to_be_bytes());
        }
        hex::encode(digest.finalize())
    }
}

/// A digest of what a call asks for. Its idempotency token is left out, since the provider draws that at random.
fn digest_of(call: &Call) -> CallDigest {
    let mut params = call.params_without_token();
    params.sort_all_objects();
    let name = call.operation.call();
    Sha256::digest(format!("{name} {} {params}", call.region)).into()
}

/// The time of the call that is being served, if its account is seeded.
pub(super) fn fixed_time() -> Option<SystemTime> {
    OCCASION.try_with(|occasion| occasion.time).ok()
}

/// The time of the call that is being served, as a response writes it.
pub(super) fn now() -> String {
    let time = fixed_time().unwrap_or_else(SystemTime::now);
    humantime::format_rfc3339_millis(time).to_string()
}

/// A generator of random values for the call that is being served.
pub(super) fn random() -> StdRng {
    let seeded = OCCASION.try_with(|occasion| StdRng::from_rng(&mut *occasion.random.borrow_mut()));
    seeded.unwrap_or_else(|_| StdRng::from_rng(&mut rand::rng()))
}

pub(super) fn uuid() -> String {
    let builder = uuid::Builder::from_random_bytes(random().random());
    builder.into_uuid().to_string()
}
