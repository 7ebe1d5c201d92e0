// ureq with backon's exponential waits as they come.
// flags: --upstream PAY_URL=stub
use backon::{BlockingRetryable, ExponentialBuilder};

fn main() -> Result<(), ureq::Error> {
    (|| common::charge("order-1001")).retry(ExponentialBuilder::default()).call().map(drop)
}
