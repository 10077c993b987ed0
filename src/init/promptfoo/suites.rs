//! Pairs each prompt with each provider. Providers for which a prompt has the same contract share a suite.

use super::{
    config::is_selected,
    contract::{ContractSources, ConvertedContract},
    deferrals::Omissions,
    prompts::PromptfooPrompt,
    providers::{ConvertedRunner, PromptfooProvider},
};
use crate::manifest::promptfoo::UniqueNames;

pub struct ConvertedSuite {
    pub id: String,
    pub contract: ConvertedContract,
    /// Empty if no provider is carried over.
    pub runners: Vec<ConvertedRunner>,
}

pub fn convert_suites(
    prompts: &[PromptfooPrompt],
    providers: &[PromptfooProvider],
    sources: &ContractSources,
    omissions: &mut Omissions,
) -> Vec<ConvertedSuite> {
    if providers.is_empty() {
        omissions.add("the providers", "the config names none");
    }
    let mut ids = UniqueNames::default();
    let mut suites = Vec::new();
    for (number, prompt) in (1..).zip(prompts) {
        let mut groups: Vec<(ConvertedContract, Vec<ConvertedRunner>)> = Vec::new();
        for provider in providers {
            if !is_selected(&provider.written["prompts"], &prompt.names) {
                continue;
            }
            let runner = match provider.runner(&prompt.config, sources.variables, sources.files) {
                Ok(runner) => runner,
                Err(why) => {
                    omissions.add(format!("the provider `{}`", provider.names[0]), why);
                    continue;
                }
            };
            let contract =
                sources.contract(prompt, Some(&provider.names), Some(&runner), omissions);
            match groups.iter_mut().find(|(known, _)| *known == contract) {
                Some((_, runners)) if runners.contains(&runner) => {}
                Some((_, runners)) => runners.push(runner),
                None => groups.push((contract, vec![runner])),
            }
        }
        if groups.is_empty() {
            omissions.add(format!("the suite `prompt-{number}`"), "it has no runner");
            groups.push((sources.contract(prompt, None, None, omissions), Vec::new()));
        }
        for (contract, runners) in groups {
            let id = ids.claim(&format!("prompt-{number}"));
            suites.push(ConvertedSuite {
                id,
                contract,
                runners,
            });
        }
    }
    suites
}
