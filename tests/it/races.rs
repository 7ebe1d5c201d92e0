//! Requests that arrive together.

use std::collections::HashSet;

use crate::support::*;

fn limit_of_1000() -> Org {
    sandbox_with(
        json!({"limits": [{"period": "day", "amount_minor": 1000}], "approval_above_minor": 500}),
    )
}

fn count(answers: &[Answer], member: &str, value: &str) -> usize {
    answers.iter().filter(|answer| answer[member] == value).count()
}

#[test]
fn fifty_requests_on_one_key_bind_once_and_then_all_replay() {
    let org = sandbox();
    let agent = org.agent.fresh();
    let answers = at_once(50, |_| agent.post(AUTHORIZE, purchase(100)));
    let (bound, told): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 200);
    assert!(told.iter().all(|answer| answer.code() == "idempotent_request_in_progress"));
    assert_eq!(bound.iter().filter(|answer| answer["idempotent_replay"].is_null()).count(), 1);
    let replays = at_once(50, |_| agent.post(AUTHORIZE, purchase(100)).id());
    assert_eq!(HashSet::<_>::from_iter(replays), HashSet::from([bound[0].id()]));
    assert_eq!(org.usage(), (100, 0));
}

#[test]
fn sixty_four_requests_of_100_against_a_limit_of_1000_authorize_ten() {
    let org = limit_of_1000();
    let answers = at_once(64, |_| org.bind(100));
    assert_eq!(
        (count(&answers, "status", "active"), count(&answers, "status", "denied")),
        (10, 54)
    );
    assert_eq!(org.usage(), (1000, 0));
}

#[test]
fn parallel_outcomes_record_one() {
    let org = sandbox();
    let bound = org.bind(100);
    let answers = at_once(32, |_| org.succeed(&bound));
    assert_eq!(
        answers.iter().filter(|answer| answer.code() == "outcome_already_recorded").count(),
        31
    );
    assert_eq!(org.usage(), (0, 100));
}

#[test]
fn parallel_placements_of_one_quote_or_reference_make_one_order() {
    let org = sandbox();
    let quote = org.merchant.post(QUOTES, json!({})).str("quoteId");
    for placement in [json!({"quoteId": quote}), json!({"externalRef": "r"})] {
        let answers = at_once(32, |_| org.merchant.fresh().post(ORDERS, placement.clone()));
        assert_eq!(answers.iter().filter(|answer| answer.status == 201).count(), 1);
        assert_eq!(count(&answers, "orderId", &answers[0].str("orderId")), 32);
    }
    assert_eq!(org.merchant.get(ORDERS).count(), 2);
}

#[test]
fn three_delegates_cannot_overspend_their_parent() {
    let org = sandbox();
    let budget = |to: &Org| json!({"name": "d", "amount_minor": 1000, "agent_id": to.agent_id});
    let parent = org.owner.post("/api/v1/delegations", budget(&org)).str("delegated_authority_id");
    let delegates = [(); 3].map(|()| {
        let delegate = org.hire(json!({}));
        let made = org
            .agent
            .post("/api/v1/delegations", with(budget(&delegate), json!({"parent_id": parent})));
        (delegate, json!({"delegated_authority_id": made.str("delegated_authority_id")}))
    });
    let answers = at_once(30, |n| delegates[n % 3].0.bind_with(100, delegates[n % 3].1.clone()));
    assert_eq!(count(&answers, "status", "active"), 10);
    assert_eq!(org.owner.get(&format!("/api/v1/delegations/{parent}"))["remaining_minor"], 0);
}

#[test]
fn two_approvals_cannot_both_take_the_last_of_a_limit() {
    let org = limit_of_1000();
    let pending = [org.bind(600), org.bind(600)];
    let rulings = at_once(2, |n| org.rule("approve", &pending[n]).is(200));
    assert_eq!((count(&rulings, "status", "active"), count(&rulings, "status", "denied")), (1, 1));
    assert_eq!(org.usage(), (600, 0));
}

#[test]
fn approve_against_reject_has_one_winner() {
    let org = sandbox();
    for _ in 0..10 {
        let pending = org.bind(60_000);
        let mut rulings = at_once(2, |n| org.rule(["approve", "reject"][n], &pending));
        rulings.sort_by_key(|ruling| ruling.status);
        assert_eq!((rulings[0].status, rulings[1].code()), (200, "authorization_not_pending"));
        assert_eq!(org.status_of(&pending), rulings[0].str("status"));
    }
}

#[test]
fn sixteen_organizations_run_faults_clocks_and_resets_without_touching_each_other() {
    let any = sandbox();
    at_once(16, |n| {
        let (org, amount) = (any.another(json!({})), n as i64 + 1);
        for _ in 0..3 {
            let agent = org.agent.key("order-1001");
            org.arm("after_commit", ["close", "reset", "cut"][n % 3]);
            agent.try_post(AUTHORIZE, &purchase(amount)).unwrap_err();
            assert_eq!(agent.post(AUTHORIZE, purchase(amount))["idempotent_replay"], true);
            org.advance(if n % 2 == 0 { 900 } else { 1 });
            assert_eq!(org.usage(), (if n % 2 == 0 { 0 } else { amount }, 0));
            assert_eq!(org.owner.get("/_sandbox/requests").count(), 2);
            assert_eq!(org.owner.get("/_sandbox/verdict")["verdict"], "pass");
            org.owner.post("/_sandbox/reset", json!({})).is(200);
        }
    });
}

#[test]
fn a_write_that_is_queued_behind_its_callers_revocation_is_refused() {
    for revokes_the_agent in [true, false] {
        let folder = Folder::new();
        let (db, org) = served(&folder, &[]);
        let delegate = org.hire(json!({})).agent_id;
        let credential = org.owner.get("/api/v1/credentials")["data"][2]["credential_id"].clone();
        let revocation = match revokes_the_agent {
            true => format!("POST /api/v1/agents/{}/revoke", org.agent_id),
            false => format!("DELETE /api/v1/credentials/{}", credential.as_str().unwrap()),
        };
        let wait_for_queue = |depth: usize| {
            let line = format!("semel_queue_depth {depth}\n");
            eventually(|| org.admin.get("/metrics").text.contains(&line).then_some(()));
        };
        // While another process holds the write lock, both wait, and so they share a batch.
        let other = rusqlite::Connection::open(&db).unwrap();
        other.execute_batch("BEGIN IMMEDIATE").unwrap();
        let revoking = org.owner.open(&revocation, "");
        wait_for_queue(1);
        let delegation = json!({"name": "All", "amount_minor": 5000, "agent_id": delegate});
        let delegating = org.agent.open("POST /api/v1/delegations", &delegation.to_string());
        wait_for_queue(2);
        drop(other);
        let answers = [revoking, delegating].map(|sent| std::io::read_to_string(sent).unwrap());
        assert_eq!(answers.each_ref().map(|answer| &answer[9..12]), ["200", "401"], "{answers:?}");
        assert_eq!(org.owner.get("/api/v1/delegations").count(), 0);
    }
}
