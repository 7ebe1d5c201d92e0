//! Compares what `--state` prints after a run with what it printed after the clean run. The order
//! of the lines does not count, since a database gives rows in any order.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::{Finding, FindingCode};

/// Stands for a value that differs between two runs with no fault.
const VARIES: &str = "{varies}";

/// The most lines that may have such a value. Each is compared with all the others.
const MAX_VARYING_LINES: usize = 2000;

const MAX_SHOWN_LINES: usize = 10;

/// The clean run's lines.
#[derive(Clone)]
pub struct Expected(Vec<String>);

pub struct Difference {
    missing: Vec<String>,
    extra: Vec<String>,
}

static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\w+\}|[\w.:+-]*\w|\S").expect("the pattern is valid"));

/// Its words and marks. Spaces do not count, since a table pads its columns.
fn words(line: &str) -> Vec<&str> {
    WORD.find_iter(line).map(|word| word.as_str()).collect()
}

/// A table's rules have no value in them, and grow with its columns.
fn lines(state: &str) -> Vec<&str> {
    state.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric)).collect()
}

/// Takes out of both lists the lines that both have.
fn remove_equal<'a>(one: &mut Vec<&'a str>, other: &mut Vec<&'a str>) {
    let mut surplus = HashMap::<_, isize>::new();
    one.iter().for_each(|line| *surplus.entry(words(line)).or_default() += 1);
    other.iter().for_each(|line| *surplus.entry(words(line)).or_default() -= 1);
    for (list, sign) in [(one, 1), (other, -1)] {
        list.retain(|line| {
            let left = surplus.get_mut(&words(line)).filter(|left| left.signum() == sign);
            left.map(|left| *left -= sign).is_some()
        });
    }
}

impl Expected {
    /// Both are of runs with no fault.
    pub fn from(first: &str, second: &str) -> Result<Self, Finding> {
        let (mut varying, mut others) = (lines(first), lines(second));
        remove_equal(&mut varying, &mut others);
        let mut steady = lines(first);
        remove_equal(&mut steady, &mut varying.clone());
        let patterns = patterns(&varying, &others).ok_or_else(|| {
            let owned = |lines: &[&str]| lines.iter().map(|line| (*line).to_owned()).collect();
            let difference = Difference { missing: owned(&varying), extra: owned(&others) };
            let message = "With no fault at all, --state printed this much else in a second run:";
            let finding = FindingCode::RunsDiffer.because(format!("{message}{difference}"));
            finding.or("Leave values that are new in each run out of what --state prints.")
        })?;
        Ok(Self(steady.into_iter().map(str::to_owned).chain(patterns).collect()))
    }

    pub fn lines(&self) -> &[String] {
        &self.0
    }

    pub fn difference(&self, state: &str) -> Option<Difference> {
        let (mut missing, mut extra) = (Vec::from_iter(self.0.iter().map(|l| &**l)), lines(state));
        remove_equal(&mut missing, &mut extra);
        let mut extra = Vec::from_iter(extra.into_iter().map(|line| (line, words(line))));
        missing.retain(|pattern| {
            let wanted = pattern.contains(VARIES).then(|| words(pattern));
            let at = wanted.and_then(|wanted| extra.iter().position(|(_, own)| fits(&wanted, own)));
            at.map(|at| extra.remove(at)).is_none()
        });
        let missing = Vec::from_iter(missing.into_iter().map(str::to_owned));
        let extra = Vec::from_iter(extra.into_iter().map(|(line, _)| line.to_owned()));
        (!missing.is_empty() || !extra.is_empty()).then_some(Difference { missing, extra })
    }
}

fn fits(pattern: &[&str], line: &[&str]) -> bool {
    pattern.len() == line.len()
        && pattern.iter().zip(line).all(|(wanted, word)| *wanted == VARIES || wanted == word)
}

