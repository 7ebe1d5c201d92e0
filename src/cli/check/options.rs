//! Makes the check's options from its flags and its config file, or says what is wrong with them.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{Args, Output, upstreams};
use crate::check::{Case, Commands, Interrupt, Options, Patience, Webhook};
use crate::sandbox::{Approvals, Owner, Setup};
use crate::service::input;
use crate::service::spend::Policy;
use crate::value::files::{self, TomlFile};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than the 30 to 80 seconds after which providers' SDKs time out.
const PATIENCE: Duration = Duration::from_secs(120);
/// Longer than the wait that `rate_limited` asks for.
const SETTLE: Duration = Duration::from_secs(2);

/// The most that each of `--allow-host`, `--app`, `--worker`, `--expect` and `--faults` can list.
const MAX_LISTED: usize = 32;

pub(super) fn settle(flags: Args) -> Result<(Options, Owner, Output), String> {
    let arguments = flags.repeated();
    let config = flags.config.as_deref().map(TomlFile::read).transpose()?;
    let in_file: Args = config.as_ref().map(TomlFile::typed).transpose()?.unwrap_or_default();
    let dialect_in_file = in_file.dialect.first().copied();
    let args = flags.or(in_file);

    if args.app.is_empty() && args.webhook.as_ref().is_some_and(Webhook::is_at_an_app) {
        return Err("--webhook needs an --app that has that path, or a whole URL".to_owned());
    }
    if args.command.is_empty() {
        return Err("name the program after --, or as `command` in the config file".to_owned());
    }
    if args.allow_give_up && args.require_retry {
        return Err("--allow-give-up and --require-retry cannot go together".to_owned());
    }
    let lists = [
        ("--allow-host", args.allow_host.len()),
        ("--app", args.app.len()),
        ("--worker", args.worker.len()),
        ("--expect", args.expect.len()),
        ("--faults", args.faults.len()),
    ];
    if let Some((flag, _)) = lists.into_iter().find(|(_, length)| *length > MAX_LISTED) {
        return Err(format!("{flag} takes {MAX_LISTED} at most"));
    }
    let upstreams = upstreams::of(&args, config.as_ref(), dialect_in_file)?;
    let policy = args.policy.as_deref().map(policy_in).transpose()?;
    if policy.is_some() && args.setup.is_some() {
        return Err("--policy cannot go with --setup, whose agents have their own".to_owned());
    }
    let setup = args.setup.as_deref().map(Setup::read).transpose()?;
    let setup = setup.map(|setup| Arc::new(setup.for_check(args.allow_remote)));
    let output = Output::open(args.junit.as_deref(), args.json)?;
    let (upstreams, capture) = upstreams.capture(&args)?;
    let commands = Commands { trigger: args.command, apps: args.app, workers: args.worker };
    let goes_on_later = commands.has_services() || args.webhook.is_some();
    let options = Options {
        upstreams,
        capture,
        settle: args.settle.or(goes_on_later.then_some(SETTLE)).unwrap_or_default(),
        commands,
        only: args.only,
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
        state: args.state,
        webhook: args.webhook,
        recover: args.recover,
        arguments,
        histories: args.save_histories,
        interrupt: Interrupt::default(),
    };
    if options.scenarios(options.thorough).is_empty() {
        return Err("--only and --skip leave no scenario to run".to_owned());
    }
    let owner = Owner { policy, setup, approvals: args.approvals.unwrap_or(Approvals::Approve) };
    Ok((options, owner, output))
}

fn policy_in(path: &Path) -> Result<Policy, String> {
    let object = input::parse(&files::contents(path)?);
    let policy = object.and_then(|object| input::typed::<Policy>(&object)?.settle(true));
    policy.map_err(|error| files::about(path, error))
}
