//! The owner's answers, until the agent's next binding of the same request uses them up.

use crate::service::db::insert;
use crate::service::spend::rules::{Authorization, Terms};
use crate::service::{Json, Result, Scope, Tx};
use crate::value::{AuthorizationId, DAY_SECONDS, FreeForm};

pub fn insert(scope: &Scope, asked: &Authorization, merged: &Terms) -> Result<()> {
    insert! { scope, "answers",
        authorization_id: asked.id, organization_id: scope.org, question: asked.question,
        terms: Json(merged.sent()), expires_at: scope.now.plus_seconds(DAY_SECONDS)
    }
}

/// The oldest live answer to a question.
pub fn find(scope: &Scope, question: [u8; 32]) -> Result<Option<(AuthorizationId, Terms)>> {
    scope.first(
        "SELECT authorization_id, terms FROM answers INDEXED BY answers_by_question
         WHERE question = ? AND organization_id = ? AND expires_at > ? ORDER BY authorization_id",
        (question, scope.org, scope.now),
        |row| {
            let (id, Json(FreeForm(terms))) = row.try_into()?;
            Ok((id, Terms::stored(terms)))
        },
    )
}

pub fn delete(scope: &Scope, id: AuthorizationId) -> Result<()> {
    scope.run("DELETE FROM answers WHERE authorization_id = ?", [id]).map(drop)
}

pub fn name_damaged(tx: &Tx, differs: &mut dyn FnMut(String)) -> Result<()> {
    let read = |row: &rusqlite::Row| Ok(row.get::<_, Json<FreeForm>>(1)?);
    let sql = "SELECT authorization_id, terms FROM answers";
    tx.name_damaged("the answer to auth", sql, read, differs)
}
