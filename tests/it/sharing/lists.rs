//! Every list, under every filter, costs the same however much else the file holds. With
//! `RUST_LOG=semel::db=trace` the server logs each statement's plan, and how many steps it took.

use std::collections::BTreeMap;

use super::*;

/// These parameters make a request read all of a stretch, as the manual says.
const READ_ALL: [&str; 6] = ["search", "group_by", "attribute", "split_by", "format", "actor"];

pub struct Query {
    pub steps: i64,
    plan: String,
}

pub fn traced() -> Org {
    let mut command = semel(&["sandbox", "--json", "--listen=127.0.0.1:0", "--log-format=json"]);
    let server = Server::of(command.env("RUST_LOG", "semel::db=trace"));
    let ready = server.ready.clone();
    let org = Org::new(server, &ready).another(json!({}));
    org.owner.post("/_sandbox/clock", json!({"frozen": true})).is(200);
    org
}

/// The statements that run on those threads while `act` does.
pub fn queries(org: &Org, on: fn(&str) -> bool, act: impl FnOnce()) -> Vec<Query> {
    let start = org.server.log_length();
    act();
    let log = org.server.log_from(start);
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let query = |line: Value| Query {
        steps: line["steps"].as_i64().unwrap(),
        plan: line["plan"].as_str().unwrap_or_default().to_owned(),
    };
    lines.filter(|line| line["thread"].as_str().is_some_and(on)).map(query).collect()
}

fn is_a_reader(thread: &str) -> bool {
    !["writer", "housekeeping", "upkeep", "webhooks"].contains(&thread)
}

/// A little of everything, by this organization's agent and merchant, under this name.
fn act(org: &Org, name: &str) -> (Answer, Answer) {
    let budget = json!({"name": name, "amount_minor": 9});
    let task = org.agent.post("/api/v1/tasks", budget.clone()).is(201);
    let helper = org.hire(json!({}));
    let delegation = with(budget, json!({"agent_id": helper.agent_id}));
    org.agent.post("/api/v1/delegations", delegation).is(201);
    let paid = org.bind_with(1, json!({"merchant": name, "task_id": task["task_id"]})).authorized();
    org.report(&paid, json!({"status": "succeeded", "reference": name})).is(200);
    org.bind_with(1, json!({"merchant": name})).authorized();
    let sale = json!({"amount_minor": 1, "merchant": name});
    org.agent.fresh().post("/api/v1/agent/transactions", sale.clone()).is(200);
    org.owner.post("/api/v1/services", with(sale, json!({"service_id": new_key()}))).is(201);
    org.merchant.fresh().post(ORDERS, json!({"externalRef": name, "dropoff": {}})).is(201);
    (paid, task)
}

/// The path of each list in the OpenAPI document, bare and with each value of each filter.
fn requests(org: &Org, quiet: &Org) -> Vec<String> {
    let (paid, task) = act(quiet, "rare");
    let envelope = org.owner.post("/api/v1/envelopes", json!({"name": "e", "amount_minor": 9}));
    let never = json!({"url": "http://127.0.0.1:9/", "types": ["organization.restored"]});
    let webhook = org.owner.post("/api/v1/webhooks", never).is(201);
    let document = org.owner.get("/openapi.json").json;
    let mut requests = Vec::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        let parameters = operations["get"]["parameters"].as_array().cloned().unwrap_or_default();
        let names = column(&json!(parameters), "name");
        let is_in_memory = path.starts_with("/_sandbox") || path.starts_with("/admin");
        if is_in_memory || !names.iter().any(|name| name == "limit") {
            continue;
        }
        let path = path
            .replace("webhooks/{id}", &format!("webhooks/{}", webhook.str("webhook_id")))
            .replace("{id}", &quiet.agent_id);
        for name in names.iter().filter(|name| !READ_ALL.contains(&name.as_str())) {
            let values = match name.as_str() {
                "status" if path.ends_with("/authorizations") => {
                    column_of(&document["components"]["schemas"]["Status"]["enum"])
                }
                // As the manual says, a budget's status is found by reading it.
                "status" => vec!["active".into()],
                "unreported" => vec!["true".into()],
                "id" | "limit" | "after" => vec![],
                "agent_id" => vec![quiet.agent_id.clone()],
                "key" => vec![paid.str("idempotency_key")],
                // A report reads all of its days, as with `group_by`.
                "merchant" if path.contains("reports") => vec![],
                "reference" | "merchant" | "externalRef" => vec!["rare".into()],
                "envelope_id" => vec![envelope.str("envelope_id")],
                "task_id" => vec![task.str("task_id")],
                "since" => vec!["2999-01-01T00:00:00Z".into()],
                "until" => vec!["2000-01-01T00:00:00Z".into()],
                "from" | "to" => vec!["2000-01-01".into()],
                "order" => vec!["newest_first".into()],
                "subject" => vec![paid.id()],
                "type" => vec!["authorization.decided".into(), "organization.restored".into()],
                new => panic!("{path} has the filter {new}, which needs a value here"),
            };
            requests.extend(values.iter().map(|value| format!("{path}?{name}={value}")));
        }
        requests.push(format!("{path}?"));
    }
    requests
}

