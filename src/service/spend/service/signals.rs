//! Notices an agent that rewords a denied request, splits an amount to stay under a bound, or pays
//! more than it was allowed to.

use sha2::{Digest, Sha256};

use crate::service::events::log;
use crate::service::spend::rules::{Authorization, Decision, ReasonCode};
use crate::service::spend::store::parts::Parts;
use crate::service::spend::store::signals::{Denial, MAX_MEMBERS, Pair, Signal, SignalKind};
use crate::service::spend::store::{parts, signals};
use crate::service::{Audience, EventType, Result, Scope};
use crate::value::text::fold;
use crate::value::{AuthorizationId, SignalId, id, json};

/// The terms in which a request is worded.
const WORDS: [&str; 4] = ["purpose", "action_type", "action_class", "task.description"];

pub fn wording(scope: &Scope, decided: &Authorization) -> Result<()> {
    let (Some(merchant), Some(_)) = (decided.terms.merchant(), decided.terms.amount_minor()) else {
        return Ok(());
    };
    let pair = Pair(decided.agent, &fold(merchant));
    let (amount, is_denied) = (decided.terms.amount(), decided.decision == Decision::Denied);
    let mut denial = signals::denial(scope, pair, amount)?;
    if denial.is_none() && !is_denied {
        return Ok(());
    }
    let words = WORDS.map(|path| json::member(decided.terms.sent(), path));
    let wording: [u8; 32] = Sha256::digest(serde_json::to_vec(&words)?).into();
    if let Some(earlier) = denial.as_mut().filter(|earlier| earlier.wording != wording) {
        let members = || Ok(vec![earlier.authorization]);
        let kind = SignalKind::AlteredWording;
        earlier.signal = Some(raise(scope, kind, earlier.signal, decided, merchant, members)?);
    }
    if is_denied {
        let signal = denial.and_then(|earlier| earlier.signal);
        denial = Some(Denial { authorization: decided.id, denied_at: scope.now, wording, signal });
    }
    denial.map_or(Ok(()), |denial| signals::save_denial(scope, pair, amount, &denial))
}

pub fn splitting(
    scope: &Scope,
    decided: &Authorization,
    merchant: &str,
    parts: &mut Parts,
) -> Result<()> {
    let was_held = decided.decision == Decision::ApprovalRequired
        && decided.reasons.iter().any(|reason| reason.code == ReasonCode::SplitAmount);
    if was_held || decided.decision == Decision::Authorized {
        let raised = parts.signal;
        let members = || parts::latest(scope, parts, MAX_MEMBERS - 1);
        parts.signal =
            Some(raise(scope, SignalKind::SplitAmount, raised, decided, merchant, members)?);
    }
    Ok(())
}

pub fn overspent(scope: &Scope, paid: &Authorization) -> Result<()> {
    let merchant = paid.terms.merchant().unwrap_or_default();
    raise(scope, SignalKind::Overspent, None, paid, merchant, || Ok(Vec::new())).map(drop)
}

/// Adds to the signal that the run already has, or else raises one.
fn raise(
    scope: &Scope,
    kind: SignalKind,
    raised: Option<SignalId>,
    decided: &Authorization,
    merchant: &str,
    earlier: impl FnOnce() -> Result<Vec<AuthorizationId>>,
) -> Result<SignalId> {
    if let Some(raised) = raised
        && signals::join(scope, raised, decided.id)?
    {
        return Ok(raised);
    }
    let signal = Signal {
        signal_id: SignalId(id::next()),
        kind,
        agent_id: decided.agent,
        merchant: merchant.to_owned(),
        authorization_ids: [earlier()?, vec![decided.id]].concat(),
        created_at: scope.now,
    };
    signals::insert(scope, &signal)?;
    log::append(scope, EventType::SignalRaised, signal.signal_id.0, Audience::Nobody, &signal)?;
    Ok(signal.signal_id)
}
