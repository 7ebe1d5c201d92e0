//! The check's options. One declaration serves both the flags and the config file.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::BoolishValueParser;
use serde::{Deserialize, Deserializer};

use crate::check::capture::{AllowedHost, Mode};
use crate::check::provider::{Dialect, HostPattern, Settings, WriteRoute};
use crate::check::{Expectation, Fault, MAX_WRITES, Scenario, Webhook};
use crate::cli::providers::dialects;
use crate::cli::serve::up_to;
use crate::sandbox::Approvals;
use crate::value::{one_or_more, read};

const MAX_JOBS: usize = 256;
const MAX_MIXES: usize = 10_000;
const SECONDS: &str = "a number of seconds, a day at most";

#[derive(clap::Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Args {
    /// Let the program reach this host, such as a test database. semel plays every other host
    #[arg(long, env = "SEMEL_ALLOW_HOST", value_name = "HOST[:PORT]", value_delimiter = ',')]
    #[serde(deserialize_with = "one_or_more")]
    pub allow_host: Vec<AllowedHost>,
    /// How the program's connections come to semel [default: auto]
    #[arg(long, env = "SEMEL_CAPTURE", value_name = "MODE")]
    pub capture: Option<Mode>,
    /// Send the traffic of the host NAME to your own mock at URL. A NAME with no dot is a variable,
    /// which gets the address of a proxy in front of that mock. The URL `stub` needs no server
    #[arg(long, env = "SEMEL_UPSTREAM", value_name = "NAME=URL", hide_env_values = true)]
    #[serde(skip)]
    pub upstream: Vec<String>,
    #[arg(skip)]
    #[serde(rename = "upstream")]
    pub upstream_tables: BTreeMap<String, Settings>,
    /// The provider that an upstream or an unknown host behaves like. Give it once, or once for
    /// each --upstream [default: ietf]
    #[arg(long, env = "SEMEL_DIALECT", value_parser = dialects())]
    #[serde(deserialize_with = "one")]
    pub dialect: Vec<Dialect>,
    /// A route that is safe to repeat, such as 'POST /oauth/token', or a whole host
    #[arg(long, env = "SEMEL_REPEATABLE", value_name = "ROUTE|HOST")]
    #[serde(deserialize_with = "one_or_more")]
    pub repeatable: Vec<Repeatable>,
    /// Accept upstreams that are not on loopback, though the check repeats writes on purpose
    #[arg(long, env = "SEMEL_ALLOW_REMOTE", value_parser = BoolishValueParser::new())]
    pub allow_remote: bool,
    /// Start this server through the shell for each run, with a free port in PORT. The program is
    /// then its trigger, and finds it at SEMEL_APP_URL
    #[arg(long, env = "SEMEL_APP", value_name = "COMMAND", hide_env_values = true)]
    #[serde(deserialize_with = "one_or_more")]
    pub app: Vec<String>,
    /// Start this queue worker through the shell for each run
    #[arg(long, env = "SEMEL_WORKER", value_name = "COMMAND", hide_env_values = true)]
    #[serde(deserialize_with = "one_or_more")]
    pub worker: Vec<String>,
    /// How long the traffic must be quiet, after the program has exited, for a run to end
    /// [default: 2 with --app, --worker or --webhook, and else no wait]
    #[arg(long, env = "SEMEL_SETTLE", value_name = "SECONDS", value_parser = seconds_in_text::<0>)]
    #[serde(deserialize_with = "seconds_in_number::<_, 0>")]
    pub settle: Option<Duration>,
    /// Run this shell command before each run, to reset a mock or a database
    #[arg(long, env = "SEMEL_BEFORE", value_name = "COMMAND", hide_env_values = true)]
    pub before: Option<String>,
    /// Run this shell command after each run, and fail the run if it fails
    #[arg(long, env = "SEMEL_VERIFY", value_name = "COMMAND", hide_env_values = true)]
    pub verify: Option<String>,
    /// Run this shell command after each run. It prints what the program has booked, which must be
    /// the same as after the run with no fault
    #[arg(long, env = "SEMEL_STATE", value_name = "COMMAND", hide_env_values = true)]
    pub state: Option<String>,
    /// Send the provider's events to this path of the app, or to this URL on loopback. They are
    /// signed with SEMEL_WEBHOOK_SECRET
    #[arg(long, env = "SEMEL_WEBHOOK", value_name = "PATH", hide_env_values = true)]
    pub webhook: Option<Webhook>,
    /// Run this shell command at the end of each run, as your nightly job for lost events would
    #[arg(long, env = "SEMEL_RECOVER", value_name = "COMMAND", hide_env_values = true)]
    pub recover: Option<String>,
    /// Read options and upstreams from this TOML file. A flag overrides it
    #[arg(long, env = "SEMEL_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,
    /// Add fourteen more scenarios, among them crashes, races and redelivery
    #[arg(long, env = "SEMEL_THOROUGH", value_parser = BoolishValueParser::new())]
    pub thorough: bool,
    /// Also make this many runs that each have a random mix of two to four faults
    #[arg(long, env = "SEMEL_EXPLORE", value_name = "N", value_parser = up_to(MAX_MIXES))]
    #[serde(deserialize_with = "count::<_, MAX_MIXES>")]
    pub explore: Option<usize>,
    /// Fixes the mixes of --explore [default: a random one, which the report names]
    #[arg(long, env = "SEMEL_SEED", value_name = "N")]
    pub seed: Option<u64>,
    /// Make only one run, with these faults, such as lost_response@1,unavailable@read2
    #[arg(long, env = "SEMEL_FAULTS", value_name = "FAULTS", value_delimiter = ',')]
    #[serde(deserialize_with = "one_or_more")]
    pub faults: Vec<Fault>,
    /// Fail every run that has another number of effects on a route, such as 'POST /v1/charges=1'
    #[arg(long, env = "SEMEL_EXPECT", value_name = "ROUTE=COUNT")]
    #[serde(deserialize_with = "one_or_more")]
    pub expect: Vec<Expectation>,
    /// Make every warning a failure
    #[arg(long, env = "SEMEL_STRICT", value_parser = BoolishValueParser::new())]
    pub strict: bool,
    /// Run only these scenarios
    #[arg(long, env = "SEMEL_ONLY", value_name = "SCENARIOS", value_delimiter = ',')]
    pub only: Vec<Scenario>,
    /// Leave these scenarios out
    #[arg(long, env = "SEMEL_SKIP", value_name = "SCENARIOS", value_delimiter = ',')]
    #[arg(hide_possible_values = true)]
    pub skip: Vec<Scenario>,
    /// Fault only this write, by its number in the report
    #[arg(long, env = "SEMEL_WRITE", value_name = "N", value_parser = up_to(MAX_WRITES))]
    #[serde(deserialize_with = "count::<_, MAX_WRITES>")]
    pub write: Option<usize>,
    /// Run this many scenarios side by side, if the program's runs share no state [default: 1]
    #[arg(long, short, env = "SEMEL_JOBS", value_name = "N", value_parser = up_to(MAX_JOBS))]
    #[serde(deserialize_with = "count::<_, MAX_JOBS>")]
    pub jobs: Option<usize>,
    /// How long the program may take before the check stops waiting for it [default: 30]
    #[arg(long, env = "SEMEL_TIMEOUT", value_name = "SECONDS", value_parser = seconds_in_text::<10>)]
    #[serde(deserialize_with = "seconds_in_number::<_, 10>")]
    pub timeout: Option<Duration>,
    /// How long a scenario waits for the program to time out. It does not count against --timeout
    /// [default: 120]
    #[arg(long, env = "SEMEL_PATIENCE", value_name = "SECONDS", value_parser = seconds_in_text::<10>)]
    #[serde(deserialize_with = "seconds_in_number::<_, 10>")]
    pub patience: Option<Duration>,
    /// The agent's policy, as JSON
    #[arg(long, env = "SEMEL_POLICY", value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Give each run the organization that this setup file describes, with the same ids and keys
    #[arg(long, env = "SEMEL_SETUP", value_name = "FILE")]
    pub setup: Option<PathBuf>,
    /// What the owner does with a purchase that waits for approval [default: approve]
    #[arg(long, env = "SEMEL_APPROVALS", value_name = "RULING")]
    pub approvals: Option<Approvals>,
    /// Fail a program that gives up on a write to an upstream [default: it is run again]
    #[arg(long, env = "SEMEL_REQUIRE_RETRY", value_parser = BoolishValueParser::new())]
    pub require_retry: bool,
    /// Let the program give up on a write to semel's own APIs too, and then run it again
    #[arg(long, env = "SEMEL_ALLOW_GIVE_UP", value_parser = BoolishValueParser::new())]
    pub allow_give_up: bool,
    /// Also write a JUnit report
    #[arg(long, env = "SEMEL_JUNIT", value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Print JSON in place of the report
    #[arg(long, env = "SEMEL_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
    /// Save each run's history in this folder, for semel's own tests
    #[arg(long, hide = true)]
    #[serde(skip)]
    pub save_histories: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required_unless_present = "config", trailing_var_arg = true)]
    #[serde(deserialize_with = "words")]
    pub command: Vec<OsString>,
}

