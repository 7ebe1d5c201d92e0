//! `semel::Sandbox`, as a Rust test uses it.

use semel::{Action, Fault, Release, Sandbox};

use crate::support::*;

#[test]
fn a_hold_lets_a_test_meet_the_in_flight_conflict() {
    let sandbox = Sandbox::start().unwrap();
    let agent = Client::new(sandbox.url(), sandbox.agent_key()).key("order-1001");
    sandbox
        .arm(Fault::in_flight(Action::Hold).method("POST").path(AUTHORIZE).key("order-1001"))
        .unwrap();
    std::thread::scope(|threads| {
        let first = threads.spawn(|| agent.post(AUTHORIZE, purchase(5)));
        let hold = sandbox.wait_for_hold().unwrap();
        agent.post(AUTHORIZE, purchase(5)).refused(409, "idempotent_request_in_progress");
        sandbox.release(&hold, Release::Continue).unwrap();
        first.join().unwrap().authorized();
    });
    assert!(sandbox.verdict().unwrap().passed());
}

#[test]
fn a_verdict_reads_as_a_report_and_a_refusal_names_its_cause() {
    let sandbox = Sandbox::start().unwrap();
    let org = sandbox.create_organization("{}").unwrap();
    org.arm(Fault::after_commit(Action::Error(502))).unwrap();
    let agent = Client::new(sandbox.url(), org.agent_key());
    assert_eq!([(); 2].map(|()| agent.fresh().post(AUTHORIZE, purchase(5)).status), [502, 200]);
    assert!(org.verdict().unwrap().to_string().starts_with("fail\nduplicate_effect: "));
    org.reset().unwrap();
    assert_eq!(org.verdict().unwrap().effects.authorizations, 0);
    assert!(org.arm(Fault::before(Action::Cut)).unwrap_err().to_string().contains("after_commit"));
}

#[test]
fn it_starts_and_stops_inside_an_async_test() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let client = runtime.block_on(async {
        let sandbox = Sandbox::start().unwrap();
        assert!(sandbox.advance_clock(60).unwrap() > std::time::SystemTime::now());
        let client = Client::new(sandbox.url(), "");
        client.get("/readyz").is(200);
        client
    });
    client.attempt("GET", "/readyz", "").unwrap_err();
}

#[test]
fn a_test_puts_the_sandbox_before_its_own_mock_and_loses_one_answer() {
    let sandbox = Sandbox::start().unwrap();
    for (keys, charges) in [(["order-1001", "order-1001"], 1), (["attempt-1", "attempt-2"], 2)] {
        let mock = Mock::with_new_ids();
        let org = sandbox.create_organization("{}").unwrap();
        let pay = Client::new(&org.add_upstream(&mock.url, "{}").unwrap(), "");
        org.arm(Fault::after_commit(Action::Close)).unwrap();
        let attempts = keys.map(|key| pay.key(key).try_post("/charges", &json!({})).is_ok());
        assert_eq!(attempts, [false, true]);

        let verdict = org.verdict().unwrap();
        assert_eq!(verdict.passed(), charges == 1, "{verdict}");
        assert_eq!((verdict.effects.upstream_writes, mock.requests().len()), (charges, charges));
    }
}
