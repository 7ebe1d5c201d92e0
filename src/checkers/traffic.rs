//! A history, indexed so that every checker reads it in one pass.

use std::collections::HashMap;

use crate::history::{Delivery, Exchange, History};
use crate::value::id::RequestId;

pub struct Traffic<'a> {
    pub history: &'a History,
    keys: HashMap<u64, KeyUse>,
}

struct KeyUse {
    last_request: RequestId,
    was_answered: bool,
}

impl<'a> Traffic<'a> {
    pub fn of(history: &'a History) -> Self {
        let mut keys = HashMap::<_, KeyUse>::new();
        for exchange in &history.exchanges {
            let Some(key) = exchange.request.key_id() else { continue };
            let was_answered = exchange.heard().is_some_and(|heard| heard.refusal.is_none())
                || keys.get(&key).is_some_and(|earlier| earlier.was_answered);
            keys.insert(key, KeyUse { last_request: exchange.request.id, was_answered });
        }
        Self { history, keys }
    }

    /// In the order of arrival.
    pub fn exchanges(&self) -> impl Iterator<Item = &'a Exchange> + use<'a> {
        self.history.exchanges.iter()
    }

    /// Whether the client ever heard a success under this request's key.
    pub fn was_answered(&self, exchange: &Exchange) -> bool {
        exchange.request.key_id().is_some_and(|key| self.keys[&key].was_answered)
    }

    /// Whether the client never used this request's key again.
    pub fn left_its_key(&self, exchange: &Exchange) -> bool {
        let request = &exchange.request;
        request.key_id().is_some_and(|key| self.keys[&key].last_request == request.id)
    }
}

/// Whether `later`, which arrived after `earlier`, could be a reaction to what became of it.
pub fn follows(later: &Exchange, earlier: &Exchange) -> bool {
    match earlier.delivery {
        // The client left at some moment that the server did not see.
        Delivery::HungUp | Delivery::Unread => true,
        _ => earlier.ended.is_some_and(|ended| ended.wall <= later.request.arrived.wall),
    }
}
