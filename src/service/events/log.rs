//! Every change appends an event in its own transaction. An organization's events are numbered
//! in the order of their commits, with no gap except at a restore.

use rusqlite::Row;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::service::accounts::Topic;
use crate::service::db::{in_full, insert, stored_as_word};
use crate::service::{Actor, Answer, Caller, Json, Result, Scope, Tx, indexing};
use crate::value::json::FreeForm;
use crate::value::{AgentId, CredentialId, EventId, Object, Timestamp, choice, id};

stored_as_word!(EventType);

/// Stands for the admin's key, which has no row among the credentials.
pub(super) const ADMIN: CredentialId = CredentialId(0);

/// The column `audience` of an event that every role sees.
pub(super) const EVERYONE: i64 = -1;

/// The columns that [`Event::read`] takes, and the join that gives the last two.
pub(super) const COLUMNS: &str = concat!(
    "e.id, sequence, type, subject_id, e.created_at, ",
    in_full!("data", "subject_id"),
    ", credential_id, role, name"
);
pub(super) const WITH_ACTOR: &str = "LEFT JOIN credentials c ON c.id = credential_id";

choice! {
    EventType {
        AuthorizationDecided = "authorization.decided",
        AuthorizationApprovalRequired = "authorization.approval_required",
        AuthorizationPartlyApproved = "authorization.partly_approved",
        AuthorizationApproved = "authorization.approved",
        AuthorizationDenied = "authorization.denied",
        AuthorizationRejected = "authorization.rejected",
        AuthorizationAnswered = "authorization.answered",
        AuthorizationCancelled = "authorization.cancelled",
        AuthorizationConsumed = "authorization.consumed",
        AuthorizationExpired = "authorization.expired",
        AuthorizationReconciled = "authorization.reconciled",
        AuthorizationReportedLate = "authorization.reported_late",
        AuthorizationCancelledLate = "authorization.cancelled_late",
        AuthorizationOverspent = "authorization.overspent",
        AuthorizationRefunded = "authorization.refunded",
        AuthorizationRedacted = "authorization.redacted",
        BudgetThresholdReached = "budget.threshold_reached",
        OrderPlaced = "order.placed",
        OrderUpdated = "order.updated",
        OrderAssigned = "order.assigned",
        OrderPickedUp = "order.picked_up",
        OrderDelivered = "order.delivered",
        OrderCancelled = "order.cancelled",
        OrderRedacted = "order.redacted",
        AgentCreated = "agent.created",
        AgentPolicyChanged = "agent.policy_changed",
        AgentPaused = "agent.paused",
        AgentResumed = "agent.resumed",
        AgentRevoked = "agent.revoked",
        CredentialCreated = "credential.created",
        CredentialRevoked = "credential.revoked",
        TaskCreated = "task.created",
        TaskUpdated = "task.updated",
        TaskRevoked = "task.revoked",
        EnvelopeCreated = "envelope.created",
        EnvelopeUpdated = "envelope.updated",
        EnvelopeRevoked = "envelope.revoked",
        DelegationCreated = "delegation.created",
        DelegationUpdated = "delegation.updated",
        DelegationRevoked = "delegation.revoked",
        ServiceCreated = "service.created",
        ServiceUpdated = "service.updated",
        SignalRaised = "signal.raised",
        WebhookCreated = "webhook.created",
        WebhookUpdated = "webhook.updated",
        WebhookSecretRotated = "webhook.secret_rotated",
        WebhookDeleted = "webhook.deleted",
        OrganizationUpdated = "organization.updated",
        OrganizationSuspended = "organization.suspended",
        OrganizationResumed = "organization.resumed",
        OrganizationRestored = "organization.restored",
    }
}

/// Who sees an event besides the staff.
#[derive(Clone, Copy)]
pub enum Audience {
    Nobody,
    Agent(AgentId),
    Merchant,
    Everyone,
}

impl Audience {
    pub(super) fn column(self) -> Option<i64> {
        match self {
            Self::Nobody => None,
            Self::Agent(agent) => Some(agent.0),
            Self::Merchant => Some(0),
            Self::Everyone => Some(EVERYONE),
        }
    }

