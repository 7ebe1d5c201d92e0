//! What the stub does where no rule answers: it takes each path for a collection, or for an object
//! in one.

use serde_json::{Value, json};

use super::call::{Call, Halt};
use super::search;
use crate::check::proxy::answer::Answer;

/// The kind of its objects is one that the provider's file has, or else its own path.
struct Collection<'a> {
    kind: &'a str,
    /// The last segment of its path.
    plural: &'a str,
    is_in_the_file: bool,
}

impl<'a> Call<'a> {
    pub(super) fn serve_a_collection(&mut self) -> Result<Answer, Halt> {
        let path = self.path.trim_end_matches('/');
        let (parent, id) = path.rsplit_once('/').unwrap_or_default();
        let (whole, parent) = (self.collection_at(path), self.collection_at(parent));
        let is_stored = self.store.get(parent.kind, id).is_some();
        let is_a_collection = whole.is_in_the_file
            || self.store.has_kind(whole.kind)
            || !(is_stored || parent.is_in_the_file);
        let collection = match self.method {
            "POST" if is_a_collection => &whole,
            // With nothing else to go by, `/orders` is an empty list and `/orders/7` is not there.
            "GET" | "HEAD" if is_a_collection && self.may_be_a_list(&whole) => &whole,
            _ => &parent,
        };
        self.is_a_guess |= !collection.is_in_the_file;
        let (kind, is_whole) = (collection.kind, std::ptr::eq(collection, &whole));
        let sent = self.sent_object(collection);
        let (status, object) = match self.method {
            "POST" if is_whole => {
                let status = self.provider.shapes.created_status;
                (status.map_or(200, |status| status.0 as u16), self.make(kind, sent)?)
            }
            _ if is_whole => return Ok(self.list(kind, json!({}))),
            "POST" | "PUT" | "PATCH" => {
                let old = self.load_or_assume(collection, id)?;
                (200, self.change(kind, old, sent)?)
            }
            "DELETE" => {
                let old = self.load_or_assume(collection, id)?;
                self.store.delete(kind, id);
                (200, json!({"id": old["id"], "deleted": true}))
            }
            _ => (200, self.load(kind, id)?),
        };
        self.scope.insert("kind".into(), singular(collection).into());
        self.scope.insert("plural".into(), collection.plural.into());
        self.scope.insert("object".into(), object.clone());
        Ok(Answer::json(status, &self.fill(&self.provider.shapes.object).unwrap_or(object)))
    }

    pub(super) fn search(&mut self, query: &str) {
        let kind = self.collection_at(self.path.rsplit_once('/').unwrap_or_default().0).kind;
        let mut items = self.store.list(kind, self.account, [&json!({}); 2]);
        items.retain(|object| search::finds(query, object));
        self.scope.insert("items".into(), items.into());
    }

    fn collection_at(&self, path: &'a str) -> Collection<'a> {
        let mut kinds = self.provider.objects.iter();
        let known = kinds.find(|(_, kind)| kind.path.as_deref() == Some(path));
        let (kind, plural) = (known.map_or(path, |(name, _)| name), path.rsplit('/').next());
        Collection { kind, plural: plural.unwrap_or_default(), is_in_the_file: known.is_some() }
    }

    fn may_be_a_list(&self, collection: &Collection) -> bool {
        let is_a_plural = |word: &str| word.ends_with('s') && !word.contains(char::is_numeric);
        collection.is_in_the_file
            || self.store.has_kind(collection.kind)
            || is_a_plural(collection.plural.trim_end_matches(".json"))
    }

    /// Some providers take an object inside a field that is named after its kind.
    fn sent_object(&self, collection: &Collection) -> Value {
        let request = &self.scope["request"];
        let inner = [collection.kind, collection.plural].map(|name| &request[name]);
        let inner = inner.into_iter().find(|inner| inner.is_object() && collection.is_in_the_file);
        inner.unwrap_or(request).clone()
    }

    /// Nothing says what the ids of an unknown collection look like, so a write is never refused
    /// for want of its object.
    fn load_or_assume(&mut self, collection: &Collection, id: &str) -> Result<Value, Halt> {
        match self.load(collection.kind, id) {
            Err(Halt::NotFound) if !collection.is_in_the_file => Ok(json!({"id": id})),
            loaded => loaded,
        }
    }
}

fn singular<'a>(collection: &Collection<'a>) -> &'a str {
    let guessed = collection.plural.strip_suffix('s').unwrap_or(collection.plural);
    if collection.is_in_the_file { collection.kind } else { guessed }
}
