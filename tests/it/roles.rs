//! Every route against every role, and against another organization's ids.

use crate::support::*;

/// Who may call what, stated apart from the routes' own declarations. The first match counts.
/// An approver and a viewer may also read whatever the owner may.
const ACCESS: [(&str, &str); 25] = [
    ("* /admin", "admin"),
    ("* /metrics", "admin metrics"),
    ("* /_sandbox", "owner"),
    ("* /v1/dispatch", "owner"),
    ("GET /v1/merchant", "merchant owner"),
    ("POST /v1/merchant/orders/{id}/redact", "owner"),
    ("* /v1/merchant", "merchant"),
    ("* /api/v1/events", "agent merchant owner"),
    ("POST /api/v1/authorizations/{id}/outcome", "agent"),
    ("POST /api/v1/authorizations/{id}/cancel", "agent owner"),
    ("POST /api/v1/authorizations/{id}/approve", "approver owner"),
    ("POST /api/v1/authorizations/{id}/reject", "approver owner"),
    ("POST /api/v1/authorizations/{id}/answer", "approver owner"),
    ("POST /api/v1/authorizations", "owner"),
    ("GET /api/v1/authorizations", "agent owner"),
    ("* /api/v1/authorize", "agent"),
    ("POST /api/v1/agent/", "agent"),
    ("GET /api/v1/agent/", "agent owner"),
    ("* /api/v1/usage", "agent owner"),
    ("* /api/v1/tasks", "agent owner"),
    ("* /api/v1/delegations", "agent owner"),
    ("GET /api/v1/envelopes", "agent owner"),
    ("GET /api/v1/services", "agent owner"),
    ("* /api/v1", "owner"),
    ("GET /", "anyone"),
];

struct Operation {
    method: String,
    path: String,
    body: String,
    roles: &'static str,
}

impl Operation {
    fn takes(&self, role: &str) -> bool {
        let reads_as_the_owner = self.method == "GET" && ["approver", "viewer"].contains(&role);
        self.roles == "anyone"
            || self.roles.contains(if reads_as_the_owner { "owner" } else { role })
    }
}

fn operations(org: &Org) -> Vec<Operation> {
    let (document, mut operations) = (org.owner.get("/openapi.json"), Vec::new());
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let (method, path) = (method.to_uppercase(), path.clone());
            let fits =
                |rule: &str| format!("{method} {path}").starts_with(&rule.replace('*', &method));
            let roles = ACCESS.iter().find(|(rule, _)| fits(rule)).unwrap().1;
            let example = &operation["requestBody"]["content"]["application/json"]["example"];
            let body = if example.is_null() { String::new() } else { example.to_string() };
            operations.push(Operation { method, path, body, roles });
        }
    }
    operations
}

fn status(client: &Client, operation: &Operation, id: &str) -> u16 {
    let line = format!("{} {}", operation.method, operation.path.replace("{id}", id));
    let mut head = [0; 12];
    std::io::Read::read_exact(&mut client.fresh().open(&line, &operation.body), &mut head).unwrap();
    str::from_utf8(&head[9..]).unwrap().parse().unwrap()
}

#[test]
fn each_route_takes_just_its_roles() {
    let any = sandbox();
    let operations = operations(&any);
    assert!(operations.len() > 70);
    // Each gets an organization of its own, so the example webhook never has an event to send.
    for operation in operations {
        let org = any.another(json!({}));
        let nobody = org.owner.holding("nobody");
        let metrics_key = org.admin.post("/admin/metrics-key", json!({})).str("api_key");
        for (role, client) in [
            ("nobody", &nobody),
            ("metrics", &org.admin.holding(&metrics_key)),
            ("admin", &org.admin),
            ("agent", &org.agent),
            ("merchant", &org.merchant),
            ("viewer", &org.staff("viewer", "Auditor")),
            ("approver", &org.staff("approver", "Finance")),
            ("owner", &org.owner),
        ] {
            let (status, Operation { method, path, .. }) =
                (status(client, &operation, "none"), &operation);
            match role {
                _ if operation.takes(role) => {
                    assert!(
                        ![401, 403].contains(&status) && status < 500,
                        "{role}: {method} {path}: {status}"
                    );
                }
                "nobody" => assert_eq!(status, 401, "{method} {path}"),
                _ => assert_eq!(status, 403, "{role}: {method} {path}"),
            }
        }
    }
}

