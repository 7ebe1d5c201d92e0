//! `--state`: runs the command, and takes what is new in each run out of what it prints.

use std::io;

use super::history::text_without_the_present;
use super::proxy::{Ids, ids_of_run};
use super::runner::{Environment, Finished, Process};
use super::{History, Options};
use crate::value::Timestamp;

/// Gives `None` if there is no such command. `pause` waits a moment, and says if it may go on.
pub fn print<E: From<io::Error>>(
    options: &Options,
    environment: &Environment,
    pause: impl FnMut() -> Result<bool, E>,
) -> Result<Option<Finished>, E> {
    let run = |command| {
        Process::run_to_its_end("--state command", command, environment, options.timeout, pause)
    };
    options.state.as_deref().map(run).transpose()
}

/// For a run that has not ended.
pub fn ids_so_far(history: &History, environment: &Environment, in_events: Vec<String>) -> Ids {
    let ids = ids_of_run(history, environment.values().collect(), in_events);
    Ids::of(&[&History { ids, ..History::default() }])
}

/// A short id may equal an amount or a count, and so it stays.
pub fn masked(printed: &str, ids: &Ids) -> String {
    text_without_the_present(&ids.mask_long(printed), Timestamp::wall())
}
