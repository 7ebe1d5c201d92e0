//! The API as a tool calls it, with errors that a model can act on.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::{Outcome, Told};
use crate::service::remote::{Failure, Page, Remote};
use crate::value::Object;

#[derive(Clone)]
pub struct Api {
    server: Remote,
    /// Of the tool call that it makes requests for.
    cancellation: CancellationToken,
}

impl Api {
    pub fn from_environment() -> Result<Self, String> {
        let server = Remote::from_environment("QUATTRINO_BASE_URL", "QUATTRINO_API_KEY", "mcp")?;
        Ok(Self { server, cancellation: CancellationToken::new() })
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
        Ok(self.server.get(path)?)
    }

    /// A GET that the server may hold for `wait`.
    pub(super) fn poll<T: DeserializeOwned>(&self, path: &str, wait: Duration) -> Outcome<T> {
        Ok(self.server.poll(path, wait)?)
    }

    pub(super) fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &Object,
        key: Option<&str>,
    ) -> Outcome<T> {
        let key = key.map(|key| ("idempotency-key", key.to_owned()));
        Ok(self.server.write("POST", path, &body.clone().into(), key.as_slice())?)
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
