//! Tells the user, on stderr, what is being installed.

use std::io::{IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Shows an install's progress: on a terminal as a bar that is cleared on drop, and anywhere else as one line.
pub(super) struct Progress(ProgressBar);

impl Progress {
    pub fn start(title: String) -> Self {
        if !std::io::stderr().is_terminal() {
            // A closed stderr is no reason to fail an install.
            let _ = writeln!(std::io::stderr(), "{title}");
            return Self(ProgressBar::hidden());
        }
        let progress = Self(BARS.add(ProgressBar::new_spinner().with_prefix(title)));
        progress.stage("");
        progress.0.enable_steady_tick(Duration::from_millis(100));
        progress
    }

    /// Switches to a spinner with this label, for work of unknown length.
    pub fn stage(&self, stage: &'static str) {
        self.style("{spinner:.cyan} {prefix} {msg:.dim}");
        self.0.set_message(stage);
    }

    /// Switches to a count of downloaded bytes, with a bar if the total is known.
    pub fn download(&self, bytes: Option<u64>) {
        self.0.reset();
        self.0.set_length(bytes.unwrap_or(0));
        self.style(match bytes {
            Some(_) => "{spinner:.cyan} {prefix} {bar:24.cyan/dim} {bytes}/{total_bytes}",
            None => "{spinner:.cyan} {prefix} {bytes}",
        });
    }

    pub fn advance(&self, bytes: usize) {
        self.0.inc(bytes as u64);
    }

    fn style(&self, template: &str) {
        self.0.set_style(
            ProgressStyle::with_template(template).expect("the templates above are valid"),
        );
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
        BARS.remove(&self.0);
    }
}
