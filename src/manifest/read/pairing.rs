//! What only shows when a suite, its contract and its runners are seen together.

use std::{collections::BTreeSet, path::PathBuf};

use super::{contracts::Outline, reader::Reader, runners::Runners, thresholds};
use crate::{
    expr::EVIDENCE,
    format::{Adapter, Case, Contract, Probe, ProbeClass, ProbeKind, Step, StepInput, Suite, Tier},
    manifest::{
        LoadedContract, RunnerSettings,
        diagnostic::{quoted, suggest},
        paths,
        tree::Node,
    },
};

/// Settles whether the suite is live, and checks that it can measure what it says.
pub fn pair(
    reader: &mut Reader,
    suite: &mut Suite,
    node: &Node,
    contract: &Contract,
    outline: &Outline,
    runners: &Runners,
) {
    thresholds::check(reader, suite, node, outline);
    for runner in suite.runners.iter().filter_map(|name| runners.sure(name)) {
        check_evidence(reader, runner, contract, outline);
        if runner.adapter == Adapter::Mcp {
            contract
                .cases
                .iter()
                .for_each(|case| check_tools(reader, runner, case));
        }
    }
    let names = suite
        .runners
        .iter()
        .chain(contract.judge.as_ref().map(|judge| &judge.runner));
    if let Some(live) = names
        .filter_map(|name| runners.all.get(name))
        .find(|runner| runner.is_live())
    {
        suite.live = true;
        suite.tier = node.choice("tier").unwrap_or(Tier::Smoke);
        check_live(reader, suite, node, contract, live);
    }
}

fn check_live(
    reader: &mut Reader,
    suite: &Suite,
    node: &Node,
    contract: &Contract,
    runner: &RunnerSettings,
) {
    let live = format!(
        "suite {} is live, through runner {},",
        quoted(&suite.id),
        quoted(&runner.name)
    );
    let lacks = |key| {
        node.entry(key)
            .is_none_or(|entry| !entry.value.is_bad() && entry.value.as_entries().is_empty())
    };
    if suite.tier == Tier::Deterministic {
        let help = "set `tier` to \"smoke\" or \"full\"";
        reader.error(
            node.at("tier"),
            format!("{live} so it cannot be on the deterministic tier"),
            help,
        );
    }
    if lacks("thresholds") {
        let help = "models are noisy, so say how much may fail, as in thresholds = { pass_rate = \">= 0.9\" }";
        reader.error(
            node.at("thresholds"),
            format!("{live} and declares no `thresholds`"),
            help,
        );
    }
    if lacks("floors")
        && let Some(probe) = contract
            .probes
            .iter()
            .find(|probe| probe.class != ProbeClass::Canary)
    {
        let help = format!(
            "say what share of its probes must be caught, as in floors = {{ {} = 0.8 }}",
            probe.class
        );
        reader.error(
            node.at("floors"),
            format!("{live} and has probes but declares no `floors`"),
            help,
        );
    }
}

fn supplies(runner: &RunnerSettings, variable: &str) -> bool {
    use Adapter::*;
    let has_workspace = runner.adapter.is_agent() || !runner.command.is_empty();
    match variable {
        "http" => runner.adapter == Http,
        "record" => runner.adapter == Records,
        "files" | "deleted" | "denied" => has_workspace,
        "stderr" => !matches!(runner.adapter, Chat | Http | Mcp),
        "tools" => runner.adapter != Http,
        "usage" => !matches!(runner.adapter, Http | Mcp),
        "duration_ms" => runner.adapter != Records,
        _ => true,
    }
}

