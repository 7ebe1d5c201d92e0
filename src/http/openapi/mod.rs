//! The OpenAPI 3.1 document, assembled from the routes' declarations and their wire types.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;
use utoipa::openapi::{RefOr, Schema};

use super::Route;
use super::reply::ErrorEnvelope;
use crate::accounts::Role;
use crate::error::{Code, Error};
use crate::idempotency::{Keying, ReplayMark};
use crate::value::Object;
use crate::value::id::RequestId;

type Schemas = Vec<(String, RefOr<Schema>)>;

/// Adds a type's schema, and those that it uses, and gives a reference to it.
type Register = fn(&mut Schemas) -> Value;

#[derive(Default)]
pub(super) struct Description {
    pub operation_id: &'static str,
    pub summary: &'static str,
    pub text: &'static str,
    pub tag: &'static str,
    pub fixed_by: Option<(&'static str, &'static str)>,
    /// With an example.
    pub body: Option<(Shape, &'static str)>,
    pub query: Vec<Parameter>,
    pub answers: Vec<(u16, Shape)>,
    /// Members that an answer has only when they have items, each with the shape of an item.
    pub optional_lists: Vec<(&'static str, Shape)>,
    pub refusals: Vec<Code>,
    pub is_versioned: bool,
}

pub(super) struct Parameter {
    pub name: &'static str,
    pub about: &'static str,
    pub shape: Shape,
}

pub(super) enum Shape {
    One(Register),
    List(Register),
    Media(&'static str),
}

impl Shape {
    pub fn one<T: ToSchema>() -> Self {
        Self::One(register::<T>)
    }

    pub fn list<T: ToSchema>() -> Self {
        Self::List(register::<T>)
    }

    fn media_type(&self) -> &'static str {
        if let Self::Media(media_type) = self { media_type } else { "application/json" }
    }

    fn schema(&self, schemas: &mut Schemas) -> Value {
        match self {
            Self::One(register) => register(schemas),
            Self::List(register) => json!({
                "type": "object",
                "required": ["data", "has_more"],
                "properties": {
                    "data": {"type": "array", "items": register(schemas)},
                    "has_more": {"type": "boolean"},
                    "ignored_parameters": {
                        "description": "Present if the query had parameters that were not used.",
                        "type": "array",
                        "items": {"type": "string"},
                    },
                    "unreadable_rows": {
                        "description": "Present if damaged rows were left out.",
                        "type": "integer",
                    },
                },
            }),
            Self::Media(_) => json!({}),
        }
    }
}

fn register<T: ToSchema>(schemas: &mut Schemas) -> Value {
    schemas.push((T::name().into_owned(), T::schema()));
    T::schemas(schemas);
    json!({"$ref": format!("#/components/schemas/{}", T::name())})
}

/// `headers` has the name and the meaning of each header that an answer may carry.
pub fn document(routes: &[Arc<Route>], introduction: &str, headers: &[(&str, &str)]) -> Value {
    let (mut schemas, mut paths) = (Schemas::new(), json!({}));
    for route in routes {
        paths[route.path][route.method.to_lowercase()] = operation(route, &mut schemas);
    }
    let groups = BTreeSet::from_iter(routes.iter().flat_map(|route| refusals(route)));
    let responses = Object::from_iter(
        groups.iter().map(|codes| (component_name(codes), refusal(codes, &mut schemas))),
    );
    let schemas = components(routes, schemas);
    let examples = Object::from_iter(Code::ALL.iter().map(|&code| {
        let value = json!(ErrorEnvelope::of(&Error::from(code), RequestId(0x1a2f_7c90_e4b3_5d18)));
        (component_name(&[code]), json!({"summary": code.meaning(), "value": value}))
    }));
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "semel",
            "version": env!("CARGO_PKG_VERSION"),
            "description": introduction,
            "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
        },
        "paths": paths,
        "components": {
            "securitySchemes": {"apiKey": {"type": "http", "scheme": "bearer"}},
            "headers": Object::from_iter(headers.iter().map(|&(name, about)| {
                (name.to_owned(), json!({"description": about, "schema": {"type": "string"}}))
            })),
            "examples": examples,
            "responses": responses,
            "schemas": schemas,
        },
    })
}

