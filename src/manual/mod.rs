//! Manual mode: prompts go out as files, and the replies that someone saves beside them are scored.

use std::{
    collections::{BTreeSet, HashMap},
    fmt::Write as _,
    fs,
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    digest::Digest,
    error::Error,
    format::{
        Answer, Bundle, BundleIndex, Case, FileState, Observation, StepInput, TrialName,
        migration::StoredKind,
    },
    layer::FileChange,
    ledger::{Arm, EvaluationState, Ledger},
    runner::prompt::{next_turn, turn_count},
    sandbox::FileTree,
    stage::{check::PlannedRun, digest},
    store,
};

pub const INDEX: &str = "bundles.json";
/// Evidence that a pasted reply cannot have.
const UNSEEN: [&str; 6] = ["tools", "http", "record", "usage", "duration_ms", "denied"];

/// Writes the bundles, and touches no reply.
pub fn export(checked: &PlannedRun, folder: &Path) -> Result<BundleIndex, Error> {
    let write = |bundle: &Bundle, text: &str| {
        store::write_whole(&folder.join(&bundle.prompt), |file| {
            file.write_all(text.as_bytes())
        })
    };
    let index = BundleIndex {
        schema: crate::format::FORMAT,
        request: checked.plan.request.clone(),
        bundles: bundles(checked, write)?,
    };
    store::write_whole(&folder.join(INDEX), |file| {
        Ok(serde_json::to_writer_pretty(file, &index)?)
    })?;
    Ok(index)
}

pub fn read_index(folder: &Path) -> Result<BundleIndex, Error> {
    let path = folder.join(INDEX);
    let unreadable = |error| {
        Error::Usage(format!(
            "cannot read {}: {error}; `trialrun export` writes it",
            path.display()
        ))
    };
    store::parse_stored(
        StoredKind::BundleIndex,
        &path,
        &fs::read(&path).map_err(unreadable)?,
    )
}

/// The saved replies. A bundle that today's project would not give is refused.
pub fn saved_replies(
    index: &BundleIndex,
    checked: &PlannedRun,
    folder: &Path,
) -> Result<HashMap<TrialName, Observation>, Error> {
    let today = bundles(checked, |_, _| Ok(()))?;
    let current: HashMap<_, _> = today.iter().map(|bundle| (&bundle.trial, bundle)).collect();
    if let Some(stale) = index
        .bundles
        .iter()
        .find(|bundle| current.get(&bundle.trial) != Some(bundle))
    {
        let name = stale.prompt.display();
        return Err(Error::Invalid(format!(
            "the bundle {name} is stale: its prompt or files have changed; export again"
        )));
    }
    let (ledger, mut given) = (Ledger::empty(&checked.plan), HashMap::new());
    for bundle in index.bundles.iter().filter(|bundle| {
        bundle
            .replies
            .iter()
            .all(|reply| folder.join(reply).is_file())
    }) {
        let (state, key) = ledger
            .locate(&bundle.trial)
            .expect("today's bundles come from this plan");
        let mut observation = Observation::default();
        for (turn, reply) in bundle.replies.iter().enumerate() {
            let FileState::Text(text) = read(&folder.join(reply))? else {
                return Err(Error::Usage(format!(
                    "{} is not text: save it as UTF-8",
                    reply.display()
                )));
            };
            let input = state
                .case(key.case)
                .steps
                .get(turn)
                .and_then(|step| match &step.says {
                    StepInput::Input(input) => Some(input.clone()),
                    _ => None,
                });
            observation.turns.push(Answer {
                input,
                ..Answer::saying(text.replace("\r\n", "\n"))
            });
        }
        let made = folder.join(&bundle.files);
        for entry in ignore::WalkBuilder::new(&made)
            .standard_filters(false)
            .build()
            .flatten()
        {
            if let (Ok(path), true) = (
                entry.path().strip_prefix(&made),
                entry.file_type().is_some_and(|kind| kind.is_file()),
            ) {
                observation
                    .files
                    .insert(path.to_string_lossy().into_owned(), read(entry.path())?);
            }
        }
        given.insert(bundle.trial.clone(), observation);
    }
    Ok(given)
}

fn read(path: &Path) -> Result<FileState, Error> {
    let bytes = fs::read(path)
        .map_err(|error| Error::Environment(format!("cannot read {}: {error}", path.display())))?;
    Ok(match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => FileState::Text(text.into_owned()),
        _ => FileState::Binary {
            size: bytes.len() as u64,
            digest: Digest::of(&bytes),
        },
    })
}

