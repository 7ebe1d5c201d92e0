//! The web console: files compiled into the binary, which call the public API from the browser.

use crate::error::{Error, Result};
use crate::http::{Call, Reply, Route};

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
    "text/css; charset=utf-8": "layout.css" "widgets.css";
    "text/javascript; charset=utf-8":
        "app.js" "api.js" "dom.js" "format.js" "widgets.js" "forms.js"
        "approvals.js" "budgets.js" "policy.js" "authorizations.js" "orders.js" "story.js"
        "retries.js" "timeline.js" "controls.js" "reference.js";
};

pub fn routes() -> impl Iterator<Item = Route> {
    [
        Route::new("GET /console", "open_console", "Open the console", &[], page)
            .answers_media(HTML),
        Route::new(
            "GET /console/{id}",
            "get_file_of_console",
            "Get a file of the console",
            &[],
            asset,
        )
        .answers_media("*/*"),
    ]
    .into_iter()
    .map(|route| route.tagged("Operating"))
}

async fn page(_: &Call) -> Result<Reply> {
    Ok(file(HTML, include_str!("assets/index.html")))
}

async fn asset(call: &Call) -> Result<Reply> {
    let found = ASSETS.iter().find(|(name, ..)| *name == call.path_text());
    found.map(|(_, media_type, text)| file(media_type, text)).ok_or(Error::not_found("file"))
}

fn file(media_type: &str, text: &'static str) -> Reply {
    Reply::media(media_type, text)
        .with_header("content-security-policy", POLICY)
        .with_header("x-content-type-options", "nosniff")
        .with_header("cache-control", "no-cache")
}
