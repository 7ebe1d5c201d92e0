//! Webhooks, to receivers on loopback that these tests run.

use rustix::process::Signal;

use crate::support::*;

fn subscribe(org: &Org, url: &str) -> Answer {
    org.owner.post("/api/v1/webhooks", json!({"url": url, "types": ["authorization.decided"]}))
}

fn attempts(org: &Org, webhook: &Answer, count: usize) -> Answer {
    let path = format!("/api/v1/webhooks/{}/attempts", webhook.str("webhook_id"));
    eventually(|| Some(org.owner.get(&path)).filter(|attempts| attempts.count() == count))
}

#[test]
fn the_official_library_verifies_each_try_even_after_a_clock_jump() {
    let (org, receiver) = (sandbox(), Receiver::start());
    let webhook = subscribe(&org, &receiver.url).is(201);
    let verifier = standardwebhooks::Webhook::new(&webhook.str("secret")).unwrap();
    let bound = org.succeed(&org.bind(5));
    let ids = [("500 Oops", 5), ("503 Busy", 300), ("204 Done", 0)].into_iter().zip(1..).map(
        |((answer, wait), attempt)| {
            let delivery = receiver.next();
            verifier.verify(&delivery.body, &delivery.headers).unwrap();
            verifier.verify(b"{}", &delivery.headers).unwrap_err();
            let event = delivery.answer(answer);
            assert_eq!(event["data"]["authorization_id"], bound.id());
            let recorded = attempts(&org, &webhook, attempt);
            assert_eq!(recorded["data"][0]["next_attempt_at"].is_null(), wait == 0);
            org.advance(wait);
            event["event_id"].clone()
        },
    );
    let ids = Vec::from_iter(ids);
    assert!(ids[0] == ids[1] && ids[1] == ids[2]);
    let path = format!("/api/v1/webhooks/{}", webhook.str("webhook_id"));
    org.owner.post(&format!("{path}/resend"), json!({"event_id": ids[0]})).is(200);
    assert_eq!(receiver.next().answer("200 OK")["event_id"], ids[0]);
    org.owner.send("DELETE", &path, "").is(200);
    assert_eq!(org.owner.get("/api/v1/webhooks").count(), 0);
}

#[test]
fn a_webhook_that_was_pending_at_a_sigkill_is_delivered_afterwards() {
    let (folder, receiver) = (Folder::new(), Receiver::start());
    let (db, ready) = folder.init();
    let serve = || Server::start(&["serve", "--db", &db, "--allow-private-webhooks"]);
    let org = Org::new(serve(), &ready);
    subscribe(&org, &receiver.url).is(201);
    let (bound, _unanswered) = (org.bind(5), receiver.next());
    org.server.end(Signal::KILL);
    let _restarted = serve();
    assert_eq!(receiver.next().answer("200 OK")["data"]["authorization_id"], bound.id());
}

#[test]
fn a_slow_receiver_delays_nobody_and_no_redirect_is_followed() {
    let (org, [slow, quick, elsewhere]) = (sandbox(), [(); 3].map(|()| Receiver::start()));
    let [slow_hook, quick_hook] = [&slow, &quick].map(|receiver| subscribe(&org, &receiver.url));
    for amount in [5, 6] {
        org.bind(amount);
    }
    let _stalled = slow.next();
    quick.next().answer("200 OK");
    quick.next().answer(&format!("307 Moved\r\nlocation: {}", elsewhere.url));
    assert_eq!(attempts(&org, &quick_hook, 2).column("status"), ["307", "200"]);
    attempts(&org, &slow_hook, 0);
    assert!(!elsewhere.was_called());
}

#[test]
fn serve_refuses_a_private_target_when_it_is_made_and_when_it_connects() {
    let (folder, receiver) = (Folder::new(), Receiver::start());
    let (db, ready) = folder.init();
    let org = Org::new(Server::start(&["serve", "--db", &db, "--allow-private-webhooks"]), &ready);
    let urls = [receiver.url.replace("127.0.0.1", "localhost"), receiver.url.clone()];
    let webhooks = urls.map(|url| subscribe(&org, &url).is(201));
    org.server.end(Signal::TERM);
    let org = org.at(Server::start(&["serve", "--db", &db]));
    subscribe(&org, &receiver.url).invalid("url");
    subscribe(&org, "not a url").invalid("url");
    org.bind(5);
    for webhook in &webhooks {
        assert!(attempts(&org, webhook, 1).column("error")[0].contains("--allow-private-webhooks"));
    }
    assert!(!receiver.was_called());
}

#[test]
fn a_login_in_the_url_is_decoded_and_sent_as_basic_authorization() {
    let (org, receiver) = (sandbox(), Receiver::start());
    subscribe(&org, &receiver.url.replace("//", "//a%40b:p%2Fw+@")).is(201);
    org.bind(5);
    let headers = receiver.next().headers;
    // That is `a@b:p/w+`.
    assert_eq!(headers["authorization"], "Basic YUBiOnAvdys=");
    assert!(headers["host"].to_str().unwrap().starts_with("127.0.0.1:"));
}

