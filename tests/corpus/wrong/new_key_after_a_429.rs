// A 429 does mean that this attempt did nothing, but an earlier attempt may have done the work.
// flags: --upstream PAY_URL=stub --explore 60 --seed 1
// fails: explore duplicate_effect
fn main() {
    let mut key = "order-1001".to_owned();
    for _ in 0..5 {
        match common::charge(&key) {
            Ok(_) => return,
            Err(ureq::Error::StatusCode(429)) => key = common::random_key(),
            Err(_) => {}
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    panic!("no answer");
}
