//! Tasks, envelopes and delegations.

use crate::support::*;

const DELEGATION: &str = "delegated_authority_id";

/// Makes a budget of 1000, and gives the term that joins it.
fn grant(maker: &Client, kind: &str, bounds: Value) -> Value {
    let field = if kind == "delegation" { DELEGATION.to_owned() } else { format!("{kind}_id") };
    let made = maker.post(
        &format!("/api/v1/{kind}s"),
        with(json!({"name": kind, "amount_minor": 1000}), bounds),
    );
    json!({&field: made.is(201).str(&field)})
}

fn id(term: &Value) -> &str {
    term.as_object().unwrap().values().next().unwrap().as_str().unwrap()
}

fn figures(org: &Org, kind: &str, term: &Value) -> [i64; 3] {
    let shown = org.owner.get(&format!("/api/v1/{kind}s/{}", id(term))).is(200);
    ["reserved_minor", "spent_minor", "remaining_minor"]
        .map(|figure| shown[figure].as_i64().unwrap())
}

#[test]
fn each_kind_has_the_same_bounds_and_each_reason_names_its_budget() {
    let org = sandbox();
    for kind in ["task", "envelope", "delegation"] {
        let holder =
            if kind == "delegation" { json!({"agent_id": org.agent_id}) } else { json!({}) };
        for (bounds, reason) in [
            (json!({"amount_minor": 4}), "limit_exceeded"),
            (json!({"max_amount_minor": 4}), "amount_above_maximum"),
            (json!({"merchants": ["Acme"]}), "merchant_not_allowed"),
            (json!({"currency": "NOK"}), "currency_not_allowed"),
            (json!({"starts_at": "2101-01-01T00:00:00Z"}), "grant_inactive"),
        ] {
            let term = grant(&org.owner, kind, with(bounds, holder.clone()));
            assert_eq!(
                org.bind_with(5, term.clone()).decided("DENIED", &[reason])["reasons"][0]["budget"],
                id(&term)
            );
        }
    }
    org.bind_with(5, json!({"task_id": "task_0000000000000001"})).refused(404, "not_found");
    assert_eq!(org.usage(), (0, 0));
}

#[test]
fn a_binding_reserves_once_in_every_budget_that_it_touches_or_in_none() {
    let org = sandbox();
    let envelope = grant(&org.owner, "envelope", json!({}));
    let task = grant(&org.agent, "task", with(envelope.clone(), json!({"amount_minor": 700})));
    org.succeed(&org.bind_with(400, with(task.clone(), envelope.clone()))).is(200);
    org.bind_with(500, envelope.clone()).authorized();
    org.bind_with(200, task.clone()).decided("DENIED", &["limit_exceeded"]);
    assert_eq!(
        (figures(&org, "task", &task), figures(&org, "envelope", &envelope)),
        ([0, 400, 300], [500, 400, 100])
    );
}

#[test]
fn a_budget_is_only_for_those_who_hold_it() {
    let org = sandbox();
    let other = org.hire(json!({}));
    let envelope = grant(&org.owner, "envelope", json!({"agent_ids": [org.agent_id]}));
    for term in [
        envelope.clone(),
        grant(&org.agent, "task", json!({})),
        grant(&org.owner, "delegation", json!({"agent_id": org.agent_id})),
    ] {
        other.bind_with(5, term).decided("DENIED", &["grant_not_yours"]);
    }
    other
        .agent
        .post("/api/v1/tasks", with(envelope, json!({"name": "t", "amount_minor": 1})))
        .refused(403, "forbidden");
}

#[test]
fn a_delegate_meets_the_policy_and_the_limits_of_every_agent_above_it() {
    let boss = sandbox_with(
        json!({"blocked_merchants": ["Acme"], "limits": [{"period": "day", "amount_minor": 300}]}),
    );
    let delegate = boss.hire(json!({"max_amount_minor": 250}));
    let term = grant(&boss.agent, "delegation", json!({"agent_id": delegate.agent_id}));
    delegate
        .bind_with(5, with(term.clone(), json!({"merchant": "Acme"})))
        .decided("DENIED", &["merchant_blocked"]);
    delegate.bind_with(251, term.clone()).decided("DENIED", &["amount_above_maximum"]);
    delegate.bind_with(200, term.clone()).authorized();
    delegate.bind_with(200, term).decided("DENIED", &["limit_exceeded"]);
    assert_eq!([boss.usage(), delegate.usage()], [(200, 0); 2]);
}

#[test]
fn delegations_go_eight_deep_and_revoking_stops_all_below() {
    let mut holder = sandbox();
    let root = grant(&holder.owner, "delegation", json!({"agent_id": holder.agent_id}));
    let mut term = root.clone();
    for _ in 1..8 {
        let next = holder.hire(json!({}));
        term = grant(
            &holder.agent,
            "delegation",
            json!({"agent_id": next.agent_id, "parent_id": id(&term)}),
        );
        holder = next;
    }
    let ninth = json!({"name": "d", "amount_minor": 1, "agent_id": holder.agent_id, "parent_id": id(&term)});
    holder.agent.post("/api/v1/delegations", ninth).invalid("parent_id");
    holder.succeed(&holder.bind_with(100, term.clone())).is(200);
    let open = holder.bind_with(50, term.clone());
    holder
        .agent
        .post(&format!("/api/v1/delegations/{}/revoke", id(&term)), json!({}))
        .refused(403, "forbidden");
    holder.owner.post(&format!("/api/v1/delegations/{}/revoke", id(&root)), json!({})).is(200);
    assert_eq!(
        (holder.status_of(&open), figures(&holder, "delegation", &root)),
        ("cancelled".into(), [0, 100, 900])
    );
    assert_eq!(holder.bind_with(5, term)["reasons"][0]["code"], "grant_inactive");
}

#[test]
fn a_delegate_may_name_the_task_that_its_delegation_is_inside_and_no_other() {
    let manager = sandbox();
    let buyer = manager.hire(json!({}));
    let budget = json!({"name": "Part", "amount_minor": 1000});
    let [own, other] =
        [(); 2].map(|()| manager.agent.post("/api/v1/tasks", budget.clone()).str("task_id"));
    let delegation = with(budget, json!({"parent_id": own, "agent_id": buyer.agent_id}));
    let delegation =
        manager.agent.post("/api/v1/delegations", delegation).str("delegated_authority_id");
    let under =
        |task| buyer.bind_with(5, json!({"delegated_authority_id": delegation, "task_id": task}));
    under(own).authorized();
    under(other).decided("DENIED", &["grant_not_yours"]);
}
