//! Whose a request is. A key belongs to the account that sent it, so the same key from another
//! account is no retry.

use std::sync::LazyLock;

use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use regex_lite::Regex;
use serde_json::Value;

use crate::check::provider::Provider;
use crate::check::recorder::{Credentials, Tokens};
use crate::value::secrets::from_base64;
use crate::value::text::ends_in_one_of;
use crate::value::{Digest, digest, json};

/// The endings of the headers that hold a credential.
const CREDENTIAL_HEADERS: &str = "authorization auth key token secret password client-id";

/// A header with one of these in its name is about one request, and not about who sends it.
const REQUEST_WORDS: &str = "idempoten request csrf xsrf websocket";

/// The endings of the headers that choose among the accounts of one credential.
const ACCOUNT_HEADERS: &str = "account account-id merchant-id tenant-id stripe-context";

/// The fields that say who asks for a token, where no header does.
const LOGIN_FIELDS: &str = "client_id clientId username api_key apiKey refresh_token";

pub struct Sender {
    pub credentials: Credentials,
    /// The account that its headers choose, as `Stripe-Account` does.
    pub chosen: Digest,
    /// Who gets a token that the answer hands out.
    asker: Credentials,
}

impl Sender {
    pub fn of(
        headers: &HeaderMap,
        body: Option<&Value>,
        tokens: &Tokens,
        provider: &Provider,
    ) -> Self {
        let ending_in = |endings: &'static str| {
            let found = headers.iter().filter(move |(name, _)| {
                endings.split(' ').any(|ending| name.as_str().ends_with(ending))
                    && !REQUEST_WORDS.split(' ').any(|word| name.as_str().contains(word))
            });
            found.map(|(name, value)| (name, String::from_utf8_lossy(value.as_bytes())))
        };
        let behind = |text: &str| tokens.owner_of(text).unwrap_or_else(|| [holder_of(text)].into());
        let credentials =
            Credentials::from_iter(ending_in(CREDENTIAL_HEADERS).flat_map(|(name, value)| {
                behind(if name == AUTHORIZATION { lasting_part(&value) } else { &value })
            }));
        let mut chosen = Vec::from_iter(ending_in(ACCOUNT_HEADERS).map(digest));
        let named = provider.account_headers.iter().map(|header| &header.name);
        let named = named.filter_map(|name| Some((name, headers.get(name)?.to_str().ok()?)));
        chosen.extend(named.map(digest));
        chosen.sort_unstable();
        let logins = LOGIN_FIELDS.split(' ').filter_map(|name| body?.get(name)?.as_str());
        let asker = match credentials.is_empty() {
            true => logins.flat_map(behind).collect(),
            false => credentials.clone(),
        };
        Self { credentials, chosen: digest(chosen), asker }
    }

    pub fn id(&self) -> Digest {
        digest((&self.credentials, self.chosen))
    }

    /// Notes each value of an answer that the client may send back as its credential.
    pub fn note_tokens_in(&self, answer: &Value, tokens: &Tokens) {
        json::leaves(answer, |path, value| {
            let is_token = path == "id" || ends_in_one_of("token jwt key session access", path);
            value
                .as_str()
                .filter(|_| is_token)
                .inspect(|token| tokens.hand_out(token, &self.asker));
        });
    }
}

/// The part of an `Authorization` header that is the same in each request. A signature is not.
fn lasting_part(value: &str) -> &str {
    static SIGNER: LazyLock<Regex> = LazyLock::new(|| {
        let names = "credential|key_?id|oauth_consumer_key|username|id";
        Regex::new(&format!(r#"(?i)\b(?:{names})="?([^/",\s]+)"#)).expect("the pattern is valid")
    });
    let Some((scheme, rest)) = value.split_once(' ') else { return value };
    let rest = rest.trim();
    if ["bearer", "basic"].iter().any(|plain| plain.eq_ignore_ascii_case(scheme)) {
        return rest;
    }
    let signer = SIGNER.captures(rest).and_then(|found| found.get(1));
    signer.map_or_else(|| rest.split(':').next().unwrap_or(rest), |signer| signer.as_str())
}

/// A JSON Web Token may be signed anew for each request, and says itself whose it is.
fn holder_of(credential: &str) -> Digest {
    let payload = credential.strip_prefix("eyJ").and_then(|token| token.split('.').nth(1));
    match payload.and_then(from_base64).and_then(|claims| json::value_in(&claims)) {
        Some(claims) => digest(["iss", "sub", "client_id"].map(|name| claims.get(name))),
        None => digest(credential),
    }
}
