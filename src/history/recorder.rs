//! Appends events to a history, in memory and as JSON Lines, and reads such a file back.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::case::CaseInfo;
use super::event::{Entry, Event, History};
use super::migrate::classify_stored_text;
use super::step::{Seconds, StepId};
use crate::clock::Clock;

const FORMAT: u32 = 1;

/// The first line of a history file.
#[derive(Serialize, Deserialize)]
struct Header<C> {
    format: u32,
    case: C,
}

pub struct Recorder {
    pub clock: Arc<Clock>,
    inner: Mutex<Inner>,
    /// Sees each event as it happens, before any secret in it is known.
    pub watcher: Option<fn(&CaseInfo, &Entry)>,
}

struct Inner {
    history: History,
    file: Option<File>,
    /// How many entries have been written, and so can no longer be changed.
    written: usize,
    /// How many commands are running.
    holds: usize,
    /// How much skipped time the history already has.
    skipped: Duration,
}

impl Inner {
    fn flush(&mut self) {
        let entries = &mut self.history.entries;
        let write =
            |file: &mut File| entries[self.written..].iter().try_for_each(|entry| write_line(file, entry));
        if let Some(Err(error)) = self.file.as_mut().map(write) {
            self.file = None;
            let event = Event::HarnessFailed { reason: format!("cannot write the case's history: {error}") };
            entries.push(Entry { at: entries.last().map_or(0.0, |last| last.at), step: None, event });
        }
        self.written = entries.len();
    }
}

impl Recorder {
    pub fn open(case: CaseInfo, clock: Arc<Clock>, path: Option<&Path>) -> Result<Self> {
        let create = |path| {
            let mut file = File::create(path)?;
            write_line(&mut file, &Header { format: FORMAT, case: &case }).map(|()| file)
        };
        let file = path.map(create).transpose().context("cannot write the case's history")?;
        let inner = Inner {
            history: History { case, entries: Vec::new() },
            file,
            written: 0,
            holds: 0,
            skipped: Duration::ZERO,
        };
        Ok(Self { clock, inner: Mutex::new(inner), watcher: None })
    }

    pub fn now(&self) -> Seconds {
        seconds(self.clock.elapsed())
    }

    /// Places a child's own timestamp on the history's clock.
    pub fn time_of(&self, time: SystemTime) -> Seconds {
        seconds(self.clock.elapsed_at(time))
    }

    pub fn record(&self, step: Option<StepId>, event: Event) {
        let mut inner = self.inner.lock();
        let (skipped, at) = (self.clock.skipped(), self.now());
        if skipped > inner.skipped {
            let seconds = seconds(skipped - std::mem::replace(&mut inner.skipped, skipped));
            inner.history.entries.push(Entry { at, step, event: Event::TimeSkipped { seconds } });
        }
        let entry = Entry { at, step, event };
        self.watcher.inspect(|watch| watch(&inner.history.case, &entry));
        inner.history.entries.push(entry);
        if inner.holds == 0 {
            inner.flush();
        }
    }

    /// Keeps events out of the file until `release`, since it is not yet known which values are secret.
    pub fn hold(&self) {
        self.inner.lock().holds += 1;
    }

    /// Lets `revise` see each event that is held, and writes them if this was the last hold.
    pub fn release(&self, revise: impl Fn(&mut Event)) {
        let inner = &mut *self.inner.lock();
        inner.history.entries[inner.written..].iter_mut().for_each(|entry| revise(&mut entry.event));
        inner.holds = inner.holds.saturating_sub(1);
        if inner.holds == 0 {
            inner.flush();
        }
    }

    /// Writes the events that are still held because a command was cut short.
    pub fn close(&self) {
        self.inner.lock().flush();
    }

    pub fn read<T>(&self, reader: impl FnOnce(&History) -> T) -> T {
        reader(&self.inner.lock().history)
    }
}

fn seconds(time: Duration) -> Seconds {
    time.as_micros() as f64 / 1e6
}

fn write_line(file: &mut File, value: &impl Serialize) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    file.write_all(&line)
}

impl History {
    /// A last line that was cut off is dropped: the history then lacks its end, and is judged so.
    pub fn load(path: &Path) -> Result<Self> {
        let name = path.display();
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        let mut lines = BufReader::new(file).split(b'\n').enumerate().peekable();
        let (_, first) = lines.next().with_context(|| format!("{name} is empty"))?;
        let not_history = || format!("{name}:1: not a stackquake history");
        let Header { format, case } = serde_json::from_slice(&first?).with_context(not_history)?;
        if format > FORMAT {
            bail!("{name}:1: history format {format} needs a newer stackquake (this one reads {FORMAT})");
        }
        let case = serde_json::from_value(case).with_context(not_history)?;
        let mut entries = Vec::new();
        while let Some((index, line)) = lines.next() {
            match serde_json::from_slice(&line?) {
                Ok(entry) => entries.push(entry),
                Err(error) if error.is_eof() && lines.peek().is_none() => {}
                Err(error) => bail!("{name}:{}: damaged event: {error}", index + 1),
            }
        }
        Ok(classify_stored_text(Self { case, entries }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(dir: &Path) -> std::path::PathBuf {
        let path = dir.join("history.jsonl");
        let recorder =
            Recorder::open(CaseInfo { name: "a".into(), ..CaseInfo::default() }, Arc::default(), Some(&path))
                .unwrap();
        recorder.record(Some(0), Event::HostRefused { host: "example.com".into() });
        recorder.record(None, Event::CaseEnded);
        path
    }

    #[test]
    fn a_history_cut_off_mid_line_keeps_its_whole_events() {
        let dir = tempfile::tempdir().unwrap();
        let path = written(dir.path());
        assert_eq!(History::load(&path).unwrap().entries.len(), 2);
        let text = std::fs::read(&path).unwrap();
        std::fs::write(&path, &text[..text.len() - 6]).unwrap();
        let history = History::load(&path).unwrap();
        assert_eq!((history.case.name.as_str(), history.entries.len()), ("a", 1));
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        let dir = tempfile::tempdir().unwrap();
        let path = written(dir.path());
        let text = std::fs::read_to_string(&path).unwrap().replace("\"format\":1", "\"format\":2");
        std::fs::write(&path, text).unwrap();
        assert!(History::load(&path).unwrap_err().to_string().contains("format 2 needs a newer"));
    }
}
