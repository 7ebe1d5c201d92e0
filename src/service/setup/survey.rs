//! What a running server has of the things that a setup describes.

use serde_json::Value;

use crate::service::remote::{Failure, Page, Remote};
use crate::value::Timestamp;

/// How many things of one kind are read.
const MAX_LISTED: usize = 100_000;

/// Each list is as the API shows it, with what was revoked.
pub struct Survey {
    pub organization: Value,
    pub now: Timestamp,
    pub agents: Vec<Value>,
    pub envelopes: Vec<Value>,
    pub credentials: Vec<Value>,
    pub services: Vec<Value>,
    pub webhooks: Vec<Value>,
    /// The ids of the newest events of these types, for what the lists keep no trace of.
    pub webhook_deleted: Value,
    pub webhook_updated: Value,
    pub service_updated: Value,
}

impl Survey {
    pub fn of(server: &Remote) -> Result<Self, Failure> {
        let organization: Value = server.get("/organization")?;
        if organization["caller"]["role"] != "owner" {
            return Err(Failure::new("forbidden", "SEMEL_OWNER_KEY is not an owner's key."));
        }
        let newest = |kind: &str| -> Result<_, Failure> {
            let path = format!("/events?type={kind}&order=newest_first&limit=1");
            let events = server.get::<Page<Value>>(&path)?.data;
            Ok(events.first().map(|event| event["event_id"].clone()).unwrap_or_default())
        };
        Ok(Self {
            webhook_deleted: newest("webhook.deleted")?,
            webhook_updated: newest("webhook.updated")?,
            service_updated: newest("service.updated")?,
            agents: all(server, "agents", "agent_id")?,
            envelopes: all(server, "envelopes", "envelope_id")?,
            credentials: all(server, "credentials", "credential_id")?,
            services: all(server, "services", "service_id")?,
            webhooks: all(server, "webhooks", "webhook_id")?,
            now: time(&organization["now"]).unwrap_or_else(Timestamp::wall),
            organization,
        })
    }

    /// Whether a key can still be used.
    pub fn works(&self, credential: &Value) -> bool {
        is_live(credential) && time(&credential["expires_at"]).is_none_or(|end| end > self.now)
    }
}

pub fn is_live(thing: &Value) -> bool {
    thing["revoked_at"].is_null()
}

pub fn text<'a>(thing: &'a Value, field: &str) -> &'a str {
    thing[field].as_str().unwrap_or_default()
}

fn time(value: &Value) -> Option<Timestamp> {
    Timestamp::parse(value.as_str()?)
}

/// Oldest first.
fn all(server: &Remote, list: &str, id: &str) -> Result<Vec<Value>, Failure> {
    let (mut things, mut after) = (Vec::new(), String::new());
    while things.len() < MAX_LISTED {
        let page: Page<Value> = server.get(&format!("/{list}?limit=1000{after}"))?;
        let last = page.data.last().filter(|_| page.has_more);
        let next = last.map(|last| format!("&after={}", text(last, id)));
        things.extend(page.data);
        let Some(next) = next else { return Ok(things.into_iter().rev().collect()) };
        after = next;
    }
    Err(Failure::new("too_many", &format!("The organization has over {MAX_LISTED} {list}.")))
}
