//! Tells on stderr how far the check has come: as a bar on a terminal, and else as a line a run.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The bar is cleared when this is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {bar:20} {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
        if bar.is_hidden() || !std::io::stdout().is_terminal() {
            return Self(ProgressBar::hidden());
        }
        bar.enable_steady_tick(Duration::from_millis(100));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    /// Adds to the number of runs that are to be made.
    pub fn expect(&self, runs: usize) {
        self.0.set_length(self.0.length().unwrap_or_default() + runs as u64);
    }

    pub fn begin(&self, title: &str) {
        self.0.set_message(title.to_owned());
    }

    /// For a run that lasts until the program times out, or for `most`.
    pub fn begin_a_wait(&self, title: &str, most: Duration) {
        let line = format!(
            "{title}: waiting up to {} s for the program to time out. A shorter timeout in tests \
             makes this quick.",
            most.as_secs_f64()
        );
        if self.0.is_hidden() {
            let _ = writeln!(std::io::stderr(), "{line}");
        } else {
            self.0.println(line);
        }
        self.begin(title);
    }

    /// A bar leaves a line only for a run that `has_failed`.
    pub fn end(&self, title: &str, result: &str, has_failed: bool) {
        // The lock keeps the lines in order. A visible bar takes it while it draws, on a thread of
        // its own, so holding it here would let each wait for the other.
        let stderr = self.0.is_hidden().then(|| std::io::stderr().lock());
        self.0.inc(1);
        if let Some(mut stderr) = stderr {
            let count = format!("{}/{}", self.0.position(), self.0.length().unwrap_or_default());
            let _ = writeln!(stderr, "[{count}] {title}: {result}");
        } else if has_failed {
            self.0.println(format!("{title}: {result}"));
        }
    }
}
