//! Signs the body for one event and posts it.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::hmac;
use ureq::Agent;
use ureq::unversioned::transport::DefaultConnector;

use super::Reach;
use super::store::Target;
use crate::http::tls;
use crate::value::Timestamp;
use crate::value::id::EventId;

const TIMEOUT: Duration = Duration::from_secs(10);

/// What a receiver answered.
#[derive(Clone, Copy)]
pub struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
}

pub struct Sender {
    reach: Reach,
    /// Made at the first delivery, so that a start does not wait for the certificates to be read.
    agent: OnceLock<Agent>,
}

impl Sender {
    pub fn new(reach: Reach) -> Self {
        Self { reach, agent: OnceLock::new() }
    }

    /// No proxy and no redirect: either would connect to an address that `reach` has not judged.
    fn agent(&self) -> &Agent {
        self.agent.get_or_init(|| {
            let config = Agent::config_builder()
                .proxy(None)
                .max_redirects(0)
                .http_status_as_error(false)
                .timeout_global(Some(TIMEOUT))
                .user_agent(concat!("semel/", env!("CARGO_PKG_VERSION")))
                .tls_config(tls::for_ureq());
            Agent::with_parts(config.build(), DefaultConnector::new(), self.reach)
        })
    }

    /// The receiver's answer, or why there was none.
    pub fn send(&self, target: &Target, id: EventId, body: &str) -> Result<Response, String> {
        // Receivers compare this with their own clock, so it is never the sandbox's.
        let sent_at = Timestamp::wall().seconds();
        let key = hmac::Key::new(hmac::HMAC_SHA256, &target.secret);
        let signature = hmac::sign(&key, format!("{id}.{sent_at}.{body}").as_bytes());
        let response = (self.agent().post(&target.url))
            .content_type("application/json")
            .header("webhook-id", id.to_string())
            .header("webhook-timestamp", sent_at)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
            .send(body)
            .map_err(|error| format!("{:.300}", error.to_string()))?;
        let retry_after = response.headers().get("retry-after").and_then(|wait| wait.to_str().ok());
        Ok(Response { status: response.status().as_u16(), retry_after: retry_after.and_then(wait) })
    }
}

/// `Retry-After` is a number of seconds or a date.
fn wait(retry_after: &str) -> Option<Duration> {
    let until_date =
        || httpdate::parse_http_date(retry_after).ok()?.duration_since(SystemTime::now()).ok();
    retry_after.parse().ok().map(Duration::from_secs).or_else(until_date)
}
