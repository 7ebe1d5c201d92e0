//! The mistakes in settings that show only when several of them are seen together.

use super::expression::Expression;
use super::settings::{Canned, Rule, Settings};
use super::template::Json;

const MAX_LISTED: usize = 100;

/// The values that the stub and the proxy put into a scope, beside the stored objects.
const VALUES: &str = "request query path origin now time id kind plural object items count \
    status body answer latest type url signature recovering";

/// A setting that is wrong, and what is wrong with it.
pub struct Mistake {
    /// The names and the indexes that lead to it.
    pub path: Vec<String>,
    /// It follows the setting's name.
    pub problem: String,
}

impl Mistake {
    pub fn at(path: &[&str], problem: impl Into<String>) -> Self {
        Self { path: path.iter().map(|name| (*name).into()).collect(), problem: problem.into() }
    }
}

fn require(holds: bool, path: &[&str], problem: impl Into<String>) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err(Mistake::at(path, problem)) }
}

/// `base` has what the settings add to.
pub fn find(settings: &Settings, base: &Settings) -> Result<(), Mistake> {
    in_lists(settings)?;
    in_keys(settings, base)?;
    let names = Names { settings, base };
    for (kind, error) in &settings.errors {
        names.in_answer(error, &["errors", kind.word()])?;
    }
    for (at, rule) in settings.keys.iter().flatten().enumerate() {
        names.in_answer(&rule.replay, &["keys", &at.to_string(), "replay"])?;
    }
    names.known(settings.counted.iter().flat_map(|one| one.conditions.roots()), &["counted"])?;
    names.known(settings.amount.iter().flat_map(Expression::roots), &["amount"])?;
    for (at, undo) in settings.undo.iter().enumerate() {
        let path = ["undo", &at.to_string(), "id"];
        names.known(undo.id.roots(), &path)?;
        let has_amount = settings.amount.is_some() || base.amount.is_some();
        require(has_amount, &path[..2], "needs `amount`, to tell a full refund from a part")?;
    }
    let shapes = &settings.shapes;
    names.in_json(&shapes.object, &["shapes", "object"])?;
    names.in_json(&shapes.list, &["shapes", "list"])?;
    names.known(shapes.expand.iter().flat_map(Expression::roots), &["shapes", "expand"])?;
    for (name, kind) in &settings.objects {
        require(!is_a_value(name), &["objects", name], "is a name that semel uses itself")?;
        let is_a_path = kind.path.as_ref().is_none_or(|path| path.starts_with('/'));
        require(is_a_path, &["objects", name, "path"], "must be a path, such as /v1/charges")?;
        names.known(kind.id.roots(), &["objects", name, "id"])?;
        names.in_json(&kind.fields, &["objects", name, "fields"])?;
        names.in_json(&kind.existing, &["objects", name, "existing"])?;
    }
    if let Some(webhook) = &settings.webhook {
        names.in_answer(&webhook.request, &["webhook", "request"])?;
        names.known(webhook.signed.iter().flat_map(|text| text.roots()), &["webhook", "signed"])?;
    }
    let mut rules = settings.routes.iter().enumerate();
    rules.try_for_each(|(at, rule)| names.in_rule(rule, &at.to_string()))
}

fn in_lists(settings: &Settings) -> Result<(), Mistake> {
    let lists = [
        ("compare", settings.compare.len()),
        ("ignore", settings.ignore.len()),
        ("repeatable", settings.repeatable.len()),
        ("hosts", settings.hosts.len()),
        ("keys", settings.keys.as_ref().map_or(0, Vec::len)),
        ("counted", settings.counted.len()),
        ("undo", settings.undo.len()),
        ("objects", settings.objects.len()),
        ("routes", settings.routes.len()),
    ];
    lists.into_iter().try_for_each(|(list, length)| {
        require(length <= MAX_LISTED, &[list], format!("can have {MAX_LISTED} items at most"))
    })
}

