//! An organization's name, time zone and rate limit, from `semel init` and from the admin.

use rustix::process::Signal;

use super::*;

fn settings(org: &Org) -> Value {
    let shown = org.owner.get("/api/v1/organization");
    json!([shown["name"], shown["time_zone"], shown["rate_limit_per_minute"]])
}

#[test]
fn init_takes_the_settings_and_makes_no_file_if_one_is_wrong() {
    let folder = Folder::new();
    let db = folder.file("semel.db");
    let init = |flags: &[&str]| run(&[&["init", "--db", &db], flags].concat());
    for wrong in
        [["--time-zone", "Mars/Olympus"], ["--rate-limit", "0"], ["--name", &"n".repeat(999)]]
    {
        assert!(init(&wrong).exits(2).stderr.contains(wrong[0]));
        assert!(!std::fs::exists(&db).unwrap());
    }
    let flags = ["--name", "Acme", "--time-zone", "Europe/Oslo", "--rate-limit", "none"];
    let ready = init(&flags).exits(0).json();
    let org = Org::new(Server::start(&["serve", "--db", &db]), &ready);
    assert_eq!(settings(&org), json!(["Acme", "Europe/Oslo", null]));
}

#[test]
fn the_admin_lists_organizations_and_a_change_holds_at_once_and_after_a_restart() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &[]);
    let second = org.another(json!({}));
    let list = |query: &str| org.admin.get(&format!("/admin/organizations?{query}"));
    assert_eq!(list("").column("organization_id"), [&*second.id, &org.id]);
    assert_eq!(list(&format!("after={}", second.id)).column("organization_id"), [&*org.id]);

    let change = |changes| org.admin.patch(&format!("/admin/organizations/{}", second.id), changes);
    change(json!({"time_zone": "Asia/Tokyo"})).invalid("time_zone");
    for changes in [json!({"name": "Acme"}), json!({"rate_limit_per_minute": 1}), json!({})] {
        change(changes).is(200);
    }
    second.bind(1).authorized();
    second.bind(1).refused(429, "rate_limited");
    let changes = second.events("organization.updated");
    assert_eq!((changes.len(), &changes[0]["actor"]["role"]), (2, &json!("admin")));

    org.server.end(Signal::KILL);
    let second = second.at(Server::start(&["serve", "--db", &db]));
    assert_eq!(settings(&second), json!(["Acme", "UTC", 1]));
}
