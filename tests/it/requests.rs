//! What holds for every request: credentials, bodies, keys, lists, and the order of checks.

use crate::support::*;

const PLAIN: &str = r#"{"mode": "binding", "amount_minor": 1999, "merchant": "Café"}"#;

#[test]
fn a_missing_or_unknown_credential_is_unauthorized() {
    let org = sandbox();
    for api_key in ["", "semel_test_nobody"] {
        org.agent.holding(api_key).get("/api/v1/usage").refused(401, "unauthorized");
    }
    org.agent.holding("").get("/livez").is(200);
    org.agent.holding("").send("HEAD", "/readyz", "").is(200);
}

#[test]
fn an_unknown_route_or_method_gets_the_envelope_too() {
    let org = sandbox();
    org.agent.get("/api/v1/nothing").refused(404, "not_found");
    assert_eq!(
        org.agent.get(AUTHORIZE).refused(405, "method_not_allowed").header("allow"),
        Some("POST")
    );
}

#[test]
fn a_body_as_editors_save_it_is_the_same_request() {
    let org = sandbox();
    let agent = org.agent.fresh();
    let first = agent.send("POST", AUTHORIZE, PLAIN).authorized().id();
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{PLAIN}").encode_utf16().flat_map(unit))
    };
    for body in [
        format!("\u{feff}{}\r\n", PLAIN.replace(", ", ",\r\n\t")).into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        br#"{"merchant":"Caf\u00e9","amount_minor":1999.0,"mode":"binding","task":null}"#.to_vec(),
    ] {
        assert_eq!(agent.send("POST", AUTHORIZE, body).id(), first);
    }
}

