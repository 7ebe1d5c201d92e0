//! Receives a body within bounds on its size, on its time, and on the memory that all bodies
//! take together.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::Payload;
use actix_web::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use actix_web::web::Bytes;
use actix_web::{HttpMessage, HttpRequest, mime};
use futures_util::StreamExt;
use prometheus_client::metrics::gauge::Gauge;

use super::share::{Holder, Pool, Share};
use crate::service::{Code, Result};
use crate::value::json::{MAX_BYTES, bytes_beside_text};

const DEADLINE: Duration = Duration::from_secs(10);

/// A body or an answer that weighs no more takes no share, so large ones cannot crowd it out.
pub(super) const SMALL_BYTES: usize = 16 << 10;

/// How many copies of a body's text exist at once, on its way to the file and back as an answer.
const COPIES: usize = 4;

#[derive(Default)]
pub struct Received {
    pub bytes: Bytes,
    pub share: Option<Rc<Share>>,
}

/// The memory that all large bodies together may take.
pub fn pool() -> Arc<Pool> {
    Pool::new(48 << 20, "too many large bodies at once", Gauge::default())
}

/// Receives a body of any media type.
pub async fn take(
    request: &HttpRequest,
    payload: &mut Payload,
    pool: &Arc<Pool>,
    holder: Holder,
) -> Result<Received> {
    let declared = request.headers().get(CONTENT_LENGTH).and_then(|value| value.to_str().ok());
    let declared = declared.and_then(|length| length.parse().ok()).unwrap_or(0);
    if declared > MAX_BYTES {
        return Err(Code::PayloadTooLarge.into());
    }
    let received = tokio::time::timeout(DEADLINE, gather(payload, declared, pool, holder));
    received.await.map_err(|_| Code::RequestTimeout)?
}

/// Receives a body that must be JSON, if it is not empty.
pub(super) async fn receive(
    request: &HttpRequest,
    mut payload: Payload,
    pool: &Arc<Pool>,
    holder: Holder,
) -> Result<Received> {
    let received = take(request, &mut payload, pool, holder).await?;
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

async fn gather(
    payload: &mut Payload,
    declared: usize,
    pool: &Arc<Pool>,
    holder: Holder,
) -> Result<Received> {
    let mut share: Option<Share> = None;
    let mut make_room = |length: usize, parsed: usize| {
        let weight = length * COPIES + parsed;
        match &mut share {
            _ if length + parsed <= SMALL_BYTES => Ok(()),
            Some(share) => share.grow_to(weight),
            None => pool.take(holder, weight).map(|taken| share = Some(taken)),
        }
    };
    // A body that has no room is refused before it is read.
    make_room(declared, 0)?;
    let (mut bytes, mut parsed) = (Vec::new(), 0);
    while let Some(chunk) = payload.next().await {
        let chunk = chunk
            .map_err(|error| Code::InvalidJson.because(format!("The body broke off: {error}")))?;
        let length = declared.max(bytes.len() + chunk.len());
        if length > MAX_BYTES {
            return Err(Code::PayloadTooLarge.into());
        }
        parsed += bytes_beside_text(&chunk);
        make_room(length, parsed)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(Received { bytes: bytes.into(), share: share.map(Rc::new) })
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
