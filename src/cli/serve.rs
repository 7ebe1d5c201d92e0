//! `semel sandbox` and `semel serve`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use hyper::Uri;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio::signal::unix::SignalKind;

use super::files::{File, file_name, ready_object};
use super::signals::Signals;
use super::{Outcome, logging, print};
use crate::sandbox::{Setup, State};
use crate::service::accounts::installation::ServerKeys;
use crate::service::admin::organizations::{Founded, Keys};
use crate::service::cluster::Address;
use crate::service::db::MAX_BATCH;
use crate::service::events::webhooks::Reach;
use crate::service::http::Hook;
use crate::service::server::{Certificate, Config, NodeServer, Server, Socket};

pub(super) const DEFAULT_LISTEN: &str = "127.0.0.1:4747";

#[derive(clap::Args)]
pub struct SandboxArgs {
    /// Keep the state in this file [default: a temporary one, removed on exit]
    #[arg(long, env = "SEMEL_DB", value_name = "FILE", value_parser = file_name())]
    db: Option<PathBuf>,
    /// Start from the organization that this TOML file describes; its ids and keys are the same at every start
    #[arg(long, env = "SEMEL_SETUP", value_name = "FILE")]
    setup: Option<PathBuf>,
    /// Accept upstreams, and a setup's webhooks, that are not on loopback
    #[arg(long, env = "SEMEL_ALLOW_REMOTE", value_parser = BoolishValueParser::new())]
    allow_remote: bool,
    #[command(flatten)]
    listening: Listening,
}

#[derive(clap::Args)]
pub struct ServeArgs {
    #[command(flatten)]
    file: File,
    /// Be a node of the cluster in this PostgreSQL database; a new node fetches its file from there
    #[arg(long, env = "SEMEL_CLUSTER", value_name = "URL", hide_env_values = true)]
    cluster: Option<String>,
    /// Where the other nodes reach this one [default: where it listens]
    #[arg(long, env = "SEMEL_ADVERTISE", value_name = "URL", value_parser = public_url)]
    #[arg(requires = "cluster")]
    advertise: Option<String>,
    #[command(flatten)]
    listening: Listening,
}

enum Kind {
    Sandbox(Arc<State>),
    Alone,
    /// With the URL that it advertises.
    Node(Box<Address>, Option<String>),
}

#[derive(clap::Args)]
struct Listening {
    /// Port 0 picks a free one
    #[arg(long, env = "SEMEL_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_LISTEN)]
    listen: String,
    /// Once ready, print one line of JSON in place of the banner
    #[arg(long, env = "SEMEL_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    /// Log failures only, and not every request
    #[arg(long, short, env = "SEMEL_QUIET", value_parser = BoolishValueParser::new())]
    quiet: bool,
    /// The form of the log on stderr
    #[arg(long, env = "SEMEL_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: logging::Format,
    /// Serve HTTPS with this PEM certificate chain, which SIGHUP reloads
    #[arg(long, env = "SEMEL_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "SEMEL_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Let pages from these origins call the API, or from any with *
    #[arg(long, env = "SEMEL_CORS_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    #[arg(value_parser = origin)]
    cors_origin: Vec<String>,
    /// Send webhooks to loopback, private and link-local addresses, as a sandbox always does
    #[arg(long, env = "SEMEL_ALLOW_PRIVATE_WEBHOOKS", value_parser = BoolishValueParser::new())]
    allow_private_webhooks: bool,
    /// Where people reach this server, for the links in Slack messages
    #[arg(long, env = "SEMEL_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    public_url: Option<String>,
    /// Threads that answer requests [default: one a core, at most 4]
    #[arg(long, env = "SEMEL_WORKERS", value_name = "N", value_parser = up_to(64))]
    workers: Option<usize>,
    /// The most writes in one commit
    #[arg(long, env = "SEMEL_MAX_BATCH", value_name = "N", default_value_t = MAX_BATCH)]
    #[arg(value_parser = up_to(MAX_BATCH))]
    max_batch: usize,
}

pub(super) fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

fn origin(given: &str) -> Result<String, &'static str> {
    let origin = given.trim().trim_end_matches('/').to_ascii_lowercase();
    let parts = origin.parse::<Uri>().ok().map(Uri::into_parts);
    let rebuilt = parts.and_then(|parts| Some(format!("{}://{}", parts.scheme?, parts.authority?)));
    match origin == "*" || rebuilt.as_ref() == Some(&origin) {
        true => Ok(origin),
        false => Err("an origin is a scheme and a host, such as https://app.example.com"),
    }
}

fn public_url(given: &str) -> Result<String, &'static str> {
    let url = given.trim().trim_end_matches('/');
    let is_web =
        url.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")));
    match is_web && url.len() <= 255 && !url.contains(['?', '#', '@', '&', '|', '<', '>']) {
        true => Ok(url.to_owned()),
        false => {
            Err("expected a plain URL of 255 bytes at most, such as https://spend.example.com")
        }
    }
}

