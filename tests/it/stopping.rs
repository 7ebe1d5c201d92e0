//! What signals do to a server: SIGTERM drains it, and SIGHUP reloads its certificate.

use std::io::{Read, Write};
use std::time::Duration;

use rustix::process::Signal;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::support::*;

/// Asks on a new connection, as a balancer does.
fn readiness(org: &Org) -> u16 {
    Client::with_timeout(&org.server.url, "", Duration::from_secs(5)).get("/readyz").status
}

#[test]
fn a_signal_drains_what_is_running() {
    let org = sandbox();
    org.arm("in_flight", "hold");
    let _idle = org.agent.connect();
    let answers = at_once(2, |n| match n {
        0 => Some(org.bind(5).status),
        _ => {
            org.next_hold();
            org.server.end(Signal::TERM).map(|status| status as u16)
        }
    });
    assert_eq!(answers, [Some(200), Some(0)]);
}

#[test]
fn during_a_drain_it_says_that_it_is_not_ready_and_finishes_a_slow_request() {
    let org = sandbox();
    let (key, body) = (&org.agent.api_key, purchase(5).to_string());
    let mut slow = org.agent.connect();
    let headers = format!(
        "authorization: Bearer {key}\r\nidempotency-key: order-1001\r\ncontent-length: {}",
        body.len()
    );
    // The 100 Continue shows that the request has begun.
    write!(
        slow,
        "POST {AUTHORIZE} HTTP/1.1\r\nhost: test\r\nexpect: 100-continue\r\n{headers}\r\n\r\n"
    )
    .unwrap();
    slow.read_exact(&mut [0; 25]).unwrap();
    org.server.signal(Signal::TERM);
    eventually(|| (readiness(&org) == 503).then_some(()));
    assert!((0..20).all(|_| readiness(&org) == 503));
    slow.write_all(body.as_bytes()).unwrap();
    let answer = std::io::read_to_string(slow).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200") && answer.ends_with('}'), "{answer}");
    assert_eq!(org.server.end(Signal::TERM), Some(0));
}

#[test]
fn a_drain_waits_for_an_answer_that_its_client_is_slow_to_read() {
    let org = sandbox();
    let bulky = json!({"attributes": {"text": "x".repeat(250_000)}});
    (0..17).for_each(|_| drop(org.bind_with(1, bulky.clone()).is(200)));
    let mut slow = org.agent.open("GET /api/v1/authorizations", "");
    slow.read_exact(&mut [0; 1]).unwrap();
    org.server.signal(Signal::TERM);
    eventually(|| (readiness(&org) == 503).then_some(()));
    assert!((0..100).all(|_| readiness(&org) == 503));
    let answer = std::io::read_to_string(slow).unwrap();
    assert!(answer.len() > 4_000_000 && answer.ends_with(r#""has_more":false}"#));
    assert_eq!(org.server.end(Signal::TERM), Some(0));
}

#[test]
fn sighup_reloads_the_certificate_and_keeps_the_old_one_if_the_new_is_broken() {
    let folder = Folder::new();
    let (cert, key) = (folder.file("cert.pem"), folder.file("key.pem"));
    let renew = || {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        std::fs::write(&cert, made.cert.pem()).unwrap();
        std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
        Certificate::from_der(made.cert.der()).to_owned()
    };
    let old = renew();
    let (_, org) = served(&folder, &["--tls-cert", &cert, "--tls-key", &key]);
    let is_served = |trusted: &Certificate<'static>| {
        let roots = RootCerts::new_with_certs(std::slice::from_ref(trusted));
        let tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(crypto()).root_certs(roots);
        let config = ureq::Agent::config_builder().proxy(None).tls_config(tls.build());
        ureq::Agent::from(config.build()).get(format!("{}/readyz", org.server.url)).call().is_ok()
    };
    let new = renew();
    assert_eq!([&old, &new].map(is_served), [true, false]);
    org.server.signal(Signal::HUP);
    org.server.wait_for_log("reloaded the certificate");
    assert_eq!([&old, &new].map(is_served), [false, true]);
    std::fs::write(&key, "half written").unwrap();
    org.server.signal(Signal::HUP);
    org.server.wait_for_log("the old certificate stays");
    assert!(is_served(&new));
}

#[test]
fn sighup_does_not_stop_a_server_that_has_no_certificate() {
    let folder = Folder::new();
    let (_, org) = served(&folder, &[]);
    org.server.signal(Signal::HUP);
    org.server.wait_for_log("no certificate to reload");
    org.bind(5).authorized();
}
