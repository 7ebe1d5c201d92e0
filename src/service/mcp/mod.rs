//! `semel mcp`: spending as tools for a model, over the Model Context Protocol on stdio. It is a
//! client of the HTTP API with an agent's key, and keeps no state of its own.

mod api;
mod budget;
mod definitions;
mod purchase;
mod report;
mod stdin;
mod tools;
mod work;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest,
    CustomResult, ErrorCode, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use api::Api;

use self::definitions::Run;
use super::Error;
use crate::value::{Object, runtime};

/// Each call has a thread while it runs. One that the host has cancelled no longer counts.
const MAX_CALLS: usize = 64;

const INSTRUCTIONS: &str = "Before you spend any money, call authorize_purchase, and pay only if \
    its result has may_pay: true. Give its payment_key to the payment as the idempotency key. \
    Afterwards call report_outcome. Name each piece of work with one work_id, such as its order \
    number, and never make up a new one for a retry. If you have lost track, call list_purchases.";

/// What a tool tells the model.
struct Told {
    /// What to do next.
    sentence: String,
    /// An object, which the sentence joins as `next_step`.
    facts: Value,
}

/// `Err` is a call that did not do what was asked. The model sees that too.
type Outcome<T = Told> = Result<T, Told>;

impl Told {
    fn problem(code: &str, sentence: impl Into<String>) -> Self {
        Self { sentence: sentence.into(), facts: json!({"error": code, "may_pay": false}) }
    }

    fn cancelled() -> Self {
        Self::problem("cancelled", "This call was cancelled.")
    }

    fn into_result(mut self, make: fn(Vec<ContentBlock>) -> CallToolResult) -> CallToolResult {
        // Some hosts show a model only the text, so the facts are there too.
        let texts = [self.sentence.clone(), self.facts.to_string()];
        let mut result = make(texts.map(ContentBlock::text).into());
        self.facts["next_step"] = self.sentence.into();
        result.structured_content = Some(self.facts);
        result
    }
}

/// A wrong argument.
impl From<Error> for Told {
    fn from(error: Error) -> Self {
        Self::problem(error.code.name(), format!("{} Correct it, and call again.", error.message))
    }
}

struct Server {
    api: Api,
    seats: Semaphore,
}

impl Server {
    /// Runs a tool on a thread of its own, and stops waiting for it if the host cancels the call.
    async fn run(
        &self,
        tool: Run,
        arguments: Object,
        cancellation: CancellationToken,
    ) -> Result<Outcome, ErrorData> {
        let Ok(_seat) = self.seats.try_acquire() else {
            let busy = "Too many calls are running. Let some finish, and call again.";
            return Ok(Err(Told::problem("unavailable", busy)));
        };
        let api = self.api.for_call(cancellation.clone());
        let running = tokio::task::spawn_blocking(move || tool(&api, arguments));
        let ended = cancellation.run_until_cancelled(running).await;
        let outcome = ended.unwrap_or_else(|| Ok(Err(Told::cancelled())));
        outcome.map_err(|panic| ErrorData::internal_error(panic.to_string(), None))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("semel", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(definitions::all().map(|(tool, _)| tool).into()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let found = definitions::all().into_iter().find(|(tool, _)| tool.name == request.name);
        let (_, run) =
            found.ok_or_else(|| ErrorData::invalid_params("There is no such tool.", None))?;
        let result = match self.run(run, request.arguments.unwrap_or_default(), context.ct).await? {
            Ok(told) => told.into_result(CallToolResult::success),
            Err(told) => told.into_result(CallToolResult::error),
        };
        Ok(result.into())
    }

    async fn on_custom_request(
        &self,
        CustomRequest { method, params, .. }: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let Some(params) = params.filter(|_| method == stdin::UNREADABLE) else {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, method, None));
        };
        let message = format!(
            "Nothing was done, since this call cannot be read: {}. Half of a character, such as \
             \\ud83d alone, is not text. Correct it, and call again.",
            params["why"].as_str().unwrap_or_default()
        );
        Err(ErrorData::invalid_params(message, None))
    }
}

/// Answers on stdin and stdout until the host closes stdin.
pub fn serve(api: Api) -> Result<(), Box<dyn std::error::Error>> {
    let runtime = runtime()?;
    let server = Server { api, seats: Semaphore::new(MAX_CALLS) };
    let served = runtime.block_on(async {
        match server.serve((stdin::stdin(), tokio::io::stdout())).await {
            Ok(running) => Ok(running.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    });
    // Nobody is left to hear the answer to a call that still waits.
    runtime.shutdown_background();
    served
}
