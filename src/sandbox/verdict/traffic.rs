//! A journal, indexed so that every rule reads it in one pass.

use std::collections::HashMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;

use crate::http::{Subject, Wrote};
use crate::sandbox::journal::{Delivery, Entry, Journal};
use crate::spend::Decision;
use crate::value::Object;
use crate::value::id::{AuthorizationId, Id};

pub struct Sent<'a> {
    entry: &'a Entry,
    /// Its place in the order of arrival.
    pub at: usize,
    /// Equal for the same work: equal compared fields or, for orders, an equal `externalRef`.
    pub work: u64,
    /// Equal where all but the key is unchanged.
    pub whole: u64,
    /// The authorization that its path or its body names.
    pub names: Option<AuthorizationId>,
}

impl Deref for Sent<'_> {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        self.entry
    }
}

impl fmt::Display for Sent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.request.route.method, self.request.shown_path())
    }
}

impl<'a> Sent<'a> {
    fn new((at, entry): (usize, &'a Entry)) -> Self {
        let (request, body) = (&entry.request, entry.request.json());
        let digest = |part: Option<&Object>| {
            let canonical = part.and_then(|part| serde_json_canonicalizer::to_vec(part).ok());
            let mut hasher = DefaultHasher::new();
            (request.actor, request.route.method, &request.path, &request.query).hash(&mut hasher);
            canonical.as_deref().unwrap_or(&request.body).hash(&mut hasher);
            hasher.finish()
        };
        let work = body.as_ref().map(|body| match body.get("externalRef") {
            Some(given) if given.is_string() && request.route.subject == Subject::PlaceOrder => {
                Object::from_iter([("externalRef".to_owned(), given.clone())])
            }
            _ => request.route.compared(body).into_owned(),
        });
        let in_body = body.as_ref().and_then(|body| body.get("authorization_id")?.as_str());
        let names = request.path.split('/').chain(in_body).find_map(AuthorizationId::parse);
        Self { entry, at, work: digest(work.as_ref()), whole: digest(body.as_ref()), names }
    }

    pub fn key(&self) -> String {
        self.request.shown_key().unwrap_or_default()
    }

    /// Whether it could be a reaction to what became of `earlier`.
    pub fn follows(&self, earlier: &Self) -> bool {
        match (&earlier.delivery, earlier.ended) {
            // The client left at some moment that the server did not see.
            (Delivery::HungUp | Delivery::Unread, _) => self.at > earlier.at,
            (_, ended) => ended.is_some_and(|ended| ended.wall <= self.request.arrived.wall),
        }
    }

    /// Whether it made something that must not be made twice.
    pub fn made_something(&self) -> bool {
        self.handling.is_some_and(|handling| {
            let binds = matches!(
                handling.decision,
                Some(Decision::Authorized | Decision::ApprovalRequired)
            );
            handling.wrote == Wrote::Effect && (binds || handling.status == 201)
        })
    }
}

#[derive(Default)]
struct KeyHistory {
    last_used_at: usize,
    was_answered: bool,
}

pub struct Traffic<'a> {
    pub journal: &'a Journal,
    /// In the order of arrival.
    pub all: Vec<Sent<'a>>,
    keys: HashMap<(&'static str, &'a str), KeyHistory>,
}

impl<'a> Traffic<'a> {
    pub fn of(journal: &'a Journal) -> Self {
        let mut keys = HashMap::<_, KeyHistory>::new();
        for (at, entry) in journal.entries().enumerate() {
            if let Some(history) = entry.request.slot().map(|slot| keys.entry(slot).or_default()) {
                history.last_used_at = at;
                history.was_answered |= entry.heard().is_some_and(|heard| heard.code.is_none());
            }
        }
        Self { journal, all: journal.entries().enumerate().map(Sent::new).collect(), keys }
    }

    /// Whether the client ever heard a success under this request's key.
    pub fn was_answered(&self, sent: &Sent) -> bool {
        sent.request.slot().is_some_and(|slot| self.keys[&slot].was_answered)
    }

    /// Whether the client never used this request's key again.
    pub fn left_its_key(&self, sent: &Sent) -> bool {
        sent.request.slot().is_some_and(|slot| self.keys[&slot].last_used_at == sent.at)
    }
}
