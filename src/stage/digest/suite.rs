//! The digests of one suite.
//!
//! Runs and baselines store them, so for an unchanged project they must stay the same in every release. Each hashes a
//! list of named fields, never a whole struct that a later key could grow. `tests/e2e/history/format_1.rs` pins them.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::files::matching_files;
use crate::{
    command_line::reads_the_case,
    digest::{Digest, Hasher},
    format::{
        Case, Contract, Matcher, Observation, PluginEval, Setup, Suite, Verify, result::Digests,
    },
    layer::Layer,
    manifest::{Diagnostic, LoadedContract, Project},
    runner::{HashedSettings, prompt::next_turn},
    sandbox::FileTree,
};

/// One slip in a template can show in every row of a data set, so only this many are reported.
const MOST_PROMPT_ERRORS: usize = 10;

/// A suite's digests, with the authoring errors that came to light while they were taken.
pub struct SuiteDigests {
    pub digests: Digests,
    pub diagnostics: Vec<Diagnostic>,
}

impl SuiteDigests {
    pub(super) fn of(project: &Project, suite: &Suite, tree: &FileTree) -> Self {
        let loaded = &project.contracts[&suite.contract];
        let mut diagnostics = unmatched_fixtures(suite, tree);
        let digests = Digests {
            contract: loaded.digest,
            fixtures: Digest::of_json(&matching_files(tree, &suite.fixtures)),
            prompts: prompts_digest(loaded, tree, &mut diagnostics),
            workspace: workspace_digest(suite, tree),
            subject: Digest::of_json(&matching_files(tree, &suite.subjects)),
            verify: all_verify_digest(loaded),
            referee: referee_digest(project, loaded),
        };
        Self {
            digests,
            diagnostics,
        }
    }
}

/// The `subject` or `fixtures` digest of a suite that names none.
pub fn digest_of_no_files() -> Digest {
    Digest::of_json(&Vec::<(&str, Digest)>::new())
}

fn unmatched_fixtures(suite: &Suite, tree: &FileTree) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for pattern in &suite.fixtures {
        if matching_files(tree, std::slice::from_ref(pattern)).is_empty() {
            let help = "mend the glob; files that are ignored, excluded or withheld do not count";
            diagnostics.push(Diagnostic::new(
                &suite.place,
                format!("the fixture `{pattern}` matches no file"),
                help,
            ));
        }
    }
    diagnostics
}

fn workspace_digest(suite: &Suite, tree: &FileTree) -> Digest {
    let mut digest = tree.snapshot.digest();
    if !tree.layer.is_empty() {
        digest = Digest::of_json(&(digest, tree.layer.digest()));
    }
    if let Some(Setup { command, egress }) = &suite.setup {
        digest = Digest::of_json(&(digest, command, egress));
    }
    if let Some(workspace) = &suite.workspace {
        digest = Digest::of_json(&(digest, workspace));
    }
    digest
}

/// The digest of all that one case sends. Later steps depend on the answers, so their sources stand for them.
pub fn sent_digest(contract: &Contract, case: &Case, tree: &FileTree) -> Result<Digest, String> {
    let first = next_turn(contract, case, &Observation::default(), tree)?;
    let mut hasher = Hasher::default();
    hasher
        .field(&case.id)
        .field(&first.prompt)
        .field(first.input.to_string());
    if case.steps.len() > 1 {
        let steps: Vec<_> = case.steps.iter().map(|step| &step.says).collect();
        hasher.field(Digest::of_json(&(steps, &case.input, &contract.prompt)).0);
    }
    if let Some(conditions) = &case.plugin_eval {
        hasher.field(conditions_digest(conditions).0);
    }
    if let Some(user) = contract.user_for(case) {
        let instructions = user.instructions_for(case)?;
        // Like a later step, `from` may read the case's input and go through the contract's prompt.
        let sources = (&user.from, &case.input, &contract.prompt);
        hasher.field(Digest::of_json(&(instructions, user.max_turns, sources)).0);
    }
    Ok(hasher.finish())
}

fn conditions_digest(conditions: &PluginEval) -> Digest {
    let PluginEval {
        max_turns,
        allowed_tools,
        disallowed_tools,
        append_system_prompt,
        env,
        scaffold,
        history_file,
        add_dirs,
        files_digest,
        timeout: _,
    } = conditions;
    let script = scaffold.as_ref().map(|scaffold| &scaffold.script);
    Digest::of_json(&(
        (max_turns, allowed_tools, disallowed_tools),
        (append_system_prompt, env),
        (script, history_file, add_dirs, files_digest),
    ))
}

