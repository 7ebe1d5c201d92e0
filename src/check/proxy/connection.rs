//! Serves HTTP/1.1 on one connection. Its task owns the stream, so it sees when the client leaves,
//! and can end the connection in any way that a fault asks for.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::task::spawn_local;
use tokio_util::sync::CancellationToken;

use super::Site;
use super::answer::Answer;
use crate::check::recorder::{Break, Connection};

const KEEP_ALIVE: Duration = Duration::from_secs(75);

/// How much of a connection's input is read ahead of hyper.
const READ_AHEAD_BYTES: usize = 64 << 10;

/// How the owner of the socket is to close it.
#[derive(PartialEq, Eq)]
pub enum Closing {
    AsUsual,
    WithAReset,
}

/// What a request knows of its connection's task.
struct Handle {
    must_close: CancellationToken,
    /// Follows `must_close`, and the client's leaving.
    is_closed: CancellationToken,
}

impl Connection for Handle {
    fn is_closed(&self) -> bool {
        self.is_closed.is_cancelled()
    }

    fn closed(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.is_closed.cancelled())
    }

    fn close(&self) {
        self.must_close.cancel();
    }
}

/// `site_of` says where each request goes. If it goes nowhere, the connection ends.
pub async fn serve(
    stream: impl AsyncRead + AsyncWrite,
    site_of: impl Fn(&Request<Incoming>) -> Option<Site>,
) -> Closing {
    let must_close = CancellationToken::new();
    let handle = Arc::new(Handle { is_closed: must_close.child_token(), must_close });
    let (mut from_client, to_client) = tokio::io::split(stream);
    // This reads on while hyper waits for an answer, so that a hang-up is seen at once.
    let (input, mut to_hyper) = tokio::io::simplex(READ_AHEAD_BYTES);
    let read = async {
        let _ = tokio::io::copy(&mut from_client, &mut to_hyper).await;
        handle.is_closed.cancel();
        let _ = to_hyper.shutdown().await;
        std::future::pending().await
    };
    let closing = tokio::select! {
        biased;
        () = handle.must_close.cancelled() => Closing::AsUsual,
        never = read => never,
        // An error here means only that the client has gone.
        done = answer_all(input, to_client, site_of, &handle) => done.unwrap_or(Closing::AsUsual),
    };
    handle.close();
    closing
}

/// Answers requests until the connection is done, or one of them is to be broken off.
async fn answer_all(
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
    site_of: impl Fn(&Request<Incoming>) -> Option<Site>,
    handle: &Arc<Handle>,
) -> io::Result<Closing> {
    let broken = Cell::new(None);
    let respond = service_fn(|request| async {
        let site = site_of(&request).ok_or(io::ErrorKind::ConnectionRefused)?;
        let handle = handle.clone();
        // In a task of its own, a request goes on to its commit even if the connection ends.
        match spawn_local(async move { site.answer(request, handle).await }).await? {
            (answer, None) => Ok(response(answer)),
            (answer, Some(how)) => {
                broken.set(Some((answer, how)));
                Err(io::Error::from(io::ErrorKind::ConnectionAborted))
            }
        }
    });
    let mut http = http1::Builder::new();
    http.half_close(true).timer(TokioTimer::new()).header_read_timeout(KEEP_ALIVE);
    let _ = http.serve_connection(TokioIo::new(tokio::io::join(input, &mut output)), respond).await;

    match broken.take() {
        Some((_, Break::Reset)) => return Ok(Closing::WithAReset),
        Some((answer, Break::Cut(stall))) if !answer.body.is_empty() => {
            output.write_all(&first_half(&answer)).await?;
            output.flush().await?;
            stall.await;
        }
        _ => {}
    }
    Ok(Closing::AsUsual)
}

fn response(Answer { status, headers, body, .. }: Answer) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status_code(status);
    *response.headers_mut() = headers;
    // Stripe's SDK for Node leaves unread an error that it retries, and its program cannot exit
    // while that connection is open.
    if status >= 400 {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// A head that promises the whole body, and half of that body.
fn first_half(Answer { status, headers, body, .. }: &Answer) -> Vec<u8> {
    let mut bytes = format!("HTTP/1.1 {}\r\n", status_code(*status)).into_bytes();
    for (name, value) in headers {
        bytes.extend([name.as_ref(), b": ".as_slice(), value.as_bytes(), b"\r\n"].concat());
    }
    bytes.extend(format!("content-length: {}\r\n\r\n", body.len()).bytes());
    [&bytes, &body[..body.len() / 2]].concat()
}

fn status_code(status: u16) -> StatusCode {
    StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY)
}
