//! The port behind `SEMEL_WEBHOOK_URL`, to which a user's own mock posts its events.

use std::convert::Infallible;

use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::TcpStream;

use super::letter::Letter;
use super::outbox::{MAX_EVENT_KIB, Outbox};
use crate::check::proxy::end_to_end;

pub async fn serve(stream: TcpStream, outbox: &Mutex<Outbox>) {
    let respond = service_fn(|request| async {
        let mut response = Response::new(Empty::<Bytes>::new());
        *response.status_mut() = receive(request, outbox).await;
        Ok::<_, Infallible>(response)
    });
    let mut http = http1::Builder::new();
    // An error here means only that the mock has gone.
    let _ = http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), respond).await;
}

async fn receive(request: Request<Incoming>, outbox: &Mutex<Outbox>) -> StatusCode {
    let (head, body) = request.into_parts();
    if head.method != Method::POST {
        return StatusCode::METHOD_NOT_ALLOWED;
    }
    let Ok(body) = Limited::new(body, MAX_EVENT_KIB << 10).collect().await else {
        outbox.lock().has_lost_one = true;
        return StatusCode::PAYLOAD_TOO_LARGE;
    };
    let letter = Letter::FromAMock { headers: end_to_end(head.headers), body: body.to_bytes() };
    outbox.lock().add(letter);
    StatusCode::OK
}
