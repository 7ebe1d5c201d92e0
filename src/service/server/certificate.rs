//! The certificate that HTTPS is served with. It can be read again while the server runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use super::StartError;
use crate::value::client::tls;

#[derive(Debug)]
pub struct Certificate {
    chain: PathBuf,
    key: PathBuf,
    current: RwLock<Arc<CertifiedKey>>,
}

impl Certificate {
    /// Both files are in PEM.
    pub fn load(chain: PathBuf, key: PathBuf) -> Result<Arc<Self>, StartError> {
        let current = RwLock::new(read(&chain, &key)?);
        Ok(Arc::new(Self { chain, key, current }))
    }

    /// New connections get what the files hold now. On an error, the old certificate stays.
    pub fn reload(&self) -> Result<(), StartError> {
        *self.current.write() = read(&self.chain, &self.key)?;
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
