//! Serves one captured connection: it finds out the protocol, and answers as the host.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{HOST, UPGRADE};
use hyper::http::uri::Authority;
use rustls::server::Acceptor;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;

use super::hosts::Treatment;
use super::sites::Sites;
use super::visits::{Destination, Visit};
use crate::check::{OwnHost, proxy};

/// The first byte of a TLS handshake.
const TLS: u8 = 0x16;

/// In some protocols the server speaks first, and their clients would wait for ever. So on a port
/// that is not the web's, a client must speak within this time.
const GREETING: Duration = Duration::from_secs(3);
const WEB_PORTS: [u16; 2] = [80, 443];

const MAX_HEAD_BYTES: u64 = 64 << 10;

/// `destination` is `None` where the client takes semel for its HTTP proxy. An error means only
/// that the connection is over.
pub async fn serve(
    stream: TcpStream,
    destination: Option<Destination>,
    sites: Arc<Sites>,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let is_web = destination.as_ref().is_none_or(|to| WEB_PORTS.contains(&to.port));
    let limit = if is_web { Duration::MAX } else { GREETING };
    let mut visitor = Visitor { destination, sites };
    if tokio::time::timeout(limit, stream.fill_buf()).await??.starts_with(b"CONNECT ") {
        visitor.note(Visit::Served);
        visitor.destination = Some(open_a_tunnel(&mut stream).await?);
        visitor.note(Visit::Silent);
    }
    match stream.fill_buf().await?.first() {
        Some(&TLS) => visitor.serve_tls(stream).await,
        _ => visitor.serve_http(stream, "http", None).await,
    }
}

async fn open_a_tunnel(
    stream: &mut (impl AsyncBufRead + AsyncWrite + Unpin),
) -> io::Result<Destination> {
    let head = read_head(stream).await?;
    let target = head[0].split(' ').nth(1).and_then(|target| target.parse::<Authority>().ok());
    let target = target.ok_or(io::ErrorKind::InvalidData)?;
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    Ok(Destination { host: host_in(&target), port: target.port_u16().unwrap_or(443) })
}

/// The lines of a request's head, with their ends, and without the empty one that follows them.
async fn read_head(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<String>> {
    let (mut stream, mut lines) = (stream.take(MAX_HEAD_BYTES), Vec::new());
    loop {
        let mut line = String::new();
        if stream.read_line(&mut line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        } else if line.trim().is_empty() && !lines.is_empty() {
            return Ok(lines);
        }
        lines.push(line);
    }
}

fn host_in(authority: &Authority) -> String {
    authority.host().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase()
}

struct Visitor {
    destination: Option<Destination>,
    sites: Arc<Sites>,
}

impl Visitor {
    fn note(&self, visit: Visit) {
        self.destination.iter().for_each(|destination| self.sites.note(destination, visit));
    }

    async fn serve_tls(&self, stream: BufReader<TcpStream>) -> io::Result<()> {
        let hello = LazyConfigAcceptor::new(Acceptor::default(), stream).await;
        let hello = hello.inspect_err(|error| self.note(failed_handshake(error)))?;
        let named = hello.client_hello().server_name().map(str::to_ascii_lowercase);
        let host =
            named.or(self.destination.as_ref().map(|to| to.host.clone())).unwrap_or_default();
        let server = self.sites.capture.authority.server_for(&host);
        let server = server.map_err(|error| io::Error::other(error.to_string()))?;
        self.note(Visit::LeftAfterTheCertificate);
        let stream = hello.into_stream(server).await;
        let stream = stream.inspect_err(|error| self.note(failed_handshake(error)))?;
        self.serve_http(BufReader::new(stream), "https", Some(host)).await
    }

    /// `host` is the name that the client asked a certificate for.
    async fn serve_http(
        &self,
        mut stream: impl AsyncBufRead + AsyncWrite + Unpin,
        scheme: &str,
        host: Option<String>,
    ) -> io::Result<()> {
        let start = stream.fill_buf().await?;
        if start.is_empty() {
            return Ok(());
        } else if !may_be_http(start) {
            self.note(Visit::OtherProtocol);
            return Ok(());
        }
        let host = host.or(self.destination.as_ref().map(|to| to.host.clone())).unwrap_or_default();
        if let Some(own) = self.sites.own_hosts.iter().find(|own| own.name == host) {
            self.note(Visit::Served);
            self.sites.capture.hosts.note(&host, Treatment::OwnApi);
            return relay(stream, own).await;
        }
        let site_of = |request: &Request<Incoming>| {
            let named = request.headers().get(HOST).and_then(|named| named.to_str().ok());
            let authority = named.unwrap_or(&host).parse::<Authority>().ok()?;
            let upgrade = request.headers().get(UPGRADE).map(|to| to.as_bytes());
            if upgrade.is_some_and(|to| to.eq_ignore_ascii_case(b"websocket")) {
                let port = authority.port_u16().unwrap_or(if scheme == "http" { 80 } else { 443 });
                self.sites
                    .note(&Destination { host: host_in(&authority), port }, Visit::OtherProtocol);
                return None;
            }
            self.note(Visit::Served);
            self.sites.site(&host_in(&authority), format!("{scheme}://{authority}"))
        };
        proxy::serve(stream, site_of).await;
        Ok(())
    }
}

/// Whether these bytes can be the start of an HTTP/1 request.
fn may_be_http(start: &[u8]) -> bool {
    matches!(
        httparse::Request::new(&mut []).parse(start),
        Ok(_) | Err(httparse::Error::TooManyHeaders)
    )
}

fn failed_handshake(error: &io::Error) -> Visit {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        None => Visit::LeftAfterTheCertificate,
        // OpenSSL sends its alert in the clear, where rustls already expects encrypted records.
        Some(rustls::Error::AlertReceived(_) | rustls::Error::DecryptError) => {
            Visit::RefusedTheCertificate
        }
        Some(_) => Visit::OtherProtocol,
    }
}

/// Passes one request on to semel's own API, with the run's key in place of any other. All else
/// passes byte for byte, so that a fault there breaks this connection in the same way.
async fn relay(
    mut stream: impl AsyncBufRead + AsyncWrite + Unpin,
    own: &OwnHost,
) -> io::Result<()> {
    let mut head = String::new();
    for line in read_head(&mut stream).await? {
        match &*line.split(':').next().unwrap_or_default().to_ascii_lowercase() {
            "authorization" => head += &format!("Authorization: Bearer {}\r\n", own.key),
            "host" => head += &format!("Host: {}\r\n", own.address),
            "connection" => {}
            _ => head += &line,
        }
    }
    let mut server = TcpStream::connect(own.address).await?;
    server.write_all(format!("{head}Connection: close\r\n\r\n").as_bytes()).await?;
    tokio::io::copy_bidirectional(&mut stream, &mut server).await.map(drop)
}
