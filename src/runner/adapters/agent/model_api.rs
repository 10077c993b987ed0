//! What the relay must know of a vendor's API.

use serde_json::Value;
use url::Url;

use crate::format::Usage;

/// A vendor's model API, as far as the relay must understand it to guard the key and to follow a reply.
pub trait ModelApi: Send + Sync {
    fn key_header(&self) -> KeyHeader;

    /// The URL that the CLI's paths are relative to. People write `url` with and without the API's version.
    fn base_url(&self, url: Url) -> Url;

    /// What a request is for, or `None` for a part of the API that an agent has no business with.
    fn route(&self, method: &str, path: &str) -> Option<ApiRoute>;

    /// Updates `reply` from one event of a streamed reply, or from a whole reply.
    fn observe(&self, event: &Value, reply: &mut ModelReply);
}

/// The header in which a request carries the API key.
pub struct KeyHeader {
    pub name: &'static str,
    /// What goes before the key, such as `Bearer `.
    pub prefix: &'static str,
}

/// The kinds of request that the relay passes on.
#[derive(Clone, Copy)]
pub enum ApiRoute {
    /// A request for a model's reply, on which the trial depends.
    Generate,
    /// A request that a CLI can do without, such as counting tokens. Its failure does not spoil the trial.
    Auxiliary,
}

/// What is known so far of one reply of the model, as it passes the relay.
#[derive(Default)]
pub struct ModelReply {
    pub is_complete: bool,
    /// Whether it ended at the token limit.
    pub is_truncated: bool,
    pub error: Option<MidReplyError>,
    pub usage: Option<Usage>,
    pub model: Option<String>,
}

/// An error that an API sends inside a reply that began with a 2xx status.
pub struct MidReplyError {
    /// The HTTP status that it stands for.
    pub status: u16,
    pub detail: String,
}