    pub(super) fn of(actor: Actor) -> Self {
        match actor {
            Actor::Owner | Actor::Approver | Actor::Viewer => Self::Nobody,
            Actor::Agent(agent) => Self::Agent(agent),
            Actor::Merchant => Self::Merchant,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Event {
    pub event_id: EventId,
    pub sequence: i64,
    #[serde(rename = "type")]
    pub kind: EventType,
    #[serde(skip)]
    pub subject: i64,
    pub created_at: Timestamp,
    /// `null` for an expiry, a restore, and an event from before actors were recorded.
    pub actor: Option<Caller>,
    /// What changed, as it stood just after the change.
    #[schema(value_type = Object)]
    pub data: Object,
}

impl Event {
    fn read(row: &Row) -> Result<Self> {
        let (event_id, sequence, kind, subject, created_at, data, credential_id, role, name) =
            row.try_into()?;
        let Json(FreeForm(data)) = data;
        let actor = match (credential_id, role) {
            (Some(ADMIN), _) => Some(Caller::ADMIN),
            (Some(_), Some(role)) => Some(Caller { credential_id, role, name }),
            _ => None,
        };
        Ok(Self { event_id, sequence, kind, subject, created_at, actor, data })
    }

    pub(super) fn read_for(actor: Actor, row: &Row) -> Result<Self> {
        let mut event = Self::read(row)?;
        if !actor.sees_secrets() && event.kind.word().starts_with("authorization.") {
            event.data.shift_remove("proof");
        }
        Ok(event)
    }
}

/// Appends an event, and gives back `data` as an answer, which it often is too.
pub fn append(
    scope: &Scope,
    kind: EventType,
    subject: i64,
    audience: Audience,
    data: &impl Serialize,
) -> Result<Answer> {
    append_at(scope, latest(scope)? + 1, kind, subject, audience, data)
}

/// Marks that the file was put back from a backup. Listeners may have heard of events that are now
/// lost, and would skip new ones with the same sequences. So the numbering jumps to the time in
/// microseconds, which is past every sequence that the lost file can have reached.
pub fn append_restored(scope: &Scope) -> Result<()> {
    let last_kept = latest(scope)?;
    let sequence = (Timestamp::wall().0 * 1000).max(last_kept + 1);
    scope.run(
        "UPDATE organizations SET sequence_floor = sequence_floor + ? WHERE id = ?",
        (sequence - last_kept - 1, scope.org),
    )?;
    let data = json!({"organization_id": scope.org, "last_kept_sequence": last_kept});
    let kind = EventType::OrganizationRestored;
    append_at(scope, sequence, kind, scope.org.0, Audience::Everyone, &data).map(drop)
}

/// An event that waits in the writer's cache. No write reads the events of its own batch.
struct NewEvent;

fn append_at(
    scope: &Scope,
    sequence: i64,
    kind: EventType,
    subject: i64,
    audience: Audience,
    data: &impl Serialize,
) -> Result<Answer> {
    scope.keep_time()?;
    let (id, answer) = (EventId(id::next()), Answer::ok(data)?);
    let credential = scope.caller.map(|caller| caller.credential_id.unwrap_or(ADMIN));
    let data = scope.shorten(&answer.body, Some(subject))?.into_owned();
    let Scope { org, now, .. } = *scope;
    scope.store_later(scope.row(id.0, ""), NewEvent, move |tx, _| {
        insert! { tx, "events",
            id: id, organization_id: org, sequence, type: kind, subject_id: subject,
            audience: audience.column(), created_at: now, data, credential_id: credential
        }?;
        indexing::after_event(tx, org, sequence)
    })?;
    scope.remember(scope.row(0, ""), Latest(sequence));
    let news = scope.organization.news.clone();
    let topics = [Topic::Everything, Topic::Subject(subject)].into_iter();
    scope.on_commit(move || news.publish(topics.chain(audience.column().map(Topic::Audience))));
    Ok(Answer { event: Some(id), ..answer.about(subject) })
}

/// What to listen to, for the events that an actor may see.
pub fn topics_for(actor: Actor) -> Vec<Topic> {
    match Audience::of(actor).column() {
        Some(own) => vec![Topic::Audience(own), Topic::Audience(EVERYONE)],
        None => vec![Topic::Everything],
    }
}

#[derive(Clone)]
struct Latest(i64);

/// The sequence of the organization's newest event.
pub fn latest(scope: &Scope) -> Result<i64> {
    let sql = "SELECT coalesce((SELECT max(sequence) FROM events WHERE organization_id = ?1),
                               (SELECT sequence_floor FROM organizations WHERE id = ?1), 0)";
    Ok(scope.cached(scope.row(0, ""), || scope.value(sql, [scope.org]).map(Latest))?.0)
}

/// Empties the log. Sequences go on from where they were.
pub fn forget(scope: &Scope) -> Result<()> {
    let floor = latest(scope)?;
    scope.flush()?;
    scope.run("UPDATE organizations SET sequence_floor = ? WHERE id = ?", (floor, scope.org))?;
    scope.run("DELETE FROM events WHERE organization_id = ?", [scope.org]).map(drop)
}

/// Keeps new ids above the stored ones, should the machine's clock have been set back.
pub fn resume_ids(tx: &Tx) -> Result<()> {
    tx.value("SELECT coalesce(max(id), 0) FROM events", []).map(id::resume_after)
}

pub(super) fn name_damaged(tx: &Tx, differs: &mut dyn FnMut(String)) -> Result<()> {
    let sql = format!("SELECT {COLUMNS} FROM events e {WITH_ACTOR}");
    tx.name_damaged("evt", &sql, Event::read, differs)
}

pub fn find(scope: &Scope, id: EventId) -> Result<Option<Event>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM events e {WITH_ACTOR} WHERE e.id = ? AND e.organization_id = ?"
    );
    scope.first(&sql, (id, scope.org), Event::read)
}
