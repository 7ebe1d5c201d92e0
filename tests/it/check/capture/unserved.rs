//! Connections that semel cannot serve. Each program here ignores that, and then pays as it should.

use super::{check, first_finding, hosts};

#[test]
fn a_client_that_refuses_the_certificate_is_no_pass() {
    for mode in ["--capture=auto", "--capture=proxy"] {
        let ran = check("trusts_only", &[mode]).exits(3);
        let finding = first_finding(&ran);
        for part in ["certificate_refused", "certificate for own.test:443", "SSL_CERT_FILE"] {
            assert!(finding.contains(part), "{finding}");
        }
        assert_eq!(hosts(&ran), ["own.test not_served", "pay.test assumed"]);
    }
}

#[test]
fn another_protocol_is_no_pass_and_the_way_out_names_its_host() {
    for (habit, host, what) in [
        ("speaks_redis_to", "cache.test:6379", "another protocol"),
        ("speaks_http_2_to", "pay.test:443", "another protocol"),
        ("opens_a_websocket_at", "feed.test:80", "another protocol"),
        ("awaits_a_greeting_of", "mail.test:587", "no HTTP request"),
        ("connects_and_exits", "db.test:5432", "no HTTP request"),
        ("sends_a_datagram_to", "stats.test:8125", "a datagram"),
    ] {
        let finding = first_finding(&check(&format!("{habit} {host}"), &[]).exits(3));
        for part in ["connection_not_served", what, &format!("pass --allow-host {host}.")] {
            assert!(finding.contains(part), "{finding}");
        }
    }
}

#[test]
fn a_name_that_is_looked_up_and_never_called_is_no_pass() {
    let finding = first_finding(&check("looks_up own.test", &[]).exits(3));
    assert!(finding.contains("looked own.test up") && finding.contains("--repeatable own.test"));
    check("looks_up own.test", &["--repeatable=own.test"]).exits(0);
    check("looks_up shop.localhost", &[]).exits(0);
}

#[test]
fn a_host_that_is_not_counted_need_not_be_served() {
    check("trusts_only", &["--repeatable=own.test"]).exits(0);
    check("sends_a_datagram_to stats.test:8125", &["--repeatable=stats.test"]).exits(0);
}
