//! Reads one case's folder.

use std::sync::Arc;

use super::{
    conditions::{CaseFolder, CaseKeys, read_conditions},
    documents::{check_written, empty_table, read_case_yaml, read_markdown},
    folders::{CASE_FILE, PROMPT_FILE, last_part},
    graders::read_graders,
    keys::PROMPT_MD,
    mocks::read_mocks,
};
use crate::{
    format::{Case, Place},
    globs::normalize_path,
    manifest::{
        parse::tree::Node,
        read::contract::{draft::ContractDraft, outline::CaseDemands},
    },
};

pub fn read_case(draft: &mut ContractDraft, folder: &CaseFolder, id_prefix: &str) {
    let errors_before = draft.reader.error_count();
    let Some((keys, prompt, place)) = read_documents(draft, folder) else {
        return;
    };
    // Cases in two groups may have folders of the same name.
    let own_path = folder.path.strip_prefix(&format!("{}/", folder.suite));
    let name = match keys.get("name") {
        Some(name) => name.to_text(),
        None => own_path.unwrap_or(last_part(folder.path)).into(),
    };
    let id = format!("{id_prefix}{name}");
    draft.reader.current_case = Some(id.clone());
    if draft.reader.error_count() == errors_before {
        check_written(&mut draft.reader, "prompt", &prompt, &place);
    }
    let conditions = read_conditions(draft, &keys, folder);
    let demands = read_demands(&keys, folder, &place);
    let plugins: Vec<_> = demands
        .plugins
        .iter()
        .map(|(path, _)| path.as_str())
        .collect();
    // Many cases share a mock, and its errors are none of theirs.
    let case_id = draft.reader.current_case.take();
    let mocks = read_mocks(draft, folder, &plugins);
    draft.reader.current_case = case_id;
    let mut expect = read_graders(draft, &keys.yaml, folder, &mocks);
    if expect.is_empty() {
        if draft.reader.error_count() == errors_before {
            let help = "add a file to its `graders` folder, or `graders` to its case.yaml";
            draft.reader.error(&place, "the case has no graders", help);
        }
        expect.push(draft.stand_in_oracle(&place));
    }
    draft.reader.current_case = None;

    draft.outline.plugin_evals.push(demands);
    draft.add_case(Case {
        id,
        place,
        input: serde_json::Value::from(prompt).into(),
        expect,
        mocks,
        tags: keys.table("tags").strings("tags"),
        plugin_eval: Some(Box::new(conditions)),
        ..Case::default()
    });
}

/// Gives the case's keys, and its prompt with where that is written.
fn read_documents(
    draft: &mut ContractDraft,
    folder: &CaseFolder,
) -> Option<(CaseKeys, String, Place)> {
    let root = draft.reader.root;
    let yaml_path = format!("{}/{CASE_FILE}", folder.path);
    let prompt_path = format!("{}/{PROMPT_FILE}", folder.path);
    let start = Place::line(&Arc::from(yaml_path.as_str()), 1);
    let mut keys = CaseKeys {
        front_matter: empty_table(&start),
        yaml: empty_table(&start),
    };
    if root.join(&yaml_path).is_file() {
        keys.yaml = read_case_yaml(draft, &yaml_path)?;
    }
    let mut prompt = keys.get("prompt").map(Node::to_text).unwrap_or_default();
    let mut place = keys.table("prompt").place_of("prompt").clone();
    if root.join(&prompt_path).is_file() {
        let file = read_markdown(draft, &prompt_path)?;
        keys.front_matter = file.front_matter;
        draft.reader.validate(&PROMPT_MD, &mut keys.front_matter);
        if !file.body.is_empty() || prompt.is_empty() {
            prompt = file.body;
            place = file.body_place;
        }
    }
    Some((keys, prompt, place))
}

fn read_demands(keys: &CaseKeys, folder: &CaseFolder, place: &Place) -> CaseDemands {
    let listed = keys.table("plugins").texts_with_places("plugins");
    let mut plugins: Vec<_> = listed
        .map(|(path, place)| {
            let path = normalize_path(&format!("{}/{path}", folder.path));
            (path, place.clone())
        })
        .collect();
    if keys.get("plugins").is_none() {
        plugins.extend(folder.plugin.map(|path| (path.into(), place.clone())));
    }
    let runs = keys.get("runs").map(|node| node.place.clone());
    CaseDemands {
        runs: keys.number("runs").zip(runs),
        model: keys
            .get("model")
            .map(|node| (node.to_text(), node.place.clone())),
        plugins,
    }
}