fn in_keys(settings: &Settings, base: &Settings) -> Result<(), Mistake> {
    let Settings { key_header, key_member, keys, .. } = settings;
    let is_one = key_header.is_none() || key_member.is_none();
    require(is_one, &["key_member"], "cannot go with key_header")?;
    if keys.as_ref().or(base.keys.as_ref()).is_some_and(Vec::is_empty) {
        let problem = match (keys, settings.dialect) {
            (None, Some(dialect)) => {
                format!("cannot go with the dialect {dialect}, which has no keys")
            }
            _ => "cannot go with an empty list of keys".to_owned(),
        };
        require(key_header.is_none(), &["key_header"], &problem)?;
        require(key_member.is_none(), &["key_member"], problem)?;
    }
    for (at, rule) in keys.iter().flatten().enumerate() {
        let at = at.to_string();
        let [least, most] = rule.length;
        let is_one = rule.header.is_none() || rule.field.is_none();
        require(is_one, &["keys", &at, "field"], "cannot go with header")?;
        let problem = "must be the least and the most characters, such as [1, 255]";
        require((1..=most).contains(&least), &["keys", &at, "length"], problem)?;
        let has_a_use = rule.stores_errors || rule.except.is_empty();
        require(has_a_use, &["keys", &at, "except"], "needs stores_errors = true")?;
    }
    Ok(())
}

fn is_a_value(name: &str) -> bool {
    VALUES.split_whitespace().any(|value| value == name)
}

/// Finds the names that stand for nothing.
struct Names<'a> {
    settings: &'a Settings,
    base: &'a Settings,
}

impl Names<'_> {
    fn is_a_kind(&self, name: &str) -> bool {
        self.settings.objects.contains_key(name) || self.base.objects.contains_key(name)
    }

    fn known<'n>(
        &self,
        roots: impl IntoIterator<Item = &'n str>,
        path: &[&str],
    ) -> Result<(), Mistake> {
        roots.into_iter().try_for_each(|root| {
            let problem = format!(
                "names `{root:.80}`, which is neither a value such as `request` nor under \
                 `objects`. A text needs single quotes"
            );
            require(is_a_value(root) || self.is_a_kind(root), path, problem)
        })
    }

    fn in_json(&self, json: &Option<Json>, path: &[&str]) -> Result<(), Mistake> {
        self.known(json.iter().flat_map(Json::roots), path)
    }

    fn in_answer(&self, answer: &Canned, path: &[&str]) -> Result<(), Mistake> {
        let at = |name| [path, &[name]].concat();
        require(
            answer.json.is_none() || answer.body.is_none(),
            &at("body"),
            "cannot go with json",
        )?;
        let is_typed = answer.body.is_none() || answer.media_type.is_some();
        require(is_typed, &at("body"), "needs a media_type, such as \"text/xml\"")?;
        self.in_json(&answer.json, &at("json"))?;
        self.known(answer.body.iter().flat_map(|body| body.roots()), &at("body"))?;
        self.known(answer.replace.values().flat_map(|value| value.roots()), &at("replace"))?;
        self.known(answer.headers.values().flat_map(|value| value.roots()), &at("headers"))
    }

    fn in_rule(&self, rule: &Rule, at: &str) -> Result<(), Mistake> {
        let kind = |name: &str, path: &[&str]| {
            require(self.is_a_kind(name), path, format!("`{name:.80}` is not under `objects`"))
        };
        self.known(rule.conditions.roots(), &["routes", at, "if"])?;
        let loads = rule.load.iter().map(|(name, id)| ("load", name, Vec::from_iter(id.roots())));
        let makes = rule.make.iter().map(|(name, fields)| ("make", name, fields.roots()));
        let sets = rule.set.iter().map(|(name, fields)| ("set", name, fields.roots()));
        for (step, name, roots) in loads.chain(makes).chain(sets) {
            kind(name, &["routes", at, step, name])?;
            self.known(roots, &["routes", at, step, name])?;
        }
        self.known(rule.search.iter().flat_map(Expression::roots), &["routes", at, "search"])?;
        for (name, about) in &rule.events {
            self.known(about.roots(), &["routes", at, "events", name])?;
        }
        rule.list.iter().try_for_each(|name| kind(name, &["routes", at, "list"]))?;
        let having = ["routes", at, "having"];
        require(rule.having.is_none() || rule.list.is_some(), &having, "needs `list`")?;
        self.in_json(&rule.having, &having)?;
        let answer = ["routes", at, "answer"];
        require(rule.answer.is_none() || rule.list.is_none(), &answer, "cannot go with list")?;
        rule.answer.iter().try_for_each(|canned| self.in_answer(canned, &answer))
    }
}
