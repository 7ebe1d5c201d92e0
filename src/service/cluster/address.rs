//! The URL of a cluster: its PostgreSQL hosts, how to log in, and its schema there.

use std::net::IpAddr;
use std::path::Path;

use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use crate::value::client::tls::{self, Trust};
use crate::value::files;

const FORM: &str = "postgres://USER:PASSWORD@HOST:PORT/DATABASE";

/// It has no `Debug` or `Display`, so that the password cannot reach a log.
pub struct Address {
    /// Each with its name for messages.
    pub(super) hosts: Vec<(String, Config)>,
    pub(super) tls: ClientConfig,
    pub(super) schema: String,
}

impl Address {
    /// A complaint repeats nothing of the URL, since a mistake can put the password anywhere.
    pub fn parse(url: &str) -> Result<Self, String> {
        Self::read(url.trim()).map_err(|why| format!("the cluster's URL {why}"))
    }

    fn read(url: &str) -> Result<Self, String> {
        let malformed = || format!("must look like {FORM}, with % escapes in the password");
        let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
        let rest = rest.ok_or_else(malformed)?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, place) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
        let (hosts, database) = place.split_at(place.find('/').unwrap_or(place.len()));
        if place.contains('@') || query.contains('@') {
            return Err(malformed());
        }

        let (mut schema, mut uses_tls, mut roots) = ("semel".to_owned(), None, None);
        let mut others = Vec::new();
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').ok_or_else(malformed)?;
            match (name, &*percent_decode_str(value).decode_utf8_lossy()) {
                ("schema", name) if is_plain_name(name) => schema = name.to_owned(),
                ("schema", _) => return Err("needs a schema of a-z, 0-9 and _ only".into()),
                ("sslmode", "disable") => uses_tls = Some(false),
                ("sslmode", "require" | "verify-ca" | "verify-full") => uses_tls = Some(true),
                ("sslmode", _) => return Err("can have sslmode=verify-full or disable".into()),
                ("sslrootcert", "system") => uses_tls = uses_tls.or(Some(true)),
                ("sslrootcert", file) => {
                    roots = Some(read_roots(Path::new(file))?);
                    uses_tls = uses_tls.or(Some(true));
                }
                _ => others.push(parameter),
            }
        }

        let for_host = |host: &str| {
            let alone = format!("postgres://{login}{host}{database}");
            alone.parse::<Config>().map_err(|_| malformed())?;
            let mut config: Config = format!("{alone}?{}", others.join("&"))
                .parse()
                .map_err(|_| "has a parameter that semel does not know, or a wrong value")?;
            let ([place], ports) = (config.get_hosts(), config.get_ports()) else {
                return Err(malformed());
            };
            let (name, is_local) = describe(place, ports.first().copied().unwrap_or(5432));
            let uses_tls = uses_tls.unwrap_or(!is_local || !config.get_hostaddrs().is_empty());
            config.ssl_mode(if uses_tls { SslMode::Require } else { SslMode::Disable });
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
            if config.get_application_name().is_none() {
                config.application_name("semel");
            }
            if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
                config.password(password);
            }
            Ok((name, config))
        };
        let hosts: Vec<_> = hosts.split(',').map(for_host).collect::<Result<_, String>>()?;
        let tls = match roots {
            Some(roots) => tls::trusting(roots),
            None => Trust::Certified.config(),
        };
        Ok(Self { hosts, tls, schema })
    }
}

/// Also says whether a connection to it stays on this machine.
fn describe(host: &Host, port: u16) -> (String, bool) {
    match host {
        Host::Unix(folder) => (folder.display().to_string(), true),
        Host::Tcp(name) => {
            let is_loopback = name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
            (format!("{name}:{port}"), is_loopback || name == "localhost")
        }
    }
}

/// Such a name can stand between quotes in SQL.
fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    (1..=63).contains(&name.len()) && name.bytes().all(is_plain)
}

fn read_roots(file: &Path) -> Result<RootCertStore, String> {
    let text = files::text(file).map_err(|why| format!("has a wrong sslrootcert: {why}"))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(text.as_bytes()).flatten());
    match roots.is_empty() {
        true => Err(format!("has a wrong sslrootcert: {} has no PEM certificate", file.display())),
        false => Ok(roots),
    }
}
