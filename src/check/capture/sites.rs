//! The hosts that one run has called, each with the proxy that plays it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Capture;
use super::hosts::Treatment;
use super::visits::{Destination, Visit, Visits};
use crate::check::OwnHost;
use crate::check::checkers::Advice;
use crate::check::proxy::{Proxy, Site};
use crate::check::recorder::Recorder;
use crate::value::Timestamp;

pub struct Sites {
    pub capture: Arc<Capture>,
    pub own_hosts: Vec<OwnHost>,
    pub visits: Visits,
    pub recorder: Arc<Recorder>,
    /// By host. The bound on a check's hosts bounds it too.
    proxies: Mutex<HashMap<Arc<str>, Arc<Proxy>>>,
}

impl Sites {
    pub fn new(capture: Arc<Capture>, recorder: Arc<Recorder>, own_hosts: Vec<OwnHost>) -> Self {
        Self { capture, own_hosts, recorder, visits: Visits::default(), proxies: Mutex::default() }
    }

    /// `origin` is the host as the client has written it, with its scheme.
    pub fn site(&self, host: &str, origin: String) -> Option<Site> {
        let mut proxies = self.proxies.lock();
        if !proxies.contains_key(host) {
            let Some(upstream) = self.capture.hosts.upstream_for(host) else {
                self.visits.note_too_many();
                return None;
            };
            let shared =
                proxies.values().find(|other| other.upstream.name == upstream.name).cloned();
            let new = || Proxy::new(upstream, self.recorder.clone(), Timestamp::wall);
            proxies.insert(host.into(), shared.unwrap_or_else(new));
        }
        let (name, proxy) = proxies.get_key_value(host)?;
        Some(Site { proxy: proxy.clone(), name: name.clone(), origin, is_captured: true })
    }

    /// Nothing that telemetry sends counts, so it does not matter whether that was served.
    pub fn note(&self, destination: &Destination, visit: Visit) {
        let hosts = &self.capture.hosts;
        if hosts.is_telemetry(&destination.host) {
            hosts.note(&destination.host, Treatment::Telemetry);
        } else {
            self.visits.note(destination, visit);
        }
    }

    pub fn forget_keys(&self) {
        self.proxies.lock().values().for_each(|proxy| proxy.forget_keys());
    }

    pub fn advice(&self) -> HashMap<Option<Arc<str>>, Advice> {
        let proxies = self.proxies.lock();
        let advice = |(host, proxy): (&Arc<str>, &Arc<Proxy>)| {
            (Some(host.clone()), proxy.upstream.provider.advice())
        };
        proxies.iter().map(advice).collect()
    }
}
