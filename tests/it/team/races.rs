//! Approvals, refunds and edits that arrive together.

use super::*;

fn count(answers: &[Answer], status: u16) -> i64 {
    answers.iter().filter(|answer| answer.status == status).count() as i64
}

#[test]
fn one_approver_many_times_at_once_is_one_approval_and_many_approvers_reserve_once() {
    let org = sandbox_with(json!({"approvals_required": 3}));
    let approvers = Vec::from_iter((0..8).map(|n| org.staff("approver", &format!("Lead {n}"))));
    let pending = org.bind(60_000);
    assert_eq!(count(&at_once(16, |_| approve(&approvers[0], &pending)), 200), 1);
    assert_eq!(org.status_of(&pending), "pending_approval");
    assert_eq!(count(&at_once(32, |n| approve(&approvers[n % 8], &pending)), 200), 2);
    assert_eq!(org.owner.get(&pending.path(""))["rulings"].as_array().unwrap().len(), 3);
    assert_eq!((org.usage(), org.events("authorization.approved").len()), ((60_000, 0), 1));
}

#[test]
fn last_approvals_of_several_agents_purchases_never_pass_their_envelope() {
    let org = sandbox();
    let envelope = org.envelope(200_000, json!({"warn_at_percent": 25}));
    let policy = json!({"approvals_required": 2, "envelope_id": envelope});
    let pending = Vec::from_iter((0..8).map(|_| org.hire(policy.clone()).bind(60_000)));
    let approvers = [org.staff("approver", "Finance"), org.staff("approver", "Legal")];
    at_once(16, |n| approve(&approvers[n % 2], &pending[n / 2]).is(200));
    assert_eq!(org.budget(&envelope)["reserved_minor"], 180_000);
    let told = ["authorization.approved", "authorization.denied", "budget.threshold_reached"];
    assert_eq!(told.map(|kind| org.events(kind).len()), [3, 5, 1]);
}

#[test]
fn parallel_refunds_never_exceed_what_was_spent_and_one_key_refunds_once() {
    let org = sandbox();
    let paid = org.spend(1000, json!({}));
    let owner = org.owner.fresh();
    at_once(32, |_| owner.post(&paid.path("/refunds"), json!({"amount_minor": 50})));
    assert_eq!(org.usage(), (0, 950));
    let answers = at_once(32, |_| org.refund(&paid, 100));
    assert_eq!((count(&answers, 201), count(&answers, 422)), (9, 23));
    assert_eq!((org.usage(), org.spending("").count()), ((0, 50), 11));
}

#[test]
fn refunds_and_reconciliations_at_once_leave_entries_that_make_the_total() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &["--quiet"]);
    let paid = org.spend(1000, json!({}));
    let answers = at_once(32, |n| match n % 4 {
        0 => org.owner.post(&paid.path("/reconcile"), json!({"amount_minor": 500 + n})),
        _ => org.refund(&paid, 100),
    });
    assert_eq!(org.owner.get(&paid.path(""))["refunded_minor"], count(&answers, 201) * 100);
    let sums = org.spending("from=2000-01-01&group_by=agent");
    assert_eq!(sums["data"][0]["amount_minor"], org.usage().1);
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn no_binding_passes_the_amount_that_its_envelope_had_at_that_moment() {
    let org = sandbox();
    let envelope = org.envelope(300, json!({}));
    at_once(48, |n| match n % 4 {
        0 => org.owner.patch(&budget_path(&envelope), json!({"amount_minor": n % 7 * 300})).is(200),
        _ => org.bind_with(100, json!({"envelope_id": envelope})).is(200),
    });
    let (mut amount_minor, mut reserved_minor) = (0, 0);
    for event in org.owner.get("/api/v1/events")["data"].as_array().unwrap() {
        let data = &event["data"];
        if event["type"] == "authorization.decided" {
            let fits = reserved_minor + 100 <= amount_minor;
            assert_eq!(data["status"], if fits { "active" } else { "denied" });
            reserved_minor += if fits { 100 } else { 0 };
        } else {
            amount_minor = data["amount_minor"].as_i64().unwrap();
        }
    }
    assert_eq!(org.budget(&envelope)["reserved_minor"], reserved_minor);
}

#[test]
fn of_edits_to_one_policy_version_one_wins_and_edits_to_different_members_all_stay() {
    let org = sandbox();
    let owner = org.owner.header("if-match", "\"1\"");
    let answers =
        at_once(16, |n| owner.patch(&org.agent_path("/policy"), json!({"max_amount_minor": n})));
    assert_eq!((count(&answers, 200), count(&answers, 412)), (1, 15));

    let members =
        ["max_amount_minor", "approval_above_minor", "approvals_required", "approval_wait_seconds"];
    at_once(4, |n| org.change_policy(json!({members[n]: 7})).is(200));
    let agent = org.owner.get(&org.agent_path(""));
    assert_eq!(members.map(|member| &agent["policy"][member]), [7; 4]);
}
