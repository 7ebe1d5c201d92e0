//! The lines of a command's output that are worth showing.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::check::runner::Finished;
use crate::value::Secrets;

const LAST_LINES: usize = 6;
const MAX_LINE_CHARACTERS: usize = 500;

/// The command's last error message, and `with_its_end` its last lines too. A stack trace is left
/// out, since it would push the message out of sight. If `is_named`, its name comes first.
pub fn telling_lines(
    command: &Finished,
    secrets: &Secrets,
    with_its_end: bool,
    is_named: bool,
) -> Vec<String> {
    let output = secrets.redact(&console::strip_ansi_codes(&command.output));
    let lines = without_frames(&output);
    let end = if with_its_end { lines.len().saturating_sub(LAST_LINES) } else { lines.len() };
    let message = lines.iter().rposition(|line| is_an_error_message(line)).filter(|at| *at < end);
    // A message that ends with a colon goes on in the next line.
    let message = message.map(|at| at..end.min(at + 1 + usize::from(lines[at].ends_with(':'))));
    let shown = message.into_iter().flatten().chain(end..lines.len());
    let mut shown = Vec::from_iter(shown.map(|at| format!("{:.MAX_LINE_CHARACTERS$}", lines[at])));
    if is_named && !shown.is_empty() {
        shown.insert(0, format!("(from the {})", command.exit.name));
    }
    shown
}

/// Leaves out blank lines, and the frames of Python's, Node's, Java's, Ruby's and PHP's traces.
fn without_frames(output: &str) -> Vec<&str> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(\s+(at |from \S+:\d|File ")|#\d+ |Traceback )"#)
            .expect("the pattern is valid")
    });
    let mut is_in_python = false;
    let is_kept = |line: &&str| {
        // Python shows the source of each frame below it.
        is_in_python = line.starts_with("  File \"") || (is_in_python && line.starts_with("    "));
        !is_in_python && !line.trim().is_empty() && !FRAME.is_match(line)
    };
    output.lines().filter(is_kept).collect()
}

fn is_an_error_message(line: &str) -> bool {
    static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"^\S*(Error|Exception)\b|^(error|fatal|panic)\b|\b(ERROR|Uncaught|panicked)\b";
        Regex::new(pattern).expect("the pattern is valid")
    });
    MESSAGE.is_match(line)
}