#[derive(Clone, derive_more::Display)]
pub enum Repeatable {
    Route(WriteRoute),
    Host(HostPattern),
}

impl FromStr for Repeatable {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let route =
            || text.parse().map(Self::Route).map_err(|problem| format!("{problem}, or a host"));
        text.parse().map(Self::Host).or_else(|_| route())
    }
}

impl Args {
    /// These flags, with what they leave open taken from `file`. Upstreams and their dialects are
    /// left as the flags have them, since they are merged by name.
    pub fn or(self, file: Self) -> Self {
        fn either<T>(flags: Vec<T>, file: Vec<T>) -> Vec<T> {
            if flags.is_empty() { file } else { flags }
        }
        Self {
            upstream_tables: file.upstream_tables,
            repeatable: [self.repeatable, file.repeatable].concat(),
            allow_host: [self.allow_host, file.allow_host].concat(),
            capture: self.capture.or(file.capture),
            allow_remote: self.allow_remote || file.allow_remote,
            app: either(self.app, file.app),
            worker: either(self.worker, file.worker),
            settle: self.settle.or(file.settle),
            thorough: self.thorough || file.thorough,
            explore: self.explore.or(file.explore),
            seed: self.seed.or(file.seed),
            faults: either(self.faults, file.faults),
            expect: either(self.expect, file.expect),
            strict: self.strict || file.strict,
            patience: self.patience.or(file.patience),
            before: self.before.or(file.before),
            verify: self.verify.or(file.verify),
            state: self.state.or(file.state),
            webhook: self.webhook.or(file.webhook),
            recover: self.recover.or(file.recover),
            only: either(self.only, file.only),
            skip: either(self.skip, file.skip),
            write: self.write.or(file.write),
            jobs: self.jobs.or(file.jobs),
            timeout: self.timeout.or(file.timeout),
            policy: self.policy.or(file.policy),
            setup: self.setup.or(file.setup),
            approvals: self.approvals.or(file.approvals),
            allow_give_up: self.allow_give_up || file.allow_give_up,
            require_retry: self.require_retry || file.require_retry,
            junit: self.junit.or(file.junit),
            json: self.json || file.json,
            command: either(self.command, file.command),
            ..self
        }
    }

