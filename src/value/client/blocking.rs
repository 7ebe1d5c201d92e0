//! One request at a time, for code that is not async.

use std::env;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::HOST;
use hyper::http::request;
use hyper::{Response, Uri};
use hyper_util::client::legacy::connect::dns::GaiResolver;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tower_service::Service;

use super::tls::Trust;
use super::{Failure, causes, connector, exchange, with_tls};
use crate::value::runtime;

const MAX_ANSWER_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub struct Client {
    pub trust: Trust,
    /// Whether it goes through the proxy that `HTTPS_PROXY` and the like name.
    pub uses_proxy: bool,
    pub timeout: Duration,
}

impl Client {
    /// It works on a thread of its own, so it may also be called from inside an async runtime.
    pub fn send(self, request: request::Builder, body: String) -> Result<Response<Bytes>, String> {
        let send = || {
            let runtime = runtime()?;
            let answer =
                async { tokio::time::timeout(self.timeout, self.ask(request, body)).await };
            let answer = runtime.block_on(answer);
            // A name that is still being looked up is not waited for.
            runtime.shutdown_background();
            answer.map_err(|_| format!("no answer within {} s", self.timeout.as_secs()))?
        };
        let answer = std::thread::scope(|threads| threads.spawn(send).join());
        let answer = answer.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        answer.map_err(|error: Failure| causes(&*error).last().unwrap_or(&*error).to_string())
    }

    async fn ask(
        self,
        request: request::Builder,
        body: String,
    ) -> Result<Response<Bytes>, Failure> {
        let mut request = request.body(Full::from(body))?;
        let url = std::mem::take(request.uri_mut());
        let host = url.host().ok_or("the URL has no host")?;
        let with_port = url.port().map_or(host.to_owned(), |port| format!("{host}:{port}"));
        request.headers_mut().insert(HOST, with_port.parse()?);
        *request.uri_mut() = url.path_and_query().map_or("/", |target| target.as_str()).parse()?;

        let proxy = self.uses_proxy.then(|| proxy_for(&url)).flatten();
        let Some(proxy) = proxy else {
            let stream = connector(GaiResolver::new(), self.trust).call(url).await?;
            return exchange(stream, request, MAX_ANSWER_BYTES).await;
        };
        let to_proxy = connector(GaiResolver::new(), Trust::for_url(proxy.uri()));
        let tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
        let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
        // A tunnel would take every URL that has no port to mean 443.
        let is_on_80 = url.scheme_str() == Some("http") && url.port().is_none();
        let url: Uri = if is_on_80 { format!("http://{host}:80").parse()? } else { url };
        exchange(with_tls(tunnel, self.trust).call(url).await?, request, MAX_ANSWER_BYTES).await
    }
}

/// The first of these variables that is set counts for every scheme. A SOCKS proxy is not used.
fn proxy_for(url: &Uri) -> Option<Intercept> {
    let variable = |name: &str| env::var(name).or_else(|_| env::var(name.to_lowercase())).ok();
    let proxy = ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"]
        .into_iter()
        .filter_map(variable)
        .find(|url| !url.is_empty())?;
    let proxies =
        Matcher::builder().all(proxy).no(variable("NO_PROXY").unwrap_or_default()).build();
    proxies
        .intercept(url)
        .filter(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https")))
}
