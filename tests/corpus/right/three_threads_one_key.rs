// Three workers are given the same job, and all send the same key.
// flags: --upstream PAY_URL=stub
use backon::{BlockingRetryable, ConstantBuilder};

fn main() {
    let work = || (|| common::charge("order-1001")).retry(ConstantBuilder::default()).call();
    for worker in [(); 3].map(|()| std::thread::spawn(work)) {
        worker.join().unwrap().unwrap();
    }
}
