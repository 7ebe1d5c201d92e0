//! The cryptography behind every TLS connection, in or out.

use std::sync::{Arc, LazyLock};

use hyper::Uri;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and already here"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Which servers a client speaks HTTPS with.
#[derive(Clone, Copy)]
pub enum Trust {
    /// For a client of plain HTTP, which then need not read the system's certificates.
    Nobody,
    /// Those with a certificate from one of Mozilla's authorities, which are compiled in, from one
    /// of the system's, or from one in `SSL_CERT_FILE`.
    Certified,
    /// Only for a request that holds no secret.
    Anybody,
}

impl Trust {
    pub fn for_url(url: &Uri) -> Self {
        if url.scheme_str() == Some("https") { Self::Certified } else { Self::Nobody }
    }

    pub fn config(self) -> ClientConfig {
        static ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| Arc::new(roots()));
        let mut config = match self {
            Self::Nobody | Self::Anybody => trusting(RootCertStore::empty()),
            Self::Certified => trusting(ROOTS.clone()),
        };
        if let Self::Anybody = self {
            config.dangerous().set_certificate_verifier(Arc::new(Unverified));
        }
        config
    }
}

/// For servers with a certificate from one of these authorities.
pub fn trusting(roots: impl Into<Arc<RootCertStore>>) -> ClientConfig {
    let config = ClientConfig::builder_with_provider(provider());
    let config = config.with_safe_default_protocol_versions().expect("ring supports them");
    config.with_root_certificates(roots).with_no_client_auth()
}

fn roots() -> RootCertStore {
    let system = rustls_native_certs::load_native_certs();
    for error in &system.errors {
        log::warn!("cannot read the certificates to trust: {error}");
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned());
    roots.add_parsable_certificates(system.certs);
    roots
}

#[derive(Debug)]
struct Unverified;

impl ServerCertVerifier for Unverified {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}
