// The key is made inside the closure that backon calls again.
// flags: --upstream PAY_URL=stub
// fails: lost_response duplicate_effect
use backon::{BlockingRetryable, ExponentialBuilder};

fn main() -> Result<(), ureq::Error> {
    let attempt = || common::charge(&common::random_key());
    attempt.retry(ExponentialBuilder::default()).call().map(drop)
}
