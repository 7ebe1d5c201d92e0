//! One copy of the program: its apps, its workers, and the main command that triggers their work.

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use socket2::{Domain, Socket, Type};

use super::environment::Environment;
use super::process::{Ending, Exit, Finished, Paused, Process, in_shell};
use super::tree;

/// Below the ports that systems hand out by themselves, so that no other socket is given one
/// between its being chosen and the app's listening on it.
const PORTS: Range<u16> = 20_000..32_000;

#[derive(Default)]
pub struct Commands {
    pub trigger: Vec<OsString>,
    /// Shell commands. Each listens on a port.
    pub apps: Vec<String>,
    /// Shell commands.
    pub workers: Vec<String>,
}

impl Commands {
    pub fn has_services(&self) -> bool {
        !(self.apps.is_empty() && self.workers.is_empty())
    }
}

pub struct Instance<'a> {
    commands: &'a Commands,
    /// The run's variables, and the URLs of this copy's apps.
    pub environment: Environment,
    /// Whether the check sees its steps: those of its apps and workers, or else of its trigger.
    pub shows_steps: bool,
    /// One for each app. They last through a restart, since a webhook may point at one.
    ports: Vec<u16>,
    apps: Vec<Process>,
    workers: Vec<Process>,
    trigger: Option<Process>,
}

impl<'a> Instance<'a> {
    pub fn new(commands: &'a Commands, environment: Environment) -> io::Result<Self> {
        let ports = commands.apps.iter().map(|_| free_port()).collect::<io::Result<Vec<_>>>()?;
        let (apps, workers, trigger, shows_steps) = Default::default();
        let mut instance =
            Self { commands, environment, shows_steps, ports, apps, workers, trigger };
        for (url, number) in Vec::from_iter(instance.app_urls()).into_iter().zip(1..) {
            let suffix = if number == 1 { String::new() } else { format!("_{number}") };
            instance.environment.set(&format!("SEMEL_APP_URL{suffix}"), url);
        }
        Ok(instance)
    }

    pub fn app_urls(&self) -> impl Iterator<Item = String> {
        self.ports.iter().map(|port| format!("http://127.0.0.1:{port}"))
    }

    /// Starts the apps, and waits until each one's port accepts connections. It fails with the exit
    /// of an app that has ended, or has not listened within `limit`. `pause` waits a moment.
    pub fn start_apps<E: From<io::Error> + From<Exit>>(
        &mut self,
        limit: Duration,
        mut pause: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        let began = Instant::now();
        for (command, port) in self.commands.apps.iter().zip(&self.ports) {
            let mut environment = self.environment_with(self.shows_steps);
            environment.set("PORT", port.to_string());
            self.apps.push(Process::start("--app command", &in_shell(command), &environment)?);
        }
        while let Some(app) = self.app_not_listening() {
            if began.elapsed() >= limit {
                app.kill_as(Ending::NotListening(limit));
                return Err(Exit { name: app.name, ending: Ending::NotListening(limit) }.into());
            }
            // A command that exits with 0 may have left a daemon to listen.
            if let Some(exit) = app.exit().filter(|exit| !exit.is_success() || app.is_gone()) {
                return Err(exit.into());
            }
            pause()?;
        }
        Ok(())
    }

    pub fn start_workers(&mut self) -> io::Result<()> {
        let environment = self.environment_with(self.shows_steps);
        for command in &self.commands.workers {
            self.workers.push(Process::start(
                "--worker command",
                &in_shell(command),
                &environment,
            )?);
        }
        Ok(())
    }

    /// Kills what is left of an earlier trigger.
    pub fn start_trigger(&mut self) -> io::Result<()> {
        self.trigger.take();
        let environment = self.environment_with(self.shows_steps && !self.commands.has_services());
        self.trigger = Some(Process::start("program", &self.commands.trigger, &environment)?);
        Ok(())
    }

    fn environment_with(&self, shows_steps: bool) -> Environment {
        Environment { shows_steps, ..self.environment.clone() }
    }

    pub fn finish_trigger(&mut self) -> Option<Finished> {
        self.trigger.take().map(Process::finish)
    }

    fn app_not_listening(&mut self) -> Option<&mut Process> {
        let mut apps = self.apps.iter_mut().zip(&self.ports);
        apps.find(|(_, port)| !answers(**port)).map(|(app, _)| app)
    }

    /// After [`Self::finish`], whether something still listens on an app's port, as a server in a
    /// container does.
    pub fn has_survived(&self) -> bool {
        self.ports.iter().any(|port| answers(*port))
    }

    /// Whether any part of it could still send a request.
    pub fn is_running(&mut self) -> bool {
        let mut services = self.apps.iter_mut().chain(&mut self.workers);
        services.any(|service| !service.is_gone())
            || self.trigger.iter_mut().any(Process::is_running)
    }

