//! Requests to the HTTP API, retried as the Quattrino page says, with errors that a model can act on.

use std::time::{Duration, Instant};

use hyper::http::request;
use hyper::{Request, Uri};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::{Outcome, Told};
use crate::value::Object;
use crate::value::client::blocking::Client;
use crate::value::client::tls::Trust;

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRIES: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);

/// No retry starts later than this, since hosts commonly give up on a tool after a minute.
const PATIENCE: Duration = Duration::from_secs(25);

#[derive(Clone)]
pub struct Api {
    trust: Trust,
    base_url: String,
    api_key: String,
    /// Of the tool call that it makes requests for.
    cancellation: CancellationToken,
}

/// Why one attempt got no answer to use.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Failure {
    code: String,
    message: String,
    #[serde(skip)]
    status: Option<u16>,
    #[serde(skip)]
    retry_after: Duration,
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
    fn new(code: &str, message: &str) -> Self {
        Self { code: code.to_owned(), message: format!("{message:.200}"), ..Self::default() }
    }

    fn is_retryable(&self) -> bool {
        matches!(self.status, None | Some(408 | 429 | 500..))
            || self.code == "idempotent_request_in_progress"
    }
}

impl Api {
    pub fn from_environment() -> Result<Self, String> {
        let setting = |name| {
            let value = std::env::var(name).unwrap_or_default().trim().to_owned();
            if value.is_empty() { Err(format!("set {name}")) } else { Ok(value) }
        };
        let base_url = setting("QUATTRINO_BASE_URL")?.trim_end_matches('/').to_owned();
        let api_key = setting("QUATTRINO_API_KEY")?;
        let address = base_url.parse::<Uri>().unwrap_or_default();
        if !matches!(address.scheme_str(), Some("http" | "https")) {
            return Err("QUATTRINO_BASE_URL must be a URL, such as http://127.0.0.1:4747".into());
        }
        if !api_key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("QUATTRINO_API_KEY must be printable ASCII".into());
        }
        Ok(Self {
            trust: Trust::for_url(&address),
            base_url,
            api_key,
            cancellation: CancellationToken::new(),
        })
    }

    pub(super) fn for_call(&self, cancellation: CancellationToken) -> Self {
        Self { cancellation, ..self.clone() }
    }

    /// Fails once the host has cancelled the call, so that nobody will hear its result. No request
    /// is broken off for that, since a report must still be counted.
    pub(super) fn ensure_wanted(&self) -> Outcome<()> {
        if self.cancellation.is_cancelled() { Err(Told::cancelled()) } else { Ok(()) }
    }

    /// The first page of a list.
    pub(super) fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        filter: (&str, &str),
    ) -> Outcome<Page<T>> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs([filter]).finish();
        self.get(&format!("{path}?{query}"))
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Outcome<T> {
        self.poll(path, Duration::ZERO)
    }

    /// A GET that the server may hold for `wait`.
    pub(super) fn poll<T: DeserializeOwned>(&self, path: &str, wait: Duration) -> Outcome<T> {
        self.retrying(|| self.attempt(Request::get(self.url(path)), String::new(), wait))
    }

    pub(super) fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &Object,
        key: Option<&str>,
    ) -> Outcome<T> {
        let body = serde_json::Value::from(body.clone()).to_string();
        self.retrying(|| {
            let request = Request::post(self.url(path)).header("content-type", "application/json");
            let request =
                key.iter().fold(request, |request, key| request.header("idempotency-key", *key));
            self.attempt(request, body.clone(), Duration::ZERO)
        })
    }

    fn url(&self, path: &str) -> String {
        format!("{}/api/v1{path}", self.base_url)
    }

    fn retrying<T>(&self, attempt: impl Fn() -> Result<T, Failure>) -> Outcome<T> {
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
                return Err(failure.into());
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
            .header("user-agent", concat!("semel-mcp/", env!("CARGO_PKG_VERSION")));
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

impl From<Failure> for Told {
    fn from(failure: Failure) -> Self {
        let Failure { code, message, status, retry_after } = &failure;
        let again =
            "call again with the same arguments, which is safe. Spend nothing until it succeeds";
        let stop = "Calling again will not help. Spend nothing, and ask the user to";
        let sentence = match status {
            None => format!(
                "The server at QUATTRINO_BASE_URL gave no answer ({message}). Wait, and {again}. \
                 If this goes on, ask the user to check that semel is running."
            ),
            _ if failure.is_retryable() => format!(
                "The server cannot answer now ({code}). Wait {} s, and {again}.",
                retry_after.as_secs().max(1)
            ),
            _ if code == "organization_suspended" => format!("{message} {stop} have it resumed."),
            Some(401 | 403) => format!("{message} {stop} set QUATTRINO_API_KEY to an agent's key."),
            _ if code == "http_error" => {
                format!("The server answered {message}. {stop} check QUATTRINO_BASE_URL.")
            }
            _ => format!("{message} Nothing was changed."),
        };
        Self::problem(code, sentence)
    }
}
