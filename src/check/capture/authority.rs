//! A certificate authority for one check. Its key is never written anywhere.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

use crate::value::client::tls;
use crate::value::id;

/// The certificate of any further host is made anew for each connection.
const MAX_KEPT: usize = 256;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, format!("semel check {:x}", id::next()));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        Ok(Self { issuer, servers: Mutex::default() })
    }

    pub fn certificate(&self) -> &CertificateDer<'static> {
        self.issuer.der()
    }

    /// For a server that answers as `host`, which is a name or an address.
    pub fn server_for(&self, host: &str) -> Result<Arc<ServerConfig>, Box<dyn Error>> {
        if let Some(server) = self.servers.lock().get(host) {
            return Ok(server.clone());
        }
        let mut params = CertificateParams::new([host.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, format!("{host:.64}"));
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python has asked for this since 3.13.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];
        let mut server = ServerConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        server.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        let (server, mut kept) = (Arc::new(server), self.servers.lock());
        if kept.len() < MAX_KEPT {
            kept.insert(host.to_owned(), server.clone());
        }
        Ok(server)
    }
}
