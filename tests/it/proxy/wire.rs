//! What passes through the proxy unchanged: framing, compression, redirects and TLS. And
//! what becomes of its connections.

use std::io::{BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{CHARGES, assert_verdict, charge};
use crate::support::*;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Sends bytes, and gives all that comes back until the proxy closes the connection.
fn exchange(proxy: &Client, request: &[u8]) -> Vec<u8> {
    let mut stream = proxy.connect();
    stream.write_all(request).unwrap();
    let mut received = Vec::new();
    stream.read_to_end(&mut received).unwrap();
    received
}

#[test]
fn a_path_a_query_and_headers_arrive_as_they_were_sent() {
    let (org, mock) = (sandbox(), Mock::with_new_ids());
    let proxy = org.proxy(&format!("{}/api/", mock.url), json!({}));
    assert!(proxy.url.ends_with("/api"));
    let client = proxy.holding("sk_test_1").header("x-trace", "a").header("x-trace", "b");
    client.send("PATCH", "/a%2Fb/%C3%A9?x=1&x=%20", "plain").is(200);

    let sent = &mock.requests()[0];
    assert_eq!((&*sent.line, sent.text()), ("PATCH /api/a%2Fb/%C3%A9?x=1&x=%20", "plain"));
    assert_eq!(sent.header("host"), mock.url.strip_prefix("http://"));
    assert_eq!(sent.header("authorization"), Some("Bearer sk_test_1"));
    assert_eq!(Vec::from_iter(sent.headers.get_all("x-trace")), ["a", "b"]);
}

#[test]
fn a_request_that_names_another_host_still_goes_only_to_the_upstream() {
    let (org, mock, other) = (sandbox(), Mock::with_new_ids(), Mock::with_new_ids());
    let proxy = org.proxy(&mock.url, json!({}));
    let host = other.url.trim_start_matches("http://");
    for target in [format!("{}/a", other.url), format!("//{host}/a")] {
        let request = format!("GET {target} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n");
        exchange(&proxy, request.as_bytes());
    }
    assert_eq!((mock.requests().len(), other.connections()), (2, 0));
}

#[test]
fn chunked_bodies_pass_both_ways() {
    let chunks = "transfer-encoding: chunked\r\n\r\n6\r\n{\"id\":\r\n7\r\n\"ch_1\"}\r\n0\r\n\r\n";
    let mock = Mock::answering(move |_| format!("HTTP/1.1 200 OK\r\n{chunks}").into());
    let org = sandbox();
    let request = format!("POST {CHARGES} HTTP/1.1\r\nhost: a\r\nconnection: close\r\n{chunks}");
    let answer = exchange(&org.proxy(&mock.url, json!({})), request.as_bytes());
    assert!(answer.ends_with(b"\r\n\r\n{\"id\":\"ch_1\"}"), "{}", answer.escape_ascii());
    assert_eq!(mock.requests()[0].text(), r#"{"id":"ch_1"}"#);
}

#[test]
fn compressed_bodies_stay_compressed_and_are_still_read() {
    let (sent, answered) = (gzip(r#"{"amount": 5}"#), gzip(r#"{"id": "ch_1"}"#));
    let reply = response("200 OK\r\ncontent-encoding: gzip", &answered);
    let (org, mock) = (sandbox(), Mock::answering(move |_| reply.clone()));
    let head = format!(
        "POST {CHARGES} HTTP/1.1\r\nhost: a\r\nconnection: close\r\ncontent-encoding: gzip\r\n\
         accept-encoding: br, gzip\r\ncontent-length: {}\r\n\r\n",
        sent.len()
    );
    let answer = exchange(&org.proxy(&mock.url, json!({})), &[head.as_bytes(), &sent].concat());
    assert!(answer.ends_with(&answered), "{}", answer.escape_ascii());

    let received = &mock.requests()[0];
    assert_eq!((&received.body, received.header("accept-encoding")), (&sent, Some("gzip")));
    let entry = &org.owner.get("/_sandbox/requests")["data"][0];
    assert_eq!((&entry["body"], &entry["subject_id"]), (&json!({"amount": 5}), &json!("ch_1")));
}

#[test]
fn a_redirect_leads_back_through_the_proxy_and_the_write_counts_once() {
    let mock = Mock::answering(|request| match &*request.line {
        "POST /old" => {
            let host = request.header("host").unwrap();
            response(&format!("307 Moved\r\nlocation: http://{host}/new"), "")
        }
        _ => json_response(200, json!({})),
    });
    let org = sandbox();
    let pay = org.proxy(&mock.url, json!({})).key("order-1001");
    for _ in 0..2 {
        let redirect = pay.post("/old", charge()).is(307);
        assert_eq!(redirect.header("location"), Some(&*format!("{}/new", pay.url)));
        pay.post("/new", charge()).is(200);
    }
    assert_eq!(mock.requests().len(), 2);
    assert_verdict(&org, "pass", &[], 1);
}

#[test]
fn one_connection_carries_many_requests_also_where_an_answer_has_no_body() {
    let mock = Mock::answering(|request| match &*request.line {
        "HEAD /" => b"HTTP/1.1 200 OK\r\ncontent-length: 12\r\n\r\n".to_vec(),
        "DELETE /" => b"HTTP/1.1 204 No Content\r\n\r\n".to_vec(),
        _ => response("200 OK", "the end"),
    });
    let org = sandbox();
    let mut stream = BufReader::new(org.proxy(&mock.url, json!({})).connect());
    let mut ask = |method: &str| {
        write!(stream.get_mut(), "{method} / HTTP/1.1\r\nhost: a\r\n\r\n").unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push((&mut stream).bytes().next().unwrap().unwrap());
        }
        String::from_utf8(head).unwrap()
    };
    assert!(ask("HEAD").contains("content-length: 12\r\n"));
    assert!(ask("DELETE").starts_with("HTTP/1.1 204 "));
    assert!(ask("GET").contains("content-length: 7\r\n"));
}

#[test]
fn a_body_past_the_bound_is_not_sent_on_and_is_no_pass() {
    let (org, mock) = (sandbox(), Mock::with_new_ids());
    let proxy = org.proxy(&mock.url, json!({}));
    proxy.send("POST", "/files", vec![b'x'; 8 << 20]).is(200);
    // The proxy may close the connection before all of it is written.
    drop(proxy.attempt("POST", "/files", vec![b'x'; (8 << 20) + 1]));
    assert_eq!(mock.requests().len(), 1);
    assert_verdict(&org, "inconclusive", &["proxy_limit"], 1);
}

#[test]
fn an_https_upstream_is_reached_once_its_ca_is_trusted() {
    let folder = Folder::new();
    let [authority, certificate, key] = certificates_for(&folder, "127.0.0.1");
    let upstream = Server::start(&["sandbox", "--tls-cert", &certificate, "--tls-key", &key]);
    for (trusted, status) in [(None, 502), (Some(("SSL_CERT_FILE", &authority)), 200)] {
        let server =
            Server::of(semel(&["sandbox", "--json", "--listen=127.0.0.1:0"]).envs(trusted));
        let ready = server.ready.clone();
        let org = Org::new(server, &ready);
        let agent = org.proxy(&upstream.url, json!({})).holding("semel_test_agent").fresh();
        let answer = agent.post(AUTHORIZE, purchase(5)).is(status);
        assert_eq!(answer.message().contains("certificate"), trusted.is_none(), "{answer:?}");
    }
}

const CHARGE: &str = "POST /v1/charges HTTP/1.1\r\nhost: a\r\ncontent-length: 0\r\n";

#[test]
fn an_offer_to_upgrade_is_declined_and_no_connection_closes_unannounced() {
    let (org, mock) = (sandbox(), Mock::answering(|_| response("200 OK", "")));
    let offer =
        "connection: Upgrade, HTTP2-Settings\r\nupgrade: h2c\r\nhttp2-settings: AAEAAEAA\r\n";
    let offer_on = |mut stream: &TcpStream| {
        write!(stream, "{CHARGE}{offer}\r\n").unwrap();
        head_of(stream)
    };
    let to_the_proxy = org.proxy(&mock.url, json!({})).connect();
    for head in [offer_on(&to_the_proxy), offer_on(&to_the_proxy)] {
        assert!(head.starts_with("HTTP/1.1 200 ") && !head.contains("connection"), "{head}");
    }
    assert_eq!(mock.requests()[0].header("upgrade"), None);
    let head = offer_on(&org.agent.connect());
    assert!(head.contains("connection: close\r\n"), "{head}");
}

#[test]
fn a_client_that_has_stopped_sending_still_gets_its_answer() {
    let (org, mock) = (sandbox(), Mock::with_new_ids());
    let mut stream = org.proxy(&mock.url, json!({})).connect();
    write!(stream, "{CHARGE}\r\n").unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    assert!(head_of(&stream).starts_with("HTTP/1.1 200 "));
}

#[test]
fn a_held_write_whose_client_has_left_is_seen_as_lost_and_still_goes_on() {
    let (org, mock) = (sandbox(), Mock::with_new_ids());
    let mut stream = org.proxy(&mock.url, json!({})).connect();
    org.owner.post("/_sandbox/faults", json!({"when": "in_flight", "do": "hold"})).is(201);
    write!(stream, "{CHARGE}\r\n").unwrap();
    let hold = org.owner.get("/_sandbox/holds?wait=30").column("hold_id").remove(0);
    let is_lost = || org.owner.get("/_sandbox/requests")["data"][0]["lost"] == true;
    assert!(!is_lost());
    drop(stream);
    eventually(|| is_lost().then_some(()));
    org.owner.post(&format!("/_sandbox/holds/{hold}/release"), json!({})).is(200);
    assert_verdict(&org, "inconclusive", &["never_retried"], 1);
}
