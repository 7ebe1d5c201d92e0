//! New keys and secrets take the place of old ones.

use rustix::process::Signal;

use super::*;

fn rotate(org: &Org, times: Value) -> String {
    org.admin.post("/admin/signing-key/rotate", times).is(200).str("kid")
}

#[test]
fn a_signing_key_is_published_before_it_signs_and_for_a_while_after() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &[]);
    let signer = |bound: &Answer| bound.str("proof").split_once('.').unwrap().0.to_owned();
    let old = proven(&org);
    let coming = rotate(&org, json!({}));
    assert!(column(&org.agent.get("/.well-known/jwks.json")["keys"], "kid").contains(&coming));
    assert_eq!(signer(&proven(&org)), signer(&old));

    rotate(&org, json!({"delay_seconds": 0}));
    org.server.end(Signal::KILL);
    let org = org.at(serve(&db));
    let new = proven(&org);
    assert!(signer(&new) != signer(&old) && verifies(&org, &old) && verifies(&org, &new));

    rotate(&org, json!({"delay_seconds": 0, "overlap_seconds": 0}));
    assert!(!verifies(&org, &old) && !verifies(&org, &new) && verifies(&org, &proven(&org)));
}

#[test]
fn a_webhook_is_signed_with_both_secrets_until_the_overlap_ends() {
    let (org, receiver) = (sandbox(), Receiver::start());
    let wanted = json!({"url": receiver.url, "types": ["authorization.decided"]});
    let webhook = org.owner.post("/api/v1/webhooks", wanted).is(201);
    let path = format!("/api/v1/webhooks/{}/rotate-secret", webhook.str("webhook_id"));
    let rotated = org.owner.post(&path, json!({"overlap_seconds": 60})).is(200);
    let secrets = [&webhook, &rotated].map(|answer| answer.str("secret"));
    for signed in [[true, true], [false, true]] {
        org.bind(1).authorized();
        let delivery = receiver.next();
        assert_eq!(secrets.each_ref().map(|secret| delivery.is_signed_with(secret)), signed);
        delivery.answer("200 OK");
        org.advance(60);
    }
    assert!(!org.owner.get("/api/v1/events").text.contains(&secrets[1]));
}

#[test]
fn a_restore_brings_back_no_key_that_was_replaced() {
    let folder = Folder::new();
    let (db, ready) = folder.init();
    let (org, backup) = (Org::new(serve(&db), &ready), folder.file("backup.db"));
    let (old_proof, old_key) = (proven(&org), ready["keys"]["metrics"].as_str().unwrap());
    org.admin.holding(old_key).get("/metrics").is(200);
    run(&["backup", "--db", &db, &backup]).exits(0);
    rotate(&org, json!({"delay_seconds": 0, "overlap_seconds": 0}));
    let new_key = org.admin.post("/admin/metrics-key", json!({})).is(201).str("api_key");
    org.server.end(Signal::TERM);

    run(&["restore", &backup, "--db", &db]).exits(0);
    let org = org.at(serve(&db));
    assert!(!verifies(&org, &old_proof));
    assert_eq!(
        [old_key, &new_key].map(|key| org.admin.holding(key).get("/metrics").status),
        [401, 200]
    );
}
