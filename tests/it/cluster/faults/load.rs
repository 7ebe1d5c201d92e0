//! Clients that send each request to any node, and note what they hear.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{JoinHandle, sleep, spawn};
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;

use crate::support::cluster::Node;
use crate::support::*;

const CLIENTS: usize = 6;
const READERS: usize = 3;

/// Each agent's. Two clients share an agent, until it has run out.
pub const LIMIT: i64 = 1500;
pub const AMOUNT: i64 = 100;
pub const REFUND: i64 = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Hire,
    Bind,
    Report,
    Refund,
    Revoke,
    /// Asks for the newest event.
    Read,
}

/// One try that got an answer other than "retry".
#[derive(Debug)]
pub struct Heard {
    pub kind: Kind,
    pub api_key: String,
    pub path: String,
    pub key: String,
    pub body: String,
    pub sent_at: Instant,
    pub heard_at: Instant,
    pub answer: Answer,
}

#[derive(Default)]
pub struct History {
    pub heard: Mutex<Vec<Arc<Heard>>>,
    /// Each agent's API key, and its id.
    pub agents: Mutex<Vec<(String, String)>>,
    pub delivered: Mutex<Vec<Value>>,
    bindings: AtomicUsize,
    is_over: AtomicBool,
}

pub struct Load {
    history: Arc<History>,
    clients: Vec<JoinHandle<()>>,
}

struct Caller {
    random: Rng,
    nodes: Vec<Client>,
    owner: String,
    history: Arc<History>,
}

impl Load {
    pub fn start(nodes: &[Node], mut random: Rng) -> Self {
        let (history, receiver) = (Arc::new(History::default()), Receiver::start());
        let owner = &nodes[0].org.owner;
        owner.post("/api/v1/webhooks", json!({"url": receiver.url})).is(201);
        let noted = history.clone();
        spawn(move || {
            while Arc::strong_count(&noted) > 1 {
                match receiver.try_next() {
                    Some(delivery) => noted.delivered.lock().push(delivery.answer("200 OK")),
                    None => sleep(Duration::from_millis(1)),
                }
            }
        });
        let shared_agents = [(); CLIENTS / 2].map(|()| Arc::default());
        let clients = (0..CLIENTS + READERS).map(|n| {
            // Some give up on a node that hangs, and some wait for what it says when it goes on.
            let patience = Duration::from_secs(if n % 2 == 0 { 1 } else { 15 });
            let nodes = nodes.iter().map(|node| Client::with_timeout(&node.seat.url, "", patience));
            let (random, owner, history) = (random.fork(), owner.api_key.clone(), history.clone());
            let mut caller = Caller { random, nodes: nodes.collect(), owner, history };
            let agent = shared_agents.get(n / 2).cloned();
            spawn(move || {
                while !caller.history.is_over.load(SeqCst) {
                    match &agent {
                        Some(agent) => caller.buy(agent),
                        None => caller.read(),
                    }
                    sleep(Duration::from_millis(caller.random.u64(..100)));
                }
            })
        });
        Self { clients: clients.collect(), history }
    }

    pub fn wait_for_progress(&self) {
        let before = self.history.bindings.load(SeqCst);
        eventually(|| {
            assert!(!self.clients.iter().any(JoinHandle::is_finished), "a client has failed");
            (self.history.bindings.load(SeqCst) >= before + 8).then_some(())
        });
    }

    pub fn finish(self) -> Arc<History> {
        self.history.is_over.store(true, SeqCst);
        self.clients.into_iter().for_each(|client| client.join().unwrap());
        self.history
    }
}

