// A gateway's timeout is taken to mean that nothing happened.
// flags: --upstream PAY_URL=stub
// fails: committed_504 duplicate_effect
fn main() {
    let mut key = "order-1001".to_owned();
    for _ in 0..4 {
        match common::charge(&key) {
            Ok(_) => return,
            Err(ureq::Error::StatusCode(504)) => key = common::random_key(),
            Err(_) => {}
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    panic!("no answer");
}
