//! `semel probe`: a health check for an image that has no curl.

use std::process::ExitCode;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::TlsConfig;

use super::Outcome;

#[derive(clap::Args)]
pub struct Args {
    /// The server's root
    #[arg(default_value = "http://127.0.0.1:4747")]
    url: String,
}

pub fn run(Args { url }: &Args) -> Outcome {
    // A probe on loopback cannot match the certificate's name, and it sends nothing secret.
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(crate::http::tls::provider())
        .disable_verification(true);
    let config = Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .timeout_global(Some(Duration::from_secs(5)))
        .tls_config(tls.build());
    let url = format!("{}/readyz", url.trim_end_matches('/').trim_end_matches("/readyz"));
    match Agent::from(config.build()).get(&url).call().map(|response| response.status()) {
        Ok(status) if status == 200 => Ok(ExitCode::SUCCESS),
        Ok(status) => Err(format!("{url} is not ready: {status}").into()),
        Err(error) => Err(format!("{url} is not ready: {error}").into()),
    }
}