    pub fn has_lost_a_service(&mut self) -> bool {
        let mut services = self.apps.iter_mut().chain(&mut self.workers);
        services.any(|service| service.exit().is_some_and(|exit| !exit.is_success()))
    }

    /// Whether an app or a worker has ended in any way, and left nothing behind.
    pub fn misses_a_service(&mut self) -> bool {
        self.has_lost_a_service()
            || self.apps.iter_mut().chain(&mut self.workers).any(Process::is_gone)
    }

    /// Whether an app or a worker is computing. One that waits for work is not.
    pub fn is_busy(&self) -> bool {
        let services = Vec::from_iter(self.apps.iter().chain(&self.workers).map(Process::pid));
        !services.is_empty() && tree::is_busy(&services)
    }

    /// Whether any part of it is computing.
    pub fn is_busy_anywhere(&mut self) -> bool {
        tree::is_busy(&Vec::from_iter(self.processes().map(|process| process.pid())))
    }

    /// Pauses the apps and the workers of all copies, since any of them may take a job from a queue.
    /// Gives the apps and then the workers, as groups that go on when they are dropped.
    pub fn pause_services(copies: &[Self]) -> io::Result<Vec<Vec<Paused>>> {
        let apps = Vec::from_iter(copies.iter().flat_map(|copy| &copy.apps));
        let workers = Vec::from_iter(copies.iter().flat_map(|copy| &copy.workers));
        let groups = [apps, workers].into_iter().filter(|group| !group.is_empty());
        groups.map(|group| group.into_iter().map(Process::pause).collect()).collect()
    }

    pub fn has_trigger(&self) -> bool {
        self.trigger.is_some()
    }

    pub fn is_trigger_running(&mut self) -> bool {
        self.has_trigger() && !self.has_trigger_ended()
    }

    pub fn has_trigger_succeeded(&mut self) -> bool {
        self.trigger.as_mut().and_then(Process::exit).is_some_and(|exit| exit.is_success())
    }

    pub fn has_trigger_ended(&mut self) -> bool {
        self.trigger.as_mut().is_some_and(|trigger| trigger.exit().is_some())
    }

    /// Kills the trigger if it is still running, and notes that it hung.
    pub fn time_out(&mut self, limit: Duration) {
        self.trigger.iter_mut().for_each(|trigger| trigger.kill_as(Ending::Hung(limit)));
    }

    /// The first of its processes that has ended with an error. The trigger comes last, since it
    /// fails when an app does.
    pub fn failure(&mut self) -> Option<Exit> {
        self.processes().find_map(|process| process.exit().filter(|exit| !exit.is_success()))
    }

    /// Tells all of it to die at once, so that no part sees another go.
    pub fn kill(&mut self) {
        self.processes().for_each(|process| process.kill_as(Ending::Stopped));
    }

    /// Gives a function that kills the apps' present processes. They are looked up now, since a
    /// supervisor takes some milliseconds over that, and a request may not last so long.
    pub fn killer(&self) -> impl Fn() + use<> {
        let processes = tree::descendants(&Vec::from_iter(self.apps.iter().map(Process::pid)));
        move || tree::signal(&processes, Signal::KILL)
    }

    pub fn finish_all_but_apps(&mut self) -> Vec<Finished> {
        self.workers.drain(..).chain(self.trigger.take()).map(Process::finish).collect()
    }

    /// It can be started again after this.
    pub fn finish(&mut self) -> Vec<Finished> {
        let mut finished = self.finish_all_but_apps();
        finished.extend(self.apps.drain(..).map(Process::finish));
        finished
    }

    fn processes(&mut self) -> impl Iterator<Item = &mut Process> {
        self.apps.iter_mut().chain(&mut self.workers).chain(&mut self.trigger)
    }
}

fn answers(port: u16) -> bool {
    TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), Duration::from_secs(1)).is_ok()
}

/// The ports are taken in turn, so that runs which go side by side never get the same one.
fn free_port() -> io::Result<u16> {
    static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| fastrand::usize(..PORTS.len()).into());
    let mut ports = PORTS.map(|_| PORTS.start + (NEXT.fetch_add(1, SeqCst) % PORTS.len()) as u16);
    let free = ports.find(|port| is_free(*port));
    free.ok_or_else(|| io::Error::other("there is no free port for an --app"))
}

/// It binds and does not listen. A process that another run is starting may hold a copy of the
/// socket for a moment, and must not look like the app.
fn is_free(port: u16) -> bool {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into();
    Socket::new(Domain::IPV4, Type::STREAM, None).is_ok_and(|socket| socket.bind(&address).is_ok())
}
