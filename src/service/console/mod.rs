//! The web console: files compiled into the binary, which call the public API from the browser.

use super::{Call, Error, Reply, Result, Route};

/// Nothing is loaded from elsewhere, no form is ever submitted, and no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const HTML: &str = "text/html; charset=utf-8";

macro_rules! assets {
    ($($media_type:literal: $($name:literal)*;)*) => {
        &[$($(($name, $media_type, include_str!(concat!("assets/", $name))),)*)*]
    };
}

const ASSETS: &[(&str, &str, &str)] = assets! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8":
        "styles/figures.css" "styles/forms.css" "styles/layout.css" "styles/widgets.css";
    "text/javascript; charset=utf-8":
        "address.js" "api.js" "app.js" "format.js" "frame.js" "money.js" "pages.js" "session.js"
        "writes.js"
        "ui/chart.js" "ui/curl.js" "ui/dialogs.js" "ui/dom.js" "ui/fields.js" "ui/form.js"
        "ui/gestures.js" "ui/links.js" "ui/lists.js" "ui/meter.js" "ui/notices.js" "ui/widgets.js"
        "pages/agents.js" "pages/approvals.js" "pages/authorization.js" "pages/authorizations.js"
        "pages/budget-dialogs.js" "pages/budget-users.js" "pages/budgets.js" "pages/controls.js" "pages/corrections.js"
        "pages/events.js" "pages/faults.js" "pages/keys.js" "pages/orders.js" "pages/policy.js"
        "pages/redaction.js"
        "pages/reference.js" "pages/retries.js" "pages/rulings.js" "pages/services.js"
        "pages/signals.js" "pages/spending.js" "pages/start.js" "pages/story.js" "pages/terms.js"
        "pages/timeline.js" "pages/upstreams.js" "pages/webhooks.js";
};

pub fn routes() -> impl Iterator<Item = Route> {
    [
        Route::new("GET /console", &[], page)
            .named("open_console", "Open the console")
            .also_at(["/", "/console/"])
            .answers_media(HTML),
        Route::new("GET /console/{id}", &[], asset)
            .named("get_file_of_console", "Get a file of the console")
            // With the star, the name can have a folder.
            .also_at(["/console/{id}*"])
            .answers_media("*/*"),
    ]
    .into_iter()
    .map(|route| route.tagged("Operating"))
}

async fn page(_: &Call) -> Result<Reply> {
    Ok(file(HTML, include_str!("assets/index.html")))
}

async fn asset(call: &Call) -> Result<Reply> {
    let accept = call.request.headers().get("accept").and_then(|value| value.to_str().ok());
    match ASSETS.iter().find(|(name, ..)| *name == call.path_text()) {
        Some((_, media_type, text)) => Ok(file(media_type, text)),
        // A person has typed the address. The console opens the page that it names, or says that
        // there is none.
        None if accept.is_some_and(|accept| accept.contains("text/html")) => {
            Ok(Reply { status: 404, ..page(call).await? })
        }
        None => Err(Error::not_found("file")),
    }
}

fn file(media_type: &str, text: &'static str) -> Reply {
    Reply::media(media_type, text)
        .with_header("content-security-policy", POLICY)
        .with_header("x-content-type-options", "nosniff")
        .with_header("cache-control", "no-cache")
}
