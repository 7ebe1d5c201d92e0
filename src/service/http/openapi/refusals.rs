//! The errors that routes can answer, as the document's shared responses and examples.

use std::collections::BTreeSet;

use serde_json::json;
use utoipa::openapi::example::ExampleBuilder;
use utoipa::openapi::extensions::Extensions;
use utoipa::openapi::{ContentBuilder, RefOr, ResponseBuilder};

use super::schemas::anything;
use super::{reference, response_with};
use crate::service::http::Route;
use crate::service::http::description::{Schemas, register};
use crate::service::http::reply::ErrorEnvelope;
use crate::service::idempotency::Keying;
use crate::service::{Code, Error, Role};
use crate::value::RequestId;

/// The route's own refusals and those that follow from what it takes, grouped by status.
pub fn of(route: &Route) -> Vec<Vec<Code>> {
    use Code::*;
    let mut codes = BTreeSet::from_iter(route.description.refusals.iter().copied());
    let mut add = |applies: bool, more: &[Code]| codes.extend(more.iter().filter(|_| applies));
    add(!route.roles.is_empty(), &[Unauthorized, Forbidden, Internal, Unavailable]);
    add(
        route.roles.iter().any(|role| [Role::Agent, Role::Merchant].contains(role)),
        &[RateLimited],
    );
    add(route.is_for_members(), &[OrganizationSuspended]);
    add(route.path.contains("{id}"), &[NotFound]);
    add(route.is_write() || !route.description.query.is_empty(), &[InvalidRequest]);
    add(route.is_write(), &[InvalidJson, RequestTimeout, PayloadTooLarge, UnsupportedMediaType]);
    add(route.needs_storage(), &[StorageQuotaReached]);
    if let Some(Keying { dialect, .. }) = route.keying {
        codes.extend([dialect.required, dialect.reused, dialect.in_flight]);
    }
    // Codes are declared in the order of their statuses.
    Vec::from_iter(codes).chunk_by(|a, b| a.status() == b.status()).map(Vec::from).collect()
}

/// The response for codes that share a status.
pub fn response(codes: &[Code], schemas: &mut Schemas) -> ResponseBuilder {
    let mut headers = vec!["Request-Id", "X-Should-Retry"];
    headers.extend(codes.iter().any(|code| code.retryable()).then_some("Retry-After"));
    let words = Vec::from_iter(codes.iter().map(|code| code.name()));
    let error = anything().property("code", anything().enum_values(Some(words.clone())));
    // With `allOf`, a generator of clients would make a new type for each of these responses. So
    // the codes stand beside the `$ref`, which utoipa allows only as an extension.
    let mut beside = Extensions::default();
    beside.insert("$ref".to_owned(), json!(register::<ErrorEnvelope>(schemas))["$ref"].take());
    let schema = anything().property("error", error).extensions(Some(beside));
    let examples =
        codes.iter().map(|&code| (code.name(), RefOr::Ref(reference("examples", &name(&[code])))));
    let content = ContentBuilder::new().schema(Some(schema)).examples_from_iter(examples);
    response_with(&headers).description(words.join(", ")).content("application/json", content)
}

pub fn example(code: Code) -> ExampleBuilder {
    let value = json!(ErrorEnvelope::of(&Error::from(code), RequestId(0x1a2f_7c90_e4b3_5d18)));
    ExampleBuilder::new().summary(code.meaning()).value(Some(value))
}

/// Such as `409.idempotency_key_reuse`.
pub fn name(codes: &[Code]) -> String {
    let names = Vec::from_iter(codes.iter().map(|code| code.name()));
    format!("{}.{}", codes[0].status(), names.join("."))
}