/// The digest of what every case sends and of the files that it brings, in whatever order the cases are.
fn prompts_digest(
    loaded: &LoadedContract,
    tree: &FileTree,
    diagnostics: &mut Vec<Diagnostic>,
) -> Digest {
    let contract = &loaded.contract;
    let rendered: Vec<_> = contract
        .cases
        .par_iter()
        .with_min_len(64)
        .map(|case| case_digest(loaded, case, tree))
        .collect();
    let mut reported = BTreeSet::new();
    for (case, outcome) in contract.cases.iter().zip(&rendered) {
        if let Err(error) = outcome
            && reported.len() < MOST_PROMPT_ERRORS
            && reported.insert(error)
        {
            diagnostics.push(unrendered_prompt(contract, case, error));
        }
    }
    let mut digests: Vec<_> = rendered.into_iter().flatten().collect();
    digests.sort_unstable();
    let mut hasher = Hasher::default();
    for digest in digests {
        hasher.field(digest.0);
    }
    hasher.finish()
}

fn case_digest(loaded: &LoadedContract, case: &Case, tree: &FileTree) -> Result<Digest, Box<str>> {
    let files = loaded.layer(&case.files);
    let sent = sent_digest(&loaded.contract, case, &tree.with_layer(&files))?;
    if files.is_empty() {
        return Ok(sent);
    }
    Ok(Hasher::default()
        .field(sent.0)
        .field(files.digest().0)
        .finish())
}

fn unrendered_prompt(contract: &Contract, case: &Case, error: &str) -> Diagnostic {
    let (what, place) = match (contract.user_for(case), &contract.prompt_place) {
        (Some(user), _) if user.instructions_for(case).is_err_and(|why| why == error) => {
            ("the user's instructions", &user.place)
        }
        (_, Some(place)) if case.steps.is_empty() => ("the prompt", place),
        _ => ("the prompt", &case.place),
    };
    let message = format!("{what} for case `{}` cannot be rendered: {error}", case.id);
    Diagnostic::new(
        place,
        message,
        "mend the template, or give the case what it reads",
    )
}

/// The digest of how these `verify` programs are run. The exit code that they must give is only for scoring.
pub fn verify_digest(loaded: &LoadedContract, programs: &[Verify]) -> Digest {
    let mut hasher = Hasher::default();
    for program in programs {
        let Verify {
            id,
            command,
            stdin,
            edit,
            timeout,
            files,
            junit,
            protect,
            editable,
            exit: _,
            description: _,
            place: _,
        } = program;
        hasher.field(Digest::of_json(&(id, command, stdin, edit, timeout)).0);
        hasher.field(loaded.layer(files).digest().0);
        if junit.is_some() || !protect.is_empty() || !editable.is_empty() {
            hasher.field(Digest::of_json(&(junit, protect, editable)).0);
        }
    }
    hasher.finish()
}

/// The digest of the contract's and the cases' `verify` programs, and of the cases' values that reach one.
fn all_verify_digest(loaded: &LoadedContract) -> Digest {
    let contract = &loaded.contract;
    let mut case_programs = Vec::new();
    let mut case_values = BTreeSet::new();
    for case in &contract.cases {
        if !case.verify.is_empty() {
            case_programs.push((&case.id, verify_digest(loaded, &case.verify)));
        }
        if contract.verify_for(case).any(is_sent_case_values) {
            case_values.insert(Digest::of_json(&(&case.id, &case.input, &case.data)));
        }
    }
    Digest::of_json(&(
        verify_digest(loaded, &contract.verify),
        case_programs,
        Digest::of_json(&case_values),
    ))
}

fn is_sent_case_values(program: &Verify) -> bool {
    if program
        .command
        .iter()
        .any(|argument| reads_the_case(argument))
    {
        return true;
    }
    let Some(stdin) = &program.stdin else {
        return false;
    };
    stdin
        .variables()
        .iter()
        .any(|name| name == "data" || name == "input")
}

/// The digest of those that give replies about an answer: the judge, and the oracle programs.
fn referee_digest(project: &Project, loaded: &LoadedContract) -> Digest {
    let judge = loaded
        .contract
        .judge
        .as_ref()
        .and_then(|judge| project.manifest.runners.get(&judge.runner));
    let judge_digest = judge.map(|settings| HashedSettings::new(settings).request_digest());
    Digest::of_json(&(judge_digest, oracle_program_files(loaded).digest()))
}

/// The withheld files that oracle programs name.
fn oracle_program_files(loaded: &LoadedContract) -> Layer {
    let contract = &loaded.contract;
    let of_probes = contract
        .probes
        .iter()
        .flat_map(|probe| probe.signature.iter().chain(probe.naive()));
    let mut files = Layer::default();
    for oracle in contract.all_oracles().chain(of_probes) {
        if let Matcher::Command(command) = &oracle.matcher {
            files.0.extend(loaded.command_layer(command).0);
        }
    }
    files
}
