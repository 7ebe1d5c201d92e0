//! A history, indexed so that every checker reads it in one pass.

use std::collections::HashMap;

use crate::check::history::Delivery;
use crate::check::{Exchange, History, RequestKind};
use crate::value::{Digest, RequestId, digest};

pub struct Traffic<'a> {
    pub history: &'a History,
    keys: HashMap<Digest, KeyUse<'a>>,
    subjects: HashMap<&'a str, SubjectUse<'a>>,
    /// The work that each quote was asked for, by the quote's id.
    previews: HashMap<&'a str, Digest>,
}

struct KeyUse<'a> {
    last_request: RequestId,
    /// The first request under it whose success the client heard.
    answered: Option<&'a Exchange>,
}

/// The requests that name something which an answer told of.
struct SubjectUse<'a> {
    last: &'a Exchange,
    first_write: Option<&'a Exchange>,
}

impl<'a> Traffic<'a> {
    pub fn of(history: &'a History) -> Self {
        let mut keys = HashMap::<_, KeyUse>::new();
        let mut subjects = HashMap::<_, SubjectUse>::new();
        let mut previews = HashMap::new();
        for exchange in &history.exchanges {
            let request = &exchange.request;
            if let Some(key) = request.key_id() {
                let is_success = exchange.heard().is_some_and(|heard| heard.refusal.is_none());
                let earlier = keys.get(&key).and_then(|earlier| earlier.answered);
                let answered = earlier.or(is_success.then_some(exchange));
                keys.insert(key, KeyUse { last_request: request.id, answered });
            }
            if let Some(subject) = request.refers_to.as_deref() {
                let earlier = subjects.get(subject).and_then(|earlier| earlier.first_write);
                let first_write = earlier.or(request.is_write().then_some(exchange));
                subjects.insert(subject, SubjectUse { last: exchange, first_write });
            }
            if request.kind == RequestKind::Preview {
                previews.extend(exchange.subject().map(|subject| (subject, request.work_digest)));
            }
        }
        Self { history, keys, subjects, previews }
    }

    /// In the order of arrival.
    pub fn exchanges(&self) -> impl Iterator<Item = &'a Exchange> + use<'a> {
        self.history.exchanges.iter()
    }

    /// Equal for requests that ask for the same work, also where each brings a quote of its own.
    pub fn work(&self, Exchange { request, .. }: &Exchange) -> Digest {
        let quoted = request.refers_to.as_deref().and_then(|subject| self.previews.get(subject));
        quoted.map_or(request.work_digest, |quoted| digest((request.work_digest, quoted)))
    }

    /// Whether the client ever heard a success under this request's key.
    pub fn was_answered(&self, exchange: &Exchange) -> bool {
        self.answer_under_its_key(exchange).is_some()
    }

    /// Another request under this one's key, whose success the client heard.
    pub fn answer_to_a_retry(&self, exchange: &Exchange) -> Option<&'a Exchange> {
        self.answer_under_its_key(exchange).filter(|other| other.request.id != exchange.request.id)
    }

    fn answer_under_its_key(&self, exchange: &Exchange) -> Option<&'a Exchange> {
        self.keys[&exchange.request.key_id()?].answered
    }

    /// Whether the client knew what `first` had done by the time that it sent `later`. It knew if
    /// it had heard the answer, or had acted on what was made, as by cancelling it.
    pub fn had_learned_of(&self, first: &Exchange, later: &Exchange) -> bool {
        let answer = self.answer_under_its_key(first).or(first.heard().map(|_| first));
        let action = first.subject().and_then(|subject| self.subjects.get(subject)?.first_write);
        answer.is_some_and(|answer| follows(later, answer))
            || action.is_some_and(|action| {
                action.request.id != first.request.id && arrived_after(later, action)
            })
    }

    /// Whether a later request names what this one's answer tells of.
    pub fn is_named(&self, exchange: &Exchange) -> bool {
        self.is_named_after(exchange, exchange)
    }

    pub fn is_named_after(&self, exchange: &Exchange, moment: &Exchange) -> bool {
        let uses = exchange.subject().and_then(|subject| self.subjects.get(subject));
        uses.is_some_and(|uses| arrived_after(uses.last, moment))
    }

    /// Whether the client never used this request's key again.
    pub fn left_its_key(&self, exchange: &Exchange) -> bool {
        let request = &exchange.request;
        request.key_id().is_some_and(|key| self.keys[&key].last_request == request.id)
    }
}

fn arrived_after(later: &Exchange, earlier: &Exchange) -> bool {
    later.request.arrived.elapsed > earlier.request.arrived.elapsed
}

/// Whether `later`, which arrived after `earlier`, could be a reaction to what became of it.
pub fn follows(later: &Exchange, earlier: &Exchange) -> bool {
    match earlier.delivery {
        // The client left at some moment that the server did not see.
        Delivery::HungUp | Delivery::Unread => true,
        _ => earlier.ended.is_some_and(|ended| ended.elapsed <= later.request.arrived.elapsed),
    }
}
