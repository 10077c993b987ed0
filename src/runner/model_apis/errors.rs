//! What an API's error stands for, beyond what its HTTP status says.

use serde_json::Value;

use crate::{
    format::{Fault, FaultClass},
    runner::support::{http_faults::status_fault, json::http_status},
};

/// The codes with which OpenAI and Azure turn a prompt or a reply down.
const POLICY_CODES: &[&str] = &[
    "content_filter",
    "content_policy_violation",
    "image_content_policy_violation",
    "misalignment_policy_violation",
    "bio_policy",
    "cyber_policy",
];

/// How OpenAI and vLLM, Anthropic, Gemini and llama.cpp say that a conversation has outgrown the context window.
const CONTEXT_OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "maximum context length",
    "prompt is too long",
    "exceeds the maximum number of tokens",
    "exceed_context_size_error",
];

/// Whether an error is a safety stop.
pub fn is_block(error: &Value) -> bool {
    let code = error["code"].as_str().unwrap_or_default();
    let message = error["message"].as_str().unwrap_or_default();
    // OpenRouter's moderation answers 403, as a key without permission does, and adds what it flagged.
    let is_moderation =
        error["metadata"]["reasons"].is_array() || error["metadata"]["flagged_input"].is_string();
    POLICY_CODES.contains(&code)
        || is_moderation
        || (code == "invalid_prompt" && message.contains("polic"))
        || message.contains("blocked by content filtering policy")
}

/// The fault of an error that came inside a response with a 2xx status.
pub fn mid_reply_fault(error: &Value) -> Fault {
    let mut names = ["code", "type"]
        .into_iter()
        .filter_map(|key| error[key].as_str());
    let status = http_status(&error["code"])
        .filter(|status| *status >= 400)
        .or_else(|| names.find_map(status_of_name))
        .unwrap_or(500);
    let detail = serde_json::json!({ "error": error }).to_string();
    refine(
        status_fault(status, "the API reported an error", &detail),
        &detail,
    )
}

fn status_of_name(name: &str) -> Option<u16> {
    match name {
        "rate_limit_error" | "rate_limit_exceeded" | "insufficient_quota" => Some(429),
        "authentication_error" | "permission_error" => Some(401),
        "billing_error" => Some(402),
        "context_length_exceeded" => Some(400),
        _ if name.starts_with("invalid_") => Some(400),
        _ => None,
    }
}

/// Tells apart the causes that share the status 400.
pub fn refine(fault: Fault, detail: &str) -> Fault {
    if fault.class != FaultClass::Launch {
        return fault;
    }
    if detail.contains("API_KEY_INVALID") || detail.contains("credit balance is too low") {
        return Fault::new(FaultClass::Auth, fault.message).shared();
    }
    if CONTEXT_OVERFLOW.iter().any(|sign| detail.contains(sign)) {
        return Fault::new(FaultClass::Resource, fault.message);
    }
    fault
}