#[test]
fn another_organizations_id_is_an_unknown_id() {
    let (theirs, receiver) = (sandbox(), Receiver::start());
    let (ours, budget) = (theirs.another(json!({})), json!({"name": "b", "amount_minor": 9}));
    let make =
        |path: &str, body, member| theirs.owner.post(&format!("/api/v1/{path}"), body).str(member);
    let ids = [
        ("authorizations", theirs.bind(60_000).id()),
        ("agents", theirs.agent_id.clone()),
        ("credentials", make("credentials", json!({"role": "merchant"}), "credential_id")),
        (
            "services",
            make(
                "services",
                json!({"service_id": "s", "merchant": "M", "amount_minor": 1}),
                "service_id",
            ),
        ),
        ("tasks", make("tasks", budget.clone(), "task_id")),
        ("envelopes", make("envelopes", budget.clone(), "envelope_id")),
        (
            "delegations",
            make(
                "delegations",
                with(budget.clone(), json!({"agent_id": theirs.agent_id})),
                "delegated_authority_id",
            ),
        ),
        ("quotes", theirs.merchant.post(QUOTES, json!({})).str("quoteId")),
        (
            "orders",
            theirs.merchant.fresh().post(ORDERS, json!({"externalRef": "r"})).str("orderId"),
        ),
        (
            "webhooks",
            make(
                "webhooks",
                json!({"url": receiver.url, "types": ["agent.revoked"]}),
                "webhook_id",
            ),
        ),
    ];
    let staff = ours.another(json!({}));
    let (approver, viewer) = (staff.staff("approver", "Finance"), staff.staff("viewer", "Auditor"));
    let try_all = |hold: String| {
        for operation in
            operations(&ours).iter().filter(|operation| operation.path.contains("{id}"))
        {
            let id =
                ids.iter().find(|(kind, _)| operation.path.contains(&format!("/{kind}/{{id}}")));
            for (role, client) in [
                ("agent", &ours.agent),
                ("merchant", &ours.merchant),
                ("owner", &ours.owner),
                ("approver", &approver),
                ("viewer", &viewer),
            ] {
                if operation.takes(role) {
                    let status = status(client, operation, id.map_or(&hold, |(_, id)| id));
                    assert_eq!(status, 404, "{role}: {} {}", operation.method, operation.path);
                }
            }
        }
    };
    theirs.while_in_flight(|| theirs.bind(5), || try_all(theirs.next_hold()));

    let id = |kind| &ids.iter().find(|(known, _)| *known == kind).unwrap().1;
    for answer in [
        ours.bind_with(1, json!({"task_id": id("tasks")})),
        ours.bind_with(1, json!({"envelope_id": id("envelopes")})),
        ours.bind_with(1, json!({"delegated_authority_id": id("delegations")})),
        ours.agent
            .fresh()
            .post("/agent/transactions", json!({"authorization_id": id("authorizations")})),
        ours.merchant.fresh().post(ORDERS, json!({"quoteId": id("quotes")})),
        ours.owner.post("/api/v1/credentials", json!({"role": "agent", "agent_id": id("agents")})),
        ours.owner.post("/api/v1/delegations", with(budget, json!({"agent_id": id("agents")}))),
        ours.set_policy(json!({"envelope_id": id("envelopes")})),
        ours.owner.get(&format!("/api/v1/usage?agent_id={}", id("agents"))),
    ] {
        answer.refused(404, "not_found");
    }
    for list in
        ["/api/v1/authorizations", "/api/v1/events", "/api/v1/tasks", "/api/v1/webhooks", ORDERS]
    {
        assert_eq!(ours.owner.get(list).count(), 0, "{list}");
    }
}
