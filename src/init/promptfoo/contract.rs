//! Makes the contract of one prompt for one provider.

use std::{cell::RefCell, sync::LazyLock};

use regex::Regex;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    config::is_selected,
    deferrals::Omissions,
    prompts::{PromptfooPrompt, chat_messages, render_prompt},
    providers::{ConvertedRunner, PromptfooProvider},
    test_list::{PromptfooTest, TestList},
};
use crate::{
    expr::{Scope, Template, own_pattern},
    manifest::promptfoo::{
        AssertionContext, Omission, PromptfooFiles, UniqueNames, map_assertions, metadata_tags,
    },
};

/// The tag of a case that has lost some of its assertions.
const PARTIAL_TAG: &str = "partly-converted";
/// promptfoo's grader, where a config names none and there is a key for OpenAI.
const DEFAULT_GRADER: &str = "openai:chat:gpt-6-sol";

static PRINTED_VARIABLE: LazyLock<Regex> = LazyLock::new(|| own_pattern(r"\{\{(-?\s*)([A-Za-z_])"));

/// What all the contracts of one config are made from.
pub struct ContractSources<'a> {
    pub files: &'a PromptfooFiles<'a>,
    pub tests: &'a TestList,
    /// The config's `env`.
    pub variables: &'a Value,
    /// Where the new files go.
    pub folder: &'a str,
}

#[derive(Default, PartialEq)]
pub struct ConvertedContract {
    /// The prompt as a template over `input`. Without one, each case's input is its rendered prompt.
    pub template: Option<String>,
    pub cases: Vec<ConvertedCase>,
    pub judge: Option<ConvertedRunner>,
}

#[derive(PartialEq, Serialize)]
pub struct ConvertedCase {
    id: String,
    input: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    data: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    expect: Vec<Value>,
    /// Whether any of its oracles can fail a trial.
    #[serde(skip)]
    pub is_checked: bool,
}

impl ContractSources<'_> {
    /// With no `runner`, the contract is for a model that the user will set up.
    pub fn contract(
        &self,
        prompt: &PromptfooPrompt,
        provider_names: Option<&[String]>,
        runner: Option<&ConvertedRunner>,
        omissions: &mut Omissions,
    ) -> ConvertedContract {
        let judge = RefCell::new(None);
        let mut ids = UniqueNames::default();
        let mut cases = Vec::new();
        for test in &self.tests.tests {
            let is_for_provider =
                provider_names.is_none_or(|names| is_selected(&test.written["providers"], names));
            if !is_for_provider || !is_selected(&test.written["prompts"], &prompt.names) {
                continue;
            }
            for vars in &test.variable_sets {
                let input = match self.input(
                    prompt,
                    test,
                    vars,
                    runner.is_none_or(|runner| runner.is_model),
                ) {
                    Ok(input) => input,
                    Err(why) => {
                        omissions.add_for_test(Omission::new("a test's prompt", why), test.number);
                        continue;
                    }
                };
                let context = AssertionContext {
                    files: self.files,
                    vars,
                    answer: "stdout",
                    is_parsed: runner.is_some_and(|runner| runner.is_parsed),
                    has_cost: false,
                    host_folder: Some(self.folder),
                    accept_grader: &|grader| self.accept_grader(grader, &mut judge.borrow_mut()),
                };
                let id = match test.written["description"].as_str() {
                    Some(description) if !description.trim().is_empty() => ids.claim(description),
                    _ => ids.claim(&format!("test {}", test.number)),
                };
                cases.push(convert_case(id, input, test, &context, omissions));
            }
        }
        let template = shared_template(&prompt.template, &cases);
        if template.is_some() {
            for case in &mut cases {
                case.input = case.data.take()["vars"].take();
            }
        }
        ConvertedContract {
            template,
            cases,
            judge: judge.into_inner(),
        }
    }

    /// The rendered prompt, or for a model the messages that it stands for.
    fn input(
        &self,
        prompt: &PromptfooPrompt,
        test: &PromptfooTest,
        vars: &Map<String, Value>,
        is_model: bool,
    ) -> Result<Value, String> {
        let affix = |key: &str| test.written["options"][key].as_str().unwrap_or_default();
        let template = [affix("prefix"), &prompt.template, affix("suffix")].concat();
        for name in &self.tests.stored_answers {
            if template.contains(name) || test.written.to_string().contains(name) {
                return Err(format!("it may need `{name}`, an earlier test's answer"));
            }
        }
        let text = render_prompt(&template, vars)?;
        if is_model && let Some(messages) = chat_messages(&text)? {
            return Ok(messages);
        }
        Ok(text.into())
    }

    /// The first grader that is asked for becomes the contract's judge.
    fn accept_grader(
        &self,
        grader: &Value,
        judge: &mut Option<ConvertedRunner>,
    ) -> Result<(), String> {
        let provider = match grader.get("text").unwrap_or(grader) {
            Value::Null => PromptfooProvider::new(&DEFAULT_GRADER.into()),
            named => PromptfooProvider::new(named),
        };
        let name = &provider.names[0];
        let runner = provider.runner(&Value::Null, self.variables, self.files);
        let runner = runner.map_err(|why| format!("its grader `{name}` has no runner: {why}"))?;
        if !runner.is_model || runner.is_parsed {
            return Err(format!("its grader `{name}` cannot give a judge's reply"));
        }
        if *judge.get_or_insert_with(|| runner.clone()) != runner {
            return Err(format!(
                "its grader `{name}` is a second one, and a contract has one judge"
            ));
        }
        Ok(())
    }
}

fn convert_case(
    id: String,
    input: Value,
    test: &PromptfooTest,
    context: &AssertionContext,
    omissions: &mut Omissions,
) -> ConvertedCase {
    let mapped = map_assertions(&test.written, context);
    let is_checked = mapped.is_checked();
    let mut tags = metadata_tags(&test.written);
    if !mapped.omissions.is_empty() {
        tags.push(PARTIAL_TAG.into());
    } else if !is_checked {
        let omission = Omission::new(
            "a test with no assertion that can fail",
            "it would pass whatever the answer",
        );
        omissions.add_for_test(omission, test.number);
    }
    for omission in mapped.omissions {
        omissions.add_for_test(omission, test.number);
    }
    ConvertedCase {
        id,
        input,
        data: json!({ "vars": context.vars }),
        tags,
        expect: mapped.expect,
        is_checked,
    }
}

/// The prompt over `input`, if that gives every case exactly the text that promptfoo would send.
fn shared_template(prompt: &str, cases: &[ConvertedCase]) -> Option<String> {
    let source = PRINTED_VARIABLE.replace_all(prompt, "{{${1}input.${2}");
    let template = Template::new(&source).ok()?;
    for case in cases {
        let scope = Scope::default().with("input", &case.data["vars"]);
        if case.input != template.render_without_files(&scope).ok()? {
            return None;
        }
    }
    Some(source.into())
}
