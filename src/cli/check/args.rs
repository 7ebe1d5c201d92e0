//! The check's options. One declaration serves both the flags and the config file.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use serde::{Deserialize, Deserializer};

use crate::check::{Approvals, MAX_WRITES, Scenario};
use crate::cli::serve::up_to;
use crate::idempotency::FOR_UPSTREAMS;
use crate::proxy::{DialectName, RoutePattern, Settings};
use crate::value::read;

const MAX_JOBS: usize = 256;
const TIMEOUT: &str = "a number of seconds, a day at most";

#[derive(clap::Args, Default, Deserialize)]
#[command(after_help = "Exit status: 0 pass, 1 fail, 2 usage, 3 inconclusive.")]
#[serde(default, deny_unknown_fields)]
pub struct Args {
    /// Put a proxy in front of the API at URL, and its address in the variable NAME. The URL
    /// `stub` needs no server
    #[arg(long, env = "SEMEL_UPSTREAM", value_name = "NAME=URL", hide_env_values = true)]
    #[serde(skip)]
    pub upstream: Vec<String>,
    #[arg(skip)]
    #[serde(rename = "upstream")]
    pub upstream_tables: BTreeMap<String, Settings>,
    /// How the upstreams treat idempotency keys. Give it once, or once for each --upstream
    /// [default: ietf]
    #[arg(long, env = "SEMEL_DIALECT", value_parser = dialects())]
    #[serde(deserialize_with = "one")]
    pub dialect: Vec<DialectName>,
    /// An upstream's route that is safe to repeat, such as 'POST /oauth/token'
    #[arg(long, env = "SEMEL_REPEATABLE", value_name = "ROUTE")]
    pub repeatable: Vec<RoutePattern>,
    /// Accept upstreams that are not on loopback, though the check repeats writes on purpose
    #[arg(long, env = "SEMEL_ALLOW_REMOTE", value_parser = BoolishValueParser::new())]
    pub allow_remote: bool,
    /// Run this shell command before each run, to reset a mock or a database
    #[arg(long, env = "SEMEL_BEFORE", value_name = "COMMAND", hide_env_values = true)]
    pub before: Option<String>,
    /// Run this shell command after each run, and fail the run if it fails
    #[arg(long, env = "SEMEL_VERIFY", value_name = "COMMAND", hide_env_values = true)]
    pub verify: Option<String>,
    /// Read options and upstreams from this TOML file. A flag overrides it
    #[arg(long, env = "SEMEL_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,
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
    /// How long one run may take before it counts as hung [default: 30]
    #[arg(long, env = "SEMEL_TIMEOUT", value_name = "SECONDS", value_parser = seconds_in_text)]
    #[serde(deserialize_with = "seconds_in_number")]
    pub timeout: Option<Duration>,
    /// The agent's policy, as JSON
    #[arg(long, env = "SEMEL_POLICY", value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// What the owner does with a purchase that waits for approval [default: approve]
    #[arg(long, env = "SEMEL_APPROVALS", value_name = "RULING")]
    pub approvals: Option<Approvals>,
    /// Only warn when the program fails or hangs, so long as nothing happens twice
    #[arg(long, env = "SEMEL_ALLOW_GIVE_UP", value_parser = BoolishValueParser::new())]
    pub allow_give_up: bool,
    /// Also write a JUnit report
    #[arg(long, env = "SEMEL_JUNIT", value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Print JSON in place of the report
    #[arg(long, env = "SEMEL_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
    /// The program and its arguments
    #[arg(required_unless_present = "config", trailing_var_arg = true)]
    #[serde(deserialize_with = "words")]
    pub command: Vec<OsString>,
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
            allow_remote: self.allow_remote || file.allow_remote,
            before: self.before.or(file.before),
            verify: self.verify.or(file.verify),
            only: either(self.only, file.only),
            skip: either(self.skip, file.skip),
            write: self.write.or(file.write),
            jobs: self.jobs.or(file.jobs),
            timeout: self.timeout.or(file.timeout),
            policy: self.policy.or(file.policy),
            approvals: self.approvals.or(file.approvals),
            allow_give_up: self.allow_give_up || file.allow_give_up,
            junit: self.junit.or(file.junit),
            json: self.json || file.json,
            command: either(self.command, file.command),
            ..self
        }
    }

    /// The flags that decide how a run goes, and the command, for a report to repeat.
    pub fn repeated(&self) -> Vec<String> {
        let path = |path: &PathBuf| path.to_string_lossy().into_owned();
        let ruling = self.approvals.and_then(|ruling| ruling.to_possible_value());
        let flags: [(&str, Vec<String>); 9] = [
            ("--config", self.config.iter().map(path).collect()),
            ("--upstream", self.upstream.clone()),
            ("--dialect", self.dialect.iter().map(|dialect| dialect.0.name.into()).collect()),
            ("--repeatable", self.repeatable.iter().map(ToString::to_string).collect()),
            ("--before", self.before.iter().cloned().collect()),
            ("--verify", self.verify.iter().cloned().collect()),
            ("--policy", self.policy.iter().map(path).collect()),
            ("--approvals", ruling.iter().map(|ruling| ruling.get_name().into()).collect()),
            ("--timeout", self.timeout.iter().map(|time| time.as_secs_f64().to_string()).collect()),
        ];
        let mut words = Vec::new();
        for (flag, values) in flags {
            words.extend(values.into_iter().flat_map(|value| [flag.to_owned(), value]));
        }
        words.extend(self.allow_remote.then(|| "--allow-remote".into()));
        words.extend(self.allow_give_up.then(|| "--allow-give-up".into()));
        words.extend((!self.command.is_empty()).then(|| "--".into()));
        words.extend(self.command.iter().map(|word| word.to_string_lossy().into_owned()));
        words
    }
}

fn dialects() -> impl TypedValueParser<Value = DialectName> {
    let names = PossibleValuesParser::new(FOR_UPSTREAMS.iter().map(|dialect| dialect.name));
    names.try_map(|name| name.parse::<DialectName>())
}

fn timeout(seconds: f64) -> Option<Duration> {
    (0.01..=86_400.0).contains(&seconds).then(|| Duration::from_secs_f64(seconds))
}

fn seconds_in_text(given: &str) -> Result<Duration, String> {
    let seconds = given.trim_end_matches('s').parse().ok();
    seconds.and_then(timeout).ok_or_else(|| format!("it must be {TIMEOUT}"))
}

fn seconds_in_number<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    read(from, TIMEOUT, |value| timeout(value.as_f64()?)).map(Some)
}

fn count<'de, D: Deserializer<'de>, const MOST: usize>(from: D) -> Result<Option<usize>, D::Error> {
    let within = |count: &usize| (1..=MOST).contains(count);
    let expected = format!("a whole number from 1 to {MOST}");
    read(from, expected, |value| value.as_u64()?.try_into().ok().filter(within)).map(Some)
}

fn one<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<DialectName>, D::Error> {
    Ok(vec![DialectName::deserialize(from)?])
}

fn words<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<OsString>, D::Error> {
    read(from, r#"a list of words, such as ["python3", "checkout.py"]"#, |value| {
        value.as_array()?.iter().map(|word| Some(word.as_str()?.into())).collect()
    })
}
