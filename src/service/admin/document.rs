//! What the OpenAPI document says of semel as a whole.

use std::sync::Arc;

use serde_json::Value;

use crate::service::Route;
use crate::service::http::openapi;

const INTRODUCTION: &str = "Spend authorizations and delivery orders in which every write happens \
    exactly once. `x-fixed-by` marks what Quattrino's or Delivr's idempotency page fixes; all else \
    is semel's own. semel is not affiliated with either company. `x-roles` names the keys that a \
    route takes. Routes under `/_sandbox` exist only in `semel sandbox`.";

pub const ANSWER_HEADERS: [(&str, &str); 11] = [
    ("Request-Id", "This request's id, as in the log."),
    ("X-Request-Id", "The request's own `X-Request-Id`, if it had one."),
    ("Original-Request", "On a replay: the id of the request that was first given this answer."),
    ("Idempotent-Replayed", "`true` on a replay. Fixed by the Delivr page."),
    ("Authorization-Status", "On a replay: the status now. Pay only while it is `active`."),
    ("Authorization-Outcome", "On a replay, once there is an outcome: `succeeded` or `failed`."),
    ("Authorization-Next-Step", "On a replay: what `next_step` says now."),
    ("ETag", "An agent's `policy_version` or a budget's `version`, in quotes. A replay lacks it."),
    ("Location", "Where to read the order."),
    ("X-Should-Retry", "`true` or `false`, as `error.retryable`."),
    ("Retry-After", "On a retryable error: the seconds to wait."),
];

pub fn document(routes: &[Arc<Route>]) -> Value {
    openapi::document(routes, INTRODUCTION, &ANSWER_HEADERS)
}
