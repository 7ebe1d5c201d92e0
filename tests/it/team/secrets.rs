//! What those who only read, and delegates, must not learn.

use std::io::{BufRead, BufReader};

use super::*;

#[test]
fn only_the_owner_sees_more_of_a_webhooks_url_than_its_host_and_its_events_show_no_more() {
    let (org, receiver) = (sandbox(), Receiver::start());
    let url = format!("{}?token=hunter2", receiver.url.replace("//", "//ada:hunter2@"));
    let readers = ["approver", "viewer"].map(|role| org.staff(role, role));
    for format in ["json", "slack"] {
        let webhook = json!({"url": url, "format": format, "types": ["order.cancelled"]});
        let id = org.owner.post("/api/v1/webhooks", webhook).is(201).str("webhook_id");
        assert_eq!(org.owner.get("/api/v1/webhooks").column("url"), [&*url]);
        let listed = readers.each_ref().map(|reader| reader.get("/api/v1/webhooks").is(200).text);
        org.owner.send("DELETE", &format!("/api/v1/webhooks/{id}"), "").is(200);
        let events = org.owner.get(&format!("/api/v1/events?subject={id}"));
        assert_eq!(events.column("type"), ["webhook.created", "webhook.deleted"]);
        for shown in listed.iter().chain([&events.text]) {
            assert!(shown.contains("127.0.0.1"), "{shown}");
            assert!(!["hunter2", "/hook", "whsec"].iter().any(|it| shown.contains(it)), "{shown}");
        }
    }
}

#[test]
fn approvers_and_viewers_are_shown_no_proof() {
    let org = sandbox();
    let readers = ["approver", "viewer"].map(|role| org.staff(role, role));
    let terms = json!({"proof_audience": "shop"});
    let (bound, pending) = (org.bind_with(5, terms.clone()), org.bind_with(60_000, terms));
    assert!(!approve(&readers[0], &pending).authorized().text.contains(r#""proof":"#));
    let shows_proofs = |reader: &Client| {
        let stream = reader.header("last-event-id", "0").open("GET /api/v1/events/stream", "");
        let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
        let streamed = lines.find(|line| line.contains(&bound.id())).unwrap();
        let read = [&bound.path(""), "/api/v1/authorizations", "/api/v1/events"]
            .map(|path| reader.get(path).is(200).text);
        Vec::from_iter(read.iter().chain([&streamed]).map(|text| text.contains(r#""proof":"#)))
    };
    assert_eq!([&org.agent, &org.owner].map(shows_proofs), [[true; 4]; 2]);
    assert_eq!(readers.each_ref().map(shows_proofs), [[false; 4]; 2]);
}

#[test]
fn a_delegates_denial_has_the_figures_of_its_own_budgets_only() {
    let org = sandbox_with(json!({"limits": [{"period": "total", "amount_minor": 777}]}));
    let (delegate, envelope) =
        (org.hire(json!({})), org.envelope(888, json!({"agent_ids": [org.agent_id]})));
    org.spend(333, json!({"envelope_id": envelope}));
    let bounds = json!({"agent_id": delegate.agent_id, "parent_id": envelope, "amount_minor": 600});
    let term = json!({"delegated_authority_id": make(&org.agent, "delegation", bounds)});
    let denied = delegate.bind_with(601, term).decided("DENIED", &["limit_exceeded"; 3]);
    let mut limits = column(&denied["reasons"], "limit_minor");
    limits.sort();
    assert_eq!(limits, ["600", "null", "null"]);
    let messages = column(&denied["reasons"], "message").concat();
    assert!(!["7.77", "8.88", "4.44", "5.55"].iter().any(|it| messages.contains(it)), "{messages}");
}
