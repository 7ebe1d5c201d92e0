//! A setup file: in a sandbox, in a check, and applied to a real server.

mod apply;
mod mistakes;
mod sandbox;

use crate::support::*;

const TEAM: &str = r#"
[organization]
time_zone = "Europe/Oslo"

[envelopes.office]
amount_minor = 25000
period = "month"
agents = ["buyer"]

[agents.buyer]
api_key = "buyer-test-key"
policy = { envelope = "office", max_amount_minor = 20000, approval_above_minor = 10000 }

[agents.scout]
policy = { blocked_merchants = ["Amazon"] }

[approvers.finance]

[services.svc_ocr]
merchant = "Scanly"
amount_minor = 250
"#;

fn saved(folder: &Folder, text: impl AsRef<[u8]>) -> String {
    let file = folder.file("setup.toml");
    std::fs::write(&file, text).unwrap();
    file
}

/// The purchases meet each rule of [`TEAM`] in turn.
#[track_caller]
fn assert_has_the_teams_rules(buyer: &Client, scout: &Client) {
    let buy = |agent: &Client, amount| agent.fresh().post(AUTHORIZE, purchase(amount));
    buy(buyer, 20_001).decided("DENIED", &["amount_above_maximum", "approval_threshold"]);
    assert_eq!(buy(buyer, 10_001)["decision"], "APPROVAL_REQUIRED");
    (0..2).for_each(|_| drop(buy(buyer, 10_000).authorized()));
    buy(buyer, 10_000).decided("DENIED", &["limit_exceeded"]);
    buy(scout, 1).decided("DENIED", &["merchant_blocked"]);
}
