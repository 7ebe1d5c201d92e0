//! A machine whose clock is set back, or ahead and then corrected.

#![cfg(target_os = "linux")]

use rustix::process::Signal;

use crate::support::*;

fn with_daily_limit(machine: &Machine, folder: &Folder, more: Value) -> (String, Org) {
    let (db, ready) = folder.init();
    let policy =
        json!({"limits": [{"period": "day", "amount_minor": 1000}], "on_expiry": "release"});
    let settings = with(json!({"policy": policy}), more);
    (db.clone(), Org::new(machine.serve(&db), &ready).another(settings))
}

fn reset_clock(machine: &Machine, db: &str, flags: &[&str]) -> Ran {
    Ran::of(machine.semel(&["reset-clock", "--db", db]).args(flags))
}

#[test]
fn a_restart_with_the_clock_set_back_over_midnight_opens_no_limit() {
    let (machine, folder) = (Machine::new(), Folder::new());
    machine.set_clock("2100-01-13T23:50:00Z");
    let (db, org) = with_daily_limit(&machine, &folder, json!({}));
    machine.set_clock("2100-01-14T00:01:00Z");
    org.succeed(&org.bind(50));
    org.server.end(Signal::KILL);
    machine.set_clock("2100-01-13T23:55:00Z");
    let org = org.at(machine.serve(&db));
    org.bind(900).authorized();
    org.bind(51).decided("DENIED", &["limit_exceeded"]);
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn the_rate_limit_takes_no_notice_of_the_machines_clock() {
    let (machine, folder) = (Machine::new(), Folder::new());
    let (_, org) = with_daily_limit(&machine, &folder, json!({"rate_limit_per_minute": 1}));
    let wait = || {
        let refusal = org.agent.get("/api/v1/usage").refused(429, "rate_limited");
        refusal["error"]["details"]["retry_after_seconds"].as_i64().unwrap()
    };
    org.agent.get("/api/v1/usage").is(200);
    machine.set_clock("2101-01-13T12:00:00Z");
    let first = wait();
    machine.set_clock("2100-01-13T12:00:00Z");
    eventually(|| (wait() < first).then_some(()));
}

#[test]
fn after_a_clock_that_ran_a_year_ahead_the_log_names_the_way_back_and_no_limit_opens() {
    let (machine, folder) = (Machine::new(), Folder::new());
    let reset = |db| reset_clock(&machine, db, &["--today=2100-01-13"]);
    machine.set_clock("2100-01-13T12:00:00Z");
    let (db, org) = with_daily_limit(&machine, &folder, json!({}));
    org.succeed(&org.bind(100));
    let expired = org.bind(1);
    machine.set_clock("2101-01-13T12:00:00Z");
    org.succeed(&org.bind(200));
    let open = org.bind(400);
    let quote = org.merchant.post(QUOTES, json!({})).is(201).str("quoteId");
    machine.set_clock("2100-01-13T12:05:00Z");
    org.server.wait_for_log("semel reset-clock");
    reset(&db).complains("in use");
    org.server.end(Signal::TERM);

    assert!(reset(&db).exits(0).stdout.contains("back to 2100-01-13T12:0"));
    let org = org.at(machine.serve(&db));
    assert!(org.owner.get("/api/v1/organization").str("now").starts_with("2100-01-13T12:0"));
    assert_eq!([org.status_of(&expired), org.status_of(&open)], ["expired", "active"]);
    org.bind(301).decided("DENIED", &["limit_exceeded"]);
    assert_eq!(org.spending("").column("amount_minor"), ["100", "200"]);
    let listed = org.owner.get("/api/v1/authorizations?since=2100-01-13T12:04:00Z");
    assert_eq!(listed.column("amount_minor"), ["301", "400", "200"]);
    run(&["verify", "--db", &db]).exits(0);

    machine.set_clock("2100-01-13T12:30:00Z");
    assert_eq!((org.status_of(&open), org.usage()), ("expired".into(), (0, 300)));
    org.merchant.fresh().post(ORDERS, json!({"quoteId": quote})).refused(409, "quote_expired");
    machine.set_clock("2100-01-14T13:00:00Z");
    org.set_policy(json!({"on_split": "require_approval", "approval_above_minor": 1000, "limits": [{"period": "day", "amount_minor": 1000}]}));
    org.bind(1000).authorized();
    assert!(!org.server.log().contains("reset-clock"));
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn on_a_machine_whose_clock_is_behind_reset_clock_shows_both_times_and_changes_nothing() {
    let (machine, folder) = (Machine::new(), Folder::new());
    machine.set_clock("2100-01-13T12:00:00Z");
    let (db, org) = with_daily_limit(&machine, &folder, json!({}));
    org.succeed(&org.bind(1000));
    org.server.end(Signal::TERM);
    let before = std::fs::read(&db).unwrap();
    machine.set_clock("2099-11-01T08:00:00Z");
    for (flags, why) in [(&[][..], "--today"), (&["--today=2100-01-13"], "it is not 2100-01-13")] {
        let refused = reset_clock(&machine, &db, flags);
        let shows = |time| refused.stdout.contains(time);
        assert!(shows("2100-01-13T") && shows("2099-11-01T"), "{refused:?}");
        refused.complains(why);
    }
    assert!(std::fs::read(&db).unwrap() == before);
}

#[test]
fn reset_clock_keeps_a_copy_revives_nothing_that_had_expired_and_frees_nothing_that_is_held() {
    let (machine, folder) = (Machine::new(), Folder::new());
    machine.set_clock("2100-01-13T12:00:00Z");
    let (db, org) = with_daily_limit(&machine, &folder, json!({"policy": {}}));
    let until_june = |body| with(body, json!({"name": "n", "expires_at": "2100-06-01T00:00:00Z"}));
    let key = org.owner.post("/api/v1/credentials", until_june(json!({"role": "viewer"})));
    let task = org.owner.post("/api/v1/tasks", until_june(json!({"amount_minor": 9})));
    org.bind(40).authorized();
    machine.set_clock("2101-01-13T12:00:00Z");
    org.rule("cancel", &org.bind_with(2, json!({"proof_audience": "shop"}))).is(200);
    org.server.end(Signal::TERM);
    machine.set_clock("2100-01-13T12:05:00Z");
    let said = reset_clock(&machine, &db, &["--today=2100-01-13"]).exits(0).stdout;

    let org = org.at(machine.serve(&db));
    org.owner.holding(&key.str("api_key")).get("/api/v1/agents").refused(401, "unauthorized");
    org.bind_with(1, json!({"task_id": task["task_id"]})).decided("DENIED", &["grant_inactive"]);
    assert_eq!(org.usage(), (42, 0));
    machine.set_clock("2100-01-13T12:30:00Z");
    assert_eq!(org.usage(), (40, 0));
    run(&["verify", "--db", &db]).exits(0);
    let kept =
        org.at(machine.serve(said.rsplit_once(" kept in ").unwrap().1.trim_end_matches(".\n")));
    assert!(kept.owner.get("/api/v1/organization").str("now").starts_with("2101-01-13"));
}