#[test]
fn a_body_that_cannot_be_read_is_refused_and_leaves_the_key_free() {
    let org = sandbox();
    let agent = org.agent.fresh();
    let deep = format!(r#"{{"attributes": {}1{}}}"#, "[".repeat(64), "]".repeat(64));
    for body in [
        &b"{"[..],
        b"[]",
        b"null",
        b"{} {}",
        br#"{"a": 1, "a": 1}"#,
        b"{\"a\": \"\xe9\"}",
        deep.as_bytes(),
    ] {
        agent.send("POST", AUTHORIZE, body).refused(400, "invalid_json");
    }
    let misplaced = agent.send("POST", AUTHORIZE, "{\n  \"mode\": oops}");
    assert_eq!(misplaced["error"]["details"], json!({"line": 2, "column": 11}));
    let form = agent.header("content-type", "application/x-www-form-urlencoded");
    form.send("POST", AUTHORIZE, PLAIN).refused(415, "unsupported_media_type");
    let padded = |length: usize| PLAIN.to_owned() + &" ".repeat(length - PLAIN.len());
    agent.send("POST", AUTHORIZE, padded(256 * 1024 + 1)).refused(413, "payload_too_large");
    agent.send("POST", &format!("{AUTHORIZE}?amount_minor=1"), PLAIN).invalid("amount_minor");
    assert_eq!(org.authorizations(), 0);
    let agent = Client::new(&agent.url, &agent.api_key).fresh();
    agent.send("POST", AUTHORIZE, padded(256 * 1024)).authorized();
}

#[test]
fn a_wrong_value_is_named_by_its_path() {
    let org = sandbox();
    for (terms, field) in [
        (json!({"mode": null}), "mode"),
        (json!({"mode": "BINDING"}), "mode"),
        (json!({"amount_minor": 0}), "amount_minor"),
        (json!({"amount_minor": 19.99}), "amount_minor"),
        (json!({"amount_minor": "1999"}), "amount_minor"),
        (json!({"currency": "dollars"}), "currency"),
        (json!({"merchant": 7}), "merchant"),
        (json!({"merchant": "m".repeat(256)}), "merchant"),
        (json!({"ttl_seconds": 0}), "ttl_seconds"),
        (json!({"task": [1]}), "task"),
        (json!({"task": {"max_amount": 1}}), "task.max_amount"),
        (json!({"task": {"expires_at": "tomorrow"}}), "task.expires_at"),
        (json!({"recurring": {"max_occurrences": 0}}), "recurring.max_occurrences"),
        (json!({"recurring": true, "commitment": "ONE_TIME"}), "recurring"),
        (json!({"subactions": [{"amount_minor": 4}]}), "subactions"),
        (json!({"subactions": [{}]}), "subactions.0.amount_minor"),
        (json!({"attributes": {"ids": [9_007_199_254_740_992_u64]}}), "attributes.ids.0"),
    ] {
        assert!(org.bind_with(5, terms).invalid(field).message().starts_with(field));
    }
    org.agent.send("POST", AUTHORIZE, "").invalid("mode");
    assert_eq!(org.authorizations(), 0);
}

#[test]
fn a_key_is_read_strictly_but_may_stand_in_quotes() {
    let org = sandbox();
    for (agent, cause) in [
        (org.agent.key(""), "empty"),
        (org.agent.key(&"k".repeat(256)), "8 to 255"),
        (org.agent.key("order-1001").key("order-1001"), "repeated"),
    ] {
        let refusal = agent.post(AUTHORIZE, purchase(5)).refused(422, "idempotency_key_required");
        assert!(refusal.message().contains(cause), "{}", refusal.text);
    }
    let foreign = org.agent.key("bestilling-blåbær").raw("POST /api/v1/authorize", "{}").unwrap();
    assert!(foreign.starts_with("HTTP/1.1 422") && foreign.contains("ASCII"), "{foreign}");
    let ids = ["order-1001", "\"order-1001\"", "ORDER-1001"]
        .map(|key| org.agent.key(key).post(AUTHORIZE, purchase(5)).id());
    assert!(ids[0] == ids[1] && ids[0] != ids[2]);
}

#[test]
fn checks_come_in_the_stated_order() {
    let org = sandbox();
    org.agent.holding("").key("short").send("POST", AUTHORIZE, "{").is(401);
    org.agent.key("short").send("POST", AUTHORIZE, "{").refused(422, "idempotency_key_required");
    org.agent.send("POST", AUTHORIZE, "{").refused(400, "invalid_json");
    org.agent.post(AUTHORIZE, purchase(-1)).refused(422, "idempotency_key_required");
    let agent = org.agent.fresh();
    agent.post(AUTHORIZE, purchase(5)).authorized();
    agent.post(AUTHORIZE, purchase(-1)).refused(409, "idempotency_key_reuse");
    agent.post(AUTHORIZE, with(purchase(5), json!({"ttl_seconds": -1}))).authorized();
}

#[test]
fn lists_are_paged_newest_first() {
    let org = sandbox();
    let mut ids = Vec::from_iter((1..=5).map(|amount| org.bind(amount).id()));
    ids.reverse();
    let list = |query: &str| org.agent.get(&format!("/api/v1/authorizations?{query}"));
    let (first, rest) = (list("limit=2"), list(&format!("limit=3&after={}", ids[1])));
    assert_eq!([first.column("authorization_id"), rest.column("authorization_id")].concat(), ids);
    assert_eq!((&first["has_more"], &rest["has_more"]), (&json!(true), &json!(false)));
    for (query, field) in [
        ("limit=0", "limit"),
        ("limit=1001", "limit"),
        ("after=x", "after"),
        ("status=x", "status"),
    ] {
        list(query).invalid(field);
    }
}

#[test]
fn users_text_stays_text() {
    let (org, text) = (sandbox(), "'); DROP TABLE agents; --\r\nX: \"<b>\u{0}💥");
    let bound = org.bind_with(5, json!({"merchant": text, "purpose": text})).authorized();
    let read = org.agent.get(&bound.path(""));
    assert_eq!((read.str("merchant"), read.str("purpose")), (text.into(), text.into()));
}

#[test]
fn a_client_that_hangs_up_cancels_nothing_and_leaves_no_key_stuck() {
    let org = sandbox();
    let agent = org.agent.fresh();
    org.arm("in_flight", "hold");
    let connection = agent.open(&format!("POST {AUTHORIZE}"), PLAIN);
    let hold = org.next_hold();
    socket2::SockRef::from(&connection).set_linger(Some(std::time::Duration::ZERO)).unwrap();
    drop(connection);
    org.release(&hold, "continue");
    assert_eq!(agent.send("POST", AUTHORIZE, PLAIN)["idempotent_replay"], true);
}

#[test]
fn every_list_names_the_parameters_that_it_ignores_and_no_others() {
    let org = sandbox();
    let webhook = json!({"url": format!("{}/livez", org.server.url), "types": ["agent.revoked"]});
    let webhook = org.owner.post("/api/v1/webhooks", webhook).str("webhook_id");
    let document = org.owner.get("/openapi.json").json;
    let list = "/get/responses/200/content/application~1json/schema/properties/has_more";
    let lists = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, item)| item.pointer(list).is_some());
    let mut paths = Vec::from_iter(lists.map(|(path, _)| {
        path.replace("{id}", if path.contains("webhooks") { &webhook } else { &org.agent_id })
    }));
    assert!(paths.len() > 10);
    // The journal is a list too, with a schema of its own.
    paths.push("/_sandbox/requests".to_owned());
    for path in paths {
        let reader = if path.starts_with("/admin") { &org.admin } else { &org.owner };
        assert_eq!(reader.get(&path).is(200).json.get("ignored_parameters"), None);
        assert_eq!(
            reader.get(&format!("{path}?stauts=active"))["ignored_parameters"],
            json!(["stauts"]),
            "{path}"
        );
    }
    let ignored = |query| {
        org.owner.get(&format!("/api/v1/authorizations?{query}"))["ignored_parameters"].clone()
    };
    assert_eq!(ignored("status=active&limit=1"), Value::Null);
    assert_eq!(ignored("status=active&status=denied&%22=1"), json!(["\"", "status"]));
}