pub fn sandbox(args: SandboxArgs) -> Outcome {
    logging::start(args.listening.log_format, args.listening.quiet);
    let setup = args.setup.as_deref().map(Setup::read).transpose()?;
    let setup = setup.map(|setup| Arc::new(setup.for_sandbox(args.allow_remote)));
    run(Kind::Sandbox(State::new(args.allow_remote, setup)), args.db, args.listening)
}

pub fn serve(args: ServeArgs) -> Outcome {
    logging::start(args.listening.log_format, args.listening.quiet);
    let address = args.cluster.as_deref().map(Address::parse).transpose()?;
    let kind = address.map_or(Kind::Alone, |address| Kind::Node(address.into(), args.advertise));
    run(kind, Some(args.file.db), args.listening)
}

fn run(kind: Kind, db: Option<PathBuf>, args: Listening) -> Outcome {
    let sandbox = if let Kind::Sandbox(state) = &kind { Some(state.clone()) } else { None };
    allow_many_connections();
    let hangup = SignalKind::hangup();
    let mut signals = Signals::catch(&[SignalKind::terminate(), SignalKind::interrupt(), hangup])?;
    let files = args.tls_cert.zip(args.tls_key);
    let certificate = files.map(|(chain, key)| Certificate::load(chain, key)).transpose()?;
    // A closing terminal sends SIGHUP too, and should not leave a sandbox on the port.
    let ends_on_hangup =
        sandbox.is_some() && certificate.is_none() && std::io::stderr().is_terminal();
    // There is one writer, and more than a few workers only queue for it.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let is_trusted = args.allow_private_webhooks || sandbox.is_some();
    // The port comes first, so that a busy one leaves no new file behind.
    let socket = Socket::bind(&args.listen, certificate.as_ref())?;
    let config = Config {
        hook: sandbox.clone().map(|state| state as Arc<dyn Hook>),
        db,
        workers: args.workers.unwrap_or(cores.min(4)),
        max_batch: args.max_batch,
        cors_origins: args.cors_origin,
        webhook_reach: if is_trusted { Reach::Anywhere } else { Reach::PublicOnly },
        public_url: args.public_url,
    };
    let (server, node);
    let url = if let Kind::Node(address, advertised) = kind {
        node = NodeServer::start(socket, config, *address, advertised)?;
        &node.url
    } else {
        server = Server::start(socket, config)?;
        &server.url
    };
    let setup = sandbox.as_ref().and_then(|state| state.setup.as_deref());
    match (sandbox.as_ref().and_then(|state| state.first()), args.json) {
        (Some(first), true) => print(sandbox_object(url, first, setup)),
        (Some(first), false) => print(sandbox_banner(url, first, setup)),
        (None, true) => print(json!({"url": url})),
        (None, false) => print(format_args!(
            "semel is serving at {url}\n\n  Console  {url}/console\n  Try it   curl {url}/readyz\n"
        )),
    }?;
    while signals.wait() == hangup && !ends_on_hangup {
        match certificate.as_deref().map(Certificate::reload) {
            Some(Ok(())) => log::info!("reloaded the certificate"),
            Some(Err(error)) => log::error!("{error}; the old certificate stays in use"),
            None => log::info!("there is no certificate to reload"),
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Most systems start a process with room for only 1024 descriptors.
pub(super) fn allow_many_connections() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let wanted = Rlimit { current: Some(maximum.unwrap_or(u64::MAX).min(1 << 16)), maximum };
    if let Err(error) = setrlimit(Resource::Nofile, wanted) {
        log::debug!("cannot raise the limit on open files: {error}");
    }
}

fn sandbox_object(url: &str, first: &Founded, setup: Option<&Setup>) -> Value {
    let mut ready = ready_object(Some(url), first, &ServerKeys::well_known());
    if let Some(setup) = setup {
        ready["ids"] = json!(setup.ids());
        setup.keys().into_iter().for_each(|(table, key)| ready["keys"][table] = key.into());
    }
    ready
}

fn sandbox_banner(url: &str, first: &Founded, setup: Option<&Setup>) -> String {
    let (ids, keys) = setup.map(|setup| (setup.ids(), setup.keys())).unwrap_or_default();
    let width = ids.keys().map(|table| table.chars().count()).max().unwrap_or_default();
    let lines = ids.iter().map(|(table, id)| {
        let key = keys.get(table).map_or("", String::as_str);
        format!("\n  {table:width$}  {id:21}  {key}").trim_end().to_owned()
    });
    let things = String::from_iter(lines) + if ids.is_empty() { "" } else { "\n" };
    let Keys { owner, agent, merchant } = &first.keys;
    let ServerKeys { admin, .. } = ServerKeys::well_known();
    format!(
        r#"semel sandbox is ready at {url}

  Console  {url}/console#key={owner}
  Keys     {agent}, {merchant}, {owner}, {admin}
{things}
Paste this twice to see the replay, then change the amount to see the 409:

curl {url}/api/v1/authorize \
  -H 'Authorization: Bearer {agent}' -H 'Idempotency-Key: order-1001' \
  -H 'Content-Type: application/json' \
  -d '{{"mode": "binding", "amount_minor": 1999, "merchant": "Amazon"}}'
"#
    )
}
