use std::sync::mpsc;

use super::*;
use crate::service::Code;

struct Fixture {
    writer: Writer,
    folder: tempfile::TempDir,
}

impl Fixture {
    fn new(set_up: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let connection = Connection::open(folder.path().join("db")).unwrap();
        connection.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (n, pad)").unwrap();
        connection.execute_batch("CREATE TABLE installation (commits)").unwrap();
        connection.execute_batch(set_up).unwrap();
        let writer = Writer::start(Work {
            connection,
            log: None,
            cluster_log: None,
            gate: Arc::default(),
            max_batch: MAX_BATCH,
            max_batch_time: Duration::MAX,
            reserve_for: None,
            health: Arc::default(),
            pauses: Arc::default(),
            metrics: Arc::new(Metrics::new()),
        });
        Self { writer, folder }
    }

    /// Keeps the writer busy until the sender is dropped, so that later jobs share its batch.
    fn block(&self) -> mpsc::Sender<()> {
        let ((gate, opened), (started, running)) = (mpsc::channel(), mpsc::channel());
        self.writer.submit(None, move |_| Ok((started.send(()), opened.recv())));
        running.recv().unwrap();
        gate
    }

    fn insert(&self, n: i64, bytes: i64) -> Receipt<usize> {
        self.writer
            .submit(None, move |tx| tx.run("INSERT INTO t VALUES (?, zeroblob(?))", (n, bytes)))
    }

    fn stored(&self) -> Vec<i64> {
        let connection = Connection::open(self.folder.path().join("db")).unwrap();
        Tx::new(&connection).values("SELECT n FROM t ORDER BY n", []).unwrap()
    }
}

#[test]
fn a_job_that_is_refused_or_panics_is_undone_and_its_batch_goes_on() {
    let fixture = Fixture::new("");
    let gate = fixture.block();
    let before = fixture.insert(1, 0);
    let refused = fixture.writer.submit(None, |tx| {
        tx.run("INSERT INTO t VALUES (2, 0)", [])?;
        tx.on_commit(|| panic!("a refused job's callback ran"));
        Err::<(), _>(Code::Forbidden.into())
    });
    let panicked = fixture.writer.submit::<()>(None, |tx| {
        tx.run("INSERT INTO t VALUES (3, 0)", [])?;
        panic!("on purpose")
    });
    let after = fixture.insert(4, 0);
    drop(gate);

    assert!(before.wait().is_ok() && after.wait().is_ok());
    assert_eq!(refused.wait().unwrap_err().code, Code::Forbidden);
    assert_eq!(panicked.wait().unwrap_err().code, Code::Internal);
    assert_eq!(fixture.stored(), [1, 4]);
}

#[test]
fn when_the_file_fills_in_mid_batch_exactly_the_acknowledged_jobs_are_stored() {
    let fixture = Fixture::new("PRAGMA max_page_count = 20");
    let gate = fixture.block();
    let receipts = [(1, 10), (2, 1 << 20), (3, 10)].map(|(n, bytes)| fixture.insert(n, bytes));
    drop(gate);

    let codes = receipts.map(|receipt| receipt.wait().err().map(|error| error.code));
    assert_eq!(codes, [Some(Code::Unavailable), Some(Code::Unavailable), None]);
    assert_eq!(fixture.stored(), [3]);
}

#[test]
fn a_full_queue_refuses_at_once_and_loses_nothing_that_it_took() {
    let fixture = Fixture::new("");
    let gate = fixture.block();
    let taken: Vec<_> = (0..MAX_BATCH as i64).map(|n| fixture.insert(n, 0)).collect();
    assert_eq!(fixture.insert(-1, 0).wait().unwrap_err().code, Code::Unavailable);
    drop(gate);

    assert!(taken.into_iter().all(|receipt| receipt.wait().is_ok()));
    assert_eq!(fixture.stored(), Vec::from_iter(0..MAX_BATCH as i64));
}

#[test]
fn a_cached_row_is_stored_once_a_batch_and_without_what_a_failed_job_did_to_it() {
    let fixture = Fixture::new("");
    let add = |amount: i64, flushes: bool, fails: bool| {
        fixture.writer.submit(None, move |tx| {
            let key = (0, 0, String::new());
            let stored = || tx.value::<i64>("SELECT coalesce(max(n), 0) FROM t", []);
            let total = tx.cached(key.clone(), stored)? + amount;
            let store =
                |tx: &Tx, total: &i64| tx.run("INSERT INTO t VALUES (?, 0)", [total]).map(drop);
            tx.store_later(key, total, store)?;
            if flushes {
                tx.flush()?;
            }
            if fails { Err(Code::Forbidden.into()) } else { Ok(total) }
        })
    };
    let gate = fixture.block();
    let receipts = [
        add(1, false, false),
        add(10, false, true),
        add(100, true, true),
        add(1000, false, false),
        add(10_000, true, false),
        add(100_000, false, false),
    ];
    drop(gate);

    let totals = receipts.map(|receipt| receipt.wait().ok());
    assert_eq!(totals, [Some(1), None, None, Some(1001), Some(11_001), Some(111_001)]);
    assert_eq!(fixture.stored(), [11_001, 111_001]);
}
