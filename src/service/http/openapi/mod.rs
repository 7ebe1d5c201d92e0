//! The OpenAPI 3.1 document, assembled from the routes' declarations and their wire types.

mod operation;
mod refusals;
mod schemas;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use utoipa::openapi::header::HeaderBuilder;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{
    ComponentsBuilder, InfoBuilder, LicenseBuilder, OpenApiBuilder, Paths, Ref, ResponseBuilder,
};

use super::Route;
use super::description::Schemas;
use crate::service::Code;
use crate::value::Object;

const SECURITY_SCHEME: &str = "apiKey";

/// `headers` has the name and the meaning of each header that an answer may carry.
pub fn document(routes: &[Arc<Route>], introduction: &str, headers: &[(&str, &str)]) -> Value {
    let mut schemas = Schemas::new();
    let mut paths = Paths::new();
    for route in routes {
        let operation = operation::of(route, &mut schemas);
        paths.add_path_operation(route.path, vec![operation::method(route)], operation);
    }

    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let mut components = ComponentsBuilder::new().security_scheme(SECURITY_SCHEME, bearer);
    for codes in BTreeSet::from_iter(routes.iter().flat_map(|route| refusals::of(route))) {
        let response = refusals::response(&codes, &mut schemas);
        components = components.response(refusals::name(&codes), response);
    }
    for &code in Code::ALL {
        components = components.example(refusals::name(&[code]), refusals::example(code));
    }
    for &(name, about) in headers {
        components = components.header(name, HeaderBuilder::new().description(Some(about)).build());
    }
    let components = components.schemas_from_iter(schemas::complete(routes, schemas));

    let licence = env!("CARGO_PKG_LICENSE");
    let info = InfoBuilder::new()
        .title("semel")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some(introduction))
        .license(Some(LicenseBuilder::new().name(licence).identifier(Some(licence)).build()));
    let document = OpenApiBuilder::new().info(info).paths(paths);
    let document = document.components(Some(components.build())).build();
    let mut document = serde_json::to_value(document).expect("its keys are strings");
    schemas::allow_other_members(&mut document["components"]["schemas"]);
    // utoipa keeps extensions in a hash map, and the document must be the same in every process.
    for methods in document["paths"].as_object_mut().into_iter().flat_map(Object::values_mut) {
        let operations = methods.as_object_mut().into_iter().flat_map(Object::values_mut);
        operations.filter_map(Value::as_object_mut).for_each(Object::sort_keys);
    }
    document
}

fn reference(section: &str, name: &str) -> Ref {
    Ref::new(format!("#/components/{section}/{name}"))
}

fn response_with(headers: &[&str]) -> ResponseBuilder {
    let add = |response: ResponseBuilder, name: &&str| {
        response.header_ref(*name, reference("headers", name))
    };
    headers.iter().fold(ResponseBuilder::new(), add)
}