#[test]
fn a_410_disables_the_webhook_until_an_event_is_resent() {
    let (org, receiver) = (sandbox(), Receiver::start());
    let webhook = subscribe(&org, &receiver.url);
    let [_, second] = [5, 6].map(|amount| org.bind(amount));
    let first = receiver.next().answer("410 Gone");
    assert!(attempts(&org, &webhook, 1)["data"][0]["next_attempt_at"].is_null());
    assert!(org.owner.get("/api/v1/webhooks")["data"][0]["disabled_at"].is_string());
    org.advance(86_400);
    assert_nothing_is_sent(&org, &receiver);

    let resend = format!("/api/v1/webhooks/{}/resend", webhook.str("webhook_id"));
    org.owner.post(&resend, json!({"event_id": first["event_id"]})).is(200);
    assert_eq!(receiver.next().answer("200 OK"), first);
    assert_eq!(receiver.next().answer("200 OK")["data"]["authorization_id"], second.id());
}

/// Another organization's two deliveries show that the server has had its turn to send.
fn assert_nothing_is_sent(org: &Org, receiver: &Receiver) {
    let (other, witness) = (org.another(json!({})), Receiver::start());
    subscribe(&other, &witness.url);
    for _ in 0..2 {
        other.bind(1);
        witness.next().answer("200 OK");
    }
    assert!(!receiver.was_called());
}

#[test]
fn retry_after_holds_back_the_retry_and_every_later_event() {
    let in_an_hour = std::time::SystemTime::now() + std::time::Duration::from_secs(3600);
    for (retry_after, least, most) in [
        ("600".to_owned(), 600, 600),
        (httpdate::fmt_http_date(in_an_hour), 3300, 3600),
        (u64::MAX.to_string(), 86_400, 86_400),
    ] {
        let (org, receiver) = (sandbox(), Receiver::start());
        let webhook = subscribe(&org, &receiver.url);
        (0..2).for_each(|_| drop(org.bind(5)));
        receiver.next().answer(&format!("429 Slow down\r\nretry-after: {retry_after}"));
        attempts(&org, &webhook, 1);
        org.advance(least - 1);
        assert_nothing_is_sent(&org, &receiver);
        org.advance(most - least + 1);
        let sequences = [(); 2].map(|()| receiver.next().answer("200 OK")["sequence"].clone());
        assert_eq!(sequences, [2, 3]);
    }
}

#[test]
fn a_receiver_with_a_private_ca_is_reached_once_that_ca_is_trusted() {
    let folder = Folder::new();
    let files = certificates_for(&folder, "127.0.0.1");
    // Any HTTPS server will do. Its 404 shows that the event got through.
    let receiver = Server::start(&["sandbox", "--tls-cert", &files[1], "--tls-key", &files[2]]);
    for (trusted, status) in [(None, "null"), (Some(("SSL_CERT_FILE", &files[0])), "404")] {
        let server =
            Server::of(semel(&["sandbox", "--json", "--listen=127.0.0.1:0"]).envs(trusted));
        let ready = server.ready.clone();
        let org = Org::new(server, &ready);
        let webhook = subscribe(&org, &format!("{}/hook", receiver.url));
        org.bind(5);
        assert_eq!(attempts(&org, &webhook, 1).column("status"), [status]);
    }
}

#[test]
fn a_fault_repeats_a_webhook_or_lets_the_next_overtake_it() {
    let (org, receiver) = (sandbox(), Receiver::start());
    subscribe(&org, &receiver.url).is(201);
    let next = || receiver.next().answer("200 OK")["data"]["amount_minor"].clone();
    org.arm("after_commit", "repeat_webhook");
    org.bind(1);
    assert_eq!([next(), next()], [1, 1]);

    org.owner.post("/_sandbox/clock", json!({"frozen": true})).is(200);
    org.arm("after_commit", "reorder_webhook");
    org.bind(2);
    org.bind(3);
    assert_eq!([next(), next()], [3, 2]);

    org.arm("after_commit", "reorder_webhook");
    org.bind(4);
    let overtaken_by_nothing = eventually(|| {
        org.advance(5);
        receiver.try_next()
    });
    assert_eq!(overtaken_by_nothing.answer("200 OK")["data"]["amount_minor"], 4);
    assert_eq!(org.owner.get("/_sandbox/verdict")["verdict"], "pass");
}

#[test]
fn a_receiver_has_the_fifteen_seconds_that_standard_webhooks_advises() {
    let (org, receiver) = (sandbox(), Receiver::start());
    let webhook = subscribe(&org, &receiver.url).is(201);
    org.bind(5);
    let _unanswered = receiver.next();
    assert!(attempts(&org, &webhook, 1).column("error")[0].contains("no answer in 20 s"));
}
