//! `warn_at_percent`, on a policy's limits and on budgets.

use super::*;

fn warnings(org: &Org) -> Vec<Value> {
    org.events("budget.threshold_reached").iter().map(|event| event["data"].clone()).collect()
}

#[test]
fn each_limit_warns_once_in_each_of_its_periods() {
    let limit =
        |period, amount| json!({"period": period, "amount_minor": amount, "warn_at_percent": 80});
    let org = sandbox_with(json!({"limits": [limit("day", 1000), limit("month", 2000)]}));
    let periods = || column(&warnings(&org).into(), "period");
    org.spend(799, json!({}));
    org.bind_with(1, json!({"mode": "dry_run"})).authorized();
    org.bind(500).decided("DENIED", &["limit_exceeded"]);
    assert_eq!(periods(), [""; 0]);
    org.rule("cancel", &org.bind(1)).is(200);
    org.spend(1, json!({}));
    assert_eq!(
        warnings(&org),
        [json!({
            "budget": org.agent_id, "name": "First agent", "currency": "USD", "period": "day",
            "amount_minor": 1000, "warn_at_percent": 80,
            "reserved_minor": 1, "spent_minor": 799, "remaining_minor": 200,
        })]
    );
    org.advance(DAY);
    org.spend(800, json!({}));
    org.spend(1, json!({}));
    assert_eq!(periods(), ["day", "day", "month"]);
}

#[test]
fn a_budget_warns_however_it_comes_to_its_threshold() {
    let ways: [fn(&Org, &str, &Answer) -> Answer; 4] = [
        |org, envelope, _| {
            org.rule("approve", &org.bind_with(60_000, json!({"envelope_id": envelope})))
        },
        |org, _, expired| org.report(expired, json!({"status": "succeeded", "late": true})),
        |org, _, expired| {
            org.owner.post(&expired.path("/reconcile"), json!({"amount_minor": 40_000}))
        },
        |org, envelope, _| org.owner.patch(&budget_path(envelope), json!({"amount_minor": 20_000})),
    ];
    let any = sandbox();
    for way in ways {
        let org = any.another(json!({}));
        let envelope = org.envelope(100_000, json!({"warn_at_percent": 50}));
        let expired = org.bind_with(40_000, json!({"envelope_id": envelope}));
        org.advance(900);
        org.spend(10_000, json!({"envelope_id": envelope}));
        assert_eq!(warnings(&org).len(), 0);
        way(&org, &envelope, &expired).is(200);
        assert_eq!(column(&warnings(&org).into(), "budget"), [envelope]);
    }
}
