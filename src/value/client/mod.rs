//! The one HTTP client. It follows no redirect, and uses a proxy only where [`blocking`] is told
//! to, so it connects to nothing but the URL that it is given.

pub mod blocking;
pub mod tls;

use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::{Request, Response};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{self, connect::dns::GaiResolver};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use self::tls::Trust;

/// Shorter than any usual server keeps a connection, so that none is reused just as it closes.
const KEEP_IDLE: Duration = Duration::from_millis(900);

pub type Connector<R = GaiResolver> = HttpsConnector<HttpConnector<R>>;
pub type Client<R = GaiResolver> = legacy::Client<Connector<R>, Full<Bytes>>;
pub type Failure = Box<dyn Error + Send + Sync>;

/// A client that keeps a pool of connections. `resolver` finds the addresses of a name.
pub fn new<R>(resolver: R, trust: Trust) -> Client<R>
where
    Connector<R>: Connect + Clone,
{
    pooled().build(connector(resolver, trust))
}

/// With [`tcp`] and [`with_tls`], for a caller that needs other settings than those of [`new`].
pub fn pooled() -> legacy::Builder {
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    builder.pool_timer(TokioTimer::new()).pool_idle_timeout(KEEP_IDLE);
    builder
}

/// Opens the connections of [`new`]'s client, or those of a caller that needs no pool.
pub fn connector<R>(resolver: R, trust: Trust) -> Connector<R> {
    with_tls(tcp(resolver), trust)
}

pub fn tcp<R>(resolver: R) -> HttpConnector<R> {
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp
}

pub fn with_tls<C>(connector: C, trust: Trust) -> HttpsConnector<C> {
    let builder = HttpsConnectorBuilder::new().with_tls_config(trust.config());
    builder.https_or_http().enable_http1().wrap_connector(connector)
}

/// Sends one request on a connection of its own, and reads an answer of at most `max_bytes`.
pub async fn exchange(
    stream: impl hyper::rt::Read + hyper::rt::Write + Unpin,
    request: Request<Full<Bytes>>,
    max_bytes: usize,
) -> Result<Response<Bytes>, Failure> {
    let (mut sender, connection) =
        http1::Builder::new().title_case_headers(true).handshake(stream).await?;
    let response = sender.send_request(request);
    let mut answer = pin!(async { read(response.await?, max_bytes).await });
    // The connection does the reading and writing. When it ends, the answer says why.
    tokio::select! {
        answer = &mut answer => answer,
        _ = connection => answer.await,
    }
}

pub async fn read(
    answer: Response<Incoming>,
    max_bytes: usize,
) -> Result<Response<Bytes>, Failure> {
    let (head, body) = answer.into_parts();
    Ok(Response::from_parts(head, Limited::new(body, max_bytes).collect().await?.to_bytes()))
}

/// Why a request failed. It continues a sentence about the server.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    if error.downcast_ref::<legacy::Error>().is_some_and(legacy::Error::is_connect) {
        unreachable(error)
    } else if causes(error).filter_map(|cause| cause.downcast_ref()).any(hyper::Error::is_parse) {
        "does not speak HTTP/1.1".to_owned()
    } else {
        format!("gave no whole answer: {}", causes(error).last().unwrap_or(error))
    }
}

/// Likewise, for a connection that could not be made.
pub fn unreachable(error: &(dyn Error + 'static)) -> String {
    format!("cannot be reached: {}", causes(error).last().unwrap_or(error))
}

/// The error itself, and then each that lies behind it.
pub fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}
