//! Receives a body within bounds on its size, on its time, and on the memory that all bodies
//! take together.

use std::sync::Arc;
use std::time::Duration;

use actix_web::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use actix_web::web::{Bytes, Payload};
use actix_web::{HttpMessage, HttpRequest, mime};
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Code, Result};
use crate::value::json::MAX_BYTES;

const DEADLINE: Duration = Duration::from_secs(10);

/// What the large bodies in progress may weigh together. Past it, another large one gets a 503.
pub const BUDGET_BYTES: usize = 32 << 20;

/// A body up to this weight is outside the budget, so large ones cannot crowd it out.
const FREE_BYTES: usize = 16 << 10;

/// About what one value takes once it is parsed, however short its text.
const BYTES_PER_VALUE: usize = 120;

#[derive(Default)]
pub struct Received {
    pub bytes: Bytes,
    _share: Option<OwnedSemaphorePermit>,
}

pub async fn receive(
    request: &HttpRequest,
    payload: Payload,
    budget: &Arc<Semaphore>,
) -> Result<Received> {
    let declared = request.headers().get(CONTENT_LENGTH).and_then(|value| value.to_str().ok());
    if declared.and_then(|length| length.parse::<usize>().ok()) > Some(MAX_BYTES) {
        return Err(Code::PayloadTooLarge.into());
    }
    let received = tokio::time::timeout(DEADLINE, gather(payload, budget))
        .await
        .map_err(|_| Code::RequestTimeout)??;
    if received.bytes.is_empty() {
        Ok(received)
    } else if is_encoded(request) {
        let message = "Send the body as it is, with no Content-Encoding such as gzip.";
        Err(Code::UnsupportedMediaType.because(message))
    } else if is_json(request) {
        Ok(received)
    } else {
        Err(Code::UnsupportedMediaType.into())
    }
}

async fn gather(mut payload: Payload, budget: &Arc<Semaphore>) -> Result<Received> {
    let (mut bytes, mut weight) = (Vec::new(), 0);
    let mut share: Option<OwnedSemaphorePermit> = None;
    while let Some(chunk) = payload.next().await {
        let chunk = chunk
            .map_err(|error| Code::InvalidJson.because(format!("The body broke off: {error}")))?;
        if bytes.len() + chunk.len() > MAX_BYTES {
            return Err(Code::PayloadTooLarge.into());
        }
        let values = chunk.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
        weight += chunk.len() + values * BYTES_PER_VALUE;
        if weight > FREE_BYTES {
            let owed = weight - share.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
            let mut more = (budget.clone().try_acquire_many_owned(owed as u32))
                .map_err(|_| Code::Unavailable.caused_by("too many large bodies at once"))?;
            share.into_iter().for_each(|held| more.merge(held));
            share = Some(more);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Received { bytes: bytes.into(), _share: share })
}

fn is_encoded(request: &HttpRequest) -> bool {
    let mut encodings = request.headers().get_all(CONTENT_ENCODING);
    encodings.any(|named| !named.is_empty() && !named.as_bytes().eq_ignore_ascii_case(b"identity"))
}

/// A request that names no media type is taken at its body's word.
fn is_json(request: &HttpRequest) -> bool {
    match request.headers().get(CONTENT_TYPE) {
        Some(named) if named != "application/json" => {
            request.mime_type().ok().flatten().is_some_and(|named| {
                named.type_() == mime::APPLICATION
                    && (named.subtype() == mime::JSON || named.suffix() == Some(mime::JSON))
            })
        }
        _ => true,
    }
}
