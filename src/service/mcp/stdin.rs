//! The host's messages on their way from stdin to the protocol's library.
//!
//! That library drops a line that it cannot read, so the host would wait for ever for its answer.
//! A model's text can make such a line, as when it ends in half of an emoji.

use rmcp::model::RequestId;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::io::{self, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

/// The method of the request that stands in for an unreadable one. Its `why` is the cause.
pub const UNREADABLE: &str = "semel/unreadable";

/// A longer line is passed on in pieces, unread. The library has a bound of its own.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// Needs a running runtime.
pub fn stdin() -> impl AsyncRead {
    let (mut sender, receiver) = io::duplex(MAX_LINE_BYTES as usize);
    tokio::spawn(async move {
        let mut stdin = BufReader::new(io::stdin());
        loop {
            let mut line = Vec::new();
            if (&mut stdin).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await? == 0 {
                return io::Result::Ok(());
            }
            sender.write_all(&stand_in_for(&line).unwrap_or(line)).await?;
        }
    });
    receiver
}

/// `None` if the line can be read, or is no request.
fn stand_in_for(line: &[u8]) -> Option<Vec<u8>> {
    /// The fields that are left out here are skipped, with no look at their text or their depth.
    #[derive(Deserialize)]
    struct Request {
        id: RequestId,
        #[serde(rename = "method")]
        _method: IgnoredAny,
    }
    let why = serde_json::from_slice::<Value>(line).err()?.to_string();
    let Request { id, .. } = serde_json::from_slice(line).ok()?;
    let request = json!({"jsonrpc": "2.0", "id": id, "method": UNREADABLE, "params": {"why": why}});
    Some(format!("{request}\n").into())
}
