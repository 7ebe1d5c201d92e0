//! Proofs: compact JWS, signed with the file's Ed25519 key.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::signature::KeyPair;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::rules::Authorization;
use crate::service::accounts::signing;
use crate::service::{Result, Scope, Tx};
use crate::value::Timestamp;

#[derive(Serialize, ToSchema)]
pub struct KeySet {
    keys: Vec<PublicKey>,
}

#[derive(Serialize, ToSchema)]
struct PublicKey {
    kty: &'static str,
    crv: &'static str,
    alg: &'static str,
    r#use: &'static str,
    kid: String,
    x: String,
}

impl PublicKey {
    fn new(bytes: &[u8]) -> Self {
        let (crv, kty, x) = ("Ed25519", "OKP", BASE64.encode(bytes));
        Self { kty, crv, alg: "EdDSA", r#use: "sig", kid: signing::key_id(bytes), x }
    }
}

pub fn key_set(tx: &Tx) -> Result<KeySet> {
    Ok(KeySet { keys: signing::published(tx)?.iter().map(|key| PublicKey::new(key)).collect() })
}

/// The proof for an authorization that has just become active, if its request asked for one.
pub fn sign(scope: &Scope, authorization: &Authorization) -> Result<Option<String>> {
    let terms = &authorization.terms;
    let Some(audience) = terms.text("proof_audience") else { return Ok(None) };
    let pair = signing::present(scope)?;
    let public = PublicKey::new(pair.public_key().as_ref());
    let header = json!({"alg": public.alg, "typ": "JWT", "kid": public.kid});
    let claims = json!({
        "iss": scope.org,
        "sub": authorization.agent,
        "aud": audience,
        "jti": authorization.id,
        // Verifiers refuse a token from their future, where a sandbox's clock may be.
        "iat": scope.now.min(Timestamp::wall()).seconds(),
        "exp": authorization.expires_at.map(Timestamp::seconds),
        "amount_minor": terms.amount_minor(),
        "currency": terms.currency(),
        "merchant": terms.merchant(),
    });
    let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    Ok(Some(format!("{signed}.{}", BASE64.encode(pair.sign(signed.as_bytes())))))
}
