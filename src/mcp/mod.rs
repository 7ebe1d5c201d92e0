//! `semel mcp`: spending as tools for a model, over the Model Context Protocol on stdio. It is a
//! client of the HTTP API with an agent's key, and keeps no state of its own.

mod api;
mod definitions;
mod purchase;
mod tools;
mod work;

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

pub use api::Api;

use crate::error::Error;

/// Each call has a thread while it runs.
const MAX_CALLS: usize = 64;

const INSTRUCTIONS: &str = "Before you spend any money, call authorize_purchase, and pay only if \
    its result has may_pay: true. Afterwards call report_outcome. Name each piece of work with one \
    work_id, such as its order number, and never make up a new one for a retry.";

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
    api: Arc<Api>,
    seats: Arc<Semaphore>,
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
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let found = definitions::all().into_iter().find(|(tool, _)| tool.name == request.name);
        let (_, run) =
            found.ok_or_else(|| ErrorData::invalid_params("There is no such tool.", None))?;
        let api = self.api.clone();
        let seat = self.seats.clone().try_acquire_owned();
        let outcome = tokio::task::spawn_blocking(move || {
            let busy = "Too many calls are running. Let some finish, and call again.";
            let _seat = seat.map_err(|_| Told::problem("unavailable", busy))?;
            run(&api, request.arguments.unwrap_or_default())
        });
        let result = match outcome
            .await
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?
        {
            Ok(told) => told.into_result(CallToolResult::success),
            Err(told) => told.into_result(CallToolResult::error),
        };
        Ok(result.into())
    }
}

/// Answers on stdin and stdout until the host closes stdin.
pub fn serve(api: Api) -> Result<(), Box<dyn std::error::Error>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let server = Server { api: Arc::new(api), seats: Arc::new(Semaphore::new(MAX_CALLS)) };
    let served = runtime.block_on(async {
        match server.serve(rmcp::transport::stdio()).await {
            Ok(running) => Ok(running.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    });
    // Nobody is left to hear the answer to a call that still waits.
    runtime.shutdown_background();
    served
}
