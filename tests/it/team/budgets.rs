//! The envelope that a policy names, changes to budgets, and what is really left in them.

use super::*;

/// An agent whose policy names an envelope of 1000, and the envelope's id.
fn in_envelope(bounds: Value) -> (Org, String) {
    let org = sandbox();
    let envelope = org.envelope(1000, bounds);
    org.change_policy(json!({"envelope_id": envelope})).is(200);
    (org, envelope)
}

#[test]
fn every_binding_counts_once_in_the_policys_envelope_whatever_the_agent_sends() {
    let (org, envelope) = in_envelope(json!({"agent_ids": []}));
    let (other, delegate) = (org.envelope(9000, json!({})), org.hire(json!({})));
    let task = make(&org.agent, "task", json!({}));
    let delegation = make(&org.agent, "delegation", json!({"agent_id": delegate.agent_id}));
    let ways = [
        (&org, json!({})),
        (&org, json!({"envelope_id": envelope})),
        (&org, json!({"envelope_id": other})),
        (&org, json!({"task_id": task})),
        (&delegate, json!({"delegated_authority_id": delegation})),
    ];
    for (buyer, terms) in &ways {
        buyer.bind_with(200, terms.clone()).authorized();
    }
    assert_eq!(org.agent.get(&budget_path(&envelope))["reserved_minor"], 1000);
    for (buyer, terms) in ways {
        let denied = buyer.bind_with(1, terms).decided("DENIED", &["limit_exceeded"]);
        assert_eq!(denied["reasons"][0]["budget"], envelope);
    }
}

#[test]
fn an_approval_counts_in_the_envelope_that_the_policy_names_by_then() {
    let org = sandbox();
    let [before, after] = [(); 2].map(|()| org.envelope(90_000, json!({})));
    org.change_policy(json!({"envelope_id": before})).is(200);
    let pending = org.bind(60_000);
    org.change_policy(json!({"envelope_id": after})).is(200);
    org.succeed(&org.rule("approve", &pending).authorized()).is(200);
    for (envelope, spent_minor, listed) in [(before, 0, 0), (after, 60_000, 1)] {
        assert_eq!(org.budget(&envelope)["spent_minor"], spent_minor);
        let found = org.owner.get(&format!("/api/v1/authorizations?envelope_id={envelope}"));
        assert_eq!(found.count(), listed);
    }
}

#[test]
fn a_policy_takes_only_a_usable_envelope_and_a_revoked_one_frees_no_agent() {
    let (org, envelope) = in_envelope(json!({}));
    let name = |id: &str| org.hire(json!({})).change_policy(json!({"envelope_id": id}));
    name(&org.envelope(1, json!({"currency": "NOK"}))).invalid("envelope_id");
    name(&make(&org.owner, "task", json!({}))).invalid("envelope_id");
    name(&org.another(json!({})).envelope(1, json!({}))).refused(404, "not_found");
    org.owner.post(&format!("{}/revoke", budget_path(&envelope)), json!({})).is(200);
    name(&envelope).refused(409, "grant_inactive");
    org.bind(1).decided("DENIED", &["grant_inactive"]);
}

#[test]
fn a_reset_empties_the_policys_envelope_and_keeps_it() {
    let (org, envelope) = in_envelope(json!({}));
    org.envelope(5, json!({}));
    org.spend(1000, json!({}));
    org.owner.post("/_sandbox/reset", json!({})).is(200);
    assert_eq!(org.owner.get("/api/v1/envelopes").column("envelope_id"), [envelope]);
    org.bind(1000).authorized();
}

#[test]
fn patch_changes_the_bounds_of_each_kind_and_keeps_its_totals() {
    let org = sandbox();
    for (kind, term, id) in [
        ("envelope", "envelope_id", org.envelope(1000, json!({}))),
        ("task", "task_id", make(&org.owner, "task", json!({}))),
        (
            "delegation",
            "delegated_authority_id",
            make(&org.owner, "delegation", json!({"agent_id": org.agent_id})),
        ),
    ] {
        let change = |changes| org.owner.patch(&budget_path(&id), changes);
        let bind = || org.bind_with(500, json!({term: id}));
        org.spend(1000, json!({term: id}));
        bind().decided("DENIED", &["limit_exceeded"]);
        let raised = change(json!({"amount_minor": 1500, "merchants": ["Dell"]})).is(200);
        assert_eq!(
            (&raised["spent_minor"], &raised["remaining_minor"]),
            (&json!(1000), &json!(500))
        );
        bind().decided("DENIED", &["merchant_not_allowed"]);
        change(json!({"merchants": null, "starts_at": "2101-01-01T00:00:00Z"})).is(200);
        bind().decided("DENIED", &["grant_inactive"]);
        change(json!({"starts_at": null})).is(200);
        bind().authorized();
        assert_eq!(change(json!({"amount_minor": 10})).is(200)["remaining_minor"], 0);

        change(json!({"amount_minor": null})).invalid("amount_minor");
        change(json!({"currency": "NOK"})).invalid("currency");
        org.owner.post(&format!("{}/revoke", budget_path(&id)), json!({})).is(200);
        change(json!({"amount_minor": 9000})).refused(409, "grant_inactive");
        assert_eq!(org.events(&format!("{kind}.updated")).len(), 4);
    }
}

