//! The cryptography behind every TLS connection, in or out.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use ureq::tls::{Certificate, TlsConfig};

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and already here"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Mozilla's, which are compiled in, and the system's or those that `SSL_CERT_FILE` names.
pub fn trusted_roots() -> Vec<CertificateDer<'static>> {
    let system = rustls_native_certs::load_native_certs();
    for error in &system.errors {
        log::warn!("cannot read the certificates to trust: {error}");
    }
    webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned().chain(system.certs).collect()
}

pub fn for_ureq() -> TlsConfig {
    let roots = trusted_roots();
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider())
        .root_certs(roots.into())
        .build()
}
