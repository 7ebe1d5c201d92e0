//! Approvals by several people, and the record of who ruled and why.

use super::*;

fn needing_two() -> (Org, Client, Client) {
    let org = sandbox_with(json!({"approvals_required": 2}));
    let approvers = (org.staff("approver", "Finance"), org.staff("approver", "Legal"));
    (org, approvers.0, approvers.1)
}

#[test]
fn a_purchase_waits_for_two_names_and_then_shows_them_and_why_it_was_held() {
    let (org, finance, legal) = needing_two();
    let pending = org.agent.key("order-1001").post(AUTHORIZE, purchase(60_000));
    let first = finance.post(&pending.path("/approve"), json!({"note": "Planned"})).is(200);
    assert_eq!((first.str("status"), org.usage()), ("pending_approval".into(), (0, 0)));
    for same_person in [finance, org.staff("approver", " FINANCE"), org.staff("owner", "finance")] {
        approve(&same_person, &pending).refused(409, "already_approved");
    }
    org.advance(60);
    approve(&legal, &pending).authorized();

    let shown = org.agent.get(&pending.path(""));
    let rulings = shown["rulings"].as_array().unwrap().iter();
    let told = rulings.map(|ruling| {
        json!([ruling["action"], ruling["actor"]["name"], ruling["note"], ruling["at"]])
    });
    assert_eq!(
        Value::from_iter(told),
        json!([
            ["approve", "Finance", "Planned", "2100-01-13T12:00:00.000Z"],
            ["approve", "Legal", null, "2100-01-13T12:01:00.000Z"],
        ])
    );
    assert_eq!(shown["held_reasons"], pending["reasons"]);
    assert_eq!((shown.str("idempotency_key"), org.usage()), ("order-1001".into(), (60_000, 0)));
    assert_eq!(org.events("authorization.partly_approved").len(), 1);
}

#[test]
fn an_approvers_key_needs_a_name_and_owners_keys_with_none_count_as_one_person() {
    let (org, ..) = needing_two();
    let issue = |role| org.owner.post("/api/v1/credentials", json!({"role": role}));
    issue("approver").invalid("name");
    let (unnamed, pending) = (org.owner.holding(&issue("owner").str("api_key")), org.bind(60_000));
    approve(&org.owner, &pending).is(200);
    approve(&unnamed, &pending).refused(409, "already_approved");
}

#[test]
fn an_approval_stops_counting_when_its_key_is_revoked_unless_the_purchase_is_decided() {
    let (org, finance, legal) = needing_two();
    let [decided, waiting] = [(); 2].map(|()| org.bind(60_000));
    for (approver, pending) in [(&finance, &decided), (&legal, &decided), (&finance, &waiting)] {
        approve(approver, pending).is(200);
    }
    let key = &finance.get("/api/v1/organization")["caller"]["credential_id"];
    org.owner.send("DELETE", &format!("/api/v1/credentials/{}", key.as_str().unwrap()), "").is(200);

    let rulings = |of: &Answer| org.owner.get(&of.path(""))["rulings"].as_array().unwrap().len();
    assert_eq!([rulings(&decided), rulings(&waiting)], [2, 0]);
    assert_eq!(approve(&legal, &waiting)["status"], "pending_approval");
    approve(&org.staff("approver", "Finance"), &waiting).authorized();
}

#[test]
fn a_rejection_names_who_rejected() {
    let (org, finance, legal) = needing_two();
    let pending = org.bind(60_000);
    let reason = &legal.post(&pending.path("/reject"), json!({}))["reasons"][0];
    assert_eq!(reason["message"], r#"It was rejected by the approver "Legal"."#);
    assert_eq!(reason["rejected_by"]["name"], "Legal");
    assert!(approve(&finance, &pending).is(409).message().contains("Legal"));
}

#[test]
fn a_second_approver_never_gets_the_first_ones_answer_as_a_replay() {
    let (org, finance, legal) = needing_two();
    let pending = org.bind(60_000);
    approve(&finance.key("approve-1"), &pending).is(200);
    assert_eq!(approve(&finance.key("approve-1"), &pending)["idempotent_replay"], true);
    approve(&legal.key("approve-1"), &pending).refused(409, "idempotency_key_reuse");
}

#[test]
fn one_rejection_ends_it_whoever_has_approved() {
    let (org, finance, legal) = needing_two();
    let pending = org.bind(60_000);
    approve(&finance, &pending).is(200);
    let rejected = legal.post(&pending.path("/reject"), json!({"reason": "No contract"}));
    let rejected = rejected.decided("DENIED", &["rejected_by_owner"]);
    assert_eq!(column(&rejected["rulings"], "action"), ["approve", "reject"]);
    approve(&org.owner, &pending).refused(409, "authorization_not_pending");
}

#[test]
fn a_delegate_needs_as_many_approvals_as_the_agent_above_it() {
    let (org, finance, legal) = needing_two();
    let delegate = org.hire(json!({}));
    let bounds = json!({"agent_id": delegate.agent_id, "amount_minor": 90_000});
    let term = json!({"delegated_authority_id": make(&org.agent, "delegation", bounds)});
    let pending = delegate.bind_with(60_000, term);
    assert_eq!(approve(&finance, &pending)["status"], "pending_approval");
    approve(&legal, &pending).authorized();
}

#[test]
fn the_policy_says_how_long_an_approval_is_waited_for() {
    let org = sandbox_with(json!({"approval_wait_seconds": 30 * DAY}));
    let [approved, forgotten] = [(); 2].map(|()| org.bind(60_000));
    org.advance(30 * DAY - 1);
    org.rule("approve", &approved).authorized();
    org.advance(1);
    assert_eq!(org.status_of(&forgotten), "expired");
    for (member, too_much) in [("approval_wait_seconds", 30 * DAY + 1), ("approvals_required", 11)]
    {
        org.change_policy(json!({member: too_much})).invalid(member);
        org.change_policy(json!({member: 0})).invalid(member);
    }
}

#[test]
fn an_approver_can_reject_or_answer_a_question_and_the_answer_stays_readable() {
    let (org, finance, _) = needing_two();
    let [rejected, answered] =
        [1, 2].map(|amount| org.bind_with(amount, json!({"merchant": null})));
    finance.post(&rejected.path("/reject"), json!({})).decided("DENIED", &["rejected_by_owner"]);
    let terms = json!({"merchant": "Dell"});
    finance.post(&rejected.path("/answer"), json!({"terms": terms})).is(409);
    finance.post(&answered.path("/answer"), json!({"terms": terms})).is(200);
    org.bind_with(2, json!({"merchant": null})).authorized();
    let shown = org.owner.get(&answered.path(""));
    assert_eq!(
        (&shown["answer"], &shown["rulings"][0]["actor"]["name"]),
        (&terms, &json!("Finance"))
    );
}

#[test]
fn an_authorization_keeps_its_approval_and_its_last_ten_reconciliations() {
    let org = sandbox();
    let paid = org.succeed(&org.rule("approve", &org.bind(60_000)));
    for n in 1..=12 {
        let correction = json!({"amount_minor": n, "note": format!("Invoice {n}")});
        org.owner.post(&paid.path("/reconcile"), correction).is(200);
    }
    let notes = column(&org.owner.get(&paid.path(""))["rulings"], "note");
    assert_eq!((notes.len(), &notes[..2]), (11, &["null", "Invoice 3"].map(String::from)[..]));
}
