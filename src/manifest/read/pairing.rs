//! Checks what shows only when a suite, its contract and its runners are seen together.

use serde_json::Value;

use super::{
    adapter_rules::AdapterRules,
    contract::outline::ContractOutline,
    plugin_eval_suites::fit_suite,
    reader::Reader,
    runners::DeclaredRunners,
    suites::DeclaredSuite,
    thresholds::{check_measures, separate_lift},
};
use crate::{
    expr::EVIDENCE,
    format::{Adapter, Contract, Place, Probe, ProbeClass, StepInput, Suite, Tier},
    manifest::{
        parse::tree::Node,
        settings::RunnerSettings,
        suggest::{quoted, quoted_list, suggest},
    },
};

/// Settles whether a suite is live, and checks that its runners and contract can measure what it says.
pub fn complete_suite(
    reader: &mut Reader,
    declared: &mut DeclaredSuite,
    contract: &Contract,
    outline: &ContractOutline,
    runners: &DeclaredRunners,
) {
    fit_suite(reader, declared, contract, &outline.plugin_evals, runners);
    let suite = &mut declared.suite;
    check_measures(reader, suite, declared.table, outline);
    separate_lift(reader, suite, declared.table, outline);
    let probe_runners = check_probe_runners(reader, suite, contract, runners);
    for runner in runners.understood_for(suite).chain(probe_runners) {
        check_variables_supplied(reader, runner, outline);
        check_files_between_steps(reader, runner, contract);
        check_input_and_artifacts(reader, runner, contract, outline);
        check_user_is_heard(reader, runner, contract);
        if runner.adapter == Adapter::Mcp {
            check_tool_calls(reader, runner, contract);
        }
    }
    let judge = contract.judge.as_ref().map(|judge| &judge.runner);
    let user = contract.user.as_ref().map(|user| &user.runner);
    let live_runner = suite
        .runners
        .iter()
        .chain(judge)
        .chain(user)
        .chain(contract.probes.iter().filter_map(Probe::runner))
        .filter_map(|name| runners.settings.get(name))
        .find(|runner| runner.is_live());
    if let Some(runner) = live_runner {
        suite.live = true;
        suite.tier = declared.table.choice("tier").unwrap_or(Tier::Smoke);
        check_live_suite(reader, declared, contract, runner);
    }
}

/// Checks the runners that probes name, and returns them.
fn check_probe_runners<'r>(
    reader: &mut Reader,
    suite: &Suite,
    contract: &Contract,
    runners: &'r DeclaredRunners,
) -> Vec<&'r RunnerSettings> {
    let mut named = Vec::new();
    for probe in &contract.probes {
        let Some(name) = probe.runner() else {
            continue;
        };
        runners.check_reference(reader, name, &probe.place);
        named.extend(runners.understood(name));
        if suite.runners.contains(name) {
            let message = format!(
                "probe {} goes wrong on runner {}, which suite {} evaluates",
                quoted(&probe.id),
                quoted(name),
                quoted(&suite.id)
            );
            let help = "name a runner that has the bug, and keep it out of the suite's `runner`";
            reader.error(&probe.place, message, help);
        }
    }
    named
}

/// A live suite is noisy and may cost money, so it must state its own standards and stay off the deterministic tier.
fn check_live_suite(
    reader: &mut Reader,
    declared: &DeclaredSuite,
    contract: &Contract,
    runner: &RunnerSettings,
) {
    let DeclaredSuite { suite, table } = declared;
    let is_live = format!(
        "suite {} is live, through runner {},",
        quoted(&suite.id),
        quoted(&runner.name)
    );
    if suite.tier == Tier::Deterministic {
        let message = format!("{is_live} so it cannot be on the deterministic tier");
        let help = "set `tier` to \"smoke\" or \"full\"";
        reader.error(table.place_of("tier"), message, help);
    }
    if is_absent_or_empty(table, "thresholds") {
        let message = format!("{is_live} and declares no `thresholds`");
        let help = "models are noisy, so say how much may fail, as in thresholds = { pass_rate = \">= 0.9\" }";
        reader.error(table.place_of("thresholds"), message, help);
    }
    let mut classes = contract.probes.iter().map(|probe| probe.class);
    if is_absent_or_empty(table, "floors")
        && let Some(class) = classes.find(|class| *class != ProbeClass::Canary)
    {
        let message = format!("{is_live} and has probes but declares no `floors`");
        let help = format!(
            "say what share of its probes must be caught, as in floors = {{ {class} = 0.8 }}"
        );
        reader.error(table.place_of("floors"), message, help);
    }
}

fn is_absent_or_empty(table: &Node, key: &str) -> bool {
    !table.has_invalid(key) && table.entries(key).is_empty()
}

/// Whether the trials of this runner give a variable.
pub fn supplies(runner: &RunnerSettings, variable: &str) -> bool {
    let adapter = runner.adapter;
    let has_workspace = adapter.is_agent() || !runner.command.is_empty();
    match variable {
        "files" | "deleted" | "denied" => has_workspace,
        _ => AdapterRules::of(adapter).supplies(variable),
    }
}

