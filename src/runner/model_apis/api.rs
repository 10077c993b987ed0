//! What trialrun must know of a vendor's API, to read its replies, to relay calls to it and to call it.

use serde_json::{Map, Value};
use url::Url;

use super::reply::ModelReply;

pub trait ModelApi: Send + Sync {
    fn key_header(&self) -> KeyHeader;

    /// Updates `reply` from one event of a streamed reply, or from a whole reply.
    fn observe(&self, event: &Value, reply: &mut ModelReply);
}

/// The header in which a request carries the API key.
pub struct KeyHeader {
    pub name: &'static str,
    /// What goes before the key, such as `Bearer `.
    pub prefix: &'static str,
}

pub const BEARER: KeyHeader = KeyHeader {
    name: "authorization",
    prefix: "Bearer ",
};

/// An API that an agent CLI calls through the relay.
pub trait RelayedApi: ModelApi {
    /// The URL that the CLI's paths are relative to. People write `url` with and without the API's version.
    fn base_url(&self, url: Url) -> Url;

    /// What a request is for, or `None` for a part of the API that an agent has no business with.
    fn route(&self, method: &str, path: &str) -> Option<ApiRoute>;

    fn read_request(&self, body: &Value) -> ModelRequest;
}

/// The kinds of request that the relay passes on.
#[derive(Clone, Copy)]
pub enum ApiRoute {
    /// A request for a model's reply, on which the trial depends.
    Generate,
    /// A request that a CLI can do without, such as counting tokens. Its failure does not spoil the trial.
    Auxiliary,
}

/// What a request for a reply tells of the agent.
#[derive(Default)]
pub struct ModelRequest {
    /// The names of the tools that it offers. A CLI's side calls, as for a title or a summary, offer none.
    pub tools: Vec<String>,
    /// The results of tool calls, of which the latest must be here.
    pub results: Vec<ToolResult>,
    /// What the model last said, if this CLI may ask it to go on from there.
    pub last_answer: String,
}

pub struct ToolResult {
    /// The id of its call or, where calls have none, the tool's name.
    pub call: String,
    pub output: Value,
    /// Whether the CLI says that the call failed.
    pub is_error: bool,
}

/// An API that trialrun calls itself.
///
/// Cases give their messages in the form of OpenAI's chat completions, whichever API they are sent to.
pub trait ChatApi: ModelApi {
    /// Completes a runner's `url`, which may stop anywhere between the host and the endpoint.
    fn endpoint(&self, url: Url) -> Url;

    fn default_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Adds the conversation to the request's other `fields`.
    fn request(&self, fields: Map<String, Value>, messages: &[Value]) -> Map<String, Value>;

    /// One entry of a request's `tools`.
    fn tool(&self, name: &str, description: &str, input_schema: &Value) -> Value;

    /// The message that stands for a reply in later turns. `response` is the body that it came in.
    fn assistant_message(&self, response: &Value, reply: &ModelReply) -> Value;
}
