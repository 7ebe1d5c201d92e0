//! A team's whole month, in Oslo, where the clocks go forward on 28 March 2100.

use std::collections::HashMap;

use super::*;

const MARCH: &str = "from=2100-03-01&to=2100-03-31&format=csv";
const APRIL: &str = "from=2100-04-01&to=2100-04-30&format=csv";

type Row = HashMap<String, String>;

/// The sum, in cents, of the rows in which a column holds this text.
fn sum(rows: &[Row], column: &str, text: &str) -> i64 {
    let cents = |row: &Row| {
        let (whole, cents) = row["amount"].split_once('.').unwrap();
        assert_eq!(cents.len(), 2);
        format!("{whole}{cents}").parse::<i64>().unwrap()
    };
    rows.iter().filter(|row| row[column].contains(text)).map(cents).sum()
}

#[test]
fn the_csv_of_a_teams_month_adds_up_to_its_usage_and_its_budgets() {
    let org = sandbox().another(json!({"time_zone": "Europe/Oslo"}));
    org.advance_to("2100-02-28T23:59:59+01:00");
    let (finance, legal) = (org.staff("approver", "Finance"), org.staff("approver", "Legal"));
    let viewer = org.staff("viewer", "Auditor");
    let csv = |days: &str| viewer.get(&format!("/api/v1/reports/spending?{days}")).is(200);
    let office = org.envelope(150_000, json!({"period": "month", "warn_at_percent": 80}));
    let travel = org.envelope(90_000, json!({"period": "month"}));
    let agents @ [buyer, assistant, planner] = &[&office, &office, &travel].map(|envelope| {
        let limits = json!([{"period": "month", "amount_minor": 200_000}]);
        org.hire(json!({
            "envelope_id": envelope, "limits": limits,
            "max_amount_minor": null, "approvals_required": 2,
        }))
    });
    // This month's rows are what each limit and budget shows, and all rows make the totals.
    let assert_adds_up = |month: &[Row]| {
        let ever = rows(&csv("from=2100-01-01&format=csv"));
        for Org { agent_id, .. } in agents {
            let usage = viewer.get(&format!("/api/v1/usage?agent_id={agent_id}"));
            assert_eq!(usage["limits"][0]["spent_minor"], sum(month, "agent_id", agent_id));
            assert_eq!(usage["spent_minor"], sum(&ever, "agent_id", agent_id));
        }
        for envelope in [&office, &travel] {
            let shown = viewer.get(&budget_path(envelope));
            assert_eq!(shown["spent_minor"], sum(month, "budget_ids", envelope));
        }
    };

    buyer.spend(999, json!({"purpose": "February's last"}));
    org.advance(1);
    buyer.spend(12_345, json!({"purpose": "March's first"}));

    // A purchase needs both approvers, and takes its envelope past the warning.
    org.advance_to("2100-03-08T09:00:00+01:00");
    let laptop = assistant.bind_with(109_999, json!({"merchant": "Dell"}));
    approve(&viewer, &laptop).refused(403, "forbidden");
    assert_eq!(approve(&finance, &laptop)["status"], "pending_approval");
    assistant.succeed(&approve(&legal, &laptop).authorized()).is(200);
    let warnings = viewer.get("/api/v1/events?type=budget.threshold_reached");
    assert_eq!(warnings["data"][0]["data"]["budget"], office);

    // The envelope runs out, and is raised.
    org.advance_to("2100-03-15T09:00:00+01:00");
    buyer.bind(30_001).decided("DENIED", &["limit_exceeded"]);
    org.owner.patch(&budget_path(&office), json!({"amount_minor": 200_000})).is(200);
    buyer.report(&buyer.bind(30_001), json!({"status": "succeeded", "amount_minor": 29_950}));

    // An agent is paused, and reports days later what it had paid before that.
    let ticket = planner.bind_with(41_007, json!({"merchant": "Rail"})).authorized();
    org.owner.post(&planner.agent_path("/pause"), json!({})).is(200);
    planner.bind(100).decided("DENIED", &["agent_paused"]);
    org.advance_to("2100-03-28T00:00:00+01:00");
    planner.report(&ticket, json!({"status": "succeeded", "late": true})).is(200);
    org.owner.post(&planner.agent_path("/resume"), json!({})).is(200);

    // This day has 23 hours.
    org.advance(23 * 3600 - 1);
    planner.spend(3, json!({}));
    org.advance(1);
    planner.spend(40, json!({}));
    assert_eq!(sum(&rows(&csv("from=2100-03-28&to=2100-03-28&format=csv")), "day", ""), 41_010);

    org.advance_to("2100-03-31T23:59:59+02:00");
    assistant.spend(501, json!({}));
    let closed = csv(MARCH);
    let march = rows(&closed);
    assert_eq!(sum(&march, "day", "2100-03"), 12_345 + 109_999 + 29_950 + 41_007 + 3 + 40 + 501);
    assert_eq!(sum(&march, "approvers", "Finance; Legal"), 109_999);
    assert_adds_up(&march);

    // April's refund is in April's report, and frees March's money, as its `bound_on` says.
    org.advance(1);
    buyer.spend(7000, json!({}));
    org.refund(&laptop, 20_050).is(201);
    assert_eq!(csv(MARCH).text, closed.text);
    let mut april = rows(&csv(APRIL));
    assert_eq!(sum(&april, "day", "2100-04-01"), 7000 - 20_050);
    april.retain(|row| row["bound_on"].starts_with("2100-04"));
    assert_adds_up(&april);
    assert_eq!(org.events("budget.threshold_reached").len(), 1);
}
