//! Keeps a client that follows an upstream's links and redirects behind the proxy.

use hyper::header::{CONTENT_ENCODING, CONTENT_LOCATION, HeaderValue, LINK, LOCATION};
use regex_lite::{Captures, Regex};

use super::answer::Answer;
use super::body::Body;

/// A mock on loopback may call itself by any of these.
const LOOPBACK: &str = r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])";

/// Rewrites each URL that starts with `from`, so that it starts with `to`.
pub fn lead_back(mut answer: Answer, from: &str, to: &str) -> Answer {
    let Some(urls) = pattern_of(from) else { return answer };
    let rewritten = |text: &[u8]| {
        let text = str::from_utf8(text).ok().filter(|text| urls.is_match(text))?;
        Some(urls.replace_all(text, |found: &Captures| format!("{to}{}", &found[1])).into_owned())
    };
    for (name, value) in &mut answer.headers {
        if [LOCATION, CONTENT_LOCATION, LINK].contains(name)
            && let Some(new) =
                rewritten(value.as_bytes()).and_then(|new| HeaderValue::try_from(new).ok())
        {
            *value = new;
        }
    }
    if let Some(body) = rewritten(&Body::read(&answer.headers, &answer.body).bytes) {
        answer.headers.remove(CONTENT_ENCODING);
        answer.body = body.into();
    }
    answer
}

/// Its one group is the character after the URL's start, which shows that the host ends there.
fn pattern_of(start: &str) -> Option<Regex> {
    let loopback = Regex::new(&format!("://{LOOPBACK}")).ok()?;
    let parts = Vec::from_iter(loopback.splitn(start, 2).map(regex_lite::escape));
    // PHP writes a slash in JSON as `\/`.
    let pattern = parts.join(&format!("://{LOOPBACK}")).replace('/', r"\\?/");
    Regex::new(&format!(r"{pattern}([^\w.:@-]|$)")).ok()
}
