//! The certificate that HTTPS is served with. It can be read again while the server runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use prometheus_client::metrics::gauge::Gauge;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use yasna::{BERReader, Tag, tags};

use super::StartError;
use crate::value::client::tls;

#[derive(Debug)]
pub struct Certificate {
    chain: PathBuf,
    key: PathBuf,
    current: RwLock<Arc<CertifiedKey>>,
    /// In seconds since 1970.
    pub(super) expires_at: Gauge,
}

impl Certificate {
    /// Both files are in PEM.
    pub fn load(chain: PathBuf, key: PathBuf) -> Result<Arc<Self>, StartError> {
        let (certified, expires_at) = (read(&chain, &key)?, Gauge::default());
        expires_at.set(expiry(&chain, &certified)?);
        Ok(Arc::new(Self { chain, key, current: certified.into(), expires_at }))
    }

    /// New connections get what the files hold now. On an error, the old certificate stays.
    pub fn reload(&self) -> Result<(), StartError> {
        let certified = read(&self.chain, &self.key)?;
        self.expires_at.set(expiry(&self.chain, &certified)?);
        *self.current.write() = certified;
        Ok(())
    }

    pub(super) fn server_config(self: &Arc<Self>) -> Result<ServerConfig, StartError> {
        let builder = ServerConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| failure(&self.key, error))?;
        Ok(builder.with_no_client_auth().with_cert_resolver(self.clone()))
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.read().clone())
    }
}

fn failure(path: &Path, why: impl ToString) -> StartError {
    StartError::Tls(path.to_owned(), why.to_string())
}

/// The `notAfter` of the server's own certificate, which RFC 5280 lays out in section 4.1.
fn expiry(chain: &Path, certified: &CertifiedKey) -> Result<i64, StartError> {
    let time = |reader: BERReader| match reader.lookahead_tag()? {
        tags::TAG_UTCTIME => Ok(reader.read_utctime()?.datetime().unix_timestamp()),
        _ => Ok(reader.read_generalized_time()?.datetime().unix_timestamp()),
    };
    let items = |der: &[u8]| yasna::parse_der(der, |it| it.collect_sequence_of(|i| i.read_der()));
    let find = || {
        let signed = items(items(certified.cert.first()?).ok()?.first()?).ok()?;
        // The serial number, the algorithm and the issuer come first, after an optional version.
        let version = yasna::parse_der(signed.first()?, |item| item.read_tagged_der()).ok()?;
        let validity = signed.get(3 + usize::from(version.tag() == Tag::context(0)))?;
        yasna::parse_der(items(validity).ok()?.get(1)?, time).ok()
    };
    find().ok_or_else(|| failure(chain, "its certificate does not say when it expires"))
}

fn read(chain: &Path, key: &Path) -> Result<Arc<CertifiedKey>, StartError> {
    let text = |path| {
        let bytes = std::fs::read(path).map_err(|error| failure(path, error))?;
        Ok::<_, StartError>(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    };
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(text(chain)?.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|error| failure(chain, error))?;
    if certificates.is_empty() {
        return Err(failure(chain, "it holds no PEM certificate"));
    }
    let private = PrivateKeyDer::from_pem_slice(text(key)?.as_bytes())
        .map_err(|_| failure(key, "it holds no unencrypted PEM private key"))?;
    let certified = CertifiedKey::from_der(certificates, private, &tls::provider());
    certified.map(Arc::new).map_err(|error| failure(key, error))
}
