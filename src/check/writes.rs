//! The writes of the clean run, and how each is known again in a later run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::history::{Decision, Standing, fits};
use super::proxy::Ids;
use super::{Exchange, History, Request, RequestKind};
use crate::value::{Digest, RequestId};

/// A request that had an effect in the clean run. Its ids and keys may differ from run to run, so
/// it is known by its route and its place there.
#[derive(Clone, derive_more::Display)]
#[display("{}", request.describe(&format!("{route:.300} #{occurrence}")))]
pub struct Write {
    /// From 1, among all writes.
    pub number: usize,
    pub request: Arc<Request>,
    /// Its path, with `{id}` for each id.
    route: String,
    /// From 1, among the writes on its route.
    pub occurrence: usize,
    /// Its position among the distinct requests on its route, from 0. It identifies a write that
    /// has not committed yet.
    pub place: usize,
    /// The most requests with one body that the clean run had on its route.
    pub most_alike: usize,
    /// How many requests of the clean run had its key. Several workers may share one.
    pub sent_with_its_key: usize,
    /// How many had its body. Equal purchases may be meant.
    pub sent_with_its_body: usize,
    /// Whether an authorization is left open once it has committed.
    pub has_open_authorization: bool,
}

impl Write {
    pub fn all_in(history: &History, ids: &Ids) -> Vec<Self> {
        let effective = history
            .exchanges
            .iter()
            .filter(|exchange| exchange.request.is_write() && exchange.committed().is_effect());
        let mut tally = Tally::default();
        history.exchanges.iter().for_each(|exchange| tally.add(&exchange.request));
        let mut open = HashSet::new();
        let mut writes = Vec::from_iter(effective.zip(1..).map(|(exchange, number)| {
            let request = exchange.request.clone();
            open.remove(&exchange.request.refers_to.as_deref());
            open.extend(opens_an_authorization(exchange).then(|| exchange.subject()));
            Self {
                number,
                route: ids.route(&request),
                occurrence: 0,
                place: 0,
                most_alike: 1,
                sent_with_its_key: tally.with_key_of(&request),
                sent_with_its_body: tally.with_body_of(&request),
                has_open_authorization: !open.is_empty(),
                request,
            }
        }));
        let mut routes = HashMap::new();
        for write in &mut writes {
            let route = routes.entry(write.request.describe(&write.route));
            let (most_alike, positions) = route.or_insert_with(|| {
                let sharing = write.on_its_route(history);
                let most =
                    sharing.map(|other| tally.with_body_of(&other.request)).max().unwrap_or(1);
                (most, write.positions_on_its_route(history, Places::new(most)))
            });
            write.most_alike = *most_alike;
            let found = positions.get(&write.request.id);
            (write.occurrence, write.place) = found.copied().unwrap_or_default();
        }
        writes
    }

    /// The occurrence and the place of each request on its route, counted as a later run will.
    fn positions_on_its_route(
        &self,
        history: &History,
        mut places: Places,
    ) -> HashMap<RequestId, (usize, usize)> {
        let mut occurrence = 0;
        let positions = self.on_its_route(history).map(|exchange| {
            occurrence += usize::from(exchange.committed().is_effect());
            (exchange.request.id, (occurrence, places.of(&exchange.request)))
        });
        positions.collect()
    }

    fn on_its_route<'a>(&self, history: &'a History) -> impl Iterator<Item = &'a Exchange> {
        history.exchanges.iter().filter(|other| self.shares_route_with(&other.request))
    }

    pub fn shares_route_with(&self, request: &Request) -> bool {
        request.is_write()
            && request.upstream == self.request.upstream
            && request.method == self.request.method
            && fits(&self.route, &request.path)
    }

    /// Such as `POST /v1/charges #1`, without its upstream.
    pub fn name(&self) -> String {
        format!("{} {} #{}", self.request.method, self.route, self.occurrence)
    }
}

fn opens_an_authorization(exchange: &Exchange) -> bool {
    exchange.handling.as_ref().is_some_and(|handling| {
        exchange.request.kind == RequestKind::Ask
            && matches!(handling.decision(), Some(Decision::Granted | Decision::AwaitsApproval))
            && handling.standing() != Some(Standing::Reported)
    })
}

/// How many requests have had each key, and each body.
#[derive(Default)]
pub struct Tally {
    keys: HashMap<Digest, usize>,
    bodies: HashMap<Digest, usize>,
}

impl Tally {
    pub fn add(&mut self, request: &Request) {
        request.key_id().into_iter().for_each(|key| *self.keys.entry(key).or_default() += 1);
        *self.bodies.entry(request.request_digest).or_default() += 1;
    }

    pub fn with_key_of(&self, request: &Request) -> usize {
        request.key_id().and_then(|key| self.keys.get(&key)).map_or(0, |count| *count)
    }

    pub fn with_body_of(&self, request: &Request) -> usize {
        self.bodies.get(&request.request_digest).map_or(0, |count| *count)
    }
}

type KeyAndBody = (Option<Digest>, Digest);

/// Numbers distinct requests in the order in which they first come. A retry keeps its number.
pub struct Places {
    /// So many equal requests with no key are taken as distinct, and only later ones as retries.
    most_alike: usize,
    /// The first requests that had each key and body, with their numbers.
    known: HashMap<KeyAndBody, Vec<(RequestId, usize)>>,
    count: usize,
}

impl Places {
    pub fn new(most_alike: usize) -> Self {
        Self { most_alike, known: HashMap::new(), count: 0 }
    }

    pub fn of(&mut self, request: &Request) -> usize {
        let alike = self.known.entry((request.key_id(), request.request_digest)).or_default();
        let most = if request.key.is_none() { self.most_alike.max(1) } else { 1 };
        let own = alike.iter().find(|(id, _)| *id == request.id);
        if let Some(&(_, place)) = own.or(alike.get(most - 1)) {
            return place;
        }
        alike.push((request.id, self.count));
        self.count += 1;
        self.count - 1
    }
}
