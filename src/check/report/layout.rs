//! The look that the text reports of `semel check` and `semel check-server` share.

use std::fmt::{self, Formatter};

use console::{Style, StyledObject, style};
use textwrap::{WordSplitter, fill};

use super::RunReport;
use crate::check::FindingCode::{CertificateRefused, ConnectionNotServed};
use crate::check::{Finding, Grade, Severity};

pub const WIDTH: usize = 96;

fn colour(grade: Grade) -> Style {
    match grade {
        Grade::Pass => Style::new().green(),
        Grade::Inconclusive => Style::new().yellow().bold(),
        Grade::Fail => Style::new().red().bold(),
    }
}

/// `PASS`, `INCONCLUSIVE` or `FAIL`, in its colour.
pub fn heading(grade: Grade) -> StyledObject<String> {
    colour(grade).apply_to(grade.word().to_uppercase())
}

pub fn warning(finding: &Finding, scenarios: &[&str]) -> String {
    let Finding { code, message, fix, .. } = finding;
    let separator = if scenarios.is_empty() { "" } else { ": " };
    let title = format!("{} {}", style("WARNING").yellow(), style(code).bold());
    format!("{title}{separator}{}\n{}{}", scenarios.join(", "), paragraph("", message), fixes(fix))
}

impl<C> RunReport<C> {
    /// Its entry in a report's table.
    pub fn cell(&self) -> StyledObject<&'static str> {
        colour(self.grade()).apply_to(self.in_words())
    }

    /// Its story under a heading, unless it has passed.
    pub fn tell(&self, f: &mut Formatter<'_>, title: &str) -> fmt::Result {
        match self.grade() {
            Grade::Pass => Ok(()),
            grade => writeln!(f, "{} {}\n{}", heading(grade), style(title).bold(), self.story()),
        }
    }

    /// What happened in it, what mends it, and how to see it again. Plain text.
    pub fn story(&self) -> String {
        let mut story = String::new();
        for line in &self.timeline {
            story += &format!("  {}\n", printable(line));
        }
        let grave = self.findings.iter().filter(|finding| finding.severity != Severity::Warning);
        // Each connection that was not served has a way out of its own.
        let is_alike = |one: &&Finding, other: &&Finding| {
            one.code == other.code && !matches!(one.code, CertificateRefused | ConnectionNotServed)
        };
        for alike in Vec::from_iter(grave).chunk_by(is_alike) {
            let (message, diff) =
                alike[0].message.split_once("\n  ").unwrap_or((&alike[0].message, ""));
            story += &paragraph(&format!("{}: ", alike[0].code), message);
            story.extend(diff.lines().map(|line| format!("      {}\n", printable(line.trim()))));
            story += &fixes(&alike[0].fix);
        }
        for line in &self.output {
            story += &format!("  | {}\n", printable(line));
        }
        if let Some(command) = &self.again {
            story += &format!(
                "  Again: {}\n",
                command.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), " ")
            );
        }
        story
    }
}

/// A program's text must not be able to move the cursor or change a colour.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn fixes(fix: &str) -> String {
    let mut labels = std::iter::once("Fix: ").chain(std::iter::repeat("Or: "));
    let shown = fix.lines().map(|line| match line.starts_with(' ') {
        true => format!("    {}\n", printable(line)),
        false => paragraph(labels.next().unwrap_or_default(), line),
    });
    shown.collect()
}

pub fn paragraph(label: &str, text: &str) -> String {
    let layout = textwrap::Options::new(WIDTH).initial_indent("  ").subsequent_indent("    ");
    // Keys, paths and flags stay in one piece, so that they can be copied.
    let layout = layout.break_words(false).word_splitter(WordSplitter::NoHyphenation);
    fill(&printable(&format!("{label}{text}")), layout) + "\n"
}
