//! Makes a run's processes trust the check's authority, beside those that they trust already.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tempfile::TempDir;

/// Each names the one file of authorities that some clients read.
const BUNDLE_VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "HTTPLIB2_CA_CERTS",
];

/// Each names a file of authorities that a runtime reads beside its own.
const EXTRA_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "DENO_CERT"];

const MAX_BUNDLE_BYTES: u64 = 4 << 20;

pub struct Trust {
    /// It holds only certificates, which are public.
    folder: TempDir,
    /// The authority's certificate, as PEM.
    authority: String,
    pub variables: Vec<(String, OsString)>,
}

impl Trust {
    pub fn new(authority: &CertificateDer<'static>) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("semel-trust-").tempdir()?;
        let mut trust = Self { folder, authority: as_pem(authority), variables: Vec::new() };
        let mut roots = rustls_native_certs::load_native_certs().certs;
        roots.push(authority.clone());
        let all = trust.write("all.pem", String::from_iter(roots.iter().map(as_pem)))?;
        let alone = trust.write("authority.txt", &trust.authority)?;
        let bundles = BUNDLE_VARIABLES.map(|name| (name, &all));
        for (name, usual) in bundles.into_iter().chain(EXTRA_VARIABLES.map(|name| (name, &alone))) {
            let path = match std::env::var_os(name).and_then(|path| contents(path.as_ref())) {
                Some(own) => trust.write(&format!("{name}.pem"), trust.added_to(own))?,
                None => usual.clone(),
            };
            trust.variables.push((name.to_owned(), path.into()));
        }
        let module = trust.write("trust.cjs", include_str!("trust.cjs"))?;
        trust.add_option("NODE_OPTIONS", format!("--require \"{}\"", module.display()));
        let store = trust.write("java.jks", java_key_store(&roots))?;
        trust.add_option(
            "JAVA_TOOL_OPTIONS",
            format!("\"-Djavax.net.ssl.trustStore={}\"", store.display()),
        );
        Ok(trust)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.folder.path().join(name);
        std::fs::write(&path, contents).map(|()| path)
    }

    /// The user's own options come after it, and so have the last word.
    fn add_option(&mut self, variable: &str, option: String) {
        let mut options = OsString::from(option);
        options.extend(std::env::var_os(variable).into_iter().flat_map(|own| [" ".into(), own]));
        self.variables.push((variable.to_owned(), options));
    }

    fn added_to(&self, bundle: Vec<u8>) -> Vec<u8> {
        [&bundle[..], b"\n", self.authority.as_bytes()].concat()
    }

    /// The file with the check's authority added, if it is a list of authorities, as SDKs bring
    /// them. A server's own chain and a pinned certificate are not.
    #[cfg(target_os = "linux")]
    pub fn extended(&self, path: &Path) -> Option<Vec<u8>> {
        let bundle = contents(path).filter(|_| !path.starts_with(self.folder.path()))?;
        let mut certificates = CertificateDer::pem_slice_iter(&bundle).map_while(Result::ok);
        let is_a_list = is_self_issued(&certificates.next()?) && certificates.next().is_some();
        is_a_list.then(|| self.added_to(bundle.clone()))
    }
}

/// Its subject's name then stands in it a second time, as its issuer's.
#[cfg(target_os = "linux")]
fn is_self_issued(certificate: &CertificateDer) -> bool {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates([certificate.clone()]);
    store.roots.iter().filter(|root| !root.subject.is_empty()).any(|root| {
        certificate.windows(root.subject.len()).filter(|part| **part == *root.subject).count() > 1
    })
}

/// Only of an ordinary file, since reading a pipe would wait, or take what is another's.
fn contents(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_BUNDLE_BYTES)?;
    let mut bytes = Vec::new();
    std::fs::File::open(path).ok()?.take(MAX_BUNDLE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn as_pem(certificate: &CertificateDer) -> String {
    let lines = certificate.chunks(48).map(|line| STANDARD.encode(line) + "\n");
    format!("-----BEGIN CERTIFICATE-----\n{}-----END CERTIFICATE-----\n", String::from_iter(lines))
}

/// In Java's format JKS, with its usual password, `changeit`.
fn java_key_store(certificates: &[CertificateDer]) -> Vec<u8> {
    const MAGIC_AND_VERSION: [u32; 2] = [0xFEED_FEED, 2];
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = MAGIC_AND_VERSION.map(u32::to_be_bytes).concat();
    store.extend((certificates.len() as u32).to_be_bytes());
    for (alias, certificate) in certificates.iter().enumerate() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store
            .extend([text(&alias.to_string()), 0_u64.to_be_bytes().into(), text("X.509")].concat());
        store.extend([&(certificate.len() as u32).to_be_bytes(), &certificate[..]].concat());
    }
    let password = Vec::from_iter("changeit".encode_utf16().flat_map(u16::to_be_bytes));
    let checked = [&password[..], b"Mighty Aphrodite", &store].concat();
    [&store, digest(&SHA1_FOR_LEGACY_USE_ONLY, &checked).as_ref()].concat()
}
