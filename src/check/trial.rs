//! One run of the program, in an organization of its own.

use std::ffi::OsString;
use std::fmt;
use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::compare::EndState;
use super::director::Director;
use super::program::Program;
use super::scenario::{Scenario, Write};
use super::{Approvals, Failure, Options};
use crate::accounts::{Actor, Organization};
use crate::admin::organizations::{Founded, Keys, NewOrganization, found};
use crate::error::{Code, Error};
use crate::sandbox::journal::Journal;
use crate::sandbox::{Lab, Script};
use crate::server::Server;
use crate::spend;

const POLL: Duration = Duration::from_millis(2);

/// How long requests may go on after their program has ended.
const SETTLING: Duration = Duration::from_secs(5);

pub enum Ending {
    Exited(ExitStatus),
    Hung(Duration),
    NeverRan(io::Error),
}

impl Ending {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Exited(status) if status.success())
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => match status.code() {
                Some(code) => write!(f, "exited with status {code}"),
                None => write!(f, "was ended by {status}"),
            },
            Self::Hung(limit) => write!(f, "was still running after {} s", limit.as_secs_f64()),
            Self::NeverRan(error) => write!(f, "could not be started: {error}"),
        }
    }
}

pub struct Trial {
    pub ending: Ending,
    /// The end of the program's stdout and stderr.
    pub output: String,
    pub journal: Journal,
    pub state: EndState,
    pub has_fired: bool,
    pub took: Duration,
}

/// What one trial runs in.
struct Setting<'a> {
    server: &'a Server,
    options: &'a Options,
    lab: &'a Lab,
    organization: Arc<Organization>,
    director: Option<Arc<Director>>,
    environment: Vec<(&'static str, OsString)>,
}

impl Trial {
    pub fn run(
        server: &Server,
        options: &Options,
        case: Option<(&Write, Scenario)>,
    ) -> Result<Self, Failure> {
        let (started, folder) = (Instant::now(), tempfile::tempdir()?);
        let (context, lab) =
            (&server.context, server.lab.as_deref().ok_or(Error::from(Code::Internal))?);
        let Founded { organization_id, keys, .. } = new_organization(server, options)?;
        let organization = context.directory.organization(organization_id);
        let director = case.map(|(write, scenario)| Arc::new(Director::new(write, scenario)));
        let script = director.clone().map(|director| director as Arc<dyn Script>);
        lab.with(organization_id, |bench| bench.script = script);
        let environment = vec![
            ("SEMEL_URL", server.url.clone().into()),
            ("QUATTRINO_BASE_URL", server.url.clone().into()),
            ("DELIVR_BASE_URL", server.url.clone().into()),
            ("QUATTRINO_API_KEY", keys.agent.into()),
            ("DELIVR_API_KEY", keys.merchant.into()),
            ("SEMEL_OWNER_KEY", keys.owner.into()),
            ("SEMEL_RUN_ID", organization_id.to_string().replace("org_", "run_").into()),
            ("SEMEL_RUN_DIR", folder.path().into()),
        ];
        let organization = organization.ok_or_else(|| Error::not_found("organization"))?;
        let setting = Setting { server, options, lab, organization, director, environment };

        let (ending, output) = loop {
            match setting.run_program()? {
                Some(ended) => break ended,
                None => lab.with(organization_id, |bench| bench.journal.mark_all_unread()),
            }
        };
        // What the program left waiting is ruled on too, or the end state would be a race.
        setting.play_the_owner()?;
        let journal = lab.with(organization_id, |bench| bench.journal.snapshot());
        lab.clear(organization_id);
        let state =
            context.db.read(|tx| EndState::read(&setting.organization.scope(tx, Actor::Owner)))?;
        let has_fired = setting.director.is_some_and(|director| director.has_fired());
        Ok(Self { ending, output, journal, state, has_fired, took: started.elapsed() })
    }
}

fn new_organization(server: &Server, options: &Options) -> Result<Founded, Error> {
    let directory = server.context.directory.clone();
    let new = NewOrganization {
        policy: options.policy.as_ref().map(|(_, policy)| policy.clone()),
        rate_limit_per_minute: Some(None),
        ..NewOrganization::default()
    };
    server.context.db.write(move |tx| found(tx, &directory, new, Keys::random)).wait()
}

impl Setting<'_> {
    /// How it ended and what it printed, or `None` if it was killed in order to be run again.
    fn run_program(&self) -> Result<Option<(Ending, String)>, Failure> {
        let Options { command, timeout, interrupted, .. } = self.options;
        let mut program = match Program::start(command, &self.environment) {
            Ok(program) => program,
            Err(error) => return Ok(Some((Ending::NeverRan(error), String::new()))),
        };
        let deadline = Instant::now() + *timeout;
        let ending = loop {
            if interrupted.load(SeqCst) {
                return Err(io::Error::from(io::ErrorKind::Interrupted).into());
            } else if self.director.as_ref().is_some_and(|director| director.wants_a_restart()) {
                break None;
            } else if let Some(status) = program.status()? {
                break Some(Ending::Exited(status));
            } else if Instant::now() >= deadline {
                break Some(Ending::Hung(*timeout));
            }
            self.play_the_owner()?;
            std::thread::sleep(POLL);
        };
        let output = program.end();
        self.director.iter().for_each(|director| director.program_ended());
        self.let_writes_end();
        Ok(ending.map(|ending| (ending, output)))
    }

    /// A write whose client has gone still commits, and must be in the end state.
    fn let_writes_end(&self) {
        let deadline = Instant::now() + SETTLING;
        let is_running = || {
            self.lab.with(self.organization.id, |bench| {
                bench.journal.entries().any(|e| e.ended.is_none() && e.request.route.is_write())
            })
        };
        loop {
            // The first pause lets the server read what the program sent with its last breath.
            std::thread::sleep(POLL);
            if !is_running() || Instant::now() >= deadline {
                return;
            }
        }
    }

    /// These rulings pass the journal by, so they never excuse a client that asks again.
    fn play_the_owner(&self) -> Result<(), Error> {
        let (db, approvals) = (&self.server.context.db, self.options.approvals);
        let organization = self.organization.clone();
        if approvals == Approvals::None
            || db
                .read(|tx| spend::pending_approvals(&organization.scope(tx, Actor::Owner)))?
                .is_empty()
        {
            return Ok(());
        }
        let rulings = db.write(move |tx| {
            let scope = organization.scope(tx, Actor::Owner);
            spend::pending_approvals(&scope)?.into_iter().try_for_each(|id| match approvals {
                Approvals::Approve => spend::approve(&scope, id).map(drop),
                _ => spend::reject(&scope, id, None).map(drop),
            })
        });
        rulings.wait()
    }
}
