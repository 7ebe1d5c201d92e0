//! Erasing the free text of one authorization or order, wherever it is repeated.
//!
//! A record can have any number of events and stored answers, so a redaction is a list of steps,
//! of which one write does as many as fit in a short time. Its last step marks the record. So a
//! redaction that was cut off is not shown as done, and can be asked for again.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;

use super::db::{self, in_full};
use super::{Answer, Call, Json, Priority, Reply, Result, Scope};
use crate::value::{FreeForm, Object};

const TIME_PER_WRITE: Duration = Duration::from_millis(20);

/// How long the request waits for the file to be wiped.
const WAIT: Duration = Duration::from_secs(10);

pub const EXPLANATION: &str = "It cannot be undone, and needs no key. Amounts and keys stay, so a \
    retry still gets a replay. It answers 200 once the text is in neither the file nor its \
    write-ahead log, or 202 after ten seconds, while the last copies are being wiped.";

/// Does a little, and says whether it must be called again.
type Step = Box<dyn FnMut(&Scope) -> Result<bool> + Send>;

/// Empties a value, and keeps its type where that has an empty form.
pub fn blank(value: &mut Value) {
    match value {
        Value::String(text) => text.clear(),
        Value::Array(items) => items.clear(),
        Value::Object(members) => members.clear(),
        other => *other = Value::Null,
    }
}

/// Where JSON about a record is repeated.
struct Copies {
    /// Takes the organization, the subject and a place. Gives the next row's place, id and text.
    next: &'static str,
    update: &'static str,
}

const EVENTS: Copies = Copies {
    next: concat!(
        "SELECT sequence, id, ",
        in_full!("data", "subject_id"),
        " FROM events INDEXED BY events_by_subject
          WHERE organization_id = ? AND subject_id = ? AND sequence > ? ORDER BY sequence"
    ),
    update: "UPDATE events SET data = ? WHERE id = ?",
};

const ANSWERS: Copies = Copies {
    next: concat!(
        "SELECT id, id, ",
        in_full!("body", "subject_id"),
        " FROM idempotency_keys INDEXED BY idempotency_keys_by_subject
          WHERE organization_id = ? AND subject_id IS ? AND id > ? AND body IS NOT NULL ORDER BY id"
    ),
    update: "UPDATE idempotency_keys SET body = ? WHERE id = ?",
};

#[derive(Default)]
pub struct Redaction(VecDeque<Step>);

impl Redaction {
    pub fn then(mut self, step: impl Fn(&Scope) -> Result<()> + Send + 'static) -> Self {
        self.0.push_back(Box::new(move |scope| step(scope).map(|()| false)));
        self
    }

    /// Has `edit` change each event and each stored answer about a record.
    pub fn then_in_copies_of(self, subject: i64, edit: fn(&mut Object)) -> Self {
        self.then_in(EVENTS, Some(subject), edit).then_in(ANSWERS, Some(subject), edit)
    }

    /// Has `edit` change each stored answer that is about no record.
    pub fn then_in_other_answers(self, edit: impl Fn(&mut Object) + Send + 'static) -> Self {
        self.then_in(ANSWERS, None, edit)
    }

    fn then_in(
        mut self,
        copies: Copies,
        subject: Option<i64>,
        edit: impl Fn(&mut Object) + Send + 'static,
    ) -> Self {
        let mut passed = 0;
        self.0.push_back(Box::new(move |scope| {
            let params = (scope.org, subject, passed);
            let next = scope.first(copies.next, params, |row| Ok(row.try_into()?))?;
            let Some((place, id, Json(FreeForm(before)))): Option<(i64, i64, _)> = next else {
                return Ok(false);
            };
            let mut after = before.clone();
            edit(&mut after);
            if after != before {
                let text = serde_json::to_string(&after)?;
                scope.run(copies.update, (scope.shorten(&text, subject)?, id))?;
            }
            passed = place;
            Ok(true)
        }));
        self
    }

    /// Gives what is left to do, if anything is.
    fn work_a_while(mut self, scope: &Scope) -> Result<Option<Self>> {
        scope.ensure_room(Priority::Correction)?;
        let end = Instant::now() + TIME_PER_WRITE;
        let mut has_erased = false;
        while let Some(step) = self.0.front_mut().filter(|_| Instant::now() < end) {
            // An event that waits in the writer's cache would be missed.
            scope.flush()?;
            let changes = scope.changes();
            if !step(scope)? {
                self.0.pop_front();
            }
            has_erased |= scope.changes() != changes;
        }
        if has_erased {
            db::note_erasure(scope)?;
        }
        Ok(Some(self).filter(|rest| !rest.0.is_empty()))
    }

    /// For a file that nobody else is writing.
    pub fn run(self, scope: &Scope) -> Result<()> {
        let mut rest = Some(self);
        while let Some(redaction) = rest {
            rest = redaction.work_a_while(scope)?;
        }
        Ok(())
    }

    /// Carries it out for a request, and answers with the record that `show` then reads.
    pub async fn answer<T: Serialize>(
        self,
        call: &Call,
        show: impl FnOnce(&Scope) -> Result<T>,
    ) -> Result<Reply> {
        let mut rest = Some(self);
        while let Some(redaction) = rest {
            let credential = call.credential()?.clone();
            let written = call.context.db.write_for(credential.organization.clone(), move |tx| {
                let scope = credential.scope(tx);
                credential.ensure_live(&scope)?;
                redaction.work_a_while(&scope)
            });
            rest = written.await?;
        }
        let status = if call.wiped_by(Instant::now() + WAIT).await? { 200 } else { 202 };
        Ok(Answer { status, ..Answer::ok(&call.read(show)?)? }.into())
    }
}
