//! Money that was paid, or may have been, counts: past a limit, after an expiry or a revocation,
//! and behind a proof.

use crate::support::*;

fn limited_to(amount_minor: i64, more: Value) -> Org {
    sandbox_with(with(json!({"limits": [{"period": "total", "amount_minor": amount_minor}]}), more))
}

fn holding(amount_minor: i64) -> Org {
    limited_to(amount_minor, json!({"on_expiry": "hold"}))
}

fn story(org: &Org, of: &Answer) -> Vec<String> {
    let types = org.owner.get(&format!("/api/v1/events?subject={}", of.id())).column("type");
    types.iter().map(|kind| kind.replace("authorization.", "")).collect()
}

fn unreported(org: &Org) -> Vec<String> {
    org.owner.get("/api/v1/authorizations?unreported=true").is(200).column("amount_minor")
}

/// A delegate of the organization's agent, with the term that joins a new delegation, and the path
/// that revokes it.
fn delegated(org: &Org, delegate: &Org, bounds: Value) -> (Value, String) {
    let bounds =
        with(json!({"name": "d", "amount_minor": 500, "agent_id": delegate.agent_id}), bounds);
    let id = org.agent.post("/api/v1/delegations", bounds).is(201).str("delegated_authority_id");
    (json!({"delegated_authority_id": id}), format!("/api/v1/delegations/{id}/revoke"))
}

#[test]
fn a_payment_above_its_authorization_counts_in_full_even_past_the_limit() {
    let org = limited_to(100, json!({}));
    let with_tax = json!({"status": "succeeded", "amount_minor": 55});
    let [first, second] = [(); 2].map(|()| org.bind(40).authorized());
    let paid = org.report(&first, with_tax.clone()).is(200);
    assert_eq!([&paid["spent_minor"], &paid["overspent_minor"]], [55, 15]);
    org.advance(900);
    org.report(&second, with(with_tax, json!({"late": true}))).is(200);
    assert_eq!(org.usage(), (0, 110));
    org.bind(1).decided("DENIED", &["limit_exceeded"]);

    assert_eq!(story(&org, &first), ["decided", "consumed", "overspent"]);
    assert_eq!(org.owner.get("/api/v1/signals").column("kind"), ["overspent"; 2]);
    assert_eq!(org.spending("").column("amount_minor"), ["55"; 2]);
    let verdict = org.owner.get("/_sandbox/verdict");
    assert_eq!(verdict["verdict"], "fail");
    assert_eq!(column(&verdict["findings"], "code"), ["overspent"; 2]);
}

#[test]
fn a_payment_under_a_delegation_that_was_revoked_since_counts_in_its_envelope() {
    let org = sandbox();
    let delegate = org.hire(json!({}));
    let envelope = org.owner.post("/api/v1/envelopes", json!({"name": "e", "amount_minor": 500}));
    let inside = json!({"parent_id": envelope["envelope_id"]});
    let (term, revoke) = delegated(&org, &delegate, inside.clone());
    let paid = delegate.bind_with(500, term).authorized();
    org.agent.post(&revoke, json!({})).is(200);
    assert_eq!(unreported(&org), ["500"]);
    delegate.report(&paid, json!({"status": "succeeded", "late": true})).is(200);

    assert_eq!((org.usage(), unreported(&org)), ((0, 500), vec![]));
    let (again, _) = delegated(&org, &delegate, inside);
    delegate.bind_with(1, again).decided("DENIED", &["limit_exceeded"]);
}

#[test]
fn a_new_policy_holds_under_serve_and_releases_in_a_sandbox() {
    let folder = Folder::new();
    for (org, expected) in [(served(&folder, &[]).1, "hold"), (sandbox(), "release")] {
        for org in [org.clone(), org.hire(json!({})), org.another(json!({}))] {
            let agent = org.owner.get(&format!("/api/v1/agents/{}", org.agent_id));
            assert_eq!(agent["policy"]["on_expiry"], expected);
        }
        assert_eq!(org.set_policy(json!({}))["policy"]["on_expiry"], expected);
    }
}

