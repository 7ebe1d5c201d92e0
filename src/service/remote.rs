//! Requests to a running server's API, retried as the Quattrino page says.

use std::time::{Duration, Instant};

use hyper::http::request;
use hyper::{Request, Uri};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::value::client::blocking::Client;
use crate::value::client::tls::Trust;

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRIES: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);

/// No retry starts later than this, since a model's host commonly gives up on a tool after a minute.
const PATIENCE: Duration = Duration::from_secs(25);

#[derive(Clone)]
pub struct Remote {
    trust: Trust,
    base_url: String,
    api_key: String,
    /// The command of semel's that calls, for the `User-Agent`.
    command: &'static str,
}

/// Why one attempt got no answer to use.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub code: String,
    pub message: String,
    #[serde(skip)]
    pub status: Option<u16>,
    #[serde(skip)]
    pub retry_after: Duration,
}

#[derive(Deserialize)]
pub struct Page<T> {
    pub data: Vec<T>,
    pub has_more: bool,
}

#[derive(Deserialize)]
struct Envelope {
    error: Failure,
}

impl Failure {
    pub fn new(code: &str, message: &str) -> Self {
        Self { code: code.to_owned(), message: format!("{message:.200}"), ..Self::default() }
    }

    pub fn is_retryable(&self) -> bool {
        matches!(self.status, None | Some(408 | 429 | 500..))
            || self.code == "idempotent_request_in_progress"
    }
}

impl Remote {
    /// Takes the names of the variables that have the server's URL and the API key.
    pub fn from_environment(url: &str, key: &str, command: &'static str) -> Result<Self, String> {
        let setting = |name| {
            let value = std::env::var(name).unwrap_or_default().trim().to_owned();
            if value.is_empty() { Err(format!("set {name}")) } else { Ok(value) }
        };
        let base_url = setting(url)?.trim_end_matches('/').to_owned();
        let api_key = setting(key)?;
        let address = base_url.parse::<Uri>().unwrap_or_default();
        if !matches!(address.scheme_str(), Some("http" | "https")) {
            return Err(format!("{url} must be a URL, such as http://127.0.0.1:4747"));
        }
        if !api_key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!("{key} must be printable ASCII"));
        }
        Ok(Self { trust: Trust::for_url(&address), base_url, api_key, command })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.poll(path, Duration::ZERO)
    }

    /// A GET that the server may hold for `wait`.
    pub fn poll<T: DeserializeOwned>(&self, path: &str, wait: Duration) -> Result<T, Failure> {
        self.retrying(|| self.attempt(Request::get(self.url(path)), String::new(), wait))
    }

    pub fn write<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: &Value,
        headers: &[(&str, String)],
    ) -> Result<T, Failure> {
        self.retrying(|| {
            let request = Request::builder().method(method).uri(self.url(path));
            let request = request.header("content-type", "application/json");
            let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, value));
            self.attempt(request, body.to_string(), Duration::ZERO)
        })
    }

    fn url(&self, path: &str) -> String {
        format!("{}/api/v1{path}", self.base_url)
    }

    fn retrying<T>(&self, attempt: impl Fn() -> Result<T, Failure>) -> Result<T, Failure> {
        let started = Instant::now();
        let mut retries = 0;
        loop {
            let failure = match attempt() {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let backoff = (FIRST_BACKOFF * 2_u32.pow(retries)).mul_f64(0.5 + fastrand::f64() / 2.0);
            let wait = failure.retry_after + backoff;
            if !failure.is_retryable()
                || retries == MAX_RETRIES
                || started.elapsed() + wait > PATIENCE
            {
                return Err(failure);
            }
            std::thread::sleep(wait);
            retries += 1;
        }
    }

    fn attempt<T: DeserializeOwned>(
        &self,
        request: request::Builder,
        body: String,
        wait: Duration,
    ) -> Result<T, Failure> {
        let lost = |cause: &str| Failure::new("network_error", cause);
        let request = request
            .header("authorization", format!("Bearer {}", self.api_key))
            .header("user-agent", format!("semel-{}/{}", self.command, env!("CARGO_PKG_VERSION")));
        let client =
            Client { trust: self.trust, uses_proxy: true, timeout: ATTEMPT_TIMEOUT + wait };
        let (head, bytes) = client.send(request, body).map_err(|why| lost(&why))?.into_parts();
        if head.status.is_success() {
            return serde_json::from_slice(&bytes)
                .map_err(|_| lost("its answer is not this API's"));
        }
        // A proxy's own error has no envelope.
        let bare = |_| Failure::new("http_error", &head.status.to_string());
        let failure = serde_json::from_slice(&bytes).map_or_else(bare, |Envelope { error }| error);
        let asked = head.headers.get("retry-after").and_then(|wait| wait.to_str().ok());
        let seconds = asked.and_then(|wait| wait.parse::<u32>().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or_default().into());
        Err(Failure { status: Some(head.status.as_u16()), retry_after, ..failure })
    }
}
