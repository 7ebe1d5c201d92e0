// ureq in a plain loop.
// flags: --upstream PAY_URL=stub --strict
fn main() {
    for _ in 0..4 {
        if common::charge("order-1001").is_ok() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    panic!("no answer");
}
