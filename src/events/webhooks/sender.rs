//! Signs one event and posts it.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::hmac;
use ureq::Agent;
use ureq::tls::TlsConfig;
use ureq::unversioned::transport::DefaultConnector;

use super::Reach;
use super::store::Target;
use crate::events::log::Event;
use crate::value::Timestamp;

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Sender(Agent);

impl Sender {
    /// No proxy and no redirect: either would connect to an address that `reach` has not judged.
    pub fn new(reach: Reach) -> Self {
        let provider = crate::http::tls::provider();
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("semel/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build())
            .build();
        Self(Agent::with_parts(config, DefaultConnector::new(), reach))
    }

    /// The receiver's status, or why there was none.
    pub fn send(&self, target: &Target, event: &Event) -> Result<u16, String> {
        let body = serde_json::to_string(event).map_err(|error| error.to_string())?;
        // Receivers compare this with their own clock, so it is never the sandbox's.
        let (id, sent_at) = (event.event_id, Timestamp::wall().seconds());
        let key = hmac::Key::new(hmac::HMAC_SHA256, &target.secret);
        let signature = hmac::sign(&key, format!("{id}.{sent_at}.{body}").as_bytes());
        let response = (self.0.post(&target.url))
            .content_type("application/json")
            .header("webhook-id", id.to_string())
            .header("webhook-timestamp", sent_at)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
            .send(body);
        response
            .map(|response| response.status().as_u16())
            .map_err(|e| format!("{:.300}", e.to_string()))
    }
}
