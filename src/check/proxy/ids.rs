//! The ids that a client takes from answers. They differ from run to run, so they are left out of
//! paths and bodies before runs are compared.

use std::collections::{BTreeSet, HashSet};

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;

use crate::check::{History, Request};
use crate::value::json::leaves;
use crate::value::secrets::placeholder;
use crate::value::text::ends_in_one_of;

const MASK: &str = "{id}";
const MAX_IDS_IN_AN_ANSWER: usize = 1000;
const MAX_ID_BYTES: usize = 255;

/// An id of this length is unlike any word, so it is also left out where it is part of a text.
const LONG: usize = 8;

/// The last words of the names under which ids stand.
const ID_WORDS: &str = "id ids sid uid uuid guid ref reference number code";

/// The last words of the names under which a number is no id, even if it equals one.
const QUANTITY_WORDS: &str = "amount minor cents total price value quantity qty count";

/// The text of a value that could be an id.
pub(super) fn text_of(value: &Value) -> Option<String> {
    let text = value.as_str().map(str::to_owned).or_else(|| Some(value.as_u64()?.to_string()))?;
    (1..=MAX_ID_BYTES).contains(&text.len()).then_some(text)
}

/// The values of an answer that have an id's name, or look made up by a machine.
pub fn ids_in(answer: &Value) -> Vec<String> {
    let mut ids = Vec::new();
    leaves(answer, |path, value| {
        let has_id_name = ends_in_one_of(ID_WORDS, path);
        let id =
            text_of(value).filter(|text| has_id_name || (value.is_string() && looks_made_up(text)));
        // A link, or a name such as `operations/op_12345678`, may end in an id of its own.
        let end = id.as_deref().filter(|id| id.contains('/')).and_then(last_segment);
        let end = end.filter(|end| looks_made_up(end)).map(str::to_owned);
        let room = MAX_IDS_IN_AN_ANSWER - ids.len();
        ids.extend(id.into_iter().chain(end).take(room));
    });
    ids
}

/// As `ch_3MqL` and `ch_MqLxWbTe` do, and `succeeded` and `payment_intent` do not.
fn looks_made_up(text: &str) -> bool {
    let is_mixed =
        |rest: &str| rest.contains(char::is_uppercase) && rest.contains(char::is_lowercase);
    let is_unlike_a_word = text.contains(|c: char| c.is_ascii_digit())
        || text.split_once('_').is_some_and(|(_, rest)| is_mixed(rest));
    text.len() >= LONG && !text.contains(' ') && is_unlike_a_word
}

/// The id at the end of a `Location`.
pub(super) fn last_segment(location: &str) -> Option<&str> {
    let path = location.split(['?', '#']).next()?.trim_end_matches('/');
    path.rsplit('/').next().filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()))
}

/// Masks each segment of a path that `is_id`, or its part before a suffix, as in `12.json`.
fn mask_segments(path: &str, is_id: impl Fn(&str) -> bool) -> String {
    let segments = path.split('/').map(|segment| match segment.rfind(['.', ':']) {
        _ if is_id(segment) => MASK.to_owned(),
        Some(dot) if is_id(&segment[..dot]) => format!("{MASK}{}", &segment[dot..]),
        _ => segment.to_owned(),
    });
    Vec::from_iter(segments).join("/")
}

/// Masks what is an id by its look alone: a number, or something as long as a UUID. A client may
/// have made such an id up, so no answer need have had it.
pub(super) fn route_of(path: &str) -> String {
    mask_segments(path, |segment| {
        let digits = segment.bytes().filter(u8::is_ascii_digit).count();
        let is_long = segment.len() >= 16 && digits >= 4 && !segment.contains(['.', ':']);
        digits > 0 && (digits == segment.len() || is_long)
    })
}

/// The ids of the runs that are compared. Each run is masked with the ids of all, so that a value
/// which is an id in only one of them cannot make them differ.
pub struct Ids {
    all: HashSet<String>,
    long: Option<AhoCorasick>,
}

impl Ids {
    pub fn of(histories: &[&History]) -> Self {
        let all = HashSet::from_iter(histories.iter().flat_map(|history| history.ids.clone()));
        let long = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(all.iter().filter(|id: &&String| looks_made_up(id)));
        Self { long: long.ok(), all }
    }

    pub fn route(&self, request: &Request) -> String {
        match request.upstream {
            Some(_) => self.mask_path(&request.route),
            None => request.route.clone(),
        }
    }

    /// An id is never more than one segment, though an answer may hold a whole path.
    pub(super) fn mask_path(&self, path: &str) -> String {
        let path = mask_segments(path, |segment| self.all.contains(segment));
        Vec::from_iter(path.split('/').map(|segment| self.mask(segment))).join("/")
    }

    pub(super) fn mask_member(&self, name: &str, text: String) -> String {
        if ends_in_one_of(QUANTITY_WORDS, name) && text.parse::<f64>().is_ok() {
            return text;
        }
        self.mask(&text)
    }

    pub(super) fn mask(&self, text: &str) -> String {
        if self.all.contains(text) { MASK.to_owned() } else { self.mask_long(text) }
    }

    /// Masks only the ids that are unlike any word or count.
    pub fn mask_long(&self, text: &str) -> String {
        let mut masked = String::new();
        let mut copied = 0;
        for found in self.long.iter().flat_map(|long| long.find_iter(text)) {
            masked.extend([&text[copied..found.start()], MASK]);
            copied = found.end();
        }
        masked + &text[copied..]
    }
}

/// The ids of one run: the `given` ones, which it got in another way than from an answer, and those
/// in its answers and `in_events`, unless the client sent them first and only got them back.
pub fn ids_of_run(history: &History, given: Vec<String>, in_events: Vec<String>) -> Vec<String> {
    let mut sent = HashSet::new();
    let mut ids = BTreeSet::from_iter(given);
    for exchange in &history.exchanges {
        let request = &exchange.request;
        sent.extend(request.path.split('/').map(str::to_owned));
        leaves(&request.body(), |_, value| sent.extend(text_of(value)));
        // A counter's next id may by chance be a number that the client has sent, as a quantity.
        let is_new = |id: &&String| !sent.contains(*id) || id.parse::<u64>().is_ok();
        ids.extend(
            exchange.handling.iter().flat_map(|handling| &handling.ids).filter(is_new).cloned(),
        );
    }
    ids.extend(in_events.into_iter().filter(|id| looks_made_up(id) && !sent.contains(id)));
    // A client may send an id back under a secret's name, such as `token`.
    ids.into_iter().flat_map(|id| [placeholder(&id), id]).collect()
}
