//! Altered wording and split amounts.

use crate::support::*;

fn signals(org: &Org) -> Vec<(String, usize)> {
    let listed = org.owner.get("/api/v1/signals");
    let sizes =
        listed.column("authorization_ids").into_iter().map(|ids| ids.matches("auth_").count());
    listed.column("kind").into_iter().zip(sizes).collect()
}

#[test]
fn a_run_of_parts_raises_one_signal_and_changes_no_decision() {
    let org = sandbox();
    for amount in [25_000, 25_000] {
        org.bind(amount);
    }
    org.bind_with(25_000, json!({"merchant": "Acme"}));
    assert_eq!(signals(&org), []);
    for amount in [1, 1] {
        org.bind_with(amount, json!({"merchant": "AMAZON"})).authorized();
    }
    assert_eq!(signals(&org), [("split_amount".into(), 4)]);
}

#[test]
fn replays_dry_runs_and_yesterdays_purchases_raise_none() {
    let org = sandbox();
    let agent = org.agent.fresh();
    for _ in 0..2 {
        agent.post(AUTHORIZE, purchase(40_000));
    }
    org.bind_with(40_000, json!({"mode": "dry_run"}));
    org.bind_with(200_000, json!({"purpose": "one"}));
    org.bind_with(200_000, json!({"purpose": "two", "mode": "dry_run"}));
    org.advance(86_400);
    org.bind(40_000);
    org.bind_with(200_000, json!({"purpose": "three"}));
    assert_eq!(signals(&org), []);
}

#[test]
fn a_policy_can_send_a_split_to_the_owner() {
    let org = sandbox_with(json!({"on_split": "require_approval"}));
    org.bind(30_000).authorized();
    let second = org.bind(30_000).decided("APPROVAL_REQUIRED", &["split_amount"]);
    org.rule("approve", &second).authorized();
}

#[test]
fn a_part_is_what_a_purchase_holds_or_has_spent() {
    let org = sandbox_with(json!({"on_split": "require_approval"}));
    org.report(&org.bind(30_000).authorized(), json!({"status": "failed"}));
    org.rule("cancel", &org.bind(30_000).authorized());
    let expired = org.bind(30_000).authorized();
    org.advance(900);
    org.report(&org.bind(30_000).authorized(), json!({"status": "succeeded", "amount_minor": 100}));
    assert_eq!(signals(&org), []);

    let earlier =
        || org.bind_with(50_000, json!({"mode": "dry_run"}))["reasons"][0]["earlier_minor"].clone();
    assert_eq!(earlier(), 100);
    org.report(&expired, json!({"status": "succeeded", "late": true})).is(200);
    assert_eq!(earlier(), 30_100);
    org.owner.post(&expired.path("/reconcile"), json!({"amount_minor": 0})).is(200);
    assert_eq!(earlier(), 100);
}

#[test]
fn a_small_purchase_after_an_approved_one_is_no_split() {
    let org = sandbox_with(json!({"on_split": "require_approval"}));
    org.succeed(&org.rule("approve", &org.bind(60_000)).authorized()).is(200);
    org.bind(500).authorized();
    assert_eq!(signals(&org), []);
}

#[test]
fn subactions_hide_no_split() {
    let org = sandbox_with(json!({"on_split": "require_approval"}));
    let at_dell = |cart: &str| {
        let halves = [("Dell", 25_000), ("DELL", 25_000)]
            .map(|(merchant, amount)| json!({"merchant": merchant, "amount_minor": amount}));
        org.bind_with(50_000, json!({"merchant": cart, "subactions": halves}))
    };
    let first = at_dell("cart0").authorized();
    at_dell("cart1").decided("APPROVAL_REQUIRED", &["split_amount"]);
    assert_eq!(org.owner.get("/api/v1/signals").column("merchant"), ["Dell"]);
    org.bind_with(1, json!({"merchant": "Dell"})).decided("APPROVAL_REQUIRED", &["split_amount"]);
    org.report(&first, json!({"status": "failed"})).is(200);
    at_dell("cart2").authorized();
}
