//! What the tests share: a running binary, an organization in it, and a client for each role.

mod client;
#[cfg(target_os = "linux")]
pub mod cluster;
mod elsewhere;
#[cfg(target_os = "linux")]
mod machine;
mod mock;
mod organization;
#[cfg(target_os = "linux")]
pub mod postgres;
mod process;
mod receiver;
#[cfg(target_os = "linux")]
pub mod wire;

use std::time::{Duration, Instant};

pub use client::{Answer, Client, head_of};
pub use elsewhere::Elsewhere;
#[cfg(target_os = "linux")]
pub use machine::Machine;
pub use mock::{Mock, Received, closed_port, json_response, response};
pub use organization::{AUTHORIZE, ORDERS, Org, QUOTES, purchase, sandbox, sandbox_with, served};
pub use process::{Folder, Ran, Server, assert_verify_finds, run, semel, test_as_command};
pub use receiver::Receiver;
pub use serde_json::{Value, json};

/// A key that both dialects take.
pub fn new_key() -> String {
    uuid::Uuid::from_u128(fastrand::u128(..)).to_string()
}

/// `base` with the members of `changes` laid over its own.
pub fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

/// Waits for something that happens in the background. The limit only ends a test that has failed.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Runs `task` on `count` threads that start together.
pub fn at_once<T: Send>(count: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = std::sync::Barrier::new(count);
    std::thread::scope(|threads| {
        let (start, task) = (&start, &task);
        let running = Vec::from_iter((0..count).map(|n| {
            threads.spawn(move || {
                start.wait();
                task(n)
            })
        }));
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[cfg(target_os = "linux")]
pub fn allow_many_connections() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}

/// One member of each item of a JSON array, as text.
pub fn column(items: &Value, member: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    items.as_array().unwrap().iter().map(|item| text(&item[member])).collect()
}

/// The cryptography that the server uses.
#[expect(deprecated, reason = "the server's own choice")]
pub fn crypto() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// How often `text` is among the bytes of a database and of its write-ahead log.
pub fn copies_on_disk(db: &str, text: &str) -> usize {
    let bytes = ["", "-wal"].map(|end| std::fs::read(format!("{db}{end}")).unwrap_or_default());
    bytes.iter().map(|all| String::from_utf8_lossy(all).matches(text).count()).sum()
}

/// Writes a private CA's certificate, and a certificate for `host` with its key. Gives the files.
pub fn certificates_for(folder: &Folder, host: &str) -> [String; 3] {
    let mut authority = rcgen::CertificateParams::new([]).unwrap();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "A private CA");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap())
            .unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let leaf = rcgen::CertificateParams::new([host.to_owned()]).unwrap();
    let pems =
        [authority.pem(), leaf.signed_by(&key, &authority).unwrap().pem(), key.serialize_pem()];
    let files = ["ca.pem", "cert.pem", "key.pem"].map(|name| folder.file(name));
    files.iter().zip(pems).for_each(|(file, pem)| std::fs::write(file, pem).unwrap());
    files
}
