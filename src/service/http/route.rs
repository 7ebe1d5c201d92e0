//! A route, declared once. The router, the role check, the key rules and the OpenAPI document all
//! read this one declaration, so they cannot disagree.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use super::description::{Description, Parameter, Shape};
use crate::service::idempotency::Keying;
use crate::service::{Code, Priority, Role};
use crate::value::{Name, Object, whole_number};

whole_number!(
    /// The length of a page.
    Limit, 1, 1000
);

whole_number!(
    /// Seconds for which a poll waits.
    Wait, 0, 60
);

/// `H` is the handler, which a declaration only carries.
pub struct Declaration<H> {
    pub method: &'static str,
    /// With at most one parameter, `{id}`.
    pub path: &'static str,
    /// Other spellings of the same route.
    pub(super) aliases: Vec<&'static str>,
    /// Empty: no key is needed.
    pub(super) roles: Vec<Role>,
    pub keying: Option<&'static Keying>,
    pub(super) priority: Priority,
    pub(super) handler: H,
    pub(super) description: Description,
}

impl<H> Declaration<H> {
    pub(super) fn with_handler(line: &'static str, roles: &'static [Role], handler: H) -> Self {
        let (method, path) = line.split_once(' ').expect("a route has a method and a path");
        let mut roles = roles.to_vec();
        if method == "GET" && roles.contains(&Role::Owner) {
            roles.extend([Role::Approver, Role::Viewer]);
        }
        Self {
            method,
            path,
            aliases: Vec::new(),
            roles,
            keying: None,
            priority: Priority::Usual,
            handler,
            description: Description::default(),
        }
    }

    pub fn is_write(&self) -> bool {
        self.method != "GET"
    }

    /// Whether it is refused to an organization that has used up its storage quota.
    pub(super) fn needs_storage(&self) -> bool {
        self.is_write() && self.is_for_members() && self.priority == Priority::Usual
    }

    /// Whether it takes the key of an organization's member.
    pub(super) fn is_for_members(&self) -> bool {
        self.roles.iter().any(|role| role.is_member())
    }

    pub(super) fn is_list(&self) -> bool {
        let has_plain_shape = matches!(self.description.answers[..], [(_, Shape::List(_))]);
        !self.is_write() && (has_plain_shape || self.takes_parameter("limit"))
    }

    pub(super) fn takes_parameter(&self, name: &str) -> bool {
        self.description.query.iter().any(|parameter| parameter.name == name)
    }

    /// The part of a body that makes a retry the same request.
    pub fn compared<'a>(&self, body: &'a Object) -> Cow<'a, Object> {
        self.keying.map_or(Cow::Borrowed(body), |keying| (keying.compared)(body))
    }

    pub fn keyed(self, keying: &'static Keying) -> Self {
        Self { keying: Some(keying), ..self }
    }

    /// For a write that must stay possible when storage runs out.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// Also answers at its path without `prefix`.
    pub fn also_without(self, prefix: &str) -> Self {
        let short = self.path.strip_prefix(prefix);
        self.also_at(short)
    }

    pub fn also_at(mut self, paths: impl IntoIterator<Item = &'static str>) -> Self {
        self.aliases.extend(paths);
        self
    }

    /// The start of its path that a client may leave out.
    pub fn optional_prefix(&self) -> &'static str {
        self.aliases.iter().find_map(|alias| self.path.strip_suffix(alias)).unwrap_or_default()
    }

    pub fn operation_id(&self) -> &'static str {
        self.description.operation_id
    }

    /// `operation_id` names the route's method in generated clients, so it never changes.
    pub fn named(mut self, operation_id: &'static str, summary: &'static str) -> Self {
        (self.description.operation_id, self.description.summary) = (operation_id, summary);
        self
    }

    pub fn tagged(mut self, tag: &'static str) -> Self {
        self.description.tag = tag;
        self
    }

    pub fn explained(mut self, text: &'static str) -> Self {
        self.description.text = text;
        self
    }

    /// Names the page that fixes part of this route, and which part.
    pub fn fixed_by(mut self, page: &'static str, what: &'static str) -> Self {
        self.description.fixed_by = Some((page, what));
        self
    }

    pub fn takes<T: ToSchema>(mut self, example: &'static str) -> Self {
        self.description.body = Some((Shape::one::<T>(), example));
        self
    }

    pub fn query<T: ToSchema + DeserializeOwned>(
        mut self,
        name: &'static str,
        about: &'static str,
    ) -> Self {
        self.description.query.push(Parameter { name, about, shape: Shape::one::<T>() });
        self
    }

    /// A query parameter that is `true` or `false`.
    pub fn flag(mut self, name: &'static str, about: &'static str) -> Self {
        self.description.query.push(Parameter { name, about, shape: Shape::inline::<bool>() });
        self
    }

    /// Its answer has an `ETag`, which a write takes back in `If-Match`.
    pub fn versioned(mut self) -> Self {
        self.description.is_versioned = true;
        self
    }

    pub fn answers<T: ToSchema>(self, status: u16) -> Self {
        self.answering(status, Shape::one::<T>())
    }

    /// Its answer has this array too, whenever the array has items.
    pub fn may_list<T: ToSchema>(mut self, member: &'static str) -> Self {
        self.description.optional_lists.push((member, Shape::one::<T>()));
        self
    }

    /// As [`Self::may_list`], for a list of plain strings.
    pub fn may_list_names(mut self, member: &'static str) -> Self {
        self.description.optional_lists.push((member, Shape::inline::<String>()));
        self
    }

    pub fn answers_media(self, media_type: &'static str) -> Self {
        self.answering(200, Shape::Media(media_type))
    }

    pub fn answers_list<T: ToSchema>(self) -> Self {
        self.answering(200, Shape::list::<T>())
    }

    /// Answers a page, newest first.
    pub fn pages<T: ToSchema>(self) -> Self {
        self.answers_list::<T>()
            .limited()
            .query::<Name>("after", "The id of the last item on the previous page.")
    }

    pub fn limited(self) -> Self {
        self.query::<Limit>("limit", "How many items at most; 100 by default.")
    }

    /// The refusals that are particular to this route.
    pub fn refuses(mut self, codes: &[Code]) -> Self {
        self.description.refusals.extend(codes);
        self
    }

    fn answering(mut self, status: u16, shape: Shape) -> Self {
        self.description.answers.push((status, shape));
        self
    }
}
