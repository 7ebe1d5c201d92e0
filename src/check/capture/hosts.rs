//! Which upstream plays each captured host, and the list of hosts that a report shows.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;

use crate::check::provider::{Address, Dialect, Provider, Settings};
use crate::check::proxy::Upstream;

/// In all the runs of one check.
const MAX_HOSTS: usize = 256;

/// What became of the connections to a host. A later variant replaces an earlier one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum Treatment {
    #[display("got nothing, since semel does not carry UDP")]
    Barred,
    #[display("was not served")]
    NotServed,
    #[display("was reached, as --allow-host says")]
    Allowed,
    #[display("was answered, and not counted")]
    Telemetry,
    #[display("was played by semel's own API")]
    OwnApi,
    #[display(
        "has no provider file, so semel assumes that it treats keys as the dialect ietf does"
    )]
    Assumed,
    #[display("was played as the dialect {_0}")]
    Played(Dialect),
    #[display("was played as the config says")]
    Configured,
    #[display("was played by {_0}")]
    Mocked(String),
}

impl Treatment {
    /// Its name in a JSON report.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Barred | Self::NotServed => "not_served",
            Self::Allowed => "allowed",
            Self::Telemetry => "not_counted",
            Self::Assumed => "assumed",
            Self::OwnApi | Self::Played(_) | Self::Configured => "played",
            Self::Mocked(_) => "mocked",
        }
    }
}

pub struct Hosts {
    /// Those that the user has named. Each has its patterns in `hosts`.
    named: Vec<Upstream>,
    /// For every other host. Its dialect gives way to a provider's file.
    others: Settings,
    /// The other upstreams so far, by name.
    made: Mutex<HashMap<String, Upstream>>,
    seen: Mutex<BTreeMap<String, Treatment>>,
}

impl Hosts {
    pub fn new(named: Vec<Upstream>, others: Settings) -> Self {
        Self { named, others, made: Mutex::default(), seen: Mutex::default() }
    }

    /// Notes the host as played. Gives `None` if there are too many.
    pub fn upstream_for(&self, host: &str) -> Option<Upstream> {
        let upstream = self.named_for(host).cloned().or_else(|| self.other(host))?;
        let Upstream { address, provider, .. } = &upstream;
        let treatment = match address {
            _ if provider.telemetry => Treatment::Telemetry,
            Address::Url(_) => Treatment::Mocked(address.to_string()),
            _ if provider.dialect != Dialect::IETF => Treatment::Played(provider.dialect),
            _ if provider.has_settled_keys => Treatment::Configured,
            _ if provider.names_its_dialect() => Treatment::Played(provider.dialect),
            _ => Treatment::Assumed,
        };
        self.note(host, treatment).then_some(upstream)
    }

    pub fn is_telemetry(&self, host: &str) -> bool {
        let named = self.named_for(host).map(|upstream| &*upstream.provider);
        named.or_else(|| Provider::at(host)).is_some_and(|provider| provider.telemetry)
    }

    fn named_for(&self, host: &str) -> Option<&Upstream> {
        self.named.iter().find(|upstream| upstream.provider.has_host(host))
    }

    /// The hosts of one provider share an upstream, which is named after it.
    fn other(&self, host: &str) -> Option<Upstream> {
        let known = Provider::at(host).map(|provider| provider.dialect);
        let name = &known.map_or(host.to_owned(), |dialect| format!("the provider {dialect}"));
        let mut made = self.made.lock();
        if !made.contains_key(name) && made.len() < MAX_HOSTS {
            let (url, dialect) = (Some(Address::Stub), known.or(self.others.dialect));
            let settings = Settings { url, dialect, ..self.others.clone() };
            made.insert(name.to_owned(), Upstream::new(settings, Some(name), false).ok()?);
        }
        made.get(name).cloned()
    }

    /// Says whether there was room for it.
    pub fn note(&self, host: &str, treatment: Treatment) -> bool {
        let mut seen = self.seen.lock();
        let has_room = seen.len() < MAX_HOSTS || seen.contains_key(host);
        if has_room && seen.get(host).is_none_or(|earlier| *earlier < treatment) {
            seen.insert(host.to_owned(), treatment);
        }
        has_room
    }

    pub fn seen(&self) -> Vec<(String, Treatment)> {
        self.seen.lock().clone().into_iter().collect()
    }
}
