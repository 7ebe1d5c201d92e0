//! What a provider tells a program's webhook of.

use std::sync::Arc;

use crate::check::provider::{Provider, Scope};
use crate::value::RequestId;

#[derive(Clone)]
pub struct Event {
    /// The name of the upstream that has made it.
    pub upstream: Arc<str>,
    pub provider: Arc<Provider>,
    /// Such as `charge.succeeded`.
    pub name: String,
    /// The values that the provider's file can name in the webhook's request.
    pub scope: Scope,
    pub cause: RequestId,
}
