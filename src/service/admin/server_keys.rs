//! The admin's routes for the keys of the whole server.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::service::accounts::Role::{Admin, Metrics};
use crate::service::accounts::signing::Overlap;
use crate::service::accounts::{key, signing};
use crate::service::{Answer, Call, Code, Reply, Result, Route};
use crate::value::{DAY_SECONDS, Timestamp};

/// Longer than the five or ten minutes for which JWT libraries keep the published keys.
const DELAY_SECONDS: i64 = 3600;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct KeyRotation {
    /// How long the new key is published before it signs: an hour by default.
    delay_seconds: Option<Overlap>,
    /// How long earlier keys stay published after that. The default is a day, which no proof
    /// outlasts.
    overlap_seconds: Option<Overlap>,
}

#[derive(Serialize, ToSchema)]
struct RotatedKey {
    /// The new key's id in `/.well-known/jwks.json`.
    kid: String,
    signs_from: Timestamp,
    earlier_keys_withdrawn_at: Timestamp,
}

#[derive(Serialize, ToSchema)]
struct MetricsKey {
    /// Shown once.
    api_key: String,
}

pub fn routes() -> [Route; 2] {
    [
        Route::new("POST /admin/signing-key/rotate", &[Admin], rotate)
            .named("rotate_signing_key", "Rotate the key that signs proofs")
            .explained("If the key has leaked, set both times to 0.")
            .takes::<KeyRotation>(r#"{"delay_seconds": 3600}"#)
            .answers::<RotatedKey>(200)
            .refuses(&[Code::CapacityReached]),
        Route::new("POST /admin/metrics-key", &[Admin], issue_metrics_key)
            .named("issue_metrics_key", "Issue the metrics key")
            .explained("It can read `/metrics` and do nothing else. The earlier one stops working.")
            .answers::<MetricsKey>(201),
    ]
}

async fn rotate(call: &Call) -> Result<Reply> {
    let KeyRotation { delay_seconds, overlap_seconds } = call.body()?;
    let rotated = call.context.db.write(move |tx| {
        let from = Timestamp::wall().plus_seconds(delay_seconds.map_or(DELAY_SECONDS, |s| s.0));
        let until = from.plus_seconds(overlap_seconds.map_or(DAY_SECONDS, |seconds| seconds.0));
        let kid = signing::rotate(tx, from, until)?;
        Ok(RotatedKey { kid, signs_from: from, earlier_keys_withdrawn_at: until })
    });
    Reply::json(&rotated.await?)
}

async fn issue_metrics_key(call: &Call) -> Result<Reply> {
    call.bodiless()?;
    let directory = call.context.directory.clone();
    let issued = call.context.db.write(move |tx| {
        let api_key = key::for_server(Metrics);
        directory.replace_metrics_key(tx, &api_key)?;
        Answer::created(&MetricsKey { api_key })
    });
    issued.await.map(Reply::from)
}