#[test]
fn held_money_counts_after_its_expiry_until_someone_says_what_became_of_it() {
    let org = holding(15);
    let [paid, unpaid, settled, freed] = [1, 2, 4, 8].map(|amount| org.bind(amount).authorized());
    org.advance(400 * 86_400);
    org.bind(1).decided("DENIED", &["limit_exceeded"]);
    let shown = org.agent.get(&freed.path(""));
    assert_eq!(json!([shown["status"], shown["reserved_minor"]]), json!(["expired", 8]));
    assert_eq!(unreported(&org), ["8", "4", "2", "1"]);

    assert_eq!(org.succeed(&paid).is(200)["outcome"]["late"], true);
    assert_eq!(org.usage(), (14, 1));
    for _ in 0..2 {
        assert_eq!(org.agent.post(&unpaid.path("/cancel"), json!({}))["status"], "expired");
    }
    assert_eq!(story(&org, &unpaid), ["decided", "expired", "cancelled_late"]);
    org.owner.post(&settled.path("/reconcile"), json!({"amount_minor": 3})).is(200);
    assert_eq!(org.usage(), (8, 4));
    // The owner frees the money, which says nothing of whether the agent paid.
    org.rule("cancel", &freed).is(200);
    assert_eq!((org.usage(), unreported(&org)), ((0, 4), vec!["8".into()]));
    org.succeed(&freed).is(200);
    assert_eq!(org.usage(), (0, 12));
}

#[test]
fn a_revocation_frees_no_money_that_any_policy_above_the_purchase_holds() {
    let org = holding(500);
    let delegate = org.hire(json!({"on_expiry": "release"}));
    let (term, revoke) = delegated(&org, &delegate, json!({}));
    let [paid, unknown] = [200, 300].map(|amount| delegate.bind_with(amount, term.clone()));
    org.agent.post(&revoke, json!({})).is(200);
    org.advance(900);
    assert_eq!((org.status_of(&paid), org.usage()), ("cancelled".into(), (500, 0)));
    org.bind(1).decided("DENIED", &["limit_exceeded"]);
    delegate.succeed(&paid).is(200);

    org.owner.post(&format!("/api/v1/agents/{}/revoke", delegate.agent_id), json!({})).is(200);
    assert_eq!(org.usage(), (300, 200));
    org.owner.post(&unknown.path("/reconcile"), json!({"amount_minor": 0})).is(200);
    assert_eq!(org.usage(), (0, 200));
}

#[test]
fn money_behind_a_proof_counts_until_the_proof_expires_however_its_authorization_ends() {
    let endings: [fn(&Org, &Answer) -> Answer; 5] = [
        |org, bound| org.agent.post(&bound.path("/cancel"), json!({})),
        |org, bound| org.rule("cancel", bound),
        |org, bound| org.report(bound, json!({"status": "failed"})),
        |org, bound| org.report(bound, json!({"status": "succeeded", "amount_minor": 1})),
        |org, bound| {
            org.owner.post(&format!("/api/v1/tasks/{}/revoke", bound.str("task_id")), json!({}))
        },
    ];
    for end in endings {
        let org = limited_to(100, json!({}));
        let task = org.agent.post("/api/v1/tasks", json!({"name": "t", "amount_minor": 100}));
        let terms = json!({"proof_audience": "shop", "task_id": task["task_id"]});
        end(&org, &org.bind_with(100, terms).authorized()).is(200);
        org.advance(899);
        org.bind(1).decided("DENIED", &["limit_exceeded"]);
        org.advance(1);
        org.bind(99).authorized();
    }
}

#[test]
fn a_write_that_moves_money_refuses_a_field_that_it_does_not_know_and_names_the_nearest() {
    let org = sandbox();
    let (open, paid) = (org.bind(1999), org.succeed(&org.bind(100)));
    let executed = json!({"amount_minor": 5, "merchant": "Acme", "amount": 5});
    for (client, path, body) in [
        (&org.agent, open.path("/outcome"), json!({"status": "succeeded", "amount": 1500})),
        (&org.agent, "/api/v1/agent/transactions".into(), executed),
        (&org.owner, paid.path("/refunds"), json!({"amount": 50})),
        (&org.owner, paid.path("/reconcile"), json!({"amount": 50})),
    ] {
        let refusal = client.fresh().post(&path, body).invalid("amount");
        assert!(refusal.message().contains("The nearest is amount_minor"), "{}", refusal.text);
    }
    org.agent.post(&open.path("/cancel"), json!({"amount_minor": 5})).invalid("amount_minor");
    let misspelt = org.bind_with(5, json!({"envelop_id": "env_1"})).invalid("envelop_id");
    assert_eq!(misspelt["error"]["details"]["nearest"], "envelope_id");
    assert_eq!(org.usage(), (1999, 100));
    assert_eq!(org.bind_with(5, json!({"trace": 1})).authorized()["ignored_fields"][0], "trace");
}

#[test]
fn under_serve_no_merchants_name_makes_an_execution_decline() {
    let folder = Folder::new();
    let (_, org) = served(&folder, &[]);
    let sale = json!({"amount_minor": 9, "merchant": "Declining Merchant"});
    let executed = org.agent.fresh().post("/api/v1/agent/transactions", sale);
    assert_eq!((&executed["transaction"]["status"], org.usage()), (&json!("succeeded"), (0, 9)));
}
