//! Compares what a run left behind with what the clean run left. Only the counts and the values
//! are compared, so two equal purchases that were meant pass, and a changed body hides nothing.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Finding, FindingCode};
use crate::check::Effect;
use crate::check::history::Money;

/// How many effects a message names.
pub const MAX_NAMED: usize = 6;

/// The values that differ between two runs with no fault, such as a time or a random id, each by
/// the kind of its effect and its own name. They say nothing of retries, and are not compared.
pub type Noise = BTreeSet<(String, String)>;

type Work<'a> = Vec<(&'a str, &'a str)>;

pub struct Comparison<'a> {
    pub run: &'a [Effect],
    pub clean: &'a [Effect],
    pub noise: &'a Noise,
}

impl<'a> Comparison<'a> {
    /// What there is more of than in the clean run.
    pub fn duplicates(&self) -> Vec<Finding> {
        let meant = group(self.clean, |effect| &effect.kind);
        let kinds = group(self.counted(), |effect| &effect.kind).into_iter();
        let of_kind = |(kind, made): (_, Vec<_>)| {
            self.duplicates_among(made, meant.get(kind).map_or(&[], Vec::as_slice))
        };
        kinds.flat_map(of_kind).collect()
    }

    /// The run's effects, without those that it undid and the clean run had no need of. A client
    /// may cancel what it is unsure of, and start again.
    fn counted(&self) -> impl Iterator<Item = &'a Effect> {
        let undone = self.clean.iter().filter(|effect| effect.is_undone);
        let mut meant = group(undone, |effect| (&effect.kind, self.work(effect)));
        self.run.iter().filter(move |effect| {
            let identity = (&effect.kind, self.work(effect));
            !effect.is_undone || meant.get_mut(&identity).and_then(Vec::pop).is_some()
        })
    }

    fn duplicates_among(&self, mut made: Vec<&'a Effect>, meant: &[&'a Effect]) -> Vec<Finding> {
        let meant_work = group(meant.iter().copied(), |effect| self.work(effect));
        let made_work = group(made.iter().copied(), |effect| self.work(effect));
        let findings = Vec::from_iter(made_work.iter().filter_map(|(work, made)| {
            let meant = meant_work.get(work)?;
            if made.len() > meant.len() {
                return Some(duplicate(made, meant.len()));
            }
            // With ids left out, two charges to one customer look like one to each of two.
            let has_noise = self.noise.iter().any(|(kind, _)| *kind == made[0].kind);
            let (repeated, meant) = (most_repeated(made), most_repeated(meant).len().max(1));
            (repeated.len() > meant && !has_noise).then(|| duplicate(&repeated, meant))
        }));
        if findings.is_empty() && made.len() > meant.len() {
            // A retry with another amount is in no group that the clean run has.
            made.sort_by_key(|effect| !meant_work.contains_key(&self.work(effect)));
            return vec![duplicate(&made, meant.len())];
        }
        findings
    }

    /// What the clean run has and this one lacks, and what this one has in its place.
    pub fn shortfall(&self) -> Option<Finding> {
        let missing = self.unmatched(self.clean, self.run);
        let instead = self.unmatched(self.run, self.clean);
        let list = |effects: &[&Effect]| {
            let named = effects.iter().take(MAX_NAMED).map(|effect| effect.description.as_str());
            Vec::from_iter(named).join("; ")
        };
        let mut message =
            format!("The program exited with 0, but did not leave {}.", list(&missing));
        if !instead.is_empty() {
            message += &format!(" It left {}.", list(&instead));
        }
        let requests = instead.iter().take(MAX_NAMED).filter_map(|e| Some(e.made_by.as_ref()?.id));
        (!missing.is_empty()).then(|| FindingCode::LostWork.because(message).seen_in(requests))
    }

    /// Whether the run has work that the clean run does not have at all.
    pub fn has_other_work(&self) -> bool {
        let identity = |effect: &'a Effect| (&effect.kind, self.work(effect));
        let known: HashSet<_> = self.clean.iter().map(identity).collect();
        !self.run.iter().all(|effect| known.contains(&identity(effect)))
    }

    /// Those of `effects` that are left once each has been paired with an equal one of `others`.
    fn unmatched(&self, effects: &'a [Effect], others: &'a [Effect]) -> Vec<&'a Effect> {
        let identity = |effect: &'a Effect| (&effect.kind, self.work(effect), &effect.state);
        let mut unpaired = group(others, identity);
        let is_alone =
            |effect: &&'a Effect| unpaired.get_mut(&identity(effect)).and_then(Vec::pop).is_none();
        effects.iter().filter(is_alone).collect()
    }

    fn work(&self, effect: &'a Effect) -> Work<'a> {
        let is_noise = |name: &str| self.noise.contains(&(effect.kind.clone(), name.to_owned()));
        let values = effect.work.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        values.filter(|(name, _)| !is_noise(name)).collect()
    }
}

