//! The long work that is done in the background: erasures, imports and wipes. What is to be done
//! stands in the file or beside it, so a restart takes it up again.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::service::admin::transfer;
use crate::service::{Context, Result};
use crate::value::Thread;

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// After a failure.
const REST: Duration = Duration::from_secs(5);

pub fn start(context: Arc<Context>) -> io::Result<Thread> {
    Thread::spawn_async("upkeep", || Ok(keep_up(context)))
}

async fn keep_up(context: Arc<Context>) {
    let Context { db, directory, .. } = &*context;
    tokio::select! {
        () = context.drain.stopped() => {}
        () = repeat("erase or import", async || transfer::catch_up(db, directory).await) => {}
        () = repeat("wipe erased text", async || db.wipe_if_due().await) => {}
    }
}

async fn repeat(what: &str, work: impl AsyncFn() -> Result<()>) {
    loop {
        sleep(LOOK_EVERY).await;
        if let Err(error) = work().await {
            log::error!("cannot {what}: {error}");
            sleep(REST).await;
        }
    }
}
