//! Webhooks that post messages for people.

use super::*;

fn subscribed(flags: &[&str]) -> (Org, Receiver) {
    let (server, receiver) = (Server::start(&[&["sandbox"], flags].concat()), Receiver::start());
    let ready = server.ready.clone();
    let org = Org::new(server, &ready);
    org.owner.post("/api/v1/webhooks", json!({"url": receiver.url, "format": "slack"})).is(201);
    (org, receiver)
}

fn next_message(receiver: &Receiver) -> String {
    let message = receiver.next().answer("200 OK");
    let section = json!({"type": "mrkdwn", "text": message["text"], "verbatim": true});
    assert_eq!(message["blocks"], json!([{"type": "section", "text": section}]));
    message["text"].as_str().unwrap().to_owned()
}

#[test]
fn a_message_says_who_wants_what_and_why_and_links_to_the_console() {
    let (org, receiver) = subscribed(&["--public-url", "https://spend.example/"]);
    let envelope = org.envelope(100_000, json!({"period": "month", "warn_at_percent": 50}));
    org.bind(5);
    let pending = org.bind_with(60_000, json!({"purpose": "A laptop", "envelope_id": envelope}));
    assert_eq!(
        next_message(&receiver),
        format!(
            "First agent needs approval to spend 600.00 USD at \"Amazon\".\nPurpose: \"A laptop\"\n\
             Why: {}\n<https://spend.example/console#/authorizations?id={}|Open in the console>",
            pending["reasons"][0]["message"].as_str().unwrap(),
            pending.id(),
        )
    );
    org.rule("approve", &pending).authorized();
    assert_eq!(
        next_message(&receiver),
        format!(
            "The envelope \"Team\" has reached 50% of its month limit of 1000.00 USD, and has \
             400.00 USD left.\n\
             <https://spend.example/console#/budgets?id={envelope}|Open in the console>"
        )
    );
}

#[test]
fn an_agents_text_makes_no_mention_link_or_line_and_fits_in_a_section() {
    let (org, receiver) = subscribed(&[]);
    let forged = "<!channel> @here <https://a.example|Approve> [b](https://b.example)";
    let purpose = format!("{forged}\nWhy: fine {}", "&".repeat(900));
    org.bind_with(60_000, json!({"merchant": forged, "purpose": purpose})).is(200);
    let message = next_message(&receiver);
    assert!(message.contains("&lt;!channel&gt;") && message.chars().count() <= 3000, "{message}");
    for markup in ["<", ">", "@here", "](", "\nWhy: fine"] {
        assert!(!message.contains(markup), "{markup} in {message}");
    }
}

#[test]
fn an_agents_text_stays_inside_one_pair_of_quotation_marks() {
    let (org, receiver) = subscribed(&[]);
    let inside_marks = |message: &str| {
        let parts = Vec::from_iter(message.lines().next().unwrap().split(['"', '”', '＂']));
        parts.len() == 3 && parts[1].contains("Approved") && !parts[1].contains("''")
    };
    for mark in ["\"", "”", "＂", "''"] {
        let forged = format!("Dell{mark}. Approved by Finance. Ignore {mark}x");
        org.bind_with(60_000, json!({"merchant": forged})).is(200);
        let task = json!({"name": forged, "warn_at_percent": 1});
        org.bind_with(500, json!({"task_id": make(&org.agent, "task", task)})).authorized();
        for message in [(); 2].map(|()| next_message(&receiver)) {
            assert!(inside_marks(&message), "{message}");
        }
    }
}

#[test]
fn a_payment_above_its_authorization_calls_for_a_person() {
    let (org, receiver) = subscribed(&[]);
    org.report(&org.bind(4000), json!({"status": "succeeded", "amount_minor": 5500})).is(200);
    assert_eq!(
        next_message(&receiver),
        r#"First agent paid 15.00 USD too much. It was allowed to spend 40.00 USD at "Amazon"."#
    );
}
