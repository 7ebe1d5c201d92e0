//! Makes a running server agree with a setup, through the public API.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Setup;
use super::plan::{Plan, Write};
use super::survey::{Survey, text};
use crate::service::Code;
use crate::service::remote::{Failure, Remote};

/// Tells `say` of each change as soon as it is made, and then of what is left alone. `say` must
/// fail if nobody can see the line, since it may have a key that is shown only once.
pub fn apply(
    setup: &Setup,
    server: &Remote,
    is_dry_run: bool,
    mut say: impl FnMut(String) -> Result<(), String>,
) -> Result<(), String> {
    let survey = Survey::of(server).map_err(|failure| in_words(&failure))?;
    let mut plan = Plan::new(setup, &survey);
    if !plan.mistakes.is_empty() {
        return Err(plan.mistakes.join("\n"));
    }
    let (name, id) = (&survey.organization["name"], text(&survey.organization, "organization_id"));
    say(format!("Comparing the file with the organization {name}, {id}."))?;
    let writes = std::mem::take(&mut plan.writes);
    for write in &writes {
        let Write { table, does, .. } = write;
        if is_dry_run {
            say(format!("{table}: {does}"))?;
            continue;
        }
        let answer = send(write, &plan, server).map_err(|failure| {
            let problem = format!("{} Apply the file again to do the rest.", in_words(&failure));
            table.mistake(&setup.file, &Code::InvalidRequest.because(problem))
        })?;
        let mut line = format!("{table}: {does}");
        if let Some((field, stand_in)) = &write.makes {
            line += &format!(" {}", text(&answer, field));
            plan.ids.insert(stand_in.clone(), text(&answer, field).to_owned());
        }
        say(line
            + &secret_in(write, &answer).map_or(String::new(), |it| format!("\n{table}: {it}")))?;
    }
    plan.notes.into_iter().try_for_each(&mut say)?;
    say(match (writes.len(), is_dry_run) {
        (0, _) => "The server already agrees with the file.".to_owned(),
        (_, true) => "This was a dry run, so nothing was changed.".to_owned(),
        (1, false) => "Made 1 change.".to_owned(),
        (count, false) => format!("Made {count} changes."),
    })
}

/// The key comes from the write itself. So if a run is killed while a write is on its way, and the
/// next run plans that write again, the server still does it once.
fn send(write: &Write, plan: &Plan, server: &Remote) -> Result<Value, Failure> {
    let Write { method, version, history, .. } = write;
    let known = |segment| plan.ids.get(segment).map_or(segment, String::as_str);
    let path = Vec::from_iter(write.path.split('/').map(known)).join("/");
    let body = plan.with_ids(&write.body);
    let hash = Sha256::digest(json!([method, path, body, version, history]).to_string());
    let key = uuid::Builder::from_custom_bytes(std::array::from_fn(|n| hash[n])).into_uuid();
    let mut headers = vec![("idempotency-key", format!("apply-{key}"))];
    headers.extend(version.map(|version| ("if-match", format!("\"{version}\""))));
    server.write(method, &path, &body, &headers)
}

/// What to say of the key or the secret that a write has made, if it makes one.
fn secret_in(write: &Write, answer: &Value) -> Option<String> {
    let (field, noun, remedy) = match write.path.as_str() {
        "/agents" | "/credentials" => {
            ("api_key", "key", format!("Revoke {} and apply again", text(answer, "credential_id")))
        }
        "/webhooks" => {
            ("secret", "secret", format!("Rotate that of {}", text(answer, "webhook_id")))
        }
        _ => return None,
    };
    Some(match answer[field].as_str() {
        Some(secret) => format!("its {noun}, shown only now: {secret}"),
        None => format!("the answer that showed its {noun} was lost. {remedy} to get another"),
    })
}

fn in_words(failure: &Failure) -> String {
    let Failure { code, message, status, .. } = failure;
    match status {
        None if code == "network_error" => {
            format!("The server at SEMEL_URL gave no answer ({message}).")
        }
        Some(401 | 403) if code != "organization_suspended" => {
            format!("SEMEL_OWNER_KEY: {message}")
        }
        _ if code == "http_error" => format!("The server at SEMEL_URL answered {message}."),
        _ => message.clone(),
    }
}