fn bundles(
    checked: &PlannedRun,
    mut each: impl FnMut(&Bundle, &str) -> Result<(), Error>,
) -> Result<Vec<Bundle>, Error> {
    let mut bundles = Vec::new();
    let ledger = Ledger::empty(&checked.plan);
    ledger.evaluations.iter().try_for_each(require_answerable)?;
    for state in &ledger.evaluations {
        let suite = &state.evaluation.suite;
        let shared = digest::matching_files(
            &checked.checked.tree,
            &[suite.subjects.clone(), suite.fixtures.clone()].concat(),
        );
        for index in state.own_cases() {
            let (case, loaded) = (
                state.case(index),
                &checked.checked.project.contracts[&suite.contract],
            );
            let own = loaded.layer(&case.files);
            let needed = shared
                .iter()
                .map(|(path, _)| *path)
                .chain(own.0.keys().map(String::as_str))
                .collect();
            let text = bundle_text(state, case, &checked.checked.tree.under(&own), needed)?;
            let slug: String = case
                .id
                .chars()
                .take(48)
                .map(|letter| {
                    if letter.is_ascii_alphanumeric() {
                        letter
                    } else {
                        '-'
                    }
                })
                .collect();
            for key in state.repetitions(Arm::Clean, index) {
                let stem = format!(
                    "{slug}.{}.{}",
                    Digest::of_json(&(&case.id, &text)).short(),
                    key.repetition
                );
                let file = |ending: &str| Path::new(&suite.id).join(format!("{stem}.{ending}"));
                let replies = match turn_count(case) {
                    1 => vec![file("reply.md")],
                    turns => (1..=turns)
                        .map(|turn| file(&format!("reply-{turn}.md")))
                        .collect(),
                };
                let bundle = Bundle {
                    trial: state.name(key),
                    prompt: file("prompt.md"),
                    replies,
                    files: file("files"),
                };
                each(&bundle, &text)?;
                bundles.push(bundle);
            }
        }
    }
    Ok(bundles)
}

/// Evidence that is missing fails an oracle, and here that would blame the target for the way of asking.
fn require_answerable(state: &EvaluationState) -> Result<(), Error> {
    let refuse = |why: String| {
        Err(Error::Usage(format!(
            "suite `{}` cannot be answered by hand: {why}",
            state.evaluation.suite.id
        )))
    };
    let cases: Vec<_> = state.own_cases().map(|case| state.case(case)).collect();
    let steps = || cases.iter().flat_map(|case| &case.steps);
    let oracles = cases
        .iter()
        .flat_map(|case| &case.expect)
        .chain(steps().flat_map(|step| &step.expect))
        .chain(&state.contract.expect);
    for oracle in oracles {
        let mut variables = oracle
            .each
            .iter()
            .chain([&oracle.that])
            .flat_map(|expression| expression.variables());
        if let Some(name) = variables.find(|name| UNSEEN.contains(&name.as_str())) {
            return refuse(format!(
                "the oracle at {}:{} reads `{name}`",
                oracle.place.file, oracle.place.line
            ));
        }
    }
    match steps().find(|step| !matches!(step.says, StepInput::Input(_))) {
        Some(step) => refuse(format!(
            "the step at {}:{} is built from earlier answers",
            step.place.file, step.place.line
        )),
        None => Ok(()),
    }
}

fn bundle_text(
    state: &EvaluationState,
    case: &Case,
    tree: &FileTree,
    mut needed: BTreeSet<&str>,
) -> Result<String, Error> {
    let (mut so_far, mut messages) = (Observation::default(), Vec::new());
    for _ in 0..turn_count(case) {
        let turn = next_turn(state.contract, case, &so_far, tree)
            .map_err(|error| Error::Usage(format!("case `{}`: {error}", case.id)))?;
        needed.retain(|path| !turn.inlined.iter().any(|inlined| inlined == path));
        messages.push(turn.prompt);
        so_far.turns.push(Answer::default());
    }
    let mut text = String::new();
    for path in needed {
        let Some(FileChange::Write { bytes, .. }) = tree.file(path) else {
            continue;
        };
        let (form, content) = tree.text(path).map_or_else(
            |_| (" (base64)", BASE64_STANDARD.encode(&bytes)),
            |text| ("", text),
        );
        let longest = content
            .split(|letter| letter != '`')
            .map(str::len)
            .max()
            .unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        let _ = writeln!(
            text,
            "# File {path:?}{form}\n\n{fence}\n{}\n{fence}\n",
            content.strip_suffix('\n').unwrap_or(&content)
        );
    }
    for (number, message) in (1..).zip(&messages) {
        let _ = match messages.len() {
            1 if text.is_empty() => writeln!(text, "{message}"),
            1 => writeln!(text, "# Task\n\n{message}"),
            all => writeln!(text, "# Message {number} of {all}\n\n{message}\n"),
        };
    }
    Ok(text)
}