fn describe(runner: &RunnerSettings) -> String {
    format!(
        "runner {} (the `{}` adapter)",
        quoted(&runner.name),
        runner.adapter
    )
}

fn check_variables_supplied(
    reader: &mut Reader,
    runner: &RunnerSettings,
    outline: &ContractOutline,
) {
    for (variable, place) in &outline.variables_read {
        if supplies(runner, variable) {
            continue;
        }
        let supplied = EVIDENCE.iter().filter(|name| supplies(runner, name));
        let supplied = quoted_list(supplied, ", ");
        let message = format!("{} cannot supply `{variable}`", describe(runner));
        let help = format!("use another runner, or read what this one gives: {supplied}");
        reader.error(place, message, help);
    }
}

/// A service runs through all the steps of a case, so its files can be read only after the last.
fn check_files_between_steps(reader: &mut Reader, runner: &RunnerSettings, contract: &Contract) {
    if !AdapterRules::of(runner.adapter).is_service {
        return;
    }
    for case in &contract.cases {
        // A simulated user goes on after the last step.
        let last_steps = usize::from(contract.user.is_none());
        for earlier_step in case.steps.iter().rev().skip(last_steps) {
            if let Some(oracle) = earlier_step.first_oracle_reading_files() {
                let message = format!(
                    "{} cannot supply the files while its service still runs",
                    describe(runner)
                );
                let help = "read the files in the last step, or in the case's own `expect`";
                reader.error(&oracle.place, message, help);
            }
        }
    }
}

/// Checks that what a simulated user says can be sent to this runner.
fn check_user_is_heard(reader: &mut Reader, runner: &RunnerSettings, contract: &Contract) {
    let Some(user) = &contract.user else {
        return;
    };
    let help = match runner.adapter {
        Adapter::Records => "remove [user], or use a runner that launches the target",
        Adapter::Mcp if user.from.is_none() => {
            "make a call of it, as in from = \"{'tool': 'chat', 'arguments': {'text': message}}\""
        }
        _ => return,
    };
    let message = format!("{} cannot be sent a user's message", describe(runner));
    reader.error(&user.place, message, help);
}

fn check_input_and_artifacts(
    reader: &mut Reader,
    runner: &RunnerSettings,
    contract: &Contract,
    outline: &ContractOutline,
) {
    // Recorded answers are looked up by the case's id, and a simulated user can speak first. All else needs an input.
    if let Some(place) = &outline.mapping_without_input
        && runner.adapter != Adapter::Records
        && contract.user.is_none()
    {
        let message = "neither this entry of `cases` nor its rows give an `input`";
        let help = "say what to send, as in input = \"row.question\"";
        reader.error(place, message, help);
    }
    if !contract.artifacts.is_empty() && !supplies(runner, "files") {
        let message = format!("{} cannot leave `artifacts`", describe(runner));
        let help = "remove `artifacts`, or use a runner that works in a workspace";
        reader.error(&outline.artifacts_place, message, help);
    }
}

/// Checks the MCP tools that cases name literally. A step whose input is computed can be checked only as it runs.
fn check_tool_calls(reader: &mut Reader, runner: &RunnerSettings, contract: &Contract) {
    for case in &contract.cases {
        if case.steps.is_empty() {
            check_tool_call(reader, runner, &case.input.value(), &case.place);
        }
        for step in &case.steps {
            if let StepInput::Input(input) = &step.says {
                check_tool_call(reader, runner, input, &step.place);
            }
        }
    }
}

fn check_tool_call(reader: &mut Reader, runner: &RunnerSettings, input: &Value, place: &Place) {
    let allowed = runner.tools.iter().map(String::as_str);
    if let Some(tool) = input["tool"].as_str()
        && !allowed.clone().any(|name| name == tool)
    {
        let message = format!(
            "runner {} may not call the tool {}",
            quoted(&runner.name),
            quoted(tool)
        );
        let help = suggest(tool, allowed, "add it to the runner's `tools`");
        reader.error(place, message, help);
    }
}

/// Checks that the runners which a contract's `[judge]` and `[user]` name exist, and can answer a prompt.
pub fn check_respondents(reader: &mut Reader, contract: &Contract, runners: &DeclaredRunners) {
    if let Some(judge) = &contract.judge {
        check_respondent(reader, runners, &judge.runner, &judge.place, "judge");
    }
    if let Some(user) = &contract.user {
        check_respondent(reader, runners, &user.runner, &user.place, "play a user");
    }
}

fn check_respondent(
    reader: &mut Reader,
    runners: &DeclaredRunners,
    name: &str,
    place: &Place,
    task: &str,
) {
    // An empty name stands in for one that was missing or invalid.
    if name.is_empty() {
        return;
    }
    runners.check_reference(reader, name, place);
    if let Some(runner) = runners.understood(name)
        && !AdapterRules::of(runner.adapter).can_judge
    {
        let message = format!(
            "runner {} has the `{}` adapter, which cannot {task}",
            quoted(name),
            runner.adapter
        );
        let help = "use a `chat` runner, an agent or a command";
        reader.error(place, message, help);
    }
}
