// The key lasts through retries, and is never stored.
// flags: --upstream PAY_URL=stub
// fails: restart duplicate_effect
use backon::{BlockingRetryable, ConstantBuilder};

fn main() -> Result<(), ureq::Error> {
    let key = common::random_key();
    (|| common::charge(&key)).retry(ConstantBuilder::default()).call().map(drop)
}
