//! What was acknowledged stays, and what was refused leaves nothing, whatever befalls the process.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;
use rustix::process::Signal;

use crate::support::*;

const CLIENTS: usize = 16;

/// A served organization with no bounds, and every request that has been sent to it.
struct Rig {
    folder: Folder,
    db: String,
    org: Org,
    sent: Mutex<Vec<Sent>>,
    acknowledged: AtomicUsize,
}

struct Sent {
    key: String,
    amount: i64,
    /// `None`: no answer came.
    answer: Option<Answer>,
}

impl Rig {
    fn start() -> Self {
        let folder = Folder::new();
        let (db, ready) = folder.init();
        let first = Org::new(Server::start(&["serve", "--quiet", "--db", &db]), &ready);
        let org = first.another(json!({"policy": {"limits": null}}));
        Self { folder, db, org, sent: Mutex::default(), acknowledged: AtomicUsize::new(0) }
    }

    fn restart(&mut self) {
        self.org = self.org.at(Server::start(&["serve", "--quiet", "--db", &self.db]));
    }

    fn request(amount: i64) -> Value {
        with(purchase(amount), json!({"ttl_seconds": 86_400}))
    }

    /// Binds from many clients, some of which reset their connections, while `trouble` runs.
    fn under_load(&self, trouble: impl Fn() + Sync) {
        let is_over = AtomicBool::new(false);
        at_once(CLIENTS + 1, |n| {
            if n == CLIENTS {
                let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(&trouble));
                is_over.store(true, SeqCst);
                return ended.unwrap();
            }
            while !is_over.load(SeqCst) {
                let (key, amount) = (new_key(), fastrand::i64(1..100));
                let agent = self.org.agent.key(&key);
                let answer = match n {
                    0 => agent.reset_after(AUTHORIZE, &Self::request(amount)).and(None),
                    _ => agent.try_post(AUTHORIZE, &Self::request(amount)).ok(),
                };
                match &answer {
                    Some(answer) if answer.status == 200 => {
                        self.acknowledged.fetch_add(1, SeqCst);
                    }
                    _ => std::thread::sleep(std::time::Duration::from_millis(5)),
                }
                self.sent.lock().push(Sent { key, amount, answer });
            }
        });
    }

    fn wait_for_more(&self, acknowledgements: usize) {
        let wanted = self.acknowledged.load(SeqCst) + acknowledgements;
        eventually(|| (self.acknowledged.load(SeqCst) >= wanted).then_some(()));
    }

    /// Lets the log grow by a little, so that the disk fills in the middle of a batch.
    #[cfg(target_os = "linux")]
    fn fill_the_disk_for_a_while(&self) {
        let refused = || {
            self.sent
                .lock()
                .iter()
                .flat_map(|sent| &sent.answer)
                .filter(|answer| answer.status == 503)
                .count()
        };
        let (before, log) =
            (refused(), std::fs::metadata(format!("{}-wal", self.db)).unwrap().len());
        self.org.server.limit_files_to(Some(log + fastrand::u64(..200_000)));
        eventually(|| (refused() > before + CLIENTS).then_some(()));
        self.org.server.limit_files_to(None);
    }

    /// Retries every request ever sent, and checks the books.
    fn settle(&self) {
        let sent = self.sent.lock();
        at_once(CLIENTS, |n| {
            for Sent { key, amount, answer } in sent.iter().skip(n).step_by(CLIENTS) {
                let again =
                    self.org.agent.key(key).post(AUTHORIZE, Self::request(*amount)).authorized();
                match answer {
                    Some(first) if first.status == 200 => {
                        assert_eq!(
                            again.json,
                            with(first.json.clone(), json!({"idempotent_replay": true}))
                        );
                    }
                    Some(refusal) => {
                        assert_eq!(refusal.code(), "unavailable");
                        assert!(
                            again["idempotent_replay"].is_null(),
                            "a refused request took effect"
                        );
                    }
                    None => {}
                }
            }
        });
        assert_eq!(self.org.usage(), (sent.iter().map(|sent| sent.amount).sum(), 0));
        run(&["verify", "--db", &self.db]).exits(0);
    }
}

#[test]
fn every_acknowledged_answer_replays_after_repeated_sigkills() {
    let mut rig = Rig::start();
    for _ in 0..5 {
        rig.under_load(|| {
            rig.wait_for_more(fastrand::usize(20..150));
            rig.org.server.end(Signal::KILL);
        });
        rig.restart();
    }
    rig.settle();
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_full_disk_nothing_is_half_applied_and_the_same_keys_work_later() {
    let rig = Rig::start();
    rig.under_load(|| {
        for _ in 0..3 {
            rig.fill_the_disk_for_a_while();
            rig.wait_for_more(20);
        }
    });
    rig.settle();
}

#[test]
#[cfg(target_os = "linux")]
fn readiness_follows_the_disk_while_replays_go_on() {
    let rig = Rig::start();
    let (org, agent) = (&rig.org, rig.org.agent.fresh());
    agent.post(AUTHORIZE, purchase(5)).authorized();
    org.server.limit_files_to(Some(1));
    org.bind(5).refused(503, "unavailable");
    org.agent.get("/readyz").refused(503, "unavailable");
    agent.post(AUTHORIZE, purchase(5)).authorized();
    org.server.limit_files_to(None);
    // If a checkpoint failed meanwhile, it is ready only after the next one.
    org.wait_for_readiness(200);
}

#[test]
fn while_another_process_holds_the_write_lock_writes_get_503() {
    let rig = Rig::start();
    let (other, agent) = (rusqlite::Connection::open(&rig.db).unwrap(), rig.org.agent.fresh());
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    at_once(8, |_| rig.org.bind(5).refused(503, "unavailable"));
    agent.post(AUTHORIZE, purchase(5)).refused(503, "unavailable");
    drop(other);
    agent.post(AUTHORIZE, purchase(5)).authorized();
    assert_eq!(rig.org.usage(), (5, 0));
}

/// `SOAK_ROUNDS` makes it long.
#[test]
#[cfg(target_os = "linux")]
fn a_soak_of_kills_resets_full_disks_and_backups_leaves_the_books_whole() {
    let mut rig = Rig::start();
    for round in 0..std::env::var("SOAK_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap()) {
        let copy = rig.folder.file(&format!("copy-{round}.db"));
        rig.under_load(|| {
            rig.wait_for_more(fastrand::usize(10..100));
            let acknowledged = rig.acknowledged.load(SeqCst);
            run(&["backup", "--db", &rig.db, &copy]).exits(0);
            let count = "SELECT count(*) FROM authorizations";
            let copied: u32 = rusqlite::Connection::open(&copy)
                .unwrap()
                .query_row(count, [], |row| row.get(0))
                .unwrap();
            assert!(copied as usize >= acknowledged);
            rig.fill_the_disk_for_a_while();
            rig.wait_for_more(fastrand::usize(..50));
            rig.org.server.end(Signal::KILL);
        });
        run(&["verify", "--db", &copy]).exits(0);
        std::fs::remove_file(copy).unwrap();
        rig.restart();
    }
    rig.settle();
}
