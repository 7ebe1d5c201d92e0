//! An upstream as one check or one sandbox uses it: its name, its address and its provider.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::check::provider::{Address, Dialect, Mistake, Provider, Settings};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Upstream {
    /// A variable's name, a host, or in a sandbox the URL.
    pub name: Arc<str>,
    pub address: Address,
    pub provider: Arc<Provider>,
    /// Whether its last answer with a body was XML. The runs of a check share this, so that a fault
    /// on a run's first request is worded as the clean run's answers were.
    pub(super) speaks_xml: Arc<AtomicBool>,
}

impl Upstream {
    /// `name` is what reports call it; its URL by default. This makes no connection.
    pub fn new(
        settings: Settings,
        name: Option<&str>,
        allow_remote: bool,
    ) -> Result<Self, Mistake> {
        let address = settings.url.clone().ok_or(Mistake::at(&["url"], "is required"))?;
        if !allow_remote && !address.is_loopback() {
            let problem = "is not on loopback. Writes are repeated on purpose here, so any other \
                           upstream needs --allow-remote";
            return Err(Mistake::at(&["url"], problem));
        }
        let provider = Provider::of(settings.dialect.unwrap_or(Dialect::IETF)).with(settings)?;
        Ok(Self {
            name: name.map_or_else(|| address.to_string().into(), Arc::from),
            address,
            provider: provider.into(),
            speaks_xml: Arc::default(),
        })
    }

    pub(super) fn timeout(&self) -> Duration {
        let seconds = self.provider.timeout_seconds;
        seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.0 as u64))
    }
}
