//! Makes the check's options from its flags and its config file, or says what is wrong with them.

use std::collections::HashSet;
use std::time::Duration;

use super::config::Config;
use super::{Args, Output, config};
use crate::check::proxy::{DialectName, MAX_UPSTREAMS, Settings, Upstream};
use crate::check::{Case, Commands, Interrupt, Options, Patience, Scenario};
use crate::sandbox::{Approvals, Owner};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than the 30 to 80 seconds after which providers' SDKs time out.
const PATIENCE: Duration = Duration::from_secs(120);
/// Longer than the wait that `rate_limited` asks for.
const SETTLE: Duration = Duration::from_secs(2);

/// The most that each of `--app`, `--worker`, `--expect` and `--faults` can list.
const MAX_LISTED: usize = 32;

const NAME_RULE: &str = "must be a variable's name, such as STRIPE_API_BASE";

pub(super) fn settle(flags: Args) -> Result<(Options, Owner, Output), String> {
    let arguments = flags.repeated();
    let config = flags.config.as_deref().map(Config::read).transpose()?;
    let in_file = config.as_ref().map(Config::args).transpose()?.unwrap_or_default();
    let dialect_in_file = in_file.dialect.first().copied();
    let args = flags.or(in_file);

    let is_wanted = |scenario: &Scenario| {
        let is_usual = args.only.is_empty() && (args.thorough || !scenario.is_thorough());
        (is_usual || args.only.contains(scenario)) && !args.skip.contains(scenario)
    };
    let scenarios = Vec::from_iter(Scenario::ALL.iter().copied().filter(is_wanted));
    if scenarios.is_empty() {
        return Err("--only and --skip leave no scenario to run".to_owned());
    }
    if args.command.is_empty() {
        return Err("name the program after --, or as `command` in the config file".to_owned());
    }
    if args.allow_give_up && args.require_retry {
        return Err("--allow-give-up and --require-retry cannot go together".to_owned());
    }
    let lists = [
        ("--app", args.app.len()),
        ("--worker", args.worker.len()),
        ("--expect", args.expect.len()),
        ("--faults", args.faults.len()),
    ];
    if let Some((flag, _)) = lists.into_iter().find(|(_, length)| *length > MAX_LISTED) {
        return Err(format!("{flag} takes {MAX_LISTED} at most"));
    }
    let upstreams = upstreams(&args, config.as_ref(), dialect_in_file)?;
    let commands = Commands { trigger: args.command, apps: args.app, workers: args.worker };
    let options = Options {
        upstreams,
        settle: args.settle.or(commands.has_services().then_some(SETTLE)).unwrap_or_default(),
        commands,
        scenarios,
        skipped: args.skip,
        thorough: args.thorough,
        faults: Some(Case(args.faults)).filter(|case| !case.0.is_empty()),
        explore: args.explore.unwrap_or(0),
        seed: args.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)),
        patience: Patience::new(args.patience.unwrap_or(PATIENCE)),
        expectations: args.expect,
        strict: args.strict,
        write: args.write,
        jobs: args.jobs.unwrap_or(1),
        timeout: args.timeout.unwrap_or(TIMEOUT),
        allow_give_up: args.allow_give_up,
        require_retry: args.require_retry,
        before: args.before,
        verify: args.verify,
        arguments,
        histories: args.save_histories,
        interrupt: Interrupt::default(),
    };
    let policy = args.policy.as_deref().map(config::policy).transpose()?;
    let owner = Owner { policy, approvals: args.approvals.unwrap_or(Approvals::Approve) };
    Ok((options, owner, Output::open(args.junit.as_deref(), args.json)?))
}

/// A flag sets the URL and the dialect of the upstream that it names, and keeps the rest of what
/// the file says of it.
fn upstreams(
    args: &Args,
    config: Option<&Config>,
    dialect_in_file: Option<DialectName>,
) -> Result<Vec<Upstream>, String> {
    let dialect_for_all = match args.dialect[..] {
        [only] => Some(only),
        ref each if each.is_empty() || each.len() == args.upstream.len() => None,
        _ => return Err("give --dialect once, or once for each --upstream".to_owned()),
    };
    let mut tables = args.upstream_tables.clone();
    let mut flagged = HashSet::new();
    for (at, flag) in args.upstream.iter().enumerate() {
        let (name, url) = flag
            .split_once('=')
            .filter(|(name, _)| is_a_variable(name))
            .ok_or_else(|| format!("--upstream takes NAME=URL, where NAME {NAME_RULE}"))?;
        if !flagged.insert(name) {
            return Err(format!("--upstream names {name} twice"));
        }
        let settings = tables.entry(name.to_owned()).or_default();
        settings.url = Some(url.parse().map_err(|problem| about_flag(name, problem))?);
        settings.dialect = args.dialect.get(at).copied().or(dialect_for_all).or(settings.dialect);
    }
    if tables.len() > MAX_UPSTREAMS {
        return Err(format!("a check can have {MAX_UPSTREAMS} upstreams at most"));
    }
    if tables.is_empty() && !(args.dialect.is_empty() && args.repeatable.is_empty()) {
        return Err("--dialect and --repeatable need an --upstream".to_owned());
    }
    let settle = |(name, mut settings): (String, Settings)| {
        let in_file = |path: &[&str], problem: &str| match config {
            Some(config) => config.about_member(path, problem),
            None => format!("{} {problem}", path[path.len() - 1]),
        };
        if !is_a_variable(&name) {
            return Err(in_file(&["upstream", &name], NAME_RULE));
        }
        settings.dialect = settings.dialect.or(dialect_for_all).or(dialect_in_file);
        settings.repeatable.extend(args.repeatable.iter().cloned());
        settings.settle(Some(&name), args.allow_remote).map_err(|(member, problem)| match member {
            "url" if flagged.contains(name.as_str()) => about_flag(&name, &problem),
            _ => in_file(&["upstream", &name, member], &problem),
        })
    };
    tables.into_iter().map(settle).collect()
}

fn about_flag(name: &str, problem: &str) -> String {
    format!("the URL of --upstream {name} {problem}")
}

fn is_a_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
