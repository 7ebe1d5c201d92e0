//! One attempt at a charge, with ureq.

use std::time::Duration;

pub fn charge(key: &str) -> Result<String, ureq::Error> {
    let url = std::env::var("PAY_URL").expect("the check sets it") + "/v1/charges";
    let request = ureq::post(url).config().timeout_global(Some(Duration::from_secs(2))).build();
    let request = request.header("Idempotency-Key", key).content_type("application/json");
    request.send(r#"{"amount": 1999}"#)?.body_mut().read_to_string()
}

pub fn random_key() -> String {
    format!("{:032x}", fastrand::u128(..))
}
