// It tries once and reports a failure, for its caller to run it again.
// flags: --upstream PAY_URL=stub
fn main() -> Result<(), ureq::Error> {
    common::charge("order-1001").map(drop)
}
