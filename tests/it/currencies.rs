//! Totals never mix currencies, and amounts are shown as ISO 4217 says.

use crate::support::*;

#[test]
fn a_change_of_currency_neither_relabels_what_was_spent_nor_forgets_it() {
    let policy = |currency| json!({"currency": currency, "limits": [{"period": "day", "amount_minor": 10_000}], "on_split": "require_approval", "approval_above_minor": 9500});
    let org = sandbox_with(policy("USD"));
    org.succeed(&org.bind(8000));
    let open = org.bind(1000);
    org.set_policy(policy("JPY")).is(200);
    org.bind(9000).authorized();
    org.succeed(&open).is(200);
    let usage = org.agent.get("/api/v1/usage");
    assert_eq!((usage.str("currency"), org.usage()), ("JPY".into(), (9000, 0)));
    assert_eq!(
        usage["other_currencies"],
        json!([{"currency": "USD", "reserved_minor": 0, "spent_minor": 9000}])
    );
    org.owner.post(&open.path("/reconcile"), json!({"amount_minor": 1500})).is(200);
    assert_eq!(org.usage(), (9000, 0));

    org.set_policy(policy("USD")).is(200);
    assert_eq!(org.usage(), (0, 9500));
    org.bind(501).decided("DENIED", &["limit_exceeded", "split_amount"]);
}

#[test]
fn decimals_follow_iso_4217() {
    let org = sandbox();
    for (currency, shown) in [
        ("JPY", "12345"),
        ("ISK", "12345"),
        ("USD", "123.45"),
        ("BTC", "123.45"),
        ("KWD", "12.345"),
        ("CLF", "1.2345"),
        ("UYW", "1.2345"),
    ] {
        org.set_policy(json!({"currency": currency, "max_amount_minor": 12_345})).is(200);
        let message = format!("The amount is above the maximum of {shown} {currency}.");
        assert_eq!(org.bind(20_000)["reasons"][0]["message"], message);
    }
}

#[test]
fn an_unknown_currency_is_accepted_with_a_warning() {
    let org = sandbox();
    for (currency, count) in [("UDS", 1), ("nok", 0)] {
        let policy = json!({"name": "New", "policy": {"currency": currency}});
        let budget = json!({"name": "New", "amount_minor": 5, "currency": currency});
        let delegation = with(budget.clone(), json!({"agent_id": org.agent_id}));
        for (answer, field) in [
            (org.admin.post("/admin/organizations", policy.clone()).is(201), "policy.currency"),
            (org.owner.post("/api/v1/agents", policy.clone()).is(201), "policy.currency"),
            (org.set_policy(policy["policy"].clone()).is(200), "currency"),
            (org.owner.post("/api/v1/envelopes", budget.clone()).is(201), "currency"),
            (org.agent.post("/api/v1/tasks", budget.clone()).is(201), "currency"),
            (org.owner.post("/api/v1/delegations", delegation).is(201), "currency"),
        ] {
            let warnings = answer.json.get("warnings").cloned().unwrap_or(json!([]));
            assert_eq!(column(&warnings, "field"), vec![field; count], "{}", answer.text);
            assert!(column(&warnings, "message").iter().all(|text| text.starts_with("UDS is not")));
        }
    }
}
