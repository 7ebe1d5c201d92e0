//! Sends requests to the server, each on a connection of its own, and at the moment that is asked.

use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::future::{join_all, poll_immediate};
use http_body_util::{Full, LengthLimitError};
use hyper::body::Bytes;
use hyper::header::{CONTENT_LENGTH, HOST, HeaderValue, LOCATION};
use hyper::{Method, Response, Uri};
use hyper_util::client::legacy::connect::dns::GaiResolver;
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::sync::Barrier;
use tokio::time::{sleep, timeout};
use tower_service::Service;

use super::{Options, Request};
use crate::check::Elapsed;
use crate::check::history::is_done;
use crate::check::history::trial::{Answer, Attempt};
use crate::value::client::tls::Trust;
use crate::value::client::{Connector, Failure};
use crate::value::{client, json, runtime};

const MAX_ANSWER_BYTES: usize = 1 << 20;

/// A server that takes one connection at a time would never have all of a round's at once.
const MAX_GATHERING: Duration = Duration::from_millis(250);

/// Between the connections of a round, so that they do not overflow a short listen queue.
const CONNECTING_GAP: Duration = Duration::from_millis(2);

/// What is done while a request waits for its answer.
pub enum Interruption<'a> {
    HangUp,
    /// The answer is still read afterwards, if it had been sent.
    Call(&'a dyn Fn()),
}

pub struct Client<'a> {
    runtime: Runtime,
    connector: Connector,
    origin: Uri,
    options: &'a Options,
    /// Whether a key is sent in quotes, as the IETF's draft writes it.
    pub quotes_keys: bool,
}

impl<'a> Client<'a> {
    pub fn new(origin: Uri, options: &'a Options) -> io::Result<Self> {
        let connector = client::connector(GaiResolver::new(), Trust::for_url(&origin));
        Ok(Self {
            runtime: runtime()?,
            connector,
            origin,
            options,
            quotes_keys: options.request.quotes_keys,
        })
    }

    /// `interruption` comes the given time after the request has been written.
    pub fn send(
        &self,
        request: &Request,
        key: Option<&str>,
        interruption: Option<(Duration, Interruption)>,
    ) -> Attempt {
        self.runtime.block_on(self.attempt(request, key, async {}, interruption, Duration::ZERO))
    }

    /// Opens a connection for each key, and then sends on all of them, evenly over `spread`.
    pub fn send_together(
        &self,
        request: &Request,
        keys: &[String],
        spread: Duration,
    ) -> Vec<Attempt> {
        let all_connected = &Barrier::new(keys.len());
        let attempts = keys.iter().zip(0..).map(|(key, place)| async move {
            sleep(CONNECTING_GAP * place).await;
            let turn = async {
                let _ = timeout(MAX_GATHERING, all_connected.wait()).await;
                if !spread.is_zero() {
                    sleep(spread * place / keys.len() as u32).await;
                }
            };
            self.attempt(request, Some(key), turn, None, Duration::ZERO).await
        });
        let mut attempts = self.runtime.block_on(join_all(attempts));
        attempts.sort_by_key(|attempt| attempt.at);
        attempts
    }

    /// Sends a copy after each delay. Each may wait for an earlier one that is held for as long.
    pub fn send_at(&self, request: &Request, key: &str, delays: &[Duration]) -> Vec<Attempt> {
        let attempts = delays.iter().map(|delay| async move {
            tokio::select! {
                () = sleep(*delay) => {}
                _ = self.giving_up(Duration::MAX) => {}
            }
            self.attempt(request, Some(key), async {}, None, self.options.patience).await
        });
        self.runtime.block_on(join_all(attempts))
    }

    /// Connects, waits for `turn`, and sends. The answer may take `longer` than usual.
    async fn attempt(
        &self,
        request: &Request,
        key: Option<&str>,
        turn: impl Future<Output = ()>,
        interruption: Option<(Duration, Interruption<'_>)>,
        longer: Duration,
    ) -> Attempt {
        let mut at = Elapsed::now();
        let answer = async {
            let stream = self.connector.clone().call(self.origin.clone()).await;
            let stream = stream.map_err(|error| client::unreachable(&*error))?;
            turn.await;
            at = Elapsed::now();
            let message = self.message(request, key).map_err(explain)?;
            let mut answer = pin!(client::exchange(stream, message, MAX_ANSWER_BYTES));
            if let Some((delay, interruption)) = interruption {
                // The first poll writes the request. Tokio's timers are too coarse for the delay.
                if let Some(early) = poll_immediate(&mut answer).await {
                    return early.map_err(explain);
                }
                std::thread::sleep(delay);
                match interruption {
                    Interruption::HangUp => return Err("was not waited for".to_owned()),
                    Interruption::Call(interrupt) => interrupt(),
                }
            }
            answer.await.map_err(explain)
        };
        let answer = tokio::select! {
            biased;
            answer = answer => answer.map(|response| read(response, &request.method)),
            reason = self.giving_up(longer) => Err(reason),
        };
        let (unique, difference) = (request.unique_under(key), request.difference.clone());
        Attempt { at, key: key.map(str::to_owned), unique, difference, answer }
    }

    /// Ends when an answer is no longer waited for, and says why.
    async fn giving_up(&self, longer: Duration) -> String {
        let (timeout, interrupt) =
            (self.options.timeout.saturating_add(longer), &self.options.interrupt);
        let began = Instant::now();
        while began.elapsed() < timeout && !interrupt.is_raised() {
            sleep(Duration::from_millis(50)).await;
        }
        format!("gave no answer within {} s", timeout.as_secs_f64())
    }

    fn message(
        &self,
        request: &Request,
        key: Option<&str>,
    ) -> Result<hyper::Request<Full<Bytes>>, Failure> {
        let message = hyper::Request::builder().method(&request.method).uri(&request.target);
        let body = request.body_under(key);
        let mut message = message.body(Full::new(body.clone()))?;
        let headers = message.headers_mut();
        headers.insert(HOST, self.origin.authority().ok_or("no host")?.as_str().parse()?);
        headers.extend(request.headers.clone());
        headers.insert(CONTENT_LENGTH, body.len().into());
        if let Some(key) = key {
            let quote = if self.quotes_keys { "\"" } else { "" };
            headers.insert(&request.key_header, format!("{quote}{key}{quote}").parse()?);
        }
        Ok(message)
    }
}

fn read(response: Response<Bytes>, method: &Method) -> Answer {
    let (head, bytes) = response.into_parts();
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let body = json::value_in(&bytes);
    Answer {
        status: head.status.as_u16(),
        location: head.headers.get(LOCATION).map(text),
        body: body.unwrap_or_else(|| Value::from(String::from_utf8_lossy(&bytes))),
        is_success: is_done(method.as_str(), head.status.as_u16()),
        is_marked_as_replay: (head.headers.iter())
            .any(|(name, value)| name.as_str().contains("replay") && value != "false"),
    }
}

fn explain(error: Failure) -> String {
    if error.is::<LengthLimitError>() {
        "sent a body of more than 1 MiB".to_owned()
    } else {
        client::explain(&*error)
    }
}
