//! A follower's share of the work that a leader's service does in the background.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::Node;
use crate::service::Result;
use crate::service::admin::transfer::Inbox;
use crate::service::db::Db;

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// After a failure.
const REST: Duration = Duration::from_secs(5);

/// Goes on until the node is stopping.
pub async fn run(node: Arc<Node>) {
    while !node.drain.is_stopping() {
        sleep(LOOK_EVERY).await;
        let Some(db) = node.db().filter(|_| node.service().is_none()) else { continue };
        let done = tokio::select! {
            biased;
            refused = refuse_imports(&node, &db) => refused,
            wiped = db.wipe_if_due() => wiped,
        };
        drop(db);
        if let Err(error) = done {
            log::error!("cannot wipe erased text, or refuse an import: {error}");
            sleep(REST).await;
        }
    }
}

/// Goes on for as long as the node follows with this file.
async fn refuse_imports(node: &Node, db: &Arc<Db>) -> Result<()> {
    let has_the_file = || node.db().is_some_and(|own| Arc::ptr_eq(&own, db));
    while has_the_file() && node.service().is_none() && !node.drain.is_stopping() {
        if let Some(leader) = node.other_leader.read().clone() {
            let why = format!("this is a follower's file; import at the leader, {}", leader.url);
            Inbox::of(db.path()).refuse(&why)?;
        }
        sleep(LOOK_EVERY).await;
    }
    Ok(())
}
