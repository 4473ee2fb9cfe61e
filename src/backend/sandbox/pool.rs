//! The emulators of a run. Another starts when all are saturated, and one that has grown too large is replaced.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::endpoint::Endpoint;
use super::moto::Moto;
use crate::support::Reaper;
use crate::toolchain::{Python, Toolchain};

/// An emulator that reaches this much memory, or `MOST_ACCOUNTS`, gets no new case and stops when its last case ends.
/// A case's objects are freed when it ends, but moto keeps every service that it has imported, and some caches.
const MOST_BYTES: u64 = 640 << 20;
const MOST_ACCOUNTS: u32 = 10_000;
/// The share of a core above which an emulator counts as saturated. Python uses one core, so calls then queue.
const SATURATED: f64 = 0.7;
/// The time over which load is measured. It is long enough that moto's own start does not look like load.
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
    /// The share of a core that the emulator used in the last window.
    load: f64,
    /// When the present window began.
    window_start: Instant,
    /// The CPU time that the emulator had used when the present window began.
    cpu_at_window_start: Duration,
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

    /// Gives a case the emulator that has the fewest cases, after starting another if all are saturated.
    pub fn lease(&self) -> Result<EmulatorLease> {
        match self {
            Self::Given(endpoint) => Ok(EmulatorLease {
                endpoint: Endpoint::clone(endpoint),
                moto: None,
            }),
            Self::Local {
                python,
                reaper,
                most,
                emulators,
                ..
            } => {
                let python = python.get().context("the emulator is not installed")?;
                let mut emulators = emulators.lock();
                emulators.retain_mut(Emulator::can_take_cases);
                let are_saturated = emulators.iter().all(|emulator| emulator.load > SATURATED);
                if emulators.is_empty() || (are_saturated && emulators.len() < *most) {
                    emulators.push(Emulator::start(python, reaper)?);
                }
                // Each lease holds a reference to its emulator.
                emulators.sort_by_key(|emulator| Arc::strong_count(&emulator.moto));
                Ok(emulators[0].lease())
            }
        }
    }
}

impl Emulator {
    fn start(python: &Python, reaper: &Arc<Reaper>) -> Result<Self> {
        Ok(Self {
            moto: Arc::new(Moto::start(python, reaper)?),
            accounts: 0,
            load: 0.0,
            window_start: Instant::now(),
            cpu_at_window_start: Duration::ZERO,
        })
    }

    fn lease(&mut self) -> EmulatorLease {
        self.accounts += 1;
        EmulatorLease {
            endpoint: self.moto.endpoint.clone(),
            moto: Some(self.moto.clone()),
        }
    }

    /// Measures the emulator's load, and says whether it is alive and has not grown too large.
    fn can_take_cases(&mut self) -> bool {
        let usage = self.moto.usage().unwrap_or_default();
        let window = self.window_start.elapsed();
        if window >= LOAD_WINDOW {
            let cpu_in_window = usage.cpu.saturating_sub(self.cpu_at_window_start);
            self.load = cpu_in_window.div_duration_f64(window);
            self.window_start = Instant::now();
            self.cpu_at_window_start = usage.cpu;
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
                (emulator.load, emulator.window_start) = (1.0, Instant::now())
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
