//! Shows how far a run has come: as a bar on a terminal, and for an exploration as a line now and then in a log.

use std::cell::Cell;
use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use super::output::say;
use crate::explore::Progress;
use crate::report::terminal::visible;
use crate::run::Options;
use crate::support::counted;

const BETWEEN_LINES: Duration = Duration::from_secs(60);

pub(super) fn bar_of_cases(count: usize, options: &Options) -> ProgressBar {
    let template = "{bar:30} {pos}/{len} cases, {elapsed}, about {eta} to go";
    bar(count, template, options)
}

/// A progress bar, which is hidden under `--verbose`, whose lines would break it.
fn bar(count: usize, template: &str, options: &Options) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(count as u64).with_style(style);
    if options.watcher.is_some() {
        bar.set_draw_target(indicatif::ProgressDrawTarget::hidden());
    }
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(500));
    }
    bar
}

/// Follows an exploration.
pub(super) struct Tracker {
    bar: ProgressBar,
    deadline: Option<Instant>,
    /// Whether each bug is printed as it is found, which is worth doing in a long run.
    lists_bugs: bool,
    bugs: Cell<usize>,
    last_line: Cell<Instant>,
    /// When the present stage began, and how many runs were done by then.
    stage_start: Cell<(Instant, u64)>,
}

impl Tracker {
    pub fn new(options: &Options, deadline: Option<Instant>, lists_bugs: bool) -> Self {
        Self {
            bar: bar(0, "{bar:30} {wide_msg}", options),
            deadline,
            lists_bugs,
            bugs: Cell::new(0),
            last_line: Cell::new(Instant::now()),
            stage_start: Cell::new((Instant::now(), 0)),
        }
    }

    pub fn show(&self, event: Progress) {
        match event {
            Progress::Message(text) => self.bar.suspend(|| say(text)),
            Progress::Planned(count) => {
                self.bar.inc_length(count as u64);
                // The pace of one stage says nothing of the next.
                self.stage_start.set((Instant::now(), self.bar.position()));
            }
            Progress::Done => self.bar.inc(1),
            Progress::Found(signature) => {
                self.bugs.update(|count| count + 1);
                if self.lists_bugs {
                    self.note(&format!("found, not yet confirmed: {signature}"));
                }
            }
        }
        let status = self.status();
        if self.bar.is_hidden() && self.last_line.get().elapsed() >= BETWEEN_LINES {
            self.last_line.set(Instant::now());
            self.note(&status);
        }
        self.bar.set_message(status);
    }

    /// The work that is done, the bugs so far, and the time that this stage or the budget has left.
    fn status(&self) -> String {
        let mut left = self.time_left_in_stage();
        if let Some(deadline) = self.deadline {
            left = left.min(deadline.saturating_duration_since(Instant::now()));
        }
        format!(
            "{} of {} runs, {} so far, about {} to go",
            self.bar.position(),
            self.bar.length().unwrap_or_default(),
            counted(self.bugs.get(), "bug"),
            HumanDuration(left)
        )
    }

    /// Goes by the mean pace of the stage. The recent pace swings widely, as one trial may lead to dozens of smaller ones.
    fn time_left_in_stage(&self) -> Duration {
        let (started, done_before) = self.stage_start.get();
        let done = self.bar.position() - done_before;
        let planned = self.bar.length().unwrap_or_default();
        let waiting = planned.saturating_sub(self.bar.position());
        started
            .elapsed()
            .mul_f64(waiting as f64 / done.max(1) as f64)
    }

    /// Prints a line to standard error, so that standard output stays the run's report.
    fn note(&self, line: &str) {
        let line = visible(&[line.to_owned()]).concat();
        let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "{line}"));
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
