//! The sandbox for Rust tests. All that is `pub` here is the crate's public API.

mod fault;
mod organization;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use fault::{Action, Fault, Hold, Release};
pub use organization::{Effects, Finding, Organization, Verdict};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Setup, State};
use crate::service::Role;
use crate::service::accounts::key;
use crate::service::server::{Config, Server, Socket};
use crate::value::client::blocking::Client;
use crate::value::client::tls::Trust;

/// Its timeout is longer than any route keeps its caller waiting.
const CLIENT: Client =
    Client { trust: Trust::Nobody, uses_proxy: false, timeout: Duration::from_secs(120) };

/// Why a sandbox did not start, or refused a call.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn of(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

/// A running sandbox on a free port of this machine, with a temporary database.
///
/// It dereferences to its first [`Organization`]. Dropping it stops the server and removes its
/// files. Its calls block for a moment, and work from plain and async tests alike.
///
/// ```
/// let sandbox = semel::Sandbox::start()?;
/// assert!(sandbox.url().starts_with("http://127.0.0.1:"));
///
/// // Organizations share nothing, so tests can share one sandbox.
/// let strict = sandbox.create_organization(r#"{"policy": {"max_amount_minor": 500}}"#)?;
/// assert_ne!(strict.agent_key(), sandbox.agent_key());
/// # Ok::<(), semel::Error>(())
/// ```
#[derive(derive_more::Deref)]
pub struct Sandbox {
    #[deref]
    first: Organization,
    admin: Caller,
    ids: BTreeMap<String, String>,
    keys: BTreeMap<String, String>,
    _server: Server,
}

impl Sandbox {
    /// Starts a sandbox, and returns once it accepts requests.
    pub fn start() -> Result<Self, Error> {
        Self::start_from(None)
    }

    /// Starts a sandbox whose first organization is the one that a setup file describes.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let file = folder.path().join("setup.toml");
    /// std::fs::write(&file, "[agents.buyer]\napi_key = 'buyer-test-key'").unwrap();
    /// let sandbox = semel::Sandbox::with_setup(&file)?;
    /// assert_eq!(sandbox.key_of("agents.buyer"), Some("buyer-test-key"));
    /// assert_eq!(sandbox.id_of("agents.buyer"), Some(&*sandbox.agent_id()));
    /// # Ok::<(), semel::Error>(())
    /// ```
    pub fn with_setup(file: impl AsRef<Path>) -> Result<Self, Error> {
        Self::start_from(Some(Arc::new(
            Setup::read(file.as_ref()).map_err(Error)?.for_sandbox(false),
        )))
    }

    fn start_from(setup: Option<Arc<Setup>>) -> Result<Self, Error> {
        let (ids, keys) = setup.as_ref().map(|it| (it.ids(), it.keys())).unwrap_or_default();
        let state = State::new(false, setup);
        let socket = Socket::bind("127.0.0.1:0", None).map_err(Error::of)?;
        let server = Server::start(socket, Config::temporary(state.clone())).map_err(Error::of)?;
        let admin = Caller { url: server.url.clone(), key: key::well_known(Role::Admin) };
        let first = state.first().cloned().ok_or_else(|| Error::of("it has no organization"))?;
        Ok(Self { first: Organization::new(&admin, first), admin, ids, keys, _server: server })
    }

    /// The id of a thing in its setup file, such as `envelopes.office`.
    pub fn id_of(&self, table: &str) -> Option<&str> {
        self.ids.get(table).map(String::as_str)
    }

    /// The API key of an agent or a person in its setup file, such as `approvers.finance`, or the
    /// secret of a webhook.
    pub fn key_of(&self, table: &str) -> Option<&str> {
        self.keys.get(table).map(String::as_str)
    }

    /// The root of both APIs, such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> &str {
        &self.admin.url
    }

    /// The key for `/admin` and `/metrics`.
    pub fn admin_key(&self) -> &str {
        &self.admin.key
    }

    /// Makes an organization. `settings` is the JSON body of `POST /admin/organizations`, and
    /// `"{}"` takes every default.
    pub fn create_organization(&self, settings: &str) -> Result<Organization, Error> {
        let settings: Value = serde_json::from_str(settings).map_err(Error::of)?;
        let founded = self.admin.call("POST", "/admin/organizations", &settings)?;
        Ok(Organization::new(&self.admin, founded))
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("url", &self.url()).finish_non_exhaustive()
    }
}

/// Calls the sandbox over HTTP, as any other client does.
#[derive(Clone)]
struct Caller {
    url: String,
    key: String,
}

impl Caller {
    /// A `null` body is none.
    fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<T, Error> {
        let request = hyper::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("authorization", format!("Bearer {}", self.key))
            .header("content-type", "application/json");
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let response = CLIENT.send(request, body).map_err(Error::of)?;
        let answer: Value = serde_json::from_slice(response.body()).map_err(Error::of)?;
        match answer["error"]["message"].as_str() {
            Some(refusal) => Err(Error::of(refusal)),
            None => serde_json::from_value(answer).map_err(Error::of),
        }
    }
}