/// How two runs with no fault differ from each other.
#[derive(Default)]
pub struct Variation {
    pub noise: Noise,
    /// The kinds of effect that both have equally often. No other kind can be compared.
    pub steady_kinds: HashSet<String>,
    /// Tells of a kind that is not steady.
    pub doubt: Option<Finding>,
}

impl Variation {
    pub fn between(first: &[Effect], second: &[Effect]) -> Self {
        let runs = [first, second].map(|run| group(run, |effect| &effect.kind));
        let mut variation = Self::default();
        for &kind in BTreeSet::from_iter(runs.iter().flat_map(BTreeMap::keys)) {
            let [one, other] =
                runs.each_ref().map(|run| run.get(kind).cloned().unwrap_or_default());
            if one.len() != other.len() {
                variation.doubt = Some(FindingCode::RunsDiffer.because(format!(
                    "With no fault at all, {kind} took effect {} in one run and {} in another.",
                    times(one.len()),
                    times(other.len()),
                )));
                continue;
            }
            let [one, other] = [one, other].map(|effects| {
                let mut values = Vec::from_iter(effects.into_iter().flat_map(|made| &made.work));
                values.sort_unstable();
                group(values, |(name, _)| name)
            });
            let names = one.keys().chain(other.keys());
            let varying = names.filter(|name| one.get(*name) != other.get(*name));
            variation.noise.extend(varying.map(|&name| (kind.clone(), name.clone())));
            variation.steady_kinds.insert(kind.clone());
        }
        variation
    }

    /// Says which values are not compared.
    pub fn warning(&self) -> Option<Finding> {
        let named =
            self.noise.iter().take(MAX_NAMED).map(|(kind, name)| format!("{name} of {kind}"));
        let message = format!(
            "These values differ between two runs with no fault, so they are not compared: {}.",
            Vec::from_iter(named).join("; ")
        );
        (!self.noise.is_empty()).then(|| FindingCode::ValuesVary.because(message))
    }
}

fn group<T: Copy, K: Ord>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    items.into_iter().for_each(|item| groups.entry(key(item)).or_default().push(item));
    groups
}

/// The largest group of effects whose requests asked for the very same work, ids included.
fn most_repeated<'a>(effects: &[&'a Effect]) -> Vec<&'a Effect> {
    let sent = effects.iter().copied().filter(|effect| effect.route.is_some());
    let groups = group(sent, |effect| effect.made_by.as_ref().map(|request| request.work_digest));
    groups.into_values().max_by_key(Vec::len).unwrap_or_default()
}

pub fn times(count: usize) -> String {
    match count {
        0 => "never".to_owned(),
        1 => "once".to_owned(),
        2 => "twice".to_owned(),
        more => format!("{more} times"),
    }
}

/// `made` has more than the `meant` effects, and those that were meant come first.
fn duplicate(made: &[&Effect], meant: usize) -> Finding {
    let extra = &made[meant..];
    let Effect { kind, money, route, .. } = extra[0];
    let mut message = String::new();
    if let Some(Money { currency, payee, .. }) = money {
        let amounts = extra.iter().filter_map(|effect| Some(effect.money.as_ref()?.amount_minor));
        let excess = currency.format(amounts.fold(0, i64::saturating_add));
        message += &format!("{excess} too much was bound at {payee:?}. ");
    }
    let [here, there] = [made.len(), meant].map(times);
    message += &format!("{kind} took effect {here} in this run, and {there} in the clean run.");
    let named = &made[..made.len().min(MAX_NAMED)];
    let makers = Vec::from_iter(named.iter().filter_map(|e| Some((&e.id, e.made_by.as_ref()?))));
    let list = makers.iter().map(|(id, request)| {
        format!("{} {}", id.as_deref().unwrap_or("one"), request.under_its_key())
    });
    if !makers.is_empty() {
        message += &format!(" It made {}.", Vec::from_iter(list).join(", and "));
    }

    let mut finding = FindingCode::DuplicateEffect.because(message);
    if makers.iter().any(|(_, request)| request.key.is_none()) {
        finding = finding.or(
            "If the API has no keys, look for the first attempt's result before you try again. If \
             it takes its key in another place, name that in --config.",
        );
    }
    if let Some(route) = route.as_ref().and_then(|route| shlex::try_quote(route).ok()) {
        finding =
            finding.or(format!("If this route is safe to repeat, pass --repeatable {route}."));
    }
    finding.seen_in(makers.iter().map(|(_, request)| request.id))
}
