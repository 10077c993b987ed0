//! The vendors' model APIs. Each is parsed here once, for `chat`, the judges and the agents' relay.
//!
//! | API | [`ChatApi`] | [`RelayedApi`] |
//! |---|---|---|
//! | OpenAI's chat completions | yes | for ACP agents, with the next |
//! | OpenAI's responses | | for Codex |
//! | Anthropic's messages | yes | for Claude Code |
//! | Gemini | | for Gemini CLI |

mod anthropic;
mod anthropic_chat;
mod api;
mod client;
mod errors;
mod gemini;
mod openai_chat;
mod openai_either;
mod openai_responses;
mod reply;
pub mod usage;

pub use self::{
    anthropic::AnthropicMessages,
    api::{ApiRoute, ChatApi, ModelRequest, RelayedApi, ToolResult},
    client::{ModelCall, ModelClient},
    gemini::GeminiApi,
    openai_chat::OpenAiChat,
    openai_either::OpenAiEither,
    openai_responses::OpenAiResponses,
    reply::{ModelReply, ModelToolCall, ReplyEnding},
};
