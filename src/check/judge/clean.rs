//! Judges the clean run, which no other run can be compared with until it has passed.

use std::collections::BTreeMap;

use super::{Judge, failed_verification};
use crate::check::checkers::{blockers, clean, references};
use crate::check::proxy::Ids;
use crate::check::{Finding, FindingCode, Grade, RequestKind, checkers, proxy};

impl Judge<'_, '_> {
    pub fn clean_run(&self) -> Vec<Finding> {
        let run = self.clean;
        if !run.blockers.is_empty() {
            return run.blockers.clone();
        }
        let mut findings = checkers::findings(&run.history);
        findings.retain(|finding| finding.code != FindingCode::NoTraffic);
        findings.extend(blockers::uncounted_write(&run.history));
        if let Some(exit) = &run.gave_up {
            let message = format!("With no fault at all, the {exit}.");
            findings.push(FindingCode::CleanRunFailed.because(message));
            return findings;
        }
        if Grade::of(&findings) == Grade::Pass {
            findings.extend(self.nothing_to_check());
        }
        findings.extend(clean::warnings(&run.history));
        findings.extend(references::shared(&run.history.effects));
        findings.extend(self.unmet_expectations(run, true));
        findings.extend(failed_verification(run));
        findings
    }

    /// What the clean run left, each with how many there are of it.
    pub fn clean_effects(&self) -> Vec<(String, usize)> {
        let at_upstreams = proxy::effects(&self.clean.history, &Ids::of(&[&self.clean.history]));
        let mut places = BTreeMap::new();
        let mut counted = Vec::new();
        for effect in self.clean.history.effects.iter().chain(&at_upstreams) {
            let place = *places.entry(&effect.description).or_insert(counted.len());
            if place == counted.len() {
                counted.push((self.clean.secrets.redact(&effect.description), 0));
            }
            counted[place].1 += 1;
        }
        counted
    }

    /// A program that goes around a proxy could charge twice there unseen.
    fn nothing_to_check(&self) -> Option<Finding> {
        let requests = || self.clean.history.exchanges.iter().map(|exchange| &exchange.request);
        let mut names = self.options.upstreams.iter().map(|upstream| &upstream.name);
        let unused = names.find(|name| requests().all(|r| r.upstream.as_ref() != Some(name)));
        let (message, fix) = if let Some(name) = unused {
            let fix =
                format!("Make the program take that API's base URL from the variable {name}.");
            (format!("No request was sent to {name}."), fix)
        } else if self.writes.is_empty() {
            let fix = "Make the program write to an API that the check can see: semel's own, at \
                       SEMEL_URL, or one that --upstream names.";
            ("The program changed nothing.".to_owned(), fix.to_owned())
        } else if self.writes.iter().all(|write| write.request.kind == RequestKind::Repeatable) {
            let finding = FindingCode::NoTraffic.because("Every write is marked as repeatable.");
            return Some(
                finding.fixed_by("Check a program that makes a write which must happen once."),
            );
        } else {
            return None;
        };
        Some(FindingCode::NoTraffic.because(message).fixed_by(fix))
    }
}
