//! What an operator sees: each request's line in the log, and the metrics that the alerts use.

use crate::support::*;

#[test]
fn a_log_line_says_who_asked_and_keeps_the_callers_own_ids() {
    let folder = Folder::new();
    let (_, org) = served(&folder, &["--log-format=json"]);
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let agent = org.agent.header("x-request-id", "edge-17").header("traceparent", trace);
    let answer = agent.header("x-forwarded-for", "192.0.2.7").get("/api/v1/usage").is(200);
    assert_eq!(answer.header("x-request-id"), Some("edge-17"));
    let line_of = |answer: &Answer| {
        let id = answer.header("request-id").unwrap();
        let line =
            eventually(|| org.server.log().lines().find(|l| l.contains(id)).map(String::from));
        serde_json::from_str::<Value>(&line).unwrap()
    };
    let keys = org.owner.get("/api/v1/credentials");
    let key = keys["data"].as_array().unwrap().iter().find(|key| key["role"] == "agent").unwrap();
    let wanted = json!({
        "organization_id": org.id, "credential_id": key["credential_id"], "client": "127.0.0.1",
        "forwarded_for": "192.0.2.7", "x_request_id": "edge-17", "traceparent": trace,
    });
    assert_eq!(with(line_of(&answer), wanted), line_of(&answer));

    let forbidden = org.agent.header("x-request-id", &org.owner.api_key).get("/api/v1/credentials");
    assert_eq!(line_of(&forbidden.is(403))["credential_id"], key["credential_id"]);
    assert!(!org.server.log().contains(&org.owner.api_key));
}

#[test]
fn the_metrics_have_the_free_disk_and_the_age_of_the_oldest_waiting_approval() {
    let org = sandbox_with(json!({"approval_above_minor": 100}));
    let age = || org.metric("oldest_waiting_approval_age_seconds");
    assert!(age() == 0 && org.metric("disk_free_bytes") > 0);
    let oldest = org.bind(500);
    org.advance(600);
    org.bind(500);
    org.advance(30);
    assert_eq!(age(), 630);
    org.rule("reject", &oldest).is(200);
    assert_eq!(age(), 30);
}