/// The named schemas, spelled out for generators of clients. Those drop a member that stands beside
/// a `$ref`, and take an object that says nothing of other members to have none.
fn components(routes: &[Arc<Route>], mut schemas: Schemas) -> Value {
    let mut additions = Vec::new();
    for route in routes {
        let Some((_, answer)) = route.description.answers.first() else { continue };
        let answer = answer.schema(&mut schemas);
        let Some(name) = answer["$ref"].as_str().and_then(|path| path.rsplit('/').next()) else {
            continue;
        };
        if route.keying.is_some_and(|keying| keying.dialect.replay_mark == ReplayMark::Member) {
            let mark = json!({"description": "Present, and true, on a replay.", "type": "boolean"});
            additions.push((name.to_owned(), "idempotent_replay", mark));
        }
        for (member, item) in &route.description.optional_lists {
            let list = json!({"type": "array", "items": item.schema(&mut schemas)});
            additions.push((name.to_owned(), member, list));
        }
    }
    let mut components = json!(BTreeMap::from_iter(schemas));
    for (name, member, schema) in additions {
        let named = &mut components[name];
        let own_part = if named["allOf"].is_array() { &mut named["allOf"][1] } else { named };
        own_part["properties"][member] = schema;
    }
    allow_other_members(&mut components);
    components
}

/// States JSON Schema's default in every object that has no `additionalProperties`.
fn allow_other_members(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(allow_other_members),
        Value::Object(members) => {
            members.values_mut().for_each(allow_other_members);
            let types = [json!("object"), json!(["object", "null"])];
            if members.get("type").is_some_and(|named| types.contains(named)) {
                members.entry("additionalProperties").or_insert(true.into());
            }
        }
        _ => {}
    }
}

fn operation(route: &Route, schemas: &mut Schemas) -> Value {
    let Description { operation_id, summary, text, tag, fixed_by, body, .. } = &route.description;
    let mut operation = json!({
        "operationId": operation_id,
        "summary": summary,
        "tags": [tag],
        "security": if route.roles.is_empty() { json!([]) } else { json!([{"apiKey": []}]) },
        "x-roles": route.roles,
        "parameters": parameters(route, schemas),
        "responses": responses(route, schemas),
    });
    if !text.is_empty() {
        operation["description"] = json!(text);
    }
    if let Some((page, what)) = fixed_by {
        operation["x-fixed-by"] = json!({"page": page, "what": what});
    }
    if let Some(alias) = route.aliases.first() {
        operation["x-also-at"] = json!(alias);
    }
    if let Some((shape, example)) = body {
        let example: Value = serde_json::from_str(example).expect("an example is JSON");
        let content = json!({"schema": shape.schema(schemas), "example": example});
        operation["requestBody"] = json!({"content": {"application/json": content}});
    }
    operation
}

fn parameters(route: &Route, schemas: &mut Schemas) -> Vec<Value> {
    let id = route.path.contains("{id}").then(
        || json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string"}}),
    );
    let key = route.keying.map(|Keying { dialect, demand, .. }| {
        let schema = match dialect.replay_mark {
            ReplayMark::Member => json!({"type": "string", "pattern": "^[ -~]{8,255}$"}),
            ReplayMark::Headers(_) => json!({"type": "string", "format": "uuid"}),
        };
        json!({
            "name": "Idempotency-Key",
            "in": "header",
            "required": demand(&Object::new()).is_some(),
            "description": format!("One for each unit of work, kept on retries: {}.", dialect.form),
            "schema": schema,
            "example": example_key(route),
        })
    });
    let query = route.description.query.iter().map(|Parameter { name, about, shape }| {
        json!({"name": name, "in": "query", "description": about, "schema": shape.schema(schemas)})
    });
    let version = (route.description.is_versioned && route.is_write()).then(|| {
        let about = "The ETag that was last read. If it has changed since, the answer is a 412.";
        json!({"name": "If-Match", "in": "header", "description": about, "schema": {"type": "string"}})
    });
    id.into_iter().chain(key).chain(version).chain(query).collect()
}