fn check_evidence(
    reader: &mut Reader,
    runner: &RunnerSettings,
    contract: &Contract,
    outline: &Outline,
) {
    let who = || {
        format!(
            "runner {} (the `{}` adapter)",
            quoted(&runner.name),
            runner.adapter
        )
    };
    for (variable, place) in outline
        .variables
        .iter()
        .filter(|(variable, _)| !supplies(runner, variable))
    {
        let supplied: Vec<_> = EVIDENCE
            .iter()
            .filter(|name| supplies(runner, name))
            .map(|name| quoted(name))
            .collect();
        let help = format!(
            "use another runner, or read what this one gives: {}",
            supplied.join(", ")
        );
        reader.error(place, format!("{} cannot supply `{variable}`", who()), help);
    }
    let early_steps = contract
        .cases
        .iter()
        .flat_map(|case| case.steps.iter().rev().skip(1));
    for oracle in early_steps
        .filter(|_| matches!(runner.adapter, Adapter::Http | Adapter::Mcp))
        .filter_map(Step::reader_of_files)
    {
        let help = "read the files in the last step, or in the case's own `expect`";
        reader.error(
            &oracle.place,
            format!(
                "{} cannot supply the files while its service still runs",
                who()
            ),
            help,
        );
    }
    if let Some(place) = outline
        .inputless
        .as_ref()
        .filter(|_| runner.adapter != Adapter::Records)
    {
        let help = "say what to send, as in input = \"row.question\"";
        reader.error(
            place,
            "neither this entry of `cases` nor its rows give an `input`",
            help,
        );
    }
    if !contract.artifacts.is_empty() && !supplies(runner, "files") {
        let help = "remove `artifacts`, or use a runner that works in a workspace";
        reader.error(
            &outline.artifacts,
            format!("{} cannot leave `artifacts`", who()),
            help,
        );
    }
}

fn check_tools(reader: &mut Reader, runner: &RunnerSettings, case: &Case) {
    let steps = case.steps.iter().filter_map(|step| match &step.says {
        StepInput::Input(input) => Some((input, &step.place)),
        _ => None,
    });
    let own = case.input.value();
    for (input, place) in steps.chain(case.steps.is_empty().then_some((&own, &case.place))) {
        if let Some(tool) = input["tool"]
            .as_str()
            .filter(|tool| !runner.tools.iter().any(|known| known == tool))
        {
            let help = suggest(
                tool,
                runner.tools.iter().map(String::as_str),
                "add it to the runner's `tools`",
            );
            reader.error(
                place,
                format!(
                    "runner {} may not call the tool {}",
                    quoted(&runner.name),
                    quoted(tool)
                ),
                help,
            );
        }
    }
}

/// A target whose own script is withheld would fail, and be blamed for it.
pub fn check_programs(
    reader: &mut Reader,
    suite: &Suite,
    loaded: &LoadedContract,
    runners: &Runners,
    withheld: &BTreeSet<PathBuf>,
) {
    for runner in suite.runners.iter().filter_map(|name| runners.sure(name)) {
        for path in runner
            .command
            .iter()
            .filter_map(|argument| paths::inside(argument).ok())
        {
            let edits =
                |probe: &Probe| matches!(&probe.kind, ProbeKind::Edit(edit) if edit.file == path);
            let shown = || {
                loaded.contract.probes.iter().any(edits)
                    || crate::globs::globs(&suite.fixtures).is_ok_and(|set| set.is_match(&path))
            };
            let given = || {
                loaded
                    .contract
                    .cases
                    .iter()
                    .any(|case| case.files.contains_key(&path))
            };
            if withheld.contains(&reader.root.join(&path))
                && !(loaded.showable.contains(&path) && shown())
                && !given()
            {
                let message = format!(
                    "runner {} names {}, which is withheld from trials",
                    quoted(&runner.name),
                    quoted(&path)
                );
                let help = "keep the target's files apart from those that contracts name, or list it in the suite's `fixtures`";
                reader.warn(&runner.place, message, help);
            }
        }
    }
}

pub fn check_judge(reader: &mut Reader, contract: &Contract, runners: &Runners) {
    let Some(judge) = contract
        .judge
        .as_ref()
        .filter(|judge| !judge.runner.is_empty())
    else {
        return;
    };
    runners.check_reference(reader, &judge.runner, &judge.place);
    if let Some(RunnerSettings {
        adapter: adapter @ (Adapter::Mcp | Adapter::Records),
        ..
    }) = runners.sure(&judge.runner)
    {
        let message = format!(
            "runner {} has the `{adapter}` adapter, which cannot judge",
            quoted(&judge.runner)
        );
        reader.error(
            &judge.place,
            message,
            "use a `chat` runner, an agent or a command",
        );
    }
}
