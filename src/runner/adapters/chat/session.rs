//! One conversation with a model. The endpoint keeps no state, so all of it is here.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use serde_json::{Map, Value, json};
use ureq::http::HeaderMap;
use url::Url;

use super::{
    inputs::{file_parts, message_list, prepend},
    mocked_tools,
};
use crate::{
    expr::{Scope, Template, prompt_for},
    format::{Answer, Fault, FaultClass, ToolCall, Usage},
    layer::FileChange,
    runner::{
        context::{SessionContext, TrialSetup},
        mocks::MockResponder,
        model_apis::{ChatApi, ModelClient, ModelToolCall, usage},
        support::{
            faults::{launch_fault, with_usage},
            http_request::build_request,
            json::{into_text, items},
        },
        target::Session,
    },
    sandbox::Workspace,
};

/// How often one turn may send the model the results of its calls.
const MOST_TOOL_ROUNDS: usize = 50;

pub struct ChatEndpoint {
    pub api: &'static dyn ChatApi,
    pub client: ModelClient,
    pub url: Url,
    pub headers: HeaderMap,
    /// Every field of a request but its messages.
    pub fields: Map<String, Value>,
    /// The system prompt as it was written, which is what a judge gets.
    pub system: Option<Value>,
    pub system_template: Option<Template>,
}

pub struct ChatSession<'a> {
    endpoint: &'a ChatEndpoint,
    context: SessionContext<'a>,
    messages: Vec<Value>,
    /// The calls of the last reply, which wait for their results.
    pending_calls: Vec<ModelToolCall>,
    sent_files: BTreeSet<String>,
}

impl<'a> ChatSession<'a> {
    pub fn new(endpoint: &'a ChatEndpoint, context: SessionContext<'a>) -> Self {
        Self {
            endpoint,
            context,
            messages: Vec::new(),
            pending_calls: Vec::new(),
            sent_files: BTreeSet::new(),
        }
    }

    fn add_system_prompt(&mut self, input: &Value) -> Result<(), Fault> {
        let mut system = self.endpoint.system.clone();
        if let Some(trial) = self.context.trial
            && let Some(template) = &self.endpoint.system_template
        {
            let (text, inlined) = trial
                .tree
                .render(template, &Scope::default().with("input", input))
                .map_err(|why| {
                    launch_fault(format!("the system prompt cannot be rendered: {why}"))
                })?;
            self.sent_files
                .extend(inlined.iter().map(|path| trial.tree.real_path(path)));
            system = Some(text.into());
        }
        self.messages
            .extend(system.map(|content| json!({"role": "system", "content": content})));
        Ok(())
    }

    /// Adds this turn's messages: the input's `tool_results` if the model is waiting for some, and else what it says.
    ///
    /// Endpoints refuse a conversation in which a tool call has no result, so every call gets one either way.
    fn add_turn(&mut self, prompt: &str, input: &Value) {
        let pending_calls = mem::take(&mut self.pending_calls);
        let results = &input["tool_results"];
        for (position, call) in pending_calls.iter().enumerate() {
            let content = match items(results).get(position) {
                Some(result) => into_text(result.clone()),
                None => "The tool was not run.".into(),
            };
            self.messages.push(result_message(call, &content));
        }
        if !pending_calls.is_empty() && results.is_array() {
            return;
        }
        // A contract's own `prompt` decides what becomes of the input.
        match message_list(input) {
            Some(messages) if prompt == prompt_for(input) => {
                self.messages.extend_from_slice(messages)
            }
            _ => self
                .messages
                .push(json!({"role": "user", "content": prompt})),
        }
    }

    /// Attaches the case's files to the last message of the user, but for those that the system prompt has inlined.
    fn attach_files(&mut self, trial: TrialSetup) {
        let mut parts = Vec::new();
        for path in trial.case_files {
            let Some(FileChange::Write { bytes, .. }) = trial.tree.file(path) else {
                continue;
            };
            let is_inlined = self.sent_files.contains(path);
            if !is_inlined {
                parts.extend(file_parts(path, &bytes));
                self.sent_files.insert(trial.tree.real_path(path));
            }
        }
        if parts.is_empty() {
            return;
        }
        let mut messages = self.messages.iter_mut();
        match messages.rfind(|message| message["role"] == "user") {
            Some(message) => prepend(message, parts),
            None => self
                .messages
                .push(json!({"role": "user", "content": parts})),
        }
    }

