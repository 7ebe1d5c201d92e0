//! The capture as a target of one run.

use std::ffi::OsString;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::Capture;
use super::hosts::Treatment;
use super::network::Network;
use super::sites::Sites;
use super::visits::{Destination, Visit};
use crate::check::proxy::Listener;
use crate::check::recorder::Recorder;
use crate::check::runner::{Redirection, Watch};
use crate::check::{Account, Failure, Finding, History, OwnHost, Target};

/// Programs differ in which spelling they read.
const PROXY_VARIABLES: [&str; 3] = ["https_proxy", "http_proxy", "all_proxy"];

/// How long the last connections are given to show why they were not served.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Dropping it closes the run's doors and their connections.
pub struct RunningCapture {
    network: Arc<Network>,
    pub redirection: Redirection,
    _listener: Listener,
}

impl RunningCapture {
    pub fn start(
        capture: &Arc<Capture>,
        recorder: Arc<Recorder>,
        own_hosts: Vec<OwnHost>,
    ) -> io::Result<Self> {
        let (network, _listener) =
            Network::start(Sites::new(capture.clone(), recorder, own_hosts))?;
        let network = Arc::new(network);
        let trusting = capture.trust.variables.iter().cloned();
        let mut variables = Vec::from_iter(trusting.map(|(name, value)| (name, Some(value))));
        let mut set = |name: &str, value: Option<String>| {
            let spellings = [name.to_owned(), name.to_uppercase()];
            variables.extend(spellings.map(|name| (name, value.clone().map(OsString::from))));
        };
        // npm would now and then look for a newer version of itself.
        set("npm_config_update_notifier", Some("false".into()));
        let watch = if capture.is_full() {
            // A proxy on loopback would take requests past semel, to the real host.
            PROXY_VARIABLES.iter().for_each(|name| set(name, None));
            Some(watcher_of(network.clone()))
        } else {
            let url = format!("http://{}", network.open_a_proxy()?);
            PROXY_VARIABLES.iter().for_each(|name| set(name, Some(url.clone())));
            let allowed = capture.allowed.iter().map(|allowed| format!(",{}", allowed.host));
            set("no_proxy", Some(format!("127.0.0.1,localhost,::1{}", String::from_iter(allowed))));
            set("node_use_env_proxy", Some("1".into()));
            None
        };
        Ok(Self { network, redirection: Redirection { variables, watch }, _listener })
    }
}

#[cfg(target_os = "linux")]
fn watcher_of(network: Arc<Network>) -> Watch {
    Arc::new(move |listener, environment| super::calls::watch(listener, &network, environment))
}

/// No supervisor sends a listener here.
#[cfg(not(target_os = "linux"))]
fn watcher_of(_: Arc<Network>) -> Watch {
    Arc::new(|_, _| {})
}

impl Target for RunningCapture {
    fn forget_keys(&self) {
        self.network.sites.forget_keys();
    }

    fn blockers(&self) -> Vec<Finding> {
        let sites @ Sites { visits, capture, .. } = &*self.network.sites;
        // The program may have meant to call these, and have failed to read semel's answer.
        for host in self.network.names.given().into_iter().filter(|host| !visits.has(host)) {
            sites.note(&Destination { host, port: 0 }, Visit::LookedUp);
        }
        if !visits.unserved().is_empty() {
            std::thread::sleep(LAST_WORDS);
        }
        if self.network.names.is_full() {
            visits.note_too_many();
        }
        for (destination, _) in visits.unserved() {
            capture.hosts.note(&destination.host, Treatment::NotServed);
        }
        visits.findings()
    }

    fn account_of(&self, _: &History) -> Result<Account, Failure> {
        Ok(Account { advice: self.network.sites.advice(), ..Account::default() })
    }
}
