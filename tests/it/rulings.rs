//! What the owner can do to a purchase: approve, reject, answer and reconcile.

use crate::support::*;

#[test]
fn an_approval_starts_the_ttl_and_the_replay_shows_the_first_answer() {
    let org = sandbox();
    let agent = org.agent.fresh();
    let pending = agent.post(AUTHORIZE, purchase(60_000));
    org.advance(3600);
    let approved = org.rule("approve", &pending).authorized();
    assert_eq!((approved.id(), approved.seconds("created_at", "expires_at")), (pending.id(), 4500));
    let replay = agent.post(AUTHORIZE, purchase(60_000));
    assert_eq!(
        (replay.header("authorization-status"), replay.str("status")),
        (Some("active"), "pending_approval".into())
    );
    org.rule("reject", &pending).refused(409, "authorization_not_pending");
}

#[test]
fn an_approval_waives_no_hard_limit() {
    let org = sandbox();
    let pending = org.bind(60_000);
    org.set_policy(json!({"blocked_merchants": ["Amazon"]}));
    org.rule("approve", &pending).decided("DENIED", &["merchant_blocked"]);
    assert_eq!(org.usage(), (0, 0));
}

#[test]
fn a_rejection_carries_its_reason_and_what_waits_lapses_after_a_day() {
    let org = sandbox();
    let [rejected, forgotten] = [org.bind(60_000), org.bind(70_000)];
    let denied = org.owner.post(&rejected.path("/reject"), json!({"reason": "Not now"}));
    assert_eq!(
        denied.decided("DENIED", &["rejected_by_owner"])["reasons"][0]["message"],
        "Not now"
    );
    org.advance(86_400);
    assert_eq!(org.status_of(&forgotten), "expired");
    org.rule("approve", &forgotten).refused(409, "authorization_not_pending");
}

#[test]
fn an_answer_is_used_once_by_that_agents_same_request_within_a_day() {
    let policy = json!({"required_terms": ["attributes.project"]});
    let org = sandbox_with(policy.clone());
    let answer =
        |asked: &Answer, terms| org.owner.post(&asked.path("/answer"), json!({"terms": terms}));
    let (asked, project) = (org.bind(5), json!({"attributes": {"project": "x"}}));
    answer(&asked, with(project.clone(), json!({"amount_minor": 9}))).invalid("terms.amount_minor");
    assert_eq!(answer(&asked, project.clone())["status"], "answered");
    org.bind(6).decided("NEEDS_INFORMATION", &[]);
    org.hire(policy).bind(5).decided("NEEDS_INFORMATION", &[]);
    assert_eq!(org.bind(5).authorized()["attributes"]["project"], "x");
    answer(&org.bind(5).decided("NEEDS_INFORMATION", &[]), project).is(200);
    org.advance(86_400);
    org.bind(5).decided("NEEDS_INFORMATION", &[]);
}

#[test]
fn reconciling_moves_the_budgets_even_past_their_limits_and_nothing_else() {
    let org = sandbox_with(json!({"limits": [{"period": "day", "amount_minor": 100}]}));
    let reconcile = |bound: &Answer, amount| {
        org.owner.post(&bound.path("/reconcile"), json!({"amount_minor": amount}))
    };
    let bound = org.bind(50);
    reconcile(&bound, 1).refused(409, "authorization_not_settled");
    let consumed = org.succeed(&bound);
    let reconciled = reconcile(&bound, 150).is(200);
    assert_eq!(
        (&reconciled["status"], &reconciled["outcome"]),
        (&consumed["status"], &consumed["outcome"])
    );
    org.bind(1).decided("DENIED", &["limit_exceeded"]);
    reconcile(&bound, 0).is(200);
    org.bind(100).authorized();
}

#[test]
fn a_poll_waits_for_the_ruling_or_for_its_time() {
    let org = sandbox();
    let pending = org.bind(60_000);
    assert_eq!(org.agent.get(&pending.path("?wait=1"))["status"], "pending_approval");
    org.agent.get(&pending.path("?wait=61")).invalid("wait");
    let answers = at_once(2, |n| match n {
        0 => org.agent.get(&pending.path("?wait=60")),
        _ => {
            eventually(|| {
                (org.owner.get("/_sandbox/requests").column("result")[0] == "null").then_some(())
            });
            org.rule("approve", &pending)
        }
    });
    assert_eq!(answers[0].json, answers[1].json);
}

#[test]
fn an_agent_cannot_take_a_key_from_the_owner() {
    let org = sandbox();
    let pending = org.agent.key("approve-1").post(AUTHORIZE, purchase(60_000));
    let approve = || org.owner.key("approve-1").post(&pending.path("/approve"), json!({}));
    assert_eq!(approve().authorized().json.get("idempotent_replay"), None);
    assert_eq!(approve()["idempotent_replay"], true);
    let revoke = format!("/api/v1/agents/{}/revoke", org.agent_id);
    org.owner.key("approve-1").post(&revoke, json!({})).refused(409, "idempotency_key_reuse");

    let held = || org.agent.key("revoke-1").post(AUTHORIZE, purchase(5));
    let revoking = || drop(org.owner.key("revoke-1").post(&revoke, json!({})).is(200));
    org.while_in_flight(held, revoking).refused(401, "unauthorized");
}