impl Caller {
    /// Sends the same request to one node after another, until one has a final answer.
    fn ask(&mut self, kind: Kind, api_key: &str, path: &str, key: &str, body: &str) -> Arc<Heard> {
        let method = if kind == Kind::Read { "GET" } else { "POST" };
        let heard = Arc::new(eventually(|| {
            let node = self.random.choice(&self.nodes).unwrap().holding(api_key).key(key);
            let (sent_at, answer) = (Instant::now(), node.attempt(method, path, body).ok()?);
            let has_halted = answer["error"]["details"]["cause"] == "backwards";
            assert!(answer.status != 500 && !has_halted, "{}", answer.text);
            let [api_key, path, key, body] = [api_key, path, key, body].map(str::to_owned);
            // A node that was frozen may find a request's headers late. That 408 has no body.
            let is_final = answer["error"]["retryable"] != true && answer.status != 408;
            let may_be_refused = matches!(kind, Kind::Bind | Kind::Report | Kind::Refund);
            let is_foreseen =
                answer.status < 300 || may_be_refused && [401, 409].contains(&answer.status);
            assert!(!is_final || is_foreseen && answer.json.is_object(), "{kind:?} got {answer:?}");
            is_final.then(|| Heard {
                kind,
                api_key,
                path,
                key,
                body,
                sent_at,
                heard_at: Instant::now(),
                answer,
            })
        }));
        self.history.heard.lock().push(heard.clone());
        heard
    }

    fn write(&mut self, kind: Kind, api_key: &str, path: &str, body: Value) -> Arc<Heard> {
        self.ask(kind, api_key, path, &new_key(), &body.to_string())
    }

    fn read(&mut self) {
        self.ask(
            Kind::Read,
            &self.owner.clone(),
            "/api/v1/events?order=newest_first&limit=1",
            "",
            "",
        );
    }

    /// An API key is shown only in the first answer, so an agent whose answer was lost stays unused.
    fn hire(&mut self) -> (String, String) {
        let policy = json!({"limits": [{"period": "total", "amount_minor": LIMIT}]});
        loop {
            let body = json!({"name": "Buyer", "policy": policy});
            let hired = self.write(Kind::Hire, &self.owner.clone(), "/api/v1/agents", body);
            if let Some(api_key) = hired.answer["api_key"].as_str() {
                let agent = (api_key.to_owned(), hired.answer.str("agent_id"));
                self.history.agents.lock().push(agent.clone());
                return agent;
            }
        }
    }

    fn buy(&mut self, shared: &Mutex<Option<(String, String)>>) {
        let known = shared.lock().clone();
        let (agent, agent_id) = known.unwrap_or_else(|| {
            let hired = self.hire();
            shared.lock().insert(hired).clone()
        });
        let owner = self.owner.clone();
        let terms = with(purchase(AMOUNT), json!({"ttl_seconds": 86_400, "purpose": "Cables"}));
        let bound = self.write(Kind::Bind, &agent, AUTHORIZE, terms);
        self.history.bindings.fetch_add(1, SeqCst);
        if self.random.u8(..4) == 0 {
            self.ask(Kind::Bind, &agent, AUTHORIZE, &bound.key, &bound.body);
        }
        if bound.answer["decision"] != "AUTHORIZED" {
            // Some agents stay, so that their keys can be sent again at the end.
            if self.history.agents.lock().iter().position(|(_, id)| *id == agent_id).unwrap() % 3
                == 0
            {
                let revoke = format!("/api/v1/agents/{agent_id}/revoke");
                self.write(Kind::Revoke, &owner, &revoke, json!({}));
                self.write(Kind::Bind, &agent, AUTHORIZE, purchase(AMOUNT));
            }
            shared.lock().take_if(|(_, id)| *id == agent_id);
        } else if self.random.bool() {
            let outcome = json!({"status": "succeeded"});
            let reported =
                self.write(Kind::Report, &agent, &bound.answer.path("/outcome"), outcome);
            if reported.answer.status == 200 && self.random.bool() {
                let path = bound.answer.path("/refunds");
                self.write(Kind::Refund, &owner, &path, json!({"amount_minor": REFUND}));
            }
        } else if self.random.u8(..60) == 0 {
            // This has a snapshot made, and the log trimmed behind it. Nobody waits for its answer.
            let node = self.nodes[0].holding(&owner);
            let _ = node.try_post(&bound.answer.path("/cancel"), &json!({}));
            let redact = bound.answer.path("/redact");
            spawn(move || drop(node.try_post(&redact, &json!({}))));
        }
    }
}
