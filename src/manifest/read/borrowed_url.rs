//! Reads `url_from`, with which a judge follows the address of the runner that it judges.

use super::{reader::Reader, runners::DeclaredRunners};
use crate::{
    format::Adapter,
    manifest::{parse::tree::Node, settings::RunnerSettings, suggest::quoted},
};

/// Where Claude Code calls unless it is told otherwise.
const ANTHROPIC_URL: &str = "https://api.anthropic.com";
const ANTHROPIC_URL_VARIABLE: &str = "ANTHROPIC_BASE_URL";

/// A runner's own `url` comes first.
pub fn fill_borrowed_urls(reader: &mut Reader, manifest: &Node, runners: &mut DeclaredRunners) {
    let Some(tables) = manifest.get("runner") else {
        return;
    };
    for entry in tables.as_entries() {
        let Some(lender) = entry.value.text("url_from") else {
            continue;
        };
        let place = entry.value.place_of("url_from");
        runners.check_reference(reader, lender, place);
        let Some(settings) = runners.settings.get(lender) else {
            continue;
        };
        let url = entry.value.string("url").or_else(|| url_of(settings));
        if url.is_none() {
            let message = format!("runner {} has no `url` to take", quoted(lender));
            reader.error(place, message, "give it one, or give this runner its own");
        }
        if let Some(borrower) = runners.settings.get_mut(&entry.key) {
            borrower.url = url;
        }
    }
}

/// A variable may send the agent to a gateway, whose key must then not go to the vendor.
fn url_of(runner: &RunnerSettings) -> Option<String> {
    let mut variables = runner
        .env
        .keys()
        .chain(&runner.pass_env)
        .chain(&runner.secrets);
    let may_be_redirected =
        runner.env_file.is_some() || variables.any(|name| name == ANTHROPIC_URL_VARIABLE);
    if runner.url.is_none() && runner.adapter == Adapter::Claude && !may_be_redirected {
        return Some(ANTHROPIC_URL.into());
    }
    runner.url.clone()
}
