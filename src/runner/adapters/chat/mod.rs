//! The `chat` adapter: a model behind OpenAI's chat completions, or behind Anthropic's Messages API.
//!
//! There is no workspace. A session is the list of messages so far, and each turn sends all of it.

mod inputs;
mod mocked_tools;
mod session;
mod target;

pub use self::{
    inputs::{unsendable_file, unsendable_input},
    target::ChatTarget,
};
