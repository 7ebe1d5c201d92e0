//! A cluster that was made from a new file, and its nodes.

use std::sync::Arc;

use rusqlite::types::Value as Cell;
use rusqlite::{Connection, OpenFlags};

use super::postgres::own_host;
use super::{Client, Folder, Machine, Org, Server, Value, eventually, run};

pub struct Cluster {
    pub url: String,
    /// The file that it was made from.
    pub first_file: String,
    pub ready: Value,
    _folder: Folder,
}

/// A machine with a file of its own, on which a node can be started again and again.
pub struct Seat {
    pub machine: Machine,
    pub db: String,
    pub url: String,
    _folder: Folder,
}

#[derive(Clone)]
pub struct Node {
    pub seat: Arc<Seat>,
    pub org: Org,
}

impl Cluster {
    pub fn at(url: &str) -> Self {
        let folder = Folder::new();
        let first_file = folder.file("semel.db");
        let ready = run(&["init", "--rate-limit", "none", "--db", &first_file]).exits(0).json();
        run(&["cluster", "init", "--db", &first_file, "--cluster", url]).exits(0);
        Self { url: url.to_owned(), first_file, ready, _folder: folder }
    }

    /// Starts a new node, and waits until it is ready. The first one leads.
    pub fn join(&self) -> Node {
        self.start(Seat::new(), &self.url).once_ready()
    }

    pub fn start(&self, seat: Arc<Seat>, url: &str) -> Node {
        let listen = seat.url.trim_start_matches("http://");
        let mut serve = seat.machine.semel(&["serve", "--json", "--allow-private-webhooks"]);
        serve.args(["--db", &seat.db, "--cluster", url, "--listen", listen, "--workers=2"]);
        Node { org: Org::new(Server::of(&mut serve), &self.ready), seat }
    }
}

impl Seat {
    pub fn new() -> Arc<Self> {
        let (folder, url) = (Folder::new(), format!("http://{}:4747", own_host()));
        Arc::new(Self {
            machine: Machine::new(),
            db: folder.file("semel.db"),
            url,
            _folder: folder,
        })
    }

    pub fn delete_files(&self) {
        for suffix in ["", "-wal", "-shm"] {
            let _ = std::fs::remove_file(format!("{}{suffix}", self.db));
        }
    }
}

impl Node {
    pub fn once_ready(self) -> Self {
        self.org.wait_for_readiness(200);
        self
    }

    /// Also `false` for a node that does not answer.
    pub fn leads(&self) -> bool {
        let (admin, patience) = (&self.org.admin, std::time::Duration::from_secs(1));
        let metrics = Client::with_timeout(&admin.url, &admin.api_key, patience)
            .attempt("GET", "/metrics", "");
        metrics.is_ok_and(|metrics| metrics.text.contains("\nsemel_cluster_leader 1\n"))
    }

    /// Waits until its `/readyz` and its metrics both give this cause.
    pub fn wait_for_problem(&self, cause: &str) {
        eventually(|| {
            let answer = self.org.agent.get("/readyz");
            (answer.status == 503 && answer["error"]["details"]["cause"] == cause).then_some(())
        });
        self.org.wait_for_metric(&format!("cluster_problem{{cause=\"{cause}\"}}"), 1);
    }
}

/// Every row of a file that may be served, less the two counts that each node keeps for itself.
pub fn tables_of(db: &str) -> Vec<(String, Vec<Vec<Cell>>)> {
    let file = Connection::open_with_flags(db, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    file.execute_batch("BEGIN").unwrap();
    let rows = |sql: &str| -> Vec<Vec<Cell>> {
        let mut query = file.prepare(sql).unwrap();
        let is_shared =
            |n: &usize| !["commits", "wiped_erasures"].contains(&query.column_name(*n).unwrap());
        let shared = Vec::from_iter((0..query.column_count()).filter(is_shared));
        let rows = query.query_map([], |row| shared.iter().map(|&n| row.get(n)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    };
    let names = rows("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name").concat();
    let table = |name| match name {
        Cell::Text(name) => (name.clone(), rows(&format!("SELECT * FROM {name} NOT INDEXED"))),
        other => panic!("{other:?} is no name"),
    };
    names.into_iter().map(table).collect()
}

/// Waits until the files are at the same entry of the log. They must then be equal, and sound.
pub fn assert_files_agree(files: &[&str]) {
    let all = eventually(|| {
        let all = Vec::from_iter(files.iter().map(|db| tables_of(db)));
        let place = |n: usize| all[n].iter().find(|(name, _)| name == "cluster");
        (1..all.len()).all(|n| place(n) == place(0)).then_some(all)
    });
    for (db, tables) in files.iter().zip(&all) {
        for (table, first) in tables.iter().zip(&all[0]) {
            assert!(table == first, "the table {} differs in {db}", table.0);
        }
        run(&["verify", "--db", db]).exits(0);
    }
}