/// Each route has its own, since a key that one example has used gets a 409 in the next.
fn example_key(route: &Route) -> String {
    let hash = Sha256::digest(route.operation_id());
    let bytes = std::array::from_fn(|n| hash[n]);
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

fn responses(route: &Route, schemas: &mut Schemas) -> Object {
    let mut responses = Object::new();
    for (status, shape) in &route.description.answers {
        let mut schema = shape.schema(schemas);
        if route.takes_parameter("search") {
            let about = "Present if a search stopped before the page was full. Send it as `after`.";
            schema["properties"]["searched_to"] = json!({"description": about, "type": "string"});
        }
        let mut names = vec!["Request-Id"];
        names.extend(route.description.is_versioned.then_some("ETag"));
        if let Some(keying) = route.keying {
            names.push("Original-Request");
            names.extend(keying.present.iter().flat_map(|present| present.headers));
            if keying.dialect.replay_mark != ReplayMark::Member {
                names.extend(["Idempotent-Replayed", "Location"]);
            }
        }
        let description = if *status == 201 { "Made." } else { "Done." };
        let response = (responses.entry(status.to_string()))
            .or_insert(json!({"description": description, "headers": headers(&names)}));
        response["content"][shape.media_type()] = json!({"schema": schema});
    }
    for codes in refusals(route) {
        responses.insert(codes[0].status().to_string(), reference("responses", &codes));
    }
    responses
}

/// The response for codes that share a status.
fn refusal(codes: &[Code], schemas: &mut Schemas) -> Value {
    let mut names = vec!["Request-Id", "X-Should-Retry"];
    names.extend(codes.iter().any(|code| code.retryable()).then_some("Retry-After"));
    let mut schema = register::<ErrorEnvelope>(schemas);
    let words = Vec::from_iter(codes.iter().map(|code| code.name()));
    schema["properties"] = json!({"error": {"properties": {"code": {"enum": words}}}});
    let examples = Object::from_iter(
        codes.iter().map(|&code| (code.name().to_owned(), reference("examples", &[code]))),
    );
    json!({
        "description": words.join(", "),
        "headers": headers(&names),
        "content": {"application/json": {"schema": schema, "examples": examples}},
    })
}

/// The route's own refusals and those that follow from what it takes, grouped by status.
fn refusals(route: &Route) -> Vec<Vec<Code>> {
    use Code::*;
    let mut codes = BTreeSet::from_iter(route.description.refusals.iter().copied());
    let mut add = |applies: bool, more: &[Code]| codes.extend(more.iter().filter(|_| applies));
    add(!route.roles.is_empty(), &[Unauthorized, Forbidden, Internal, Unavailable]);
    add(
        route.roles.iter().any(|role| [Role::Agent, Role::Merchant].contains(role)),
        &[RateLimited],
    );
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

fn headers(names: &[&str]) -> Object {
    let reference = |name| json!({"$ref": format!("#/components/headers/{name}")});
    names.iter().map(|name| (name.to_string(), reference(name))).collect()
}

fn reference(section: &str, codes: &[Code]) -> Value {
    json!({"$ref": format!("#/components/{section}/{}", component_name(codes))})
}

fn component_name(codes: &[Code]) -> String {
    let names = Vec::from_iter(codes.iter().map(|code| code.name()));
    format!("{}.{}", codes[0].status(), names.join("."))
}
