//! Where a node's requests go: to its own service while it holds the lease, and otherwise to the
//! leader. Only what tells of the node itself is answered here.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_web::body::MessageBody;
use actix_web::web::Payload;
use actix_web::{HttpRequest, HttpResponse, dev};
use tokio::time::sleep;

use super::forward::Sent;
use super::problem::Cause;
use super::{Node, forward};
use crate::service::accounts::{installation, key};
use crate::service::admin::health;
use crate::service::http::{self, Arrival, Drain, Host, Running, body};
use crate::service::metrics::Metrics;
use crate::service::{Code, Reply, Result, Route};

/// How long a request waits for a leader. A failover usually takes less, so few clients notice one.
const WAIT_FOR_FAILOVER: Duration = Duration::from_secs(5);

/// The same for `/readyz`, and for any request while this node is stopping.
const WAIT_FOR_HANDOVER: Duration = Duration::from_millis(500);

const LOOK_EVERY: Duration = Duration::from_millis(50);

const MAX_HOPS: u8 = 2;

enum Answer {
    Own(Reply),
    /// The service has logged and counted it already.
    OfService(HttpResponse),
}

impl Host for Node {
    fn drain(&self) -> &Drain {
        &self.drain
    }

    fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    async fn respond(
        self: Arc<Self>,
        at_path: Arc<[Arc<Route>]>,
        request: HttpRequest,
        payload: Payload,
    ) -> HttpResponse<Running> {
        let arrival = Arrival::of(&request, &at_path, &self.drain);
        let path = arrival.route.map(|route| route.path);
        let own = match path {
            Some("/livez") => Some(health::ok()),
            Some("/metrics") => self.own_metrics(&request).transpose(),
            Some("/readyz") => self.ensure_ready(&request).await.err().map(Err),
            _ => None,
        };
        let answer = match own {
            Some(own) => own.map(Answer::Own),
            None => self.pass_on(&at_path, &request, payload.into_inner()).await,
        };
        match answer.unwrap_or_else(|error| Answer::Own(Reply::error(error, arrival.id))) {
            Answer::Own(reply) => {
                let response = arrival.conclude(reply, None, &self.metrics);
                arrival.send(response, None)
            }
            Answer::OfService(response) => arrival.send(response, None),
        }
    }
}

impl Node {
    async fn pass_on(
        &self,
        at_path: &[Arc<Route>],
        request: &HttpRequest,
        mut payload: dev::Payload,
    ) -> Result<Answer> {
        let (began, mut received) = (Instant::now(), None::<body::Received>);
        loop {
            // Metrics are needed most when the lease has run out.
            let is_for_any_service = request.path() == "/metrics";
            if let Some(service) = self.service()
                && (is_for_any_service || service.db.gate().ensure_lease().is_ok())
            {
                let payload = received.map_or(payload, |received| received.bytes.into());
                let response = http::handle(&service, at_path, request, payload).await;
                return Ok(Answer::OfService(response.map_body(|_, body| body.boxed())));
            }
            let leader = self.other_leader.read().clone();
            if let Some(leader) = leader.filter(|_| forward::hops(request) < MAX_HOPS) {
                if received.is_none() {
                    // The key is not checked here, so this is only whose body it claims to be.
                    let holder = http::api_key(request).ok().and_then(key::organization_of);
                    received = Some(body::take(request, &mut payload, &self.bodies, holder).await?);
                }
                let bytes = received.as_ref().map(|it| it.bytes.clone()).unwrap_or_default();
                match forward::send(request, bytes, &leader, self.drain.stopped()).await? {
                    Sent::Answered(response) => return Ok(Answer::OfService(response)),
                    Sent::Nothing(why) if began.elapsed() >= self.patience(request) => {
                        return Err(why);
                    }
                    Sent::Nothing(_) => {}
                }
            } else if began.elapsed() >= self.patience(request) {
                return Err(self.no_leader());
            }
            sleep(LOOK_EVERY).await;
        }
    }

    fn patience(&self, request: &HttpRequest) -> Duration {
        match self.problem() {
            // Another node may do better, so the client is told at once.
            Some(cause) if cause != Cause::Behind => Duration::ZERO,
            _ if self.drain.is_stopping() || request.path() == "/readyz" => WAIT_FOR_HANDOVER,
            _ => WAIT_FOR_FAILOVER,
        }
    }

    /// What only this node can know. If that is well, the leader has the last word.
    async fn ensure_ready(&self, request: &HttpRequest) -> Result<()> {
        if self.drain.is_stopping() && forward::hops(request) == 0 {
            return Err(health::shutting_down());
        }
        if let (Some(Cause::Full), Some(service)) = (self.problem(), self.service()) {
            // Only a write can show that there is room again, and a balancer sends none meanwhile.
            service.db.ensure_ready().await?;
        }
        self.problem().map_or(Ok(()), |cause| Err(cause.into()))
    }

    /// `None` while it leads, since its service then has more to tell.
    fn own_metrics(&self, request: &HttpRequest) -> Result<Option<Reply>> {
        self.measure_problems();
        if self.service().is_some() {
            return Ok(None);
        }
        let no_file = || Code::Unavailable.because("This node has no file yet, to check a key in.");
        let (db, api_key) = (self.db().ok_or_else(no_file)?, http::api_key(request)?);
        if !db.read(|tx| installation::is_server_key(tx, api_key))? {
            return Err(Code::Unauthorized.because("This takes the metrics key or the admin key."));
        }
        self.metrics.webhook_backlog.set(0);
        self.metrics.approval_wait_seconds.set(0);
        health::metrics_of(&db, &self.metrics).map(Some)
    }
}