#[test]
fn an_agent_changes_only_a_budget_that_it_made() {
    let org = sandbox();
    let (delegate, stranger) = (org.hire(json!({})), org.hire(json!({})));
    let raise =
        |by: &Org, id: &str| by.agent.patch(&budget_path(id), json!({"amount_minor": 2000}));
    let given = make(&org.owner, "delegation", json!({"agent_id": org.agent_id}));
    let passed_on =
        make(&org.agent, "delegation", json!({"agent_id": delegate.agent_id, "parent_id": given}));
    for id in [&given, &make(&org.owner, "task", json!({})), &org.envelope(1000, json!({}))] {
        raise(&org, id).refused(403, "forbidden");
    }
    raise(&delegate, &passed_on).refused(403, "forbidden");
    raise(&stranger, &passed_on).refused(404, "not_found");
    let raised = raise(&org, &passed_on).is(200);
    assert_eq!(
        (&raised["remaining_minor"], &raised["available_minor"]),
        (&json!(2000), &json!(1000))
    );
}

#[test]
fn an_agent_that_is_taken_off_an_envelope_cannot_spend_it_through_what_it_made_there() {
    let org = sandbox();
    let delegate = org.hire(json!({}));
    let envelope = org.envelope(1000, json!({"agent_ids": [org.agent_id]}));
    let task = make(&org.agent, "task", json!({"envelope_id": envelope}));
    let link = json!({"agent_id": delegate.agent_id, "parent_id": envelope});
    let delegation = make(&org.agent, "delegation", link);
    let try_each_way = || {
        [
            org.bind_with(1, json!({"envelope_id": envelope})),
            org.bind_with(1, json!({"task_id": task})),
            delegate.bind_with(1, json!({"delegated_authority_id": delegation})),
        ]
    };
    org.owner.patch(&budget_path(&envelope), json!({"agent_ids": []})).is(200);
    for refused in try_each_way() {
        refused.decided("DENIED", &["grant_not_yours"]);
    }
    assert_eq!(org.budget(&task)["available_minor"], 0);
    org.owner.patch(&budget_path(&envelope), json!({"agent_ids": null})).is(200);
    for allowed in try_each_way() {
        allowed.authorized();
    }
}

#[test]
fn available_is_the_least_that_anything_above_a_budget_has_left() {
    let (org, envelope) = in_envelope(json!({}));
    let task = make(&org.agent, "task", json!({"amount_minor": 800}));
    let available = || {
        [org.budget(&task), org.agent.get("/api/v1/usage")]
            .map(|shown| shown["available_minor"].as_i64().unwrap())
    };
    assert_eq!(available(), [800, 1000]);
    org.hire(json!({})).bind_with(400, json!({"envelope_id": envelope})).authorized();
    assert_eq!(available(), [600, 600]);
    org.change_policy(json!({"limits": [{"period": "week", "amount_minor": 250}]})).is(200);
    assert_eq!(available(), [250, 250]);
    org.bind_with(251, json!({"task_id": task})).decided("DENIED", &["limit_exceeded"]);
    org.bind_with(250, json!({"task_id": task})).authorized();
}

#[test]
fn if_match_refuses_an_edit_of_a_budget_that_was_edited_since_and_spending_is_no_edit() {
    let org = sandbox();
    let task = make(&org.owner, "task", json!({}));
    let read = org.budget(&task).header("etag").unwrap().to_owned();
    let edit = |tag: &str, amount_minor: i64| {
        let change = json!({"amount_minor": amount_minor});
        org.owner.header("if-match", tag).patch(&budget_path(&task), change)
    };
    org.spend(1, json!({"task_id": task}));
    let lowered = edit(&read, 10).is(200);
    edit(&read, 5000).refused(412, "budget_changed");
    assert_eq!(org.budget(&task)["amount_minor"], 10);
    edit(lowered.header("etag").unwrap(), 5000).is(200);
}

#[test]
fn budgets_are_listed_by_their_status_now() {
    let org = sandbox();
    let active = make(&org.agent, "task", json!({}));
    let expired = make(&org.agent, "task", json!({"expires_at": "2100-01-13T12:00:01Z"}));
    let revoked = make(&org.agent, "task", json!({}));
    org.owner.post(&format!("{}/revoke", budget_path(&revoked)), json!({})).is(200);
    org.advance(1);
    for (status, id) in [("active", active), ("expired", expired), ("revoked", revoked)] {
        for reader in [&org.owner, &org.agent] {
            let page = reader.get(&format!("/api/v1/tasks?status={status}&limit=1"));
            assert_eq!(
                (page.column("task_id"), &page["has_more"]),
                (vec![id.clone()], &json!(false))
            );
        }
    }
}
