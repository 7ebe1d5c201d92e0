//! Which writes left nothing behind, because a later one took them back.

use std::collections::HashSet;

use super::{Exchange, History, Undoing};
use crate::value::RequestId;

impl History {
    /// The requests whose effects were undone. At an upstream, the void or the refund that did so
    /// is among them. One that finds nothing left to undo is an effect like any other.
    pub fn undone(&self) -> HashSet<RequestId> {
        let cancelled = self.effects.iter().filter(|effect| effect.is_undone);
        let mut undone: HashSet<_> =
            cancelled.filter_map(|effect| Some(effect.made_by.as_ref()?.id)).collect();
        let writes = Vec::from_iter(self.effective_writes());
        for (at, undo) in writes.iter().enumerate() {
            let Some(Undoing { id, amount }) = &undo.request.undoing else { continue };
            // A mock may give two payments one id, so only the last write on each route is undone.
            let mut routes = HashSet::new();
            let steps = writes[..at].iter().rev().filter(|write| {
                write.request.upstream.is_some()
                    && !undone.contains(&write.request.id)
                    && is_a_step_of(write, id)
                    && routes.insert(write.request.route.replace(id, "{id}"))
            });
            let steps = Vec::from_iter(steps);
            let paid = steps.iter().find_map(|step| step.handling.as_ref()?.amount.as_ref());
            if !steps.is_empty() && amount.as_ref().is_none_or(|amount| is_all(amount, paid)) {
                undone.extend(steps.iter().chain([&undo]).map(|write| write.request.id));
            }
        }
        undone
    }
}

/// Whether the write made the payment, or took it further. One that only mentions it did not.
fn is_a_step_of(Exchange { request, handling, .. }: &Exchange, payment: &str) -> bool {
    request.undoing.is_none()
        && handling.as_ref().is_some_and(|handling| handling.ids.iter().any(|id| id == payment))
        && !request.body.as_ref().is_some_and(|body| body.contains(payment))
}

fn is_all(amount: &str, paid: Option<&String>) -> bool {
    let number = |text: &str| text.parse::<f64>().ok();
    number(amount).is_some() && number(amount) == paid.and_then(|paid| number(paid))
}
