//! Money that a merchant gave back.

use super::*;

#[test]
fn refunds_need_a_key_count_once_and_never_exceed_what_was_spent() {
    let org = sandbox();
    let bound = org.bind(1000);
    org.refund(&bound, 1).refused(409, "authorization_not_settled");
    org.report(&bound, json!({"status": "succeeded", "amount_minor": 900})).is(200);
    let body = json!({"amount_minor": 300, "reason": "Broken", "reference": "CN-7"});
    let send = |owner: &Client| owner.post(&bound.path("/refunds"), body.clone());
    send(&org.owner).refused(422, "idempotency_key_required");
    let [first, retry] = [(); 2].map(|()| send(&org.owner.key("credit-7")).is(201));
    assert_eq!(retry.json, with(first.json.clone(), json!({"idempotent_replay": true})));
    assert_eq!(org.events("authorization.refunded")[0]["data"]["refund"], first.json);

    let refusal = org.refund(&bound, 601).refused(422, "refund_exceeds_spent");
    assert_eq!(refusal["error"]["details"]["refundable_minor"], 600);
    org.refund(&bound, 0).invalid("amount_minor");
    assert_eq!(org.usage(), (0, 600));
    org.refund(&bound, 600).is(201);
    let shown = org.agent.get(&bound.path(""));
    let figures =
        [&shown["spent_minor"], &shown["refunded_minor"], &shown["outcome"]["amount_minor"]];
    assert_eq!(figures, [0, 900, 900]);
}

#[test]
fn a_refund_frees_the_period_that_bound_the_money_and_no_later_one() {
    let org = sandbox_with(json!({"limits": [{"period": "day", "amount_minor": 1000}]}));
    let paid = org.spend(1000, json!({}));
    org.refund(&paid, 100).is(201);
    org.spend(100, json!({}));
    org.advance(DAY);
    org.spend(1000, json!({}));
    org.refund(&paid, 900).is(201);
    org.bind(1).decided("DENIED", &["limit_exceeded"]);
    assert_eq!(org.usage(), (0, 1100));
}

#[test]
fn a_late_report_does_not_undo_a_refund() {
    let org = sandbox_with(json!({"on_expiry": "charge"}));
    let unreported = org.bind(1000);
    org.advance(900);
    org.refund(&unreported, 400).is(201);
    org.report(&unreported, json!({"status": "succeeded", "late": true})).is(200);
    assert_eq!(org.usage(), (0, 600));
}

#[test]
fn a_reconcile_that_is_sent_again_does_not_undo_a_refund() {
    let org = sandbox();
    let paid = org.spend(1000, json!({}));
    let reconcile =
        |more| org.owner.post(&paid.path("/reconcile"), with(json!({"amount_minor": 900}), more));
    (0..2).for_each(|_| drop(reconcile(json!({})).is(200)));
    org.refund(&paid, 300).is(201);
    for stale in [json!({}), json!({"expected_spent_minor": 1000})] {
        let refusal = reconcile(stale).refused(409, "spent_changed");
        assert_eq!(refusal["error"]["details"]["spent_minor"], 600);
    }
    assert_eq!(org.usage(), (0, 600));
    reconcile(json!({"expected_spent_minor": 600})).is(200);
    assert_eq!(org.usage(), (0, 900));
}
