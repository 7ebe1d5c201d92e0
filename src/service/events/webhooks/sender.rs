//! Signs the body for one event and posts it.

use std::cell::OnceCell;
use std::time::{Duration, SystemTime};

use actix_web::web::Bytes;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, Uri};
use percent_encoding::percent_decode_str;
use tokio::time::timeout;

use super::Reach;
use super::store::Target;
use crate::value::client::Client;
use crate::value::client::tls::Trust;
use crate::value::{EventId, Timestamp, client};

/// Standard Webhooks advises 15 to 30 seconds.
const TIMEOUT: Duration = Duration::from_secs(20);

/// An answer's body is read only so that its connection can be used again. One that is longer or
/// slower than this closes the connection instead.
const MAX_BODY_BYTES: usize = 16 << 10;
const BODY_TIMEOUT: Duration = Duration::from_millis(50);

/// What a receiver answered.
#[derive(Clone, Copy)]
pub struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
}

pub struct Sender {
    reach: Reach,
    /// Made at the first delivery, so that a start does not wait for the certificates to be read.
    client: OnceCell<Client<Reach>>,
}

impl Sender {
    pub fn new(reach: Reach) -> Self {
        Self { reach, client: OnceCell::new() }
    }

    /// The receiver's answer, or why there was none.
    pub async fn send(
        &self,
        target: &Target,
        id: EventId,
        body: String,
    ) -> Result<Response, String> {
        // A name is judged as it is resolved. An address is never resolved, so it is judged here.
        self.reach.check(&target.url).map_err(|refusal| refusal.message)?;
        let request = signed(target, id, body).map_err(|error| error.to_string())?;
        let client = self.client.get_or_init(|| client::new(self.reach, Trust::Certified));
        let answer = timeout(TIMEOUT, client.request(request))
            .await
            .map_err(|_| {
                format!("timeout: the receiver gave no answer in {} s", TIMEOUT.as_secs())
            })?
            .map_err(|error| format!("the receiver {:.300}", client::explain(&error)))?;
        let (head, body) = answer.into_parts();
        let _ = timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await;
        let retry_after = head.headers.get("retry-after").and_then(|wait| wait.to_str().ok());
        Ok(Response { status: head.status.as_u16(), retry_after: retry_after.and_then(wait) })
    }
}

fn signed(target: &Target, id: EventId, body: String) -> hyper::http::Result<Request<Full<Bytes>>> {
    // Receivers compare this with their own clock, so it is never the sandbox's.
    let sent_at = Timestamp::wall().seconds();
    let message = format!("{id}.{sent_at}.{body}");
    let signatures = Vec::from_iter(target.secrets.iter().map(|secret| secret.sign(&message)));
    let url: Uri = target.url.parse()?;
    let mut request = Request::post(&url)
        .header("user-agent", concat!("semel/", env!("CARGO_PKG_VERSION")))
        .header("accept", "*/*")
        .header("content-type", "application/json")
        .header("webhook-id", id.to_string())
        .header("webhook-timestamp", sent_at)
        .header("webhook-signature", signatures.join(" "));
    if let Some((login, _)) = url.authority().and_then(|at| at.as_str().rsplit_once('@')) {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let pair = Vec::from_iter(percent_decode_str(&format!("{user}:{password}")));
        request =
            request.header("authorization", format!("Basic {}", BASE64_STANDARD.encode(pair)));
    }
    request.body(body.into())
}

/// `Retry-After` is a number of seconds or a date.
fn wait(retry_after: &str) -> Option<Duration> {
    let until_date =
        || httpdate::parse_http_date(retry_after).ok()?.duration_since(SystemTime::now()).ok();
    retry_after.parse().ok().map(Duration::from_secs).or_else(until_date)
}
