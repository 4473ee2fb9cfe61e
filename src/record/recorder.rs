//! Appends events to a history, and stores it when its case has ended.
//!
//! Nothing is stored while a case runs, since a value may turn out to be secret only later. So a run that is
//! killed leaves no secret behind.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use parking_lot::Mutex;

use crate::clock::Clock;
use crate::history::{CaseInfo, Entry, Event, History, Seconds, Secrets, StepId, scrub};
use crate::support::OwnedFolder;

pub struct Recorder {
    pub clock: Arc<Clock>,
    pub secrets: Arc<Secrets>,
    inner: Mutex<Inner>,
    /// Sees each event as it happens, before any secret in it is known.
    pub watcher: Option<fn(&CaseInfo, &Entry)>,
}

#[derive(Default)]
struct Inner {
    history: History,
    /// How much skipped time the history already has.
    skipped: Duration,
    /// What each command printed, with the name of its file.
    logs: Vec<(String, String)>,
    /// What each command logged under `TF_LOG`, with a heading.
    debug_logs: Vec<(String, String)>,
}

/// All that is kept of a case, with no secret in it.
pub struct Record {
    pub history: History,
    logs: Vec<(String, String)>,
    /// What each command logged under `TF_LOG`, with a heading. These logs are not saved with the history.
    pub debug_logs: Vec<(String, String)>,
}

impl Recorder {
    pub fn new(case: CaseInfo, clock: Arc<Clock>) -> Self {
        let inner = Inner {
            history: History {
                case,
                entries: Vec::new(),
            },
            ..Inner::default()
        };
        Self {
            clock,
            secrets: Secrets::default().into(),
            inner: Mutex::new(inner),
            watcher: None,
        }
    }

    pub fn now(&self) -> Seconds {
        seconds(self.clock.elapsed())
    }

    /// Converts a child process's timestamp to seconds on the case's clock.
    pub fn time_of(&self, time: SystemTime) -> Seconds {
        seconds(self.clock.elapsed_at(time))
    }

    /// Appends an event. If the clock has jumped since the last event, the jump is recorded first.
    pub fn record(&self, step: Option<StepId>, event: Event) {
        let mut inner = self.inner.lock();
        let skipped = self.clock.skipped();
        let at = self.now();
        if skipped > inner.skipped {
            let seconds = seconds(skipped - inner.skipped);
            inner.skipped = skipped;
            inner.history.entries.push(Entry {
                at,
                step,
                event: Event::TimeSkipped { seconds },
            });
        }
        let entry = Entry { at, step, event };
        self.show_to_watcher(&inner.history.case, &entry);
        inner.history.entries.push(entry);
    }

    /// Passes an event to the `--verbose` watcher, if there is one, without the parts that may reveal a secret.
    fn show_to_watcher(&self, case: &CaseInfo, entry: &Entry) {
        let Some(watch) = self.watcher else {
            return;
        };
        match &entry.event {
            // A failure may quote a secret, so it is shown only once the case has ended.
            Event::HarnessFailed { .. } => {}
            // The name of a call to a server may have a part of its path in it.
            Event::CallEnded(call) if call.call.contains('/') => {
                let mut scrubbed = call.clone();
                scrubbed.call = self.secrets.scrub(&call.call);
                let shown = Entry {
                    at: entry.at,
                    step: entry.step,
                    event: Event::CallEnded(scrubbed),
                };
                watch(case, &shown);
            }
            _ => watch(case, entry),
        }
    }

    pub fn keep_log(&self, name: String, text: String) {
        self.inner.lock().logs.push((name, text));
    }

    pub fn keep_debug_log(&self, heading: String, text: String) {
        self.inner.lock().debug_logs.push((heading, text));
    }

    /// Ends the recording, and removes the secrets from the history and the logs. Nothing else makes a `Record`, so
    /// nothing can be saved with its secrets still in it.
    pub fn finish(&self) -> Record {
        let Inner {
            mut history,
            mut logs,
            debug_logs,
            ..
        } = std::mem::take(&mut *self.inner.lock());
        let saved_count = logs.len();
        logs.extend(debug_logs);
        scrub(&mut history, &mut logs, &self.secrets);
        let debug_logs = logs.split_off(saved_count);
        Record {
            history,
            logs,
            debug_logs,
        }
    }

    /// Adds facts to events that are already recorded.
    pub fn amend(&self, change: impl FnOnce(&mut History)) {
        change(&mut self.inner.lock().history);
    }

    pub fn read<T>(&self, reader: impl FnOnce(&History) -> T) -> T {
        reader(&self.inner.lock().history)
    }
}

fn seconds(time: Duration) -> Seconds {
    time.as_micros() as f64 / 1e6
}

impl Record {
    /// Keeps this history in place of the whole one, and no log.
    pub fn replace_with(&mut self, summary: History) {
        self.history = summary;
        self.logs.clear();
    }

    /// Writes the history to `path` in the folder, and the logs beside it.
    pub fn save(&self, folder: &OwnedFolder, path: &Path) -> Result<()> {
        folder.write(path, &self.history.to_lines()?)?;
        for (name, text) in &self.logs {
            folder.write(path.with_file_name(name), text.as_bytes())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(dir: &Path) -> std::path::PathBuf {
        let path = dir.join("history.jsonl");
        let recorder = Recorder::new(
            CaseInfo {
                name: "a".into(),
                ..CaseInfo::default()
            },
            Arc::default(),
        );
        recorder.record(
            Some(0),
            Event::HostRefused {
                host: "example.com".into(),
            },
        );
        recorder.record(None, Event::CaseEnded);
        recorder
            .finish()
            .save(&OwnedFolder::open(dir).unwrap(), Path::new("history.jsonl"))
            .unwrap();
        path
    }

    #[test]
    fn a_history_cut_off_mid_line_keeps_its_whole_events() {
        let dir = tempfile::tempdir().unwrap();
        let path = written(dir.path());
        assert_eq!(crate::saved::history(&path).unwrap().entries.len(), 2);
        let text = std::fs::read(&path).unwrap();
        std::fs::write(&path, &text[..text.len() - 6]).unwrap();
        let history = crate::saved::history(&path).unwrap();
        assert_eq!(
            (history.case.name.as_str(), history.entries.len()),
            ("a", 1)
        );
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        let dir = tempfile::tempdir().unwrap();
        let path = written(dir.path());
        let text = std::fs::read_to_string(&path)
            .unwrap()
            .replace("\"format\":1", "\"format\":2");
        std::fs::write(&path, text).unwrap();
        assert!(
            crate::saved::history(&path)
                .unwrap_err()
                .to_string()
                .contains("format 2 needs a newer")
        );
    }
}