    /// Sends the conversation so far, and adds the reply to it.
    fn ask_model(&mut self) -> Result<Answer, Fault> {
        let endpoint = self.endpoint;
        let mut fields = endpoint.fields.clone();
        if let Some(mocks) = &self.context.mocks {
            mocked_tools::offer(mocks, endpoint.api, &mut fields);
        }
        let body = Value::from(endpoint.api.request(fields, &self.messages));
        let request = build_request(
            "POST",
            &endpoint.url,
            endpoint.headers.clone(),
            body.to_string().into(),
        )?;
        let call = endpoint.client.call(
            &request,
            &self.context.clock,
            self.context.limits().output,
            || true,
        );
        let reply = call
            .outcome
            .map_err(|fault| with_usage(fault, call.usage))?;
        let answer = reply
            .answer()
            .map_err(|fault| with_usage(fault, call.usage))?;

        let response = call.events.first().unwrap_or(&Value::Null);
        self.messages
            .push(endpoint.api.assistant_message(response, &reply));
        let tools = reply.calls.iter().map(|call| ToolCall {
            tested: false,
            name: call.name.clone(),
            input: call.input(),
            ..ToolCall::default()
        });
        let tools = Some(tools.collect());
        self.pending_calls = reply.calls;
        Ok(Answer {
            tools,
            usage: call.usage,
            unmeasured: usage::unreported(&response["usage"]),
            ..answer
        })
    }

    /// Answers the model's calls until it makes none, or one that fails the trial. The answer has the calls and the
    /// usage of all its replies.
    fn run_tool_loop(
        &mut self,
        mocks: &MockResponder,
        mut answer: Answer,
    ) -> Result<Answer, Fault> {
        for _ in 0..MOST_TOOL_ROUNDS {
            if self.pending_calls.is_empty() || answer.crashed() {
                return Ok(answer);
            }
            let calls = mem::take(&mut self.pending_calls);
            let tools = answer.tools.get_or_insert_default();
            let earlier = tools.len() - calls.len();
            for (call, tool) in calls.iter().zip(&mut tools[earlier..]) {
                let result = mocked_tools::answer(mocks, call);
                self.messages.push(result_message(call, &result));
                tool.output = result.into();
            }
            if mocks.has_unmatched_call() {
                return Ok(answer);
            }
            let next = self.ask_model().map_err(|fault| {
                let spent = Usage::total([answer.usage, fault.spent()]);
                with_usage(fault, spent)
            })?;
            answer = followed_by(answer, next);
        }
        if self.pending_calls.is_empty() {
            return Ok(answer);
        }
        let message =
            format!("the model still called tools after {MOST_TOOL_ROUNDS} rounds of results");
        Err(with_usage(
            Fault::new(FaultClass::Resource, message),
            answer.usage,
        ))
    }
}

fn result_message(call: &ModelToolCall, content: &str) -> Value {
    // The older `function_call` has no id.
    match call.id.as_str() {
        "" => json!({"role": "function", "name": call.name, "content": content}),
        id => json!({"role": "tool", "tool_call_id": id, "content": content}),
    }
}

/// The later answer, with the calls and the usage of both. What either did not report is not known of the two.
fn followed_by(earlier: Answer, mut later: Answer) -> Answer {
    let gaps = earlier.gaps().chain(later.gaps());
    let mut unmeasured: BTreeMap<_, _> = gaps
        .map(|(path, cause)| (path.to_owned(), cause.to_owned()))
        .collect();
    later.usage = Usage::total([earlier.usage, later.usage]);
    // The runner's `prices` may yet give a cost.
    if later.usage.is_none_or(|usage| usage.cost.is_none()) {
        unmeasured.remove("usage.cost");
    }
    let tools = earlier.tools.into_iter().chain(later.tools).flatten();
    Answer {
        tools: Some(tools.collect()),
        unmeasured,
        ..later
    }
}

impl<'a> Session<'a> for ChatSession<'a> {
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let is_first_turn = self.messages.is_empty();
        if is_first_turn {
            self.add_system_prompt(input)?;
        }
        self.add_turn(prompt, input);
        if is_first_turn && let Some(trial) = self.context.trial {
            self.attach_files(trial);
        }

        let answer = self.ask_model()?;
        match self.context.mocks.clone() {
            Some(mocks) => self.run_tool_loop(&mocks, answer),
            None => Ok(answer),
        }
    }

    fn sent_files(&self) -> Vec<String> {
        self.sent_files.iter().cloned().collect()
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        None
    }
}
