//! The process: how it starts, what it refuses to start on, what it logs, and how it ends.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::support::*;

fn start(command: &str, db: &str) -> Ran {
    run(&[command, "--db", db, "--listen", "127.0.0.1:0"])
}

#[test]
fn a_sandbox_has_well_known_keys_and_leaves_no_file() {
    for signal in [Signal::TERM, Signal::INT] {
        let server = Server::start(&["sandbox"]);
        for role in ["admin", "owner", "agent", "merchant"] {
            assert_eq!(server.ready["keys"][role], format!("semel_test_{role}"));
        }
        let files = || std::fs::read_dir(server.temporary.file("")).unwrap().count();
        assert_eq!((files(), server.end(signal), files()), (1, Some(0), 0));
    }
}

#[test]
fn a_sandbox_file_keeps_its_keys_and_its_clock() {
    let folder = Folder::new();
    let db = folder.file("sandbox.db");
    std::fs::write(&db, "").unwrap();
    let first = Server::start(&["sandbox", "--db", &db]);
    let ready = first.ready.clone();
    let org = Org::new(first, &ready);
    let clock = org.owner.post("/_sandbox/clock", json!({"advance_seconds": 9999, "frozen": true}));
    let bound = org.agent.key("order-1001").post(AUTHORIZE, purchase(5));
    org.server.end(Signal::KILL);
    let org = org.at(Server::start(&["sandbox", "--db", &db]));
    assert_eq!(org.server.ready["organization_id"], org.id);
    assert_eq!(org.owner.get("/_sandbox/clock").json, clock.json);
    assert_eq!(org.agent.key("order-1001").post(AUTHORIZE, purchase(5)).id(), bound.id());
}

#[test]
fn a_served_file_has_random_hashed_keys_and_no_sandbox() {
    let folder = Folder::new();
    let (db, ready) = folder.init();
    let org = Org::new(Server::start(&["serve", "--db", &db]), &ready);
    assert_eq!(org.server.ready, json!({"url": org.server.url}));
    assert!(ready["url"].is_null() && org.agent.api_key.starts_with(&org.id));
    org.agent.holding("semel_test_agent").get("/api/v1/usage").is(401);
    for (method, path) in
        [("GET", "clock"), ("POST", "faults"), ("GET", "verdict"), ("POST", "reset")]
    {
        org.owner.send(method, &format!("/_sandbox/{path}"), "").refused(404, "not_found");
    }
    org.bind_with(5, json!({"merchant": "Blocked Merchant"})).authorized();
    for file in [db.clone(), format!("{db}-wal"), format!("{db}-shm")] {
        assert_eq!(std::fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0, "{file}");
        let content = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        assert!(!content.contains(&org.agent.api_key) && !content.contains(&org.admin.api_key));
    }
    assert_eq!(org.server.end(Signal::TERM), Some(0));
    assert!(!std::fs::exists(format!("{db}-wal")).unwrap(), "a clean stop leaves one file");
}

#[test]
fn each_file_that_cannot_be_served_ends_it_with_one_line() {
    let folder = Folder::new();
    let (db, _) = folder.init();
    run(&["init", "--db", &db]).complains("already exists");
    start("serve", &folder.file("lost.db")).complains("does not exist");
    start("sandbox", &db).complains("for real use");
    Server::start(&["sandbox", "--db", &folder.file("sandbox.db")]).end(Signal::TERM);
    start("serve", &folder.file("sandbox.db")).complains("sandbox's file");

    std::fs::write(folder.file("notes.txt"), "not a database, and not to be touched").unwrap();
    rusqlite::Connection::open(folder.file("other.db"))
        .unwrap()
        .execute_batch("CREATE TABLE t (x)")
        .unwrap();
    for (command, name) in
        [("serve", "notes.txt"), ("sandbox", "notes.txt"), ("sandbox", "other.db")]
    {
        let before = std::fs::read(folder.file(name)).unwrap();
        start(command, &folder.file(name)).complains("not a semel database");
        assert_eq!(std::fs::read(folder.file(name)).unwrap(), before);
    }

    let server = Server::start(&["serve", "--db", &db]);
    start("serve", &db).complains("in use");
    run(&["sandbox", "--listen", server.url.trim_start_matches("http://")])
        .complains("cannot listen");
    drop(server);
    rusqlite::Connection::open(&db).unwrap().execute_batch("PRAGMA user_version = 999").unwrap();
    start("serve", &db).complains("newer");
}

