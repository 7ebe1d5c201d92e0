//! The spending report: its entries, their sums, and its CSV.

use rusqlite::Connection;

use super::*;

#[test]
fn each_change_to_spent_money_is_one_entry_and_no_change_is_none() {
    let org = sandbox();
    let charged = org.hire(json!({"on_expiry": "charge"}));
    let paid = org.spend(100, json!({}));
    org.report(&org.bind(1), json!({"status": "failed"})).is(200);
    charged.agent.post(&charged.bind(200).path("/cancel"), json!({})).is(200);
    charged.bind(300);
    let late = org.bind(400);
    org.advance(3600);
    org.report(&late, json!({"status": "succeeded", "late": true})).is(200);
    for _ in 0..2 {
        org.owner.post(&paid.path("/reconcile"), json!({"amount_minor": 150})).is(200);
    }
    org.refund(&paid, 60).is(201);

    let report = org.spending("");
    let entries = report["data"].as_array().unwrap().iter();
    let told = entries.map(|entry| {
        json!([entry["kind"], entry["amount_minor"], entry["at"].as_str().unwrap()[11..16]])
    });
    assert_eq!(
        Value::from_iter(told),
        json!([
            ["outcome", 100, "12:00"],
            ["cancellation_charge", 200, "12:00"],
            ["expiry_charge", 300, "12:15"],
            ["late_report", 400, "13:00"],
            ["reconciliation", 50, "13:00"],
            ["refund", -60, "13:00"],
        ])
    );
    assert_eq!([report.str("from"), report.str("to")], ["2100-01-01", "2100-01-13"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_charge_on_expiry_is_in_the_report_before_any_sweep_has_seen_it() {
    let (machine, folder) = (Machine::new(), Folder::new());
    machine.set_clock("2100-01-31T23:00:00Z");
    let (db, ready) = folder.init();
    let org = Org::new(machine.serve(&db), &ready).hire(json!({"on_expiry": "charge"}));
    org.bind(300).authorized();
    machine.set_clock("2100-02-01T09:00:00Z");
    assert_eq!(org.spending("from=2100-01-31&to=2100-01-31").column("amount_minor"), ["300"]);
    assert_eq!(org.events("authorization.expired")[0]["actor"], Value::Null);
}

#[test]
fn pages_and_the_csv_hold_each_entry_once_although_all_share_a_millisecond() {
    let org = sandbox();
    let paid = org.spend(1, json!({}));
    // More than the server reads at a time.
    at_once(8, |thread| {
        for n in 0..70 {
            let amount_minor = 2 + thread * 70 + n;
            org.owner.post(&paid.path("/reconcile"), json!({"amount_minor": amount_minor})).is(200);
        }
    });
    let mut page = org.spending("limit=187");
    let mut paged = page.column("entry_id");
    while page["has_more"] == true {
        page = org.spending(&format!("limit=187&after={}", paged.last().unwrap()));
        paged.extend(page.column("entry_id"));
    }
    assert!(paged.len() == 561 && paged.is_sorted_by(|one, next| one < next));
    let file = rows(&org.spending("format=csv"));
    assert_eq!(Vec::from_iter(file.iter().map(|row| row["entry_id"].clone())), paged);
    let sum = &org.spending("group_by=day")["data"][0];
    assert_eq!([&sum["entries"], &sum["amount_minor"]], [561, org.usage().1]);
}

#[test]
fn sums_join_the_spellings_of_a_merchant_and_never_two_currencies() {
    let org = sandbox();
    let tokyo = org.hire(json!({"currency": "JPY"}));
    let envelope = org.envelope(1000, json!({}));
    let task = make(&org.agent, "task", json!({"envelope_id": envelope}));
    org.spend(100, json!({"task_id": task}));
    org.spend(20, json!({"merchant": "AMAZON "}));
    tokyo.spend(3, json!({}));
    org.advance(DAY);
    org.spend(4000, json!({"merchant": "Dell"}));
    let sums = |by: &str| {
        let groups = rows(&org.spending(&format!("group_by={by}&format=csv")));
        let line =
            |at: usize| ["name", "amount", "currency"].map(|cell| &*groups[at][cell]).join(" ");
        Vec::from_iter((0..groups.len()).map(line))
    };
    assert_eq!(sums("agent"), ["First agent 41.20 USD", "Hired 3 JPY"]);
    assert_eq!(sums("merchant"), ["Amazon 3 JPY", "Amazon 1.20 USD", "Dell 40.00 USD"]);
    assert_eq!(sums("envelope"), [" 3 JPY", " 40.20 USD", "Team 1.00 USD"]);
    assert_eq!(sums("day"), ["2100-01-13 3 JPY", "2100-01-13 1.20 USD", "2100-01-14 40.00 USD"]);
    assert_eq!(org.another(json!({})).spending("to=2100-12-31&from=2000-01-01").count(), 0);
}

#[test]
fn no_text_in_the_csv_starts_a_formula_a_number_or_a_row() {
    let org = sandbox();
    let cases = [
        ("=1+1", "'=1+1"),
        (" \t@SUM(A1)", "'@SUM(A1)"),
        ("＋1", "'＋1"),
        ("\u{200b} =HYPERLINK(1)", "'=HYPERLINK(1)"),
        ("\u{200d} =1", "'\u{200d} =1"),
        ("-x", "'-x"),
        ("007", "'007"),
        ("'quoted'", "''quoted'"),
        ("a\r\n=1", "a =1"),
        ("say \"a\";=1,b", "say \"a\";=1,b"),
        ("山田商店", "山田商店"),
    ];
    for (sent, _) in cases {
        let bound = org.bind_with(5, json!({"purpose": sent}));
        let refund = json!({"amount_minor": 5, "reason": sent});
        org.owner.fresh().post(&org.succeed(&bound).path("/refunds"), refund).is(201);
    }
    let file = org.spending("format=csv");
    assert!(file.text.starts_with("\u{feff}day,") && file.text.lines().count() == 23);
    let refunds = rows(&file).into_iter().filter(|row| row["kind"] == "refund");
    let cells = refunds.map(|row| ["purpose", "note", "amount"].map(|cell| row[cell].clone()));
    assert_eq!(Vec::from_iter(cells), cases.map(|(_, cell)| [cell, cell, "-0.05"]));
}

#[test]
fn a_bad_query_names_its_parameter() {
    let org = sandbox();
    let theirs = org.another(json!({}));
    let foreign = theirs.refund(&theirs.spend(1, json!({})), 1).str("refund_id");
    for (query, parameter) in [
        ("from=2100-02-30", "from"),
        ("from=2100-01-02&to=2100-01-01", "from"),
        ("to=2100-01-01T00:00:00Z", "to"),
        ("group_by=colour", "group_by"),
        ("format=xlsx", "format"),
        (&format!("after={foreign}"), "after"),
    ] {
        org.owner.get(&format!("/api/v1/reports/spending?{query}")).invalid(parameter);
    }
}

#[test]
fn verify_finds_an_entry_that_is_changed_or_lost() {
    for damage in [
        "UPDATE entries SET amount_minor = 99 WHERE kind = 'outcome'",
        "UPDATE entries SET currency = 'NOK'",
        "UPDATE entries SET kind = 'reconciliation'",
        "DELETE FROM entries WHERE kind = 'refund'",
    ] {
        let folder = Folder::new();
        let (db, org) = served(&folder, &["--quiet"]);
        let paid = org.spend(100, json!({}));
        org.refund(&paid, 30).is(201);
        run(&["verify", "--db", &db]).exits(0);
        Connection::open(&db).unwrap().execute(damage, []).unwrap();
        let found = run(&["verify", "--db", &db]).exits(1);
        assert!(found.stdout.contains(&format!("{} is stored with 70", paid.id())), "{found:?}");
    }
}

#[test]
fn sums_by_budget_are_split_by_day() {
    let org = sandbox();
    let envelope = org.envelope(1000, json!({}));
    let task = make(&org.agent, "task", json!({"envelope_id": envelope}));
    let paid = org.bind_with(100, json!({"task_id": task}));
    org.succeed(&paid);
    org.succeed(&org.bind(7));
    org.advance(DAY);
    org.refund(&paid, 30).is(201);
    let sums = org.spending("group_by=budget&split_by=day");
    let days = json!({"2100-01-13": 100, "2100-01-14": -30});
    let split = sums["data"].as_array().unwrap().iter().map(|sum| json!([sum["key"], sum["days"]]));
    assert_eq!(
        Value::from_iter(split),
        json!([[null, {"2100-01-13": 7}], [envelope, days], [task, days]])
    );
    assert!(org.spending("group_by=budget")["data"][0]["days"].is_null());
    for query in ["split_by=day", "split_by=day&group_by=agent&format=csv"] {
        org.owner.get(&format!("/api/v1/reports/spending?{query}")).invalid("split_by");
    }
}

#[test]
fn entries_have_the_purchases_attributes_and_can_be_grouped_by_one() {
    let org = sandbox();
    for (amount, attributes) in [
        (100, json!({"cost_centre": "Sales", "po": 7})),
        (20, json!({"cost_centre": "Sales"})),
        (3, json!({"cost_centre": "=1+1"})),
        (4, json!({"po": 7})),
    ] {
        org.spend(amount, json!({"attributes": attributes}));
    }
    let groups = org.spending("group_by=attribute&attribute=cost_centre");
    assert_eq!(groups.column("key"), ["null", "=1+1", "Sales"]);
    assert_eq!(groups.column("amount_minor"), ["4", "3", "120"]);
    assert!(
        org.spending("group_by=attribute&attribute=cost_centre&format=csv").text.contains("'=1+1")
    );
    assert!(org.spending("format=csv").text.contains(r#""{""cost_centre"":""Sales"",""po"":7}""#));
    org.owner.get("/api/v1/reports/spending?group_by=attribute").invalid("attribute");
}

#[test]
fn one_merchants_entries_are_paged_however_far_apart_they_lie() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &[]);
    org.spend(1, json!({"merchant": "Bolt"}));
    org.spend(2, json!({"merchant": "Bolt Food"}));
    let copies = "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies LIMIT 11000)
        INSERT INTO entries (id, organization_id, authorization_id, kind, dated_at, amount_minor, currency)
        SELECT n, organization_id, authorization_id, kind, dated_at, 2, currency
        FROM entries, copies WHERE amount_minor = 2";
    Connection::open(db).unwrap().execute_batch(copies).unwrap();
    org.spend(4, json!({"merchant": "BOLT"}));

    let bolt = |rest: &str| org.spending(&format!("from=2000-01-01&merchant=bolt&{rest}"));
    let first = bolt("limit=1");
    let second = bolt(&format!("after={}", first.column("entry_id")[0]));
    assert_eq!([&first, &second].map(|page| page.column("amount_minor")), [["1"], ["4"]]);
    assert_eq!([&first["has_more"], &second["has_more"]], [true, false]);
    assert_eq!(bolt("group_by=merchant").column("amount_minor"), ["5"]);
    assert_eq!(rows(&bolt("format=csv")).len(), 2);
}
