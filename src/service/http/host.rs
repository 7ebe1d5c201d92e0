//! What stands behind a listener, and what is done for every request that reaches it.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use actix_web::http::header::AUTHORIZATION;
use actix_web::http::{ConnectionType, Method};
use actix_web::web::{self, Payload, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{Drain, Reply, Route, Running, Share, logging};
use crate::service::accounts::Identity;
use crate::service::metrics::Metrics;
use crate::service::{Code, Result};
use crate::value::{RequestId, id};

/// The service, or a node of a cluster.
pub trait Host: Send + Sync + 'static {
    fn drain(&self) -> &Drain;

    fn metrics(&self) -> &Metrics;

    /// `at_path` has the routes whose path is the request's, whatever their methods are.
    fn respond(
        self: Arc<Self>,
        at_path: Arc<[Arc<Route>]>,
        request: HttpRequest,
        payload: Payload,
    ) -> impl Future<Output = HttpResponse<Running>>;
}

/// Routes are tried in the order given.
pub fn mount(config: &mut ServiceConfig, routes: &[Arc<Route>], host: &Arc<impl Host>) {
    let mut spellings: Vec<(&str, Vec<Arc<Route>>)> = Vec::new();
    let paths = routes.iter().map(|route| (route.path, route));
    let aliases = routes.iter().flat_map(|route| route.aliases.iter().map(move |&at| (at, route)));
    for (path, route) in paths.chain(aliases) {
        match spellings.iter_mut().find(|(known, _)| *known == path) {
            Some((_, methods)) => methods.push(route.clone()),
            None => spellings.push((path, vec![route.clone()])),
        }
    }
    let handler = |methods: Vec<_>| {
        let (host, methods) = (host.clone(), Arc::<[_]>::from(methods));
        move |request, payload| host.clone().respond(methods.clone(), request, payload)
    };
    for (path, methods) in spellings {
        config.service(web::resource(path).to(handler(methods)));
    }
    config.default_service(web::to(handler(Vec::new())));
}

pub fn api_key(request: &HttpRequest) -> Result<&str> {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let (_, api_key) = header
        .and_then(|header| header.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| Code::Unauthorized.because("Send the header Authorization: Bearer KEY."))?;
    Ok(api_key.trim())
}

/// A request, from its first moment to its answer.
pub struct Arrival<'a> {
    pub id: RequestId,
    pub route: Option<&'a Arc<Route>>,
    request: &'a HttpRequest,
    started: Instant,
    drain: &'a Drain,
    running: Option<TaskTrackerToken>,
}

impl<'a> Arrival<'a> {
    pub fn of(request: &'a HttpRequest, at_path: &'a [Arc<Route>], drain: &'a Drain) -> Self {
        let route = at_path.iter().find(|route| takes(route, request.method()));
        let (id, started) = (RequestId(id::next()), Instant::now());
        Self { id, route, request, started, drain, running: drain.begin_request() }
    }

    /// Logs and counts the reply, and gives it the request's ids.
    pub fn conclude(
        &self,
        mut reply: Reply,
        by: Option<Identity>,
        metrics: &Metrics,
    ) -> HttpResponse {
        let took = self.started.elapsed();
        let (method, template) = self.route.map_or(("other", "unmatched"), |r| (r.method, r.path));
        metrics.answered(method, template, reply.status, took);
        if self.route.is_some_and(|route| route.keying.is_some()) {
            metrics.key_result(reply.result.word());
        }
        logging::request(self.id, self.request, by, &reply, took);
        if let Some(theirs) = logging::header(self.request, "x-request-id") {
            reply = reply.with_header("x-request-id", theirs);
        }
        reply.with_header("request-id", self.id).into_response()
    }

    /// `share` is the memory that its body takes.
    pub fn send(
        self,
        mut response: HttpResponse,
        share: Option<Rc<Share>>,
    ) -> HttpResponse<Running> {
        // Busy clients would otherwise keep a draining server busy for ever. And actix closes the
        // connection after any request that offers an upgrade, as Java's do, so the client must be told.
        let offers_upgrade = self.request.head().connection_type() == ConnectionType::Upgrade;
        if self.drain.is_stopping() || offers_upgrade {
            response.head_mut().set_connection_type(ConnectionType::Close);
        }
        response.map_body(|_, body| Running { body, _request: self.running, _share: share })
    }
}

fn takes(route: &Route, method: &Method) -> bool {
    method == route.method || (method == Method::HEAD && route.method == "GET")
}
