//! Signals, and the recent denials that raise some of them. Every query here reads a bounded
//! number of rows, however long an agent's history is.

use rusqlite::Row;
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::db::{insert, stored_as_word};
use crate::service::{Json, Page, Result, Scope, Tx, Window};
use crate::value::{AgentId, AuthorizationId, DAY_SECONDS, SignalId, Timestamp, choice};

stored_as_word!(SignalKind);

/// How many authorizations a signal names.
pub const MAX_MEMBERS: u32 = 100;

const SIGNALS: &str =
    "SELECT id, kind, agent_id, merchant, authorization_ids, created_at FROM signals";

choice! {
    SignalKind {
        AlteredWording = "altered_wording",
        SplitAmount = "split_amount",
        Overspent = "overspent",
    }
}

#[derive(Serialize, ToSchema)]
pub struct Signal {
    pub signal_id: SignalId,
    pub kind: SignalKind,
    pub agent_id: AgentId,
    pub merchant: String,
    /// Oldest first; 100 at most.
    pub authorization_ids: Vec<AuthorizationId>,
    pub created_at: Timestamp,
}

/// One agent at one merchant, whose name is folded.
#[derive(Clone, Copy)]
pub struct Pair<'a>(pub AgentId, pub &'a str);

fn since(scope: &Scope) -> Timestamp {
    scope.now.plus_seconds(-DAY_SECONDS)
}

pub fn insert(scope: &Scope, signal: &Signal) -> Result<()> {
    let Signal { signal_id, kind, agent_id, merchant, authorization_ids: ids, created_at } = signal;
    insert! { scope, "signals",
        id: signal_id, organization_id: scope.org, agent_id, kind, merchant, created_at,
        members: ids.len() as u32, authorization_ids: Json(ids)
    }
}

#[derive(Clone)]
struct Raised {
    members: u32,
    at: Timestamp,
}

/// Adds to a signal of the last 24 hours, and says whether there was one.
pub fn join(scope: &Scope, signal: SignalId, member: AuthorizationId) -> Result<bool> {
    let key = scope.row(signal.0, "");
    let found = scope.cached(key.clone(), || {
        let sql = "SELECT members, created_at FROM signals WHERE id = ?";
        scope.first(sql, [signal], |row| Ok(Raised { members: row.get(0)?, at: row.get(1)? }))
    })?;
    let members = found.filter(|raised| raised.at > since(scope)).map(|raised| raised.members);
    if members.is_some_and(|members| members < MAX_MEMBERS) {
        scope.uncache::<Option<Raised>>(key);
        scope.run(
            "UPDATE signals SET members = members + 1,
                 authorization_ids = json_insert(authorization_ids, '$[#]', ?) WHERE id = ?",
            (member.to_string(), signal),
        )?;
    }
    Ok(members.is_some())
}

fn read(row: &Row) -> Result<Signal> {
    let (signal_id, kind, agent_id, merchant, Json(authorization_ids), created_at) =
        row.try_into()?;
    Ok(Signal { signal_id, kind, agent_id, merchant, authorization_ids, created_at })
}

pub fn name_damaged(tx: &Tx, differs: &mut dyn FnMut(String)) -> Result<()> {
    tx.name_damaged("sig", SIGNALS, read, differs)
}

pub fn list(scope: &Scope, window: Window) -> Result<Page> {
    let sql = format!("{SIGNALS} WHERE organization_id = ? AND id < ? ORDER BY id DESC");
    scope.page(&sql, (scope.org, window.below), window.limit, read)
}

pub struct Denial {
    pub authorization: AuthorizationId,
    pub denied_at: Timestamp,
    pub wording: [u8; 32],
    pub signal: Option<SignalId>,
}

/// The latest denial of this amount in the last 24 hours.
pub fn denial(scope: &Scope, Pair(agent, merchant): Pair, amount: i64) -> Result<Option<Denial>> {
    scope.first(
        "SELECT authorization_id, denied_at, wording, signal_id FROM denials
         WHERE agent_id = ? AND merchant = ? AND amount_minor = ? AND denied_at > ?",
        (agent, merchant, amount, since(scope)),
        |row| {
            let (authorization, denied_at, wording, signal) = row.try_into()?;
            Ok(Denial { authorization, denied_at, wording, signal })
        },
    )
}

pub fn save_denial(
    scope: &Scope,
    Pair(agent, merchant): Pair,
    amount: i64,
    denial: &Denial,
) -> Result<()> {
    let Denial { authorization, denied_at, wording, signal } = denial;
    scope.run(
        "INSERT OR REPLACE INTO denials (agent_id, merchant, amount_minor, organization_id,
                                         authorization_id, denied_at, wording, signal_id)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (agent, merchant, amount, scope.org, authorization, denied_at, wording, signal),
    )?;
    Ok(())
}
