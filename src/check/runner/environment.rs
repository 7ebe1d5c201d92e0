//! What a command finds around it.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Environment {
    /// Those that are meant for the program, such as the URLs of its APIs.
    pub variables: Vec<(String, OsString)>,
    pub redirection: Redirection,
    /// Whether the command also stops at each call that may make something last.
    pub shows_steps: bool,
}

/// What leads a command's connections to the check.
#[derive(Clone, Default)]
pub struct Redirection {
    /// `None` removes a variable.
    pub variables: Vec<(String, Option<OsString>)>,
    pub watch: Option<Watch>,
}

/// Is called on a thread of its own, with the listener at which a command's system calls stop.
pub type Watch = Arc<dyn Fn(OwnedFd, &Environment) + Send + Sync>;

impl Environment {
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.push((name.to_owned(), value.into()));
    }

    pub fn values(&self) -> impl Iterator<Item = String> {
        self.variables.iter().map(|(_, value)| value.to_string_lossy().into())
    }

    /// The ports on loopback that its variables lead to: those of the run's own APIs and apps.
    pub fn ports(&self) -> impl Iterator<Item = u16> {
        self.values().filter_map(|url| {
            url.strip_prefix("http://127.0.0.1:")?.split('/').next()?.parse().ok()
        })
    }

    pub(super) fn apply_to(&self, command: &mut Command) {
        command.envs(NO_PROXY.map(|name| (name, unproxied_hosts())));
        for (name, value) in &self.redirection.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.envs(self.variables.iter().cloned());
    }
}

/// Programs differ in which of these they read.
const NO_PROXY: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// Loopback, and whatever the user already keeps from a proxy. A proxy cannot reach the sandbox.
fn unproxied_hosts() -> String {
    let mut lists = Vec::from_iter(NO_PROXY.iter().filter_map(|name| std::env::var(name).ok()));
    // `*` stands for every host only where it stands alone.
    if lists.iter().any(|list| list.trim() == "*") {
        return "*".to_owned();
    }
    lists.retain(|list| !list.is_empty());
    lists.dedup();
    lists.push("127.0.0.1,localhost".to_owned());
    lists.join(",")
}
