//! `semel probe`: a health check for an image that has no curl.

use std::process::ExitCode;
use std::time::Duration;

use hyper::Request;

use super::Outcome;
use super::serve::DEFAULT_LISTEN;
use crate::service::server::{local_url, resolve};
use crate::value::client::blocking::Client;
use crate::value::client::tls::Trust;

#[derive(clap::Args)]
pub struct Args {
    /// The server's root [default: where SEMEL_LISTEN and SEMEL_TLS_CERT make a server listen]
    url: Option<String>,
}

fn url_from_environment() -> Result<String, String> {
    let listen = std::env::var("SEMEL_LISTEN").unwrap_or_else(|_| DEFAULT_LISTEN.to_owned());
    let address = resolve(&listen).map_err(|error| format!("SEMEL_LISTEN={listen}: {error}"))?;
    Ok(local_url(address, std::env::var_os("SEMEL_TLS_CERT").is_some()))
}

pub fn run(Args { url }: Args) -> Outcome {
    let url = url.map_or_else(url_from_environment, Ok)?;
    let url = format!("{}/readyz", url.trim_end_matches('/').trim_end_matches("/readyz"));
    // A probe on loopback cannot match the certificate's name, and it sends nothing secret.
    let client =
        Client { trust: Trust::Anybody, uses_proxy: false, timeout: Duration::from_secs(5) };
    match client.send(Request::get(&url), String::new()).map(|response| response.status()) {
        Ok(status) if status == 200 => Ok(ExitCode::SUCCESS),
        Ok(status) => Err(format!("{url} is not ready: {status}").into()),
        Err(error) => Err(format!("{url} is not ready: {error}").into()),
    }
}