    /// The flags that decide how a run goes, and the command, for a report to repeat.
    pub fn repeated(&self) -> Vec<String> {
        let path = |path: &PathBuf| path.to_string_lossy().into_owned();
        fn name(choice: Option<impl ValueEnum>) -> Vec<String> {
            let value = choice.and_then(|choice| choice.to_possible_value());
            Vec::from_iter(value.map(|value| value.get_name().to_owned()))
        }
        let seconds = |time: Option<Duration>| {
            Vec::from_iter(time.map(|time| time.as_secs_f64().to_string()))
        };
        let flags: [(&str, Vec<String>); _] = [
            ("--config", self.config.iter().map(path).collect()),
            ("--capture", name(self.capture)),
            ("--allow-host", self.allow_host.iter().map(ToString::to_string).collect()),
            ("--upstream", self.upstream.clone()),
            ("--dialect", self.dialect.iter().map(|dialect| dialect.to_string()).collect()),
            ("--repeatable", self.repeatable.iter().map(ToString::to_string).collect()),
            ("--app", self.app.clone()),
            ("--worker", self.worker.clone()),
            ("--expect", self.expect.iter().map(ToString::to_string).collect()),
            ("--before", self.before.iter().cloned().collect()),
            ("--verify", self.verify.iter().cloned().collect()),
            ("--state", self.state.iter().cloned().collect()),
            ("--webhook", self.webhook.iter().map(ToString::to_string).collect()),
            ("--recover", self.recover.iter().cloned().collect()),
            ("--policy", self.policy.iter().map(path).collect()),
            ("--setup", self.setup.iter().map(path).collect()),
            ("--approvals", name(self.approvals)),
            ("--timeout", seconds(self.timeout)),
            ("--patience", seconds(self.patience)),
            ("--settle", seconds(self.settle)),
        ];
        let mut words = Vec::new();
        for (flag, values) in flags {
            words.extend(values.into_iter().flat_map(|value| [flag.to_owned(), value]));
        }
        let switches = [
            ("--thorough", self.thorough),
            ("--strict", self.strict),
            ("--allow-remote", self.allow_remote),
            ("--allow-give-up", self.allow_give_up),
            ("--require-retry", self.require_retry),
            ("--", !self.command.is_empty()),
        ];
        words.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into()));
        words.extend(self.command.iter().map(|word| word.to_string_lossy().into_owned()));
        words
    }
}

fn duration(seconds: f64, least_ms: u8) -> Option<Duration> {
    let allowed = f64::from(least_ms) / 1000.0..=86_400.0;
    allowed.contains(&seconds).then(|| Duration::from_secs_f64(seconds))
}

pub(super) fn seconds_in_text<const LEAST_MS: u8>(given: &str) -> Result<Duration, String> {
    let seconds = given.trim_end_matches('s').parse().ok();
    seconds
        .and_then(|seconds| duration(seconds, LEAST_MS))
        .ok_or_else(|| format!("it must be {SECONDS}"))
}

fn seconds_in_number<'de, D: Deserializer<'de>, const LEAST_MS: u8>(
    from: D,
) -> Result<Option<Duration>, D::Error> {
    read(from, SECONDS, |value| duration(value.as_f64()?, LEAST_MS)).map(Some)
}

fn count<'de, D: Deserializer<'de>, const MOST: usize>(from: D) -> Result<Option<usize>, D::Error> {
    let within = |count: &usize| (1..=MOST).contains(count);
    let expected = format!("a whole number from 1 to {MOST}");
    read(from, expected, |value| value.as_u64()?.try_into().ok().filter(within)).map(Some)
}

fn one<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Dialect>, D::Error> {
    Ok(vec![Dialect::deserialize(from)?])
}

fn words<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<OsString>, D::Error> {
    read(from, r#"a list of words, such as ["python3", "checkout.py"]"#, |value| {
        value.as_array()?.iter().map(|word| Some(word.as_str()?.into())).collect()
    })
}
