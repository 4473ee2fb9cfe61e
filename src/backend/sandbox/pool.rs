//! The emulators of a run. Another starts when all are saturated, and one that has grown too large is replaced.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::endpoint::Endpoint;
use super::moto::Moto;
use crate::support::Reaper;
use crate::toolchain::{Python, Toolchain};

/// moto never forgets an account. Past either bound it gets no new case, and stops with its last one.
const MOST_BYTES: u64 = 256 << 20;
const MOST_ACCOUNTS: u32 = 1000;
/// Python runs on one core, so calls queue once it uses this much of it.
const SATURATED: f64 = 0.7;
/// Long enough that moto's own start does not look like load.
const LOAD_WINDOW: Duration = Duration::from_secs(3);

pub enum EmulatorPool {
    /// The user's own emulator.
    Given(Box<Endpoint>),
    Local {
        toolchain: Arc<Toolchain>,
        python: OnceLock<Python>,
        reaper: Arc<Reaper>,
        most: usize,
        emulators: Mutex<Vec<Emulator>>,
    },
}

pub struct Emulator {
    moto: Arc<Moto>,
    accounts: u32,
    /// The share of a core that it used in the last window, and the time and CPU time when that ended.
    load: f64,
    measured: (Instant, Duration),
}

/// Keeps a case's emulator running for as long as it is held.
pub struct EmulatorLease {
    pub endpoint: Endpoint,
    pub moto: Option<Arc<Moto>>,
}

impl EmulatorPool {
    /// Runs up to `most` emulators at once, not counting those that are finishing their last cases.
    pub fn local(toolchain: Arc<Toolchain>, reaper: Arc<Reaper>, most: usize) -> Self {
        Self::Local {
            toolchain,
            python: OnceLock::new(),
            reaper,
            most,
            emulators: Mutex::default(),
        }
    }

    /// Installs the emulator, which a run that uses only real servers never needs.
    pub async fn prepare(&self) -> Result<()> {
        if let Self::Local {
            toolchain, python, ..
        } = self
        {
            let installed = toolchain.python().await?;
            python.get_or_init(|| installed);
        }
        Ok(())
    }

    pub fn lease(&self) -> Result<EmulatorLease> {
        let (python, reaper, most, emulators) = match self {
            Self::Given(endpoint) => {
                return Ok(EmulatorLease {
                    endpoint: (**endpoint).clone(),
                    moto: None,
                });
            }
            Self::Local {
                python,
                reaper,
                most,
                emulators,
                ..
            } => (
                python.get().context("the emulator is not installed")?,
                reaper,
                *most,
                emulators,
            ),
        };
        let mut emulators = emulators.lock();
        emulators.retain_mut(Emulator::can_take_cases);
        if emulators.is_empty()
            || emulators.len() < most && emulators.iter().all(|emulator| emulator.load > SATURATED)
        {
            let moto = Arc::new(Moto::start(python, reaper)?);
            let measured = (Instant::now(), Duration::ZERO);
            emulators.push(Emulator {
                moto,
                accounts: 0,
                load: 0.0,
                measured,
            });
        }
        emulators.sort_by_key(|emulator| Arc::strong_count(&emulator.moto));
        let quietest = &mut emulators[0];
        quietest.accounts += 1;
        Ok(EmulatorLease {
            endpoint: quietest.moto.endpoint.clone(),
            moto: Some(quietest.moto.clone()),
        })
    }
}

impl Emulator {
    fn can_take_cases(&mut self) -> bool {
        let usage = self.moto.usage().unwrap_or_default();
        let (since, cpu) = self.measured;
        if since.elapsed() >= LOAD_WINDOW {
            self.load = usage
                .cpu
                .saturating_sub(cpu)
                .div_duration_f64(since.elapsed());
            self.measured = (Instant::now(), usage.cpu);
        }
        self.moto.death().is_none() && usage.own_bytes < MOST_BYTES && self.accounts < MOST_ACCOUNTS
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{python, reaper};

    fn pool(most: usize) -> EmulatorPool {
        let (toolchain, python) = (Toolchain::open().unwrap().into(), python().clone().into());
        EmulatorPool::Local {
            toolchain,
            python,
            reaper: reaper().clone(),
            most,
            emulators: Mutex::default(),
        }
    }

    fn address(sandbox: &EmulatorPool) -> (String, EmulatorLease) {
        let lease = sandbox.lease().unwrap();
        (lease.endpoint.to_string(), lease)
    }

    fn each(sandbox: &EmulatorPool, change: impl Fn(&mut Emulator)) {
        let EmulatorPool::Local { emulators, .. } = sandbox else {
            unreachable!()
        };
        emulators.lock().iter_mut().for_each(change);
    }

    #[tokio::test]
    async fn another_emulator_starts_only_when_all_are_saturated_and_there_is_room() {
        let sandbox = pool(2);
        let saturate = || {
            each(&sandbox, |emulator| {
                (emulator.load, emulator.measured.0) = (1.0, Instant::now())
            })
        };
        let (first, second) = (address(&sandbox), address(&sandbox));
        assert_eq!(first.0, second.0);
        saturate();
        let third = address(&sandbox);
        assert_ne!(third.0, first.0);
        saturate();
        assert_eq!(address(&sandbox).0, third.0);
    }

    #[tokio::test]
    async fn a_worn_emulator_gets_no_new_case_and_outlives_its_last() {
        let sandbox = pool(1);
        let (old, lease) = address(&sandbox);
        each(&sandbox, |emulator| emulator.accounts = MOST_ACCOUNTS);
        assert_ne!(address(&sandbox).0, old);
        let moto = lease.moto.unwrap();
        assert_eq!((moto.death(), Arc::strong_count(&moto)), (None, 1));
    }
}