#[test]
fn a_variable_stands_for_a_flag_and_the_flag_wins() {
    let variables = [("SEMEL_LISTEN", "127.0.0.1:0"), ("SEMEL_JSON", "1")];
    Server::of(semel(&["sandbox"]).envs(variables)).client("").get("/readyz").is(200);
    let overruled = &["sandbox", "--json", "--listen", "127.0.0.1:0"];
    Server::of(semel(overruled).env("SEMEL_LISTEN", "nonsense")).client("").get("/readyz").is(200);
}

#[test]
fn the_log_says_fresh_replay_or_conflict_and_never_a_credential() {
    let org = sandbox();
    for amount in [5, 5, 6] {
        org.agent.key(&org.agent.api_key).post(AUTHORIZE, purchase(amount));
    }
    org.agent.get(&format!("/api/v1/authorizations/{0}?key={0}", org.agent.api_key));
    let log = org.server.log();
    let lines = log.lines().filter(|line| line.contains("path=/api/v1/authorize "));
    let results =
        lines.map(|line| line.split("result=").nth(1).unwrap().split(' ').next().unwrap());
    assert_eq!(Vec::from_iter(results), ["fresh", "replay", "conflict"]);
    assert!(!log.contains("_sk_") && !log.contains("semel_test_"), "{log}");
}

#[test]
fn a_path_that_looks_like_a_uri_is_a_plain_file_name() {
    for name in ["file:semel.db?mode=memory", ":memory:"] {
        let folder = Folder::new();
        let inside = |arguments: &[&str]| {
            let mut command = semel(arguments);
            command.args(["--db", name]).current_dir(folder.file(""));
            command
        };
        let ready = Ran::of(&mut inside(&["init"])).exits(0).json();
        let server = Server::of(&mut inside(&["serve", "--json", "--listen=127.0.0.1:0"]));
        Org::new(server, &ready).bind(5).authorized();
        Ran::of(&mut inside(&["verify"])).exits(0);
        Ran::of(&mut inside(&["backup", "file:copy"])).exits(0);
        assert!([name, "file:copy"].iter().all(|name| std::fs::exists(folder.file(name)).unwrap()));
    }
}

#[test]
fn a_dash_is_refused_in_the_place_of_a_database() {
    let (folder, current) = (Folder::new(), Folder::new());
    let (db, _) = folder.init();
    for arguments in
        [&["backup", "--db", &db, "-"][..], &["restore", &db, "--db=-"], &["init", "--db=-"]]
    {
        let refused = Ran::of(semel(arguments).current_dir(current.file(""))).exits(2);
        assert!(refused.stderr.contains("stdout") && current.names().is_empty(), "{refused:?}");
    }
}

#[test]
fn the_help_lists_every_command_in_a_group_and_each_ends_with_an_example_of_its_own_flags() {
    let script = run(&["completions", "fish"]).exits(0).stdout;
    let offered = script.lines().filter(|line| line.contains("needs_command\" -f -a"));
    let commands = Vec::from_iter(offered.map(|line| line.split('"').nth(3).unwrap()));
    assert!(commands.contains(&"check-server") && !commands.contains(&"supervise"), "{script}");
    let overview = run(&["--help"]).exits(0).stdout;
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert!(overview.contains(&format!("\n  {command} ")), "{command}");
        let help = run(&[command, "--help"]).exits(0).stdout;
        let (flags, example) = help.split_once("\nExample:\n").unwrap();
        let words = shlex::split(example.split_once(&format!("semel {command}")).unwrap().1);
        let words = words.unwrap();
        let flags = match flags.contains("\nCommands:\n") {
            true => run(&[command, &words[0], "--help"]).exits(0).stdout,
            false => flags.to_owned(),
        };
        for flag in words.iter().filter(|word| word.starts_with('-')) {
            assert!(flags.contains(&format!(" {flag}")), "{command} has no {flag}");
        }
    }
}
