//! One route, as an operation of the document.

use std::collections::BTreeMap;

use serde_json::json;
use sha2::{Digest, Sha256};
use utoipa::PartialSchema;
use utoipa::openapi::extensions::Extensions;
use utoipa::openapi::path::{Operation, OperationBuilder, ParameterBuilder, ParameterIn};
use utoipa::openapi::request_body::RequestBodyBuilder;
use utoipa::openapi::{
    Content, ContentBuilder, HttpMethod, ObjectBuilder, Required, Responses, SchemaFormat,
    SecurityRequirement, Type,
};

use super::schemas::{add_member, described};
use super::{SECURITY_SCHEME, reference, refusals, response_with};
use crate::service::http::Route;
use crate::service::http::description::{Description, Parameter, Schemas};
use crate::service::idempotency::{Keying, ReplayMark};
use crate::value::Object;

pub fn method(route: &Route) -> HttpMethod {
    serde_json::from_value(route.method.to_lowercase().into()).expect("a route has a usual method")
}

pub fn of(route: &Route, schemas: &mut Schemas) -> Operation {
    let Description { operation_id, summary, text, tag, fixed_by, body, .. } = &route.description;
    let needs_a_key = SecurityRequirement::new(SECURITY_SCHEME, [""; 0]);
    let extensions = [
        Some(("x-roles", json!(route.roles))),
        fixed_by.map(|(page, what)| ("x-fixed-by", json!({"page": page, "what": what}))),
        route.aliases.first().map(|alias| ("x-also-at", json!(alias))),
    ];
    let body = body.as_ref().map(|(shape, example)| {
        let content = ContentBuilder::new()
            .schema(Some(shape.schema(schemas)))
            .example(Some(serde_json::from_str(example).expect("an example is JSON")));
        RequestBodyBuilder::new().content("application/json", content).build()
    });
    OperationBuilder::new()
        .operation_id(Some(*operation_id))
        .summary(Some(*summary))
        .description(Some(*text).filter(|text| !text.is_empty()))
        .tag(*tag)
        .securities(Some((!route.roles.is_empty()).then_some(needs_a_key)))
        .parameters(Some(parameters(route, schemas)))
        .request_body(body)
        .responses(responses(route, schemas))
        .extensions(Some(Extensions::from_iter(extensions.into_iter().flatten())))
        .build()
}

fn parameters(route: &Route, schemas: &mut Schemas) -> Vec<ParameterBuilder> {
    let text = |name: &str, place| {
        ParameterBuilder::new().name(name).parameter_in(place).schema(Some(String::schema()))
    };
    let id =
        route.path.contains("{id}").then(|| text("id", ParameterIn::Path).required(Required::True));
    let key = route.keying.map(|Keying { dialect, demand, .. }| {
        let schema = ObjectBuilder::new().schema_type(Type::String);
        let schema = match dialect.replay_mark {
            ReplayMark::Member => schema.pattern(Some("^[ -~]{8,255}$")),
            ReplayMark::Header => schema.format(Some(SchemaFormat::Custom("uuid".into()))),
        };
        let about = format!("One for each unit of work, kept on retries: {}.", dialect.form);
        text("Idempotency-Key", ParameterIn::Header)
            .required(demand(&Object::new()).map_or(Required::False, |_| Required::True))
            .description(Some(about))
            .schema(Some(schema))
            .example(Some(example_key(route).into()))
    });
    let version = (route.description.is_versioned && route.is_write()).then(|| {
        let about = "The ETag that was last read. If it has changed since, the answer is a 412.";
        text("If-Match", ParameterIn::Header).description(Some(about))
    });
    let query = route.description.query.iter().map(|Parameter { name, about, shape }| {
        text(name, ParameterIn::Query).description(Some(*about)).schema(Some(shape.schema(schemas)))
    });
    id.into_iter().chain(key).chain(version).chain(query).collect()
}

/// Each route has its own, since a key that one example has used gets a 409 in the next.
fn example_key(route: &Route) -> String {
    let hash = Sha256::digest(route.operation_id());
    let bytes = std::array::from_fn(|n| hash[n]);
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

fn responses(route: &Route, schemas: &mut Schemas) -> Responses {
    let mut headers = vec!["Request-Id"];
    headers.extend(route.description.is_versioned.then_some("ETag"));
    if let Some(keying) = route.keying {
        headers.push("Original-Request");
        headers.extend(keying.present.iter().flat_map(|present| present.headers));
        if keying.dialect.replay_mark != ReplayMark::Member {
            headers.extend(["Idempotent-Replayed", "Location"]);
        }
    }
    let mut successes = BTreeMap::new();
    for (status, shape) in &route.description.answers {
        let mut schema = shape.schema(schemas);
        if route.takes_parameter("search") || route.takes_parameter("actor") {
            let about = "Present if a search stopped before the page was full. Send it as `after`.";
            add_member(&mut schema, "searched_to", described(Type::String, about).into());
        }
        let description = match status {
            201 => "Made.",
            202 => "Begun. It goes on by itself.",
            _ => "Done.",
        };
        let response = (successes.entry(status.to_string()))
            .or_insert_with(|| response_with(&headers).description(description).build());
        response.content.insert(shape.media_type().into(), Content::new(Some(schema)).into());
    }
    let mut responses = Responses::from_iter(successes);
    responses.responses.extend(refusals::of(route).iter().map(|codes| {
        (codes[0].status().to_string(), reference("responses", &refusals::name(codes)).into())
    }));
    responses
}