fn column_of(words: &Value) -> Vec<String> {
    serde_json::from_value(words.clone()).unwrap()
}

#[test]
fn every_list_and_filter_walks_an_index_and_takes_no_more_steps_in_a_fuller_file() {
    let org = traced();
    let (quiet, other) = (org.hire(json!({})), org.another(json!({})));
    let requests = requests(&org, &quiet);
    let costs = |rounds: usize| {
        for n in (0..rounds).map(|_| new_key()) {
            act(&org, &n);
            act(&other, &n);
        }
        // A revocation indexes the tail, so that each measure has the same short one.
        org.owner
            .post(&format!("/api/v1/agents/{}/revoke", org.hire(json!({})).agent_id), json!({}))
            .is(200);
        act(&org, &new_key());
        act(&other, &new_key());
        let mut costs = BTreeMap::new();
        // The quiet agent gets all that it has, and the others a short page.
        let callers =
            [("owner", &org.owner, 2), ("merchant", &org.merchant, 2), ("agent", &quiet.agent, 99)];
        for (request, (role, client, limit)) in
            requests.iter().flat_map(|r| callers.map(|c| (r, c)))
        {
            // A merchant's events are not in one index by type.
            if role == "merchant" && request.contains("type=") {
                continue;
            }
            let limit = if request.contains("services") { 2 } else { limit };
            let mut status = 0;
            let queries = queries(&org, is_a_reader, || {
                status = client.get(&format!("{request}&limit={limit}")).status
            });
            assert!([200, 403].contains(&status), "{request}: {status}");
            for Query { plan, .. } in &queries {
                let scans = |part: &str| {
                    part.starts_with("SCAN")
                        && !part.contains("CONSTANT")
                        && !part.contains("candidate")
                };
                // Only the tail is sorted, and the few whose expiry is not yet written down.
                let may_sort = plan.contains(
                    "sqlite_autoindex_events_1 (organization_id=? AND sequence>?); SEARCH a",
                );
                let sorts = plan.contains("TEMP B-TREE") && !may_sort;
                assert!(!plan.split("; ").any(scans) && !sorts, "{role}, {request}: {plan}");
            }
            costs.insert((request, role), queries.iter().map(|query| query.steps).sum::<i64>());
        }
        costs
    };
    let (before, after) = (costs(4), costs(40));
    assert!(before.values().filter(|steps| **steps > 0).count() > 70, "{before:#?}");
    // A time is found by a binary search, which takes a few more steps among more rows.
    let has_time = |request: &str| request.contains("since") || request.contains("until");
    let most = |case: &(&String, _)| before[case] * (1 + has_time(case.0) as i64) + 30;
    let grown = Vec::from_iter(after.iter().filter(|(case, steps)| **steps > most(case)));
    assert!(grown.is_empty(), "{grown:#?}");
}
