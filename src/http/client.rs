//! The HTTP client of webhooks, the proxy and `check-server`. It follows no redirect and uses no
//! proxy, so it connects to nothing but the URL that it is given.

use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use actix_web::web::Bytes;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{self, connect::dns::GaiResolver};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, RootCertStore};

use super::tls;

/// Shorter than any usual server keeps a connection, so that none is reused just as it closes.
const KEEP_IDLE: Duration = Duration::from_millis(900);

pub type Connector<R = GaiResolver> = HttpsConnector<HttpConnector<R>>;
pub type Client<R = GaiResolver> = legacy::Client<Connector<R>, Full<Bytes>>;

/// `resolver` finds the addresses of a name. A client that is not `for_https` trusts no server.
pub fn new<R>(resolver: R, for_https: bool) -> Client<R>
where
    Connector<R>: Connect + Clone,
{
    legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(KEEP_IDLE)
        .build(connector(resolver, for_https))
}

/// Opens the connections of [`new`]'s client, or those of a caller that needs no pool.
pub fn connector<R>(resolver: R, for_https: bool) -> Connector<R> {
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls_config(for_https));
    connector.https_or_http().enable_http1().wrap_connector(tcp)
}

fn tls_config(for_https: bool) -> ClientConfig {
    // Reading the system's certificates takes a while, so it is done once, and only if needed.
    static ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(tls::trusted_roots());
        Arc::new(roots)
    });
    let roots = if for_https { ROOTS.clone() } else { Arc::new(RootCertStore::empty()) };
    let config = ClientConfig::builder_with_provider(tls::provider());
    let config = config.with_safe_default_protocol_versions().expect("ring supports them");
    config.with_root_certificates(roots).with_no_client_auth()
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

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}
