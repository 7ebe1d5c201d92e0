//! The steps that a program takes in files. A call that changes nothing is none, and neither is
//! the rest of a change that has been counted, such as the writes that fill a new file.

use std::collections::VecDeque;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::check::capture::caller::Caller;
use crate::check::recorder::Step;
use crate::check::runner::system_call::{Data, Place, SystemCall};

/// Nothing that lasts is kept in folders with these names, or in files with these endings.
const CACHES: [&str; 4] = ["__pycache__", ".cache", ".npm", "bootsnap"];
const FLEETING_ENDINGS: [&str; 2] = ["log", "pyc"];
const SYSTEM_FOLDERS: [&str; 4] = ["/dev/", "/proc/", "/sys/", "/memfd:"];

/// SQLite keeps these files beside a database. See <https://sqlite.org/fileformat2.html>.
const JOURNAL: &str = "-journal";
const LOG: &str = "-wal";
const LOG_INDEX: &str = "-shm";

/// A journal's header fills a sector, and is written as a transaction begins to write.
const LEAST_JOURNAL_HEADER_BYTES: u64 = 512;

/// The header of a frame in the log. The second of its six numbers is zero unless it commits.
const FRAME_HEADER_BYTES: u64 = 24;

/// The oldest makes way.
const MAX_BEGUN: usize = 64;

pub struct Files {
    /// In here, even a log may be the program's own data.
    run_folder: PathBuf,
    /// The files that are being filled, from the newest. A sync or a new opening ends that.
    begun: VecDeque<PathBuf>,
}

impl Files {
    pub fn new(run_folder: PathBuf) -> Self {
        Self { run_folder, begun: VecDeque::new() }
    }

    pub fn step(&mut self, caller: &Caller, call: SystemCall) -> Option<Step> {
        let path_of = |place: Place| caller.path_of(place).filter(|path| self.is_data(path));
        let file_of = |file: RawFd| caller.identity_of(file).filter(|path| self.is_data(path));
        let exists = |path: &PathBuf| path.symlink_metadata().is_ok();
        let (verb, path) = match call {
            SystemCall::Write { descriptor, data, offset } => {
                let path = caller.identity_of(descriptor).filter(|path| path.is_absolute())?;
                if let Some(database) = database_of(&path) {
                    let is_one = begins_a_transaction(caller, &path, data, offset);
                    return is_one.then(|| step("commits to", &database));
                }
                let path = Some(path).filter(|path| self.is_data(path) && path.is_file())?;
                // Each write to the end of a file is a record of its own.
                ("writes to", (self.begin(&path) || caller.appends_to(descriptor)).then_some(path)?)
            }
            SystemCall::Truncate(file) => {
                let path = file_of(file).filter(|path| path.is_file())?;
                ("writes to", self.begin(&path).then_some(path)?)
            }
            SystemCall::Sync(file) => {
                let path = file_of(file).filter(|path| path.is_file())?;
                self.begun.retain(|begun| *begun != path);
                ("syncs", path)
            }
            SystemCall::Open { place, flags } => {
                let path = flags.intersects(WRITING).then(|| path_of(place))??;
                self.begun.retain(|begun| *begun != path);
                let verb = match exists(&path) {
                    false if flags.contains(OFlags::CREATE) => "makes",
                    true if flags.contains(OFlags::TRUNC) && path.is_file() => "writes to",
                    _ => return None,
                };
                self.begin(&path);
                (verb, path)
            }
            SystemCall::Make(place) => ("makes", path_of(place).filter(|path| !exists(path))?),
            SystemCall::Remove(place) => ("removes", path_of(place).filter(exists)?),
            SystemCall::Rename { from, to } => {
                ("renames a file to", caller.path_of(from).filter(exists).and(path_of(to))?)
            }
            _ => return None,
        };
        let step = step(verb, &path);
        Some(match path.starts_with(&self.run_folder) {
            true => step,
            // It is of another kind, so that the run's own files keep their places without it.
            false => Step { kind: format!("{verb} elsewhere"), may_fill_a_cache: true, ..step },
        })
    }

    /// Notes that a file is being filled, and says whether that is new.
    fn begin(&mut self, path: &Path) -> bool {
        let is_new = !self.begun.iter().any(|begun| begun == path);
        if is_new {
            self.begun.truncate(MAX_BEGUN - 1);
            self.begun.push_front(path.into());
        }
        is_new
    }

    /// SQLite's files are left out, since all that it does for one transaction is one step.
    fn is_data(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_fleeting = name.split('.').skip(1).any(|ending| FLEETING_ENDINGS.contains(&ending))
            || SYSTEM_FOLDERS.iter().any(|start| path.to_string_lossy().starts_with(start))
            || path.iter().any(|name| CACHES.iter().any(|cache| name == *cache));
        let is_the_runs = path.starts_with(&self.run_folder);
        path.is_absolute() && (is_the_runs || !is_fleeting) && database_of(path).is_none()
    }
}

const WRITING: OFlags = OFlags::WRONLY.union(OFlags::RDWR).union(OFlags::CREATE);

fn step(verb: &str, path: &Path) -> Step {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Step { kind: verb.to_owned(), what: format!("{verb} {name:.80}"), may_fill_a_cache: false }
}

/// The SQLite database that this file is, or belongs to.
fn database_of(path: &Path) -> Option<PathBuf> {
    let text = path.to_string_lossy();
    let beside = [JOURNAL, LOG, LOG_INDEX].into_iter().find_map(|ending| text.strip_suffix(ending));
    let has = |ending| Path::new(&format!("{text}{ending}")).exists();
    match beside {
        Some(database) => Some(PathBuf::from(database)).filter(|database| database.is_file()),
        None => (has(JOURNAL) || has(LOG)).then(|| path.into()),
    }
}

/// Each transaction has one such write. Until then, others can still read the database, and a crash
/// leaves nothing of the transaction.
fn begins_a_transaction(caller: &Caller, path: &Path, data: Data, offset: Option<u64>) -> bool {
    let (name, Data::Bytes { length, .. }) = (path.to_string_lossy(), data) else { return false };
    if name.ends_with(JOURNAL) {
        return offset == Some(0) && length >= LEAST_JOURNAL_HEADER_BYTES;
    }
    name.ends_with(LOG)
        && length == FRAME_HEADER_BYTES
        && caller.start_of(data, 8).is_ok_and(|start| start[4..] != [0; 4])
}
