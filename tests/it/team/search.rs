//! The filters on authorizations and events.

use super::*;

#[test]
fn each_filter_finds_just_its_authorizations_alone_and_with_others() {
    let org = sandbox();
    let envelope = org.envelope(1000, json!({}));
    let task = make(&org.agent, "task", json!({"envelope_id": envelope}));
    for (amount_minor, terms) in (1..).zip([
        json!({"merchant": "Café Ünï"}),
        json!({"envelope_id": envelope}),
        json!({"task_id": task, "merchant": "CAFE\u{301} ÜNÏ"}),
        json!({}),
    ]) {
        org.bind_with(amount_minor, terms).authorized();
        org.advance(60);
    }
    let cafe = "merchant=caf%C3%A9+%C3%BCn%C3%AF";
    for (query, amounts) in [
        ("since=2100-01-13T12:01:00Z".into(), "432"),
        ("since=2100-01-13T12:01:00.001Z".into(), "43"),
        ("until=2100-01-13T13:01:00%2B01:00".into(), "1"),
        ("since=2100-01-13T12:01:00Z&until=2100-01-13T12:03:00Z".into(), "32"),
        ("since=2101-01-01T00:00:00Z".into(), ""),
        (cafe.into(), "31"),
        (format!("envelope_id={envelope}"), "32"),
        (format!("task_id={task}"), "3"),
        (format!("envelope_id={envelope}&{cafe}"), "3"),
        (format!("envelope_id={envelope}&until=2100-01-13T12:02:00Z"), "2"),
        (format!("task_id={task}&status=denied"), ""),
    ] {
        let path = format!("/api/v1/authorizations?{query}");
        assert_eq!(org.agent.get(&path).column("amount_minor").concat(), amounts, "{query}");
        assert_eq!(org.hire(json!({})).agent.get(&path).count(), 0, "{query}");
        let foreign = org.another(json!({})).owner.get(&path);
        assert!(foreign.status == 404 || foreign.count() == 0, "{query}");
    }
    org.owner.get("/api/v1/authorizations?since=yesterday").invalid("since");
}

#[test]
fn events_of_one_type_are_paged_and_an_agent_still_hears_only_its_own() {
    let org = sandbox();
    for buyer in [&org, &org.hire(json!({})), &org] {
        buyer.bind(5);
        buyer.bind(60_000);
    }
    let path = "/api/v1/events?type=authorization.approval_required";
    assert_eq!(org.owner.get(path).column("sequence"), ["4", "7", "10"]);
    assert_eq!(org.owner.get(&format!("{path}&after=4&limit=1")).column("sequence"), ["7"]);
    assert_eq!(org.agent.get(path).column("sequence"), ["4", "10"]);
    org.owner.get("/api/v1/events?type=authorization.aproved").invalid("type");
}

#[test]
fn events_are_listed_newest_first_by_any_filter() {
    let org = sandbox();
    let paid = org.bind(1);
    org.bind(2);
    org.succeed(&paid);
    for (query, sequences) in [
        (String::new(), "321"),
        ("after=3".into(), "21"),
        ("type=authorization.decided".into(), "21"),
        (format!("subject={}", paid.id()), "31"),
    ] {
        let listed = org.owner.get(&format!("/api/v1/events?order=newest_first&{query}"));
        assert_eq!(listed.column("sequence").concat(), sequences, "{query}");
    }
}
