//! Delivers a run's events, on a thread of its own.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http_body_util::Full;
use hyper::Request;
use hyper::header::{CONNECTION, HeaderValue, USER_AGENT};
use hyper_util::client::legacy::connect::dns::GaiResolver;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::spawn_local;

use super::inbox;
use super::letter::Letter;
use super::outbox::{Delivery, Outbox, Outcome, Subscription};
use super::webhook::{SECRET_VARIABLE, Webhook, secret};
use crate::check::proxy::{Listener, accept};
use crate::check::recorder::Event;
use crate::check::{Elapsed, Scenario};
use crate::value::client;
use crate::value::client::tls::Trust;

const MAX_ANSWER_BYTES: usize = 1 << 20;

/// Deliveries that are made in turn.
#[derive(Clone, Default)]
pub struct Errand(Arc<OnceLock<()>>);

impl Errand {
    pub fn is_over(&self) -> bool {
        self.0.get().is_some()
    }
}

/// Dropping it breaks off what is being delivered.
pub struct Courier {
    pub variables: [(&'static str, String); 2],
    shared: Arc<Shared>,
    /// No more are sent than there are deliveries.
    errands: UnboundedSender<(Vec<Delivery>, Errand)>,
    /// The errands that have been sent, and may not be over.
    under_way: Mutex<Vec<Errand>>,
    _listener: Listener,
}

struct Shared {
    outbox: Mutex<Outbox>,
    /// The webhook's URL at each copy of the app.
    urls: Vec<String>,
    secret: String,
    timeout: Duration,
}

impl Courier {
    /// `scenario` is the one that is about all of the run's events, if there is one.
    pub fn start(
        webhook: &Webhook,
        urls: Vec<String>,
        scenario: Option<Scenario>,
        subscription: Option<Subscription>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let secret = secret(subscription.as_ref().is_some_and(|known| known.needs_a_bare_secret));
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        let inbox_url = format!("http://{}/", socket.local_addr()?);
        let variables = [(SECRET_VARIABLE, secret.clone()), ("SEMEL_WEBHOOK_URL", inbox_url)];
        let outbox = Mutex::new(Outbox::new(webhook.clone(), scenario, subscription));
        let shared = Arc::new(Shared { outbox, urls, secret, timeout });
        let ((errands, arriving), serving) = (unbounded_channel(), shared.clone());
        let _listener = Listener::spawn(|| {
            Ok(serving.serve(tokio::net::TcpListener::from_std(socket)?, arriving))
        })?;
        Ok(Self { variables, shared, errands, under_way: Mutex::default(), _listener })
    }

    pub fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.shared.outbox.lock()
    }

    pub fn announce(&self, event: &Event) {
        self.outbox().add(Letter::FromAStub(event.clone()));
    }

    /// Whether an event is being delivered, or waits for that.
    pub fn is_busy(&self) -> bool {
        self.has_errands() || self.outbox().has_more()
    }

    pub fn has_errands(&self) -> bool {
        let mut under_way = self.under_way.lock();
        under_way.retain(|errand| !errand.is_over());
        !under_way.is_empty()
    }

    /// Begins the next delivery, if one is due.
    pub fn deliver(&self) {
        let due = if self.has_errands() { Vec::new() } else { self.outbox().due() };
        due.into_iter().for_each(|delivery| drop(self.send(vec![delivery])));
    }

    /// Sends the events ahead of what the program is doing. Gives `None` if there are none.
    pub fn overtake(&self, early: bool) -> Option<Errand> {
        let deliveries = self.outbox().overtaking(early);
        (!deliveries.is_empty()).then(|| self.send(deliveries))
    }

    fn send(&self, deliveries: Vec<Delivery>) -> Errand {
        let errand = Errand::default();
        self.under_way.lock().push(errand.clone());
        // This fails only where the thread has ended.
        let _ = self.errands.send((deliveries, errand.clone()));
        errand
    }
}

impl Shared {
    async fn serve(
        self: Arc<Self>,
        socket: tokio::net::TcpListener,
        mut errands: UnboundedReceiver<(Vec<Delivery>, Errand)>,
    ) {
        let shared = self.clone();
        spawn_local(accept(socket, move |stream| {
            let shared = shared.clone();
            async move { inbox::serve(stream, &shared.outbox).await }
        }));
        while let Some((deliveries, errand)) = errands.recv().await {
            let shared = self.clone();
            spawn_local(async move {
                for delivery in deliveries {
                    let (began, letter) = (Elapsed::now(), shared.outbox.lock().begin(delivery));
                    let outcome = shared.post(&letter, delivery.copy).await;
                    shared.outbox.lock().end(delivery, began, outcome);
                }
                errand.0.get_or_init(|| ());
            });
        }
    }

    async fn post(&self, letter: &Letter, copy: usize) -> Outcome {
        let url = &self.urls[copy.min(self.urls.len() - 1)];
        let (mut headers, body) = letter.request(url, &self.secret);
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static("semel"));
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
        let mut request = Request::post(url).body(Full::new(body)).or(Err("has no valid URL"))?;
        *request.headers_mut() = headers;
        let client = client::new(GaiResolver::new(), Trust::for_url(request.uri()));
        let answer = async {
            let answer = client.request(request).await.map_err(|error| client::explain(&error))?;
            let status = answer.status().as_u16();
            // The handler may still be at work until its answer has ended.
            let _ = client::read(answer, MAX_ANSWER_BYTES).await;
            Ok(status)
        };
        let silence = format!("gave no answer within {} s", self.timeout.as_secs_f64());
        tokio::time::timeout(self.timeout, answer).await.unwrap_or(Err(silence))
    }
}
