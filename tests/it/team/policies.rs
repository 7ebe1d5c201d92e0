//! Changing a part of a policy, and pausing an agent.

use super::*;

#[test]
fn patch_changes_only_the_members_that_it_is_given() {
    let org = sandbox_with(json!({"blocked_merchants": ["Dell"], "max_amount_minor": 700}));
    let before = org.owner.get(&org.agent_path(""))["policy"].clone();
    let changes = json!({"approvals_required": 2, "max_amount_minor": null});
    assert_eq!(org.change_policy(changes.clone()).is(200)["policy"], with(before, changes));
    org.change_policy(json!({"max_ammount_minor": 1})).invalid("max_ammount_minor");
    assert_eq!(org.owner.get(&org.agent_path(""))["policy_version"], 2);
}

#[test]
fn a_put_with_no_body_resets_no_rule() {
    let org = sandbox_with(json!({"max_amount_minor": 700}));
    for blank in ["", " \r\n", "\u{feff}"] {
        org.owner.send("PUT", &org.agent_path("/policy"), blank).refused(422, "invalid_request");
    }
    org.bind(701).decided("DENIED", &["amount_above_maximum"]);
}

#[test]
fn if_match_refuses_a_change_to_a_policy_that_has_changed_since() {
    let org = sandbox();
    let version = || org.owner.get(&org.agent_path("")).header("etag").unwrap().to_owned();
    for method in ["PUT", "PATCH"] {
        let send = |tag: &str| {
            org.owner.header("if-match", tag).send(method, &org.agent_path("/policy"), "{}")
        };
        let read = version();
        let changed = send(&read).is(200);
        for stale in [&read, "nonsense"] {
            let refusal = send(stale).refused(412, "policy_changed");
            assert_eq!(refusal["error"]["details"]["policy_version"], changed["policy_version"]);
        }
        assert_eq!(changed.header("etag"), Some(&*version()));
        send(&format!("\"0\", W/{}", version())).is(200);
        send("*").is(200);
    }
}

#[test]
fn a_retried_change_replays_although_its_own_first_try_changed_the_version() {
    let org = sandbox();
    let owner = org.owner.fresh().header("if-match", "\"1\"");
    let [_, retry] = [(); 2].map(|()| owner.patch(&org.agent_path("/policy"), json!({})).is(200));
    assert_eq!((&retry["idempotent_replay"], &retry["policy_version"]), (&json!(true), &json!(2)));
}

#[test]
fn a_paused_agent_and_its_delegates_are_denied_and_it_can_still_report() {
    let org = sandbox();
    let delegate = org.hire(json!({}));
    let delegation = make(&org.agent, "delegation", json!({"agent_id": delegate.agent_id}));
    let delegated = || delegate.bind_with(5, json!({"delegated_authority_id": delegation}));
    let (paid, pending) = (org.bind(100), org.bind(60_000));
    let unpaid = org.bind_with(500, json!({"merchant": null, "service_id": "svc_demo"}));
    for _ in 0..2 {
        org.owner.post(&org.agent_path("/pause"), json!({})).is(200);
    }

    for refused in [org.bind(5), delegated(), org.rule("approve", &pending)] {
        refused.decided("DENIED", &["agent_paused"]);
    }
    let execution = json!({"authorization_id": unpaid.id()});
    let execute = || org.agent.fresh().post("/agent/transactions", execution.clone());
    execute().refused(409, "agent_paused");
    org.succeed(&paid).is(200);
    let usage = org.agent.get("/api/v1/usage");
    assert_eq!((&usage["paused"], &usage["available_minor"]), (&json!(true), &json!(0)));
    delegate.bind(5).authorized();

    org.owner.post(&org.agent_path("/resume"), json!({})).is(200);
    org.bind(5).authorized();
    delegated().authorized();
    assert_eq!(execute()["status"], "consumed");
    assert_eq!(["agent.paused", "agent.resumed"].map(|kind| org.events(kind).len()), [1, 1]);
}
