//! An event as a message for people, in the form that Slack's incoming webhooks take.

use serde_json::{Value, json};

use crate::service::events::{Event, EventType};
use crate::service::{Result, Scope};
use crate::value::text::one_line;

/// What a Slack webhook hears of unless it names its types: the events that call for a person.
pub(super) const DEFAULT_TYPES: [EventType; 3] = [
    EventType::AuthorizationApprovalRequired,
    EventType::AuthorizationOverspent,
    EventType::BudgetThresholdReached,
];

/// Slack takes 3,000 characters in a section. These leave room for the link.
const MAX_LINES: usize = 5;
const MAX_LINE_CHARS: usize = 450;

/// An event in plain words.
pub struct Summary {
    /// Any of them may hold an agent's text, in quotation marks.
    pub lines: Vec<String>,
    /// The console's page for it, such as `approvals`.
    pub page: String,
}

pub struct Slack {
    /// The API that an event is about knows how to word it.
    pub summarize: fn(&Scope, &Event) -> Result<Summary>,
    /// Where people reach this server. Without it, a message has no link.
    pub public_url: Option<String>,
}

impl Slack {
    pub(super) fn message(&self, scope: &Scope, event: &Event) -> Result<Value> {
        let Summary { lines, page } = (self.summarize)(scope, event)?;
        let link = (self.public_url.as_ref())
            .map(|url| format!("<{url}/console#/{page}|Open in the console>"));
        let lines = lines.iter().take(MAX_LINES).map(|line| escaped(line));
        let text = Vec::from_iter(lines.chain(link)).join("\n");
        // `verbatim` keeps Slack from making links and mentions out of bare words. The outer
        // `text` is only for notifications.
        let section = json!({"type": "mrkdwn", "text": text, "verbatim": true});
        Ok(json!({
            "text": text,
            "blocks": [{"type": "section", "text": section}],
            "unfurl_links": false,
            "unfurl_media": false,
        }))
    }
}

/// Text that can start no line, link or mention of its own.
fn escaped(text: &str) -> String {
    let mut line = String::new();
    for character in one_line(text).chars() {
        if line.chars().count() >= MAX_LINE_CHARS {
            return line + "…";
        }
        match character {
            '&' => line += "&amp;",
            '<' => line += "&lt;",
            '>' => line += "&gt;",
            // Other chat servers take Slack's format, and read `@all` and `[a](b)` in it. A
            // zero-width space parts those, and cannot be seen.
            '@' | ']' => line.extend([character, '\u{200b}']),
            plain => line.push(plain),
        }
    }
    line
}
