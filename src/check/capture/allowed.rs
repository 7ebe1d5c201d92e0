//! `--allow-host`: the hosts that a run's processes reach untouched.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::sync::Arc;

use hyper::http::uri::Authority;
use parking_lot::Mutex;

/// How many addresses of one host are remembered.
const MAX_ADDRESSES: usize = 1024;

/// Written as `HOST` or `HOST:PORT`. The host is a name or an address.
#[derive(Clone, derive_more::Display)]
#[display("{text}")]
pub struct AllowedHost {
    text: String,
    pub host: String,
    port: Option<u16>,
    /// All that its name has led to during the check.
    addresses: Arc<Mutex<HashSet<IpAddr>>>,
}

impl AllowedHost {
    /// Asks the machine's own resolver.
    pub fn look_up(&self) -> Vec<IpAddr> {
        let found = (&*self.host, 0).to_socket_addrs().into_iter().flatten();
        let found = Vec::from_iter(found.map(|address| address.ip().to_canonical()));
        let mut known = self.addresses.lock();
        let room = MAX_ADDRESSES - known.len();
        known.extend(found.iter().take(room));
        found
    }

    /// Whether its name has been seen to lead to this address.
    pub fn has(&self, address: IpAddr) -> bool {
        self.addresses.lock().contains(&address)
    }

    /// A program may have found the address without asking semel, as in `/etc/hosts`.
    pub fn covers(&self, destination: SocketAddr) -> bool {
        let address = destination.ip();
        self.port.is_none_or(|port| port == destination.port())
            && (self.has(address) || self.look_up().contains(&address))
    }
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            if text.parse::<IpAddr>().is_ok() {
                return Some((text.to_owned(), None));
            }
            let parsed = text.parse::<Authority>().ok().filter(|_| !text.contains(['@', '*']))?;
            let host = parsed.host().trim_matches(['[', ']']).trim_end_matches('.');
            let is_whole = !host.is_empty() && (parsed.port().is_some() || parsed.host() == text);
            is_whole.then(|| (host.to_ascii_lowercase(), parsed.port_u16()))
        };
        let (host, port) =
            read().ok_or("must be a host with or without a port, such as db:5432")?;
        Ok(Self { text: text.to_owned(), host, port, addresses: Arc::default() })
    }
}