/// Pairs each line with the one of `others` that is most like it, and masks what differs. Gives
/// `None` if that would hide too much, as where the second run has added to what the first left.
fn patterns(lines: &[&str], others: &[&str]) -> Option<Vec<String>> {
    if lines.len() != others.len() || lines.len() > MAX_VARYING_LINES {
        return None;
    }
    let mut others = Vec::from_iter(others.iter().map(|other| words(other)));
    let pattern_of = |line: &&str| {
        let own = words(line);
        let differences = |other: &[&str]| own.iter().zip(other).filter(|(a, b)| a != b).count();
        let alike = others.iter().enumerate().filter(|(_, other)| other.len() == own.len());
        let (at, _) = alike.min_by_key(|(_, other)| differences(other))?;
        let other = others.remove(at);
        let mut pairs = own.iter().zip(&other);
        if pairs.clone().any(|(first, second)| has_doubled(first, second)) {
            return None;
        }
        let masked = WORD.replace_all(line, |_: &regex_lite::Captures| match pairs.next() {
            Some((first, second)) if first == second => *first,
            _ => VARIES,
        });
        Some(masked.into_owned())
    };
    lines.iter().map(pattern_of).collect()
}

/// As a count or a balance does, if nothing resets it between the runs.
fn has_doubled(first: &str, second: &str) -> bool {
    let numbers = first.parse::<f64>().ok().zip(second.parse::<f64>().ok());
    numbers.is_some_and(|(first, second)| first != 0.0 && second == first * 2.0)
}

impl Difference {
    /// Whether the run has left more lines, which no later retry would take away.
    pub fn is_too_much(&self) -> bool {
        self.extra.len() > self.missing.len()
    }

    pub fn finding(&self) -> Finding {
        let message = "--state printed something else than after the clean run:";
        FindingCode::StateDiffers.because(format!("{message}{self}"))
    }
}

/// As a diff, with each line on a new one.
impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (sign, lines) in [('-', &self.missing), ('+', &self.extra)] {
            lines
                .iter()
                .take(MAX_SHOWN_LINES)
                .try_for_each(|line| write!(f, "\n  {sign} {line:.300}"))?;
            if let more @ 1.. = lines.len().saturating_sub(MAX_SHOWN_LINES) {
                write!(f, "\n  {sign} and {more} more lines")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(first: &str, second: &str, state: &str) -> Option<String> {
        let expected = Expected::from(first, second).ok().expect("the clean runs agree");
        expected.difference(state).map(|difference| difference.to_string())
    }

    #[test]
    fn order_padding_and_what_varies_by_itself_are_no_difference() {
        let first = "id | sum\n---+---\na1f | 5 | paid\n9bc | 7 | open\nend";
        let second = "id | sum\n--+--\n77d | 7 | open\ne02 | 5 | paid\nend";
        assert_eq!(diff(first, second, "end\r\nid|sum\r\nx|7|open\r\ny   | 5 | paid\r\n"), None);
        let changed = diff(first, second, "id|sum\nx|7|open\ny|10|paid\nend").unwrap();
        assert_eq!(changed, "\n  - {varies} | 5 | paid\n  + y|10|paid");
    }

    #[test]
    fn a_line_that_comes_once_more_or_once_less_is_a_difference() {
        assert_eq!(diff("5\n5", "5\n5", "5\n5\n5").unwrap(), "\n  + 5");
        assert_eq!(diff("5\n5", "5\n5", "5").unwrap(), "\n  - 5");
        assert_eq!(diff("a 5", "b 5", "c 5\nd 5").unwrap(), "\n  + d 5");
        assert!(diff("[(5,)]", "[(5,)]", "[]").is_some() && diff("-5", "-5", "5").is_some());
    }

    #[test]
    fn a_state_that_grows_from_run_to_run_cannot_be_expected() {
        for (first, second) in [("a 5", "a 5\nb 5"), ("sum 24.50", "sum 49.00"), ("[5]", "[5, 5]")]
        {
            assert!(Expected::from(first, second).is_err(), "{second}");
        }
    }
}
