//! What the server counts, in Prometheus's terms. Labels come from fixed lists: no key, id or
//! path of a request is ever one.

use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

type Labels<const N: usize> = [(&'static str, &'static str); N];

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct RequestLabels {
    method: &'static str,
    route: &'static str,
    status: u16,
}

pub struct Metrics {
    registry: Mutex<Registry>,
    requests: Family<RequestLabels, Counter>,
    latency: Family<Labels<2>, Histogram, fn() -> Histogram>,
    key_results: Family<Labels<1>, Counter>,
    decisions: Family<Labels<1>, Counter>,
    pub commit_seconds: Histogram,
    pub batch_size: Histogram,
    pub queue_depth: Gauge,
    pub waiters: Gauge,
    pub waiter_wakeups: Counter,
    pub file_bytes: Gauge,
    pub wal_bytes: Gauge,
    pub disk_free_bytes: Gauge,
    pub webhook_backlog: Gauge,
    pub approval_wait_seconds: Gauge,
    pub unwiped_erasures: Gauge,
}

fn add<M: Metric + Clone>(to: &mut Registry, name: &str, help: &str, metric: M) -> M {
    to.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.000_25, 2.0, 16));
        let (latency, sizes) =
            (Family::new_with_constructor(seconds), exponential_buckets(1.0, 2.0, 11));
        let mut registry = Registry::with_prefix("semel");
        let r = &mut registry;
        Self {
            requests: add(r, "requests", "Requests answered", Family::default()),
            latency: add(r, "request_duration_seconds", "Time to answer", latency),
            key_results: add(r, "key_results", "What became of keyed requests", Family::default()),
            decisions: add(r, "decisions", "Spending decisions made", Family::default()),
            commit_seconds: add(r, "commit_duration_seconds", "Time to commit a batch", seconds()),
            batch_size: add(r, "batch_size", "Writes in a commit", Histogram::new(sizes)),
            queue_depth: add(r, "queue_depth", "Writes waiting for the writer", Gauge::default()),
            waiters: add(r, "waiters", "Long polls, streams and holds", Gauge::default()),
            waiter_wakeups: add(
                r,
                "waiter_wakeups",
                "Times that one was woken",
                Counter::default(),
            ),
            file_bytes: add(r, "database_size_bytes", "Size of the file", Gauge::default()),
            wal_bytes: add(r, "wal_size_bytes", "Size of the write-ahead log", Gauge::default()),
            webhook_backlog: add(r, "webhook_backlog", "Deliveries yet to try", Gauge::default()),
            disk_free_bytes: add(r, "disk_free_bytes", "Free on the file's disk", Gauge::default()),
            approval_wait_seconds: add(
                r,
                "oldest_waiting_approval_age_seconds",
                "How long the oldest purchase that needs approval has waited",
                Gauge::default(),
            ),
            unwiped_erasures: add(
                r,
                "unwiped_erasures",
                "Redactions and erasures whose text may still be in the file's unused space",
                Gauge::default(),
            ),
            registry: registry.into(),
        }
    }

    /// For a metric that only some servers have, so that no alert fires for it on the others.
    pub fn add<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        add(&mut self.registry.lock(), name, help, metric)
    }

    pub fn answered(&self, method: &'static str, route: &'static str, status: u16, took: Duration) {
        self.requests.get_or_create(&RequestLabels { method, route, status }).inc();
        let labels = [("method", method), ("route", route)];
        self.latency.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub fn key_result(&self, result: &'static str) {
        self.key_results.get_or_create(&[("result", result)]).inc();
    }

    pub fn decided(&self, decision: &'static str) {
        self.decisions.get_or_create(&[("decision", decision)]).inc();
    }

    pub fn text(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry.lock())?;
        Ok(text)
    }
}