#[test]
fn head_is_answered_wherever_get_is() {
    let org = sandbox();
    for path in ["/api/v1/usage", "/api/v1/events/stream", &org.bind(5).path("")] {
        let answer = org.agent.raw(&format!("HEAD {path}"), "").unwrap();
        assert!(answer.starts_with("HTTP/1.1 200") && answer.ends_with("\r\n\r\n"), "{answer}");
        org.agent.holding("").send("HEAD", path, "").is(401);
    }
    assert_eq!(org.agent.send("PUT", "/api/v1/usage", "").header("allow"), Some("GET, HEAD"));
    org.agent.send("HEAD", AUTHORIZE, "").is(405);
}

#[test]
fn a_compressed_body_is_an_unsupported_media_type() {
    let org = sandbox();
    let encoded = |encoding| org.agent.fresh().header("content-encoding", encoding);
    let refusal = encoded("gzip").send("POST", AUTHORIZE, b"\x1f\x8b\x08\x00".to_vec());
    assert!(refusal.refused(415, "unsupported_media_type").message().contains("gzip"));
    encoded("identity").send("POST", AUTHORIZE, PLAIN).authorized();
}

#[test]
fn a_large_number_is_taken_as_a_double_unless_it_is_written_as_an_integer() {
    let org = sandbox();
    let send = |agent: &Client, number: &str| {
        let body = PLAIN.replace('}', &format!(r#", "attributes": {{"n": [{number}]}}}}"#));
        agent.send("POST", AUTHORIZE, body)
    };
    let agent = org.agent.fresh();
    let bound = send(&agent, "1E30").authorized();
    assert_eq!(org.agent.get(&bound.path(""))["attributes"]["n"][0], 1e30);
    assert_eq!(send(&agent, "1.0e+30").id(), bound.id());
    for integer in ["-9007199254740992", "123456789012345678901234567890"] {
        send(&agent, &format!("1E30, {integer}")).invalid("attributes.n.1");
        // Nothing that only looks like a number may be taken for one.
        let lookalikes = format!(r#"true, false, "{integer}", "\" {integer} \\", {{"1": 1e2}}"#);
        send(&org.agent.fresh(), &lookalikes).authorized();
        send(&agent, &format!("{lookalikes}, {integer}")).invalid("attributes.n.5");
    }
    org.bind_with(5, json!({"amount_minor": 1e30})).invalid("amount_minor");
}

#[test]
fn a_quoted_key_has_its_escapes_read() {
    let org = sandbox();
    let id = |key| org.agent.key(key).post(AUTHORIZE, purchase(5)).id();
    let letter_for_letter = id(r#"say \"hi\" \\ 1"#);
    assert_eq!(id(r#""say \"hi\" \\ 1""#), id(r#"say "hi" \ 1"#));
    assert_ne!(id(r#"say "hi" \ 1"#), letter_for_letter);
    assert_eq!(id(r#""no \escape""#), id(r"no \escape"));
}
