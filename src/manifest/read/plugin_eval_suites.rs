//! Fits a suite to the `claude plugin eval` cases of its contract, and reports what it cannot give them.

use std::{collections::BTreeSet, path::Path};

use super::{
    contract::outline::CaseDemands, reader::Reader, runners::DeclaredRunners, suites::DeclaredSuite,
};
use crate::{
    format::{
        Adapter, Allow, Case, Contract, GraderRule, GraderTarget, Matcher, Oracle, OwnWorkspace,
        PluginEval, Suite,
    },
    manifest::{
        settings::RunnerSettings,
        suggest::quoted,
        tool_grants::{WRITING_TOOLS, granted_tools, tool_of_rule},
    },
};

pub fn fit_suite(
    reader: &mut Reader,
    declared: &mut DeclaredSuite,
    contract: &Contract,
    demands: &[CaseDemands],
    runners: &DeclaredRunners,
) {
    let cases = contract.cases.iter();
    let cases: Vec<_> = cases
        .filter_map(|case| Some((case, case.plugin_eval.as_deref()?)))
        .collect();
    if cases.is_empty() {
        return;
    }
    fit_workspace(reader, declared, cases.len() == contract.cases.len());
    fit_repetitions(reader, declared, demands);
    let suite = &declared.suite;
    check_plugins(reader, suite, demands);
    let with_files = cases.iter().find(|(_, own)| own.files_digest.is_some());
    if let (Some(_), Some((case, _))) = (&suite.setup, with_files) {
        let message = format!(
            "`setup` cannot run before the `context` of case {}",
            quoted(&case.id)
        );
        let help = "move its work into the scaffold scripts";
        reader.error(declared.table.place_of("setup"), message, help);
    }
    for runner in runners.understood_for(suite) {
        if runner.adapter != Adapter::Claude {
            let name = quoted(&runner.name);
            let message = format!("runner {name} cannot run the cases of `claude plugin eval`");
            let help =
                "their graders and conditions are Claude Code's own, so use adapter = \"claude\"";
            reader.error(declared.table.place_of("runner"), message, help);
            continue;
        }
        check_models(reader, runner, demands);
        for (case, conditions) in &cases {
            check_tools(reader, suite, runner, case, conditions);
        }
    }
}

/// Such cases are written for an empty folder.
fn fit_workspace(reader: &mut Reader, declared: &mut DeclaredSuite, has_no_other_cases: bool) {
    if declared.table.has("workspace") {
        return;
    }
    if has_no_other_cases {
        declared.suite.workspace = Some(OwnWorkspace::Empty);
        return;
    }
    let message = "the cases of `claude plugin eval` start in an empty folder, and this suite's others in the project";
    let help = "give them a suite of their own, or say where all start with `workspace`";
    reader.error(&declared.suite.place, message, help);
}

/// All cases get the most `runs` that one asks for, unless the suite has its own number.
fn fit_repetitions(reader: &mut Reader, declared: &mut DeclaredSuite, demands: &[CaseDemands]) {
    let suite = &mut declared.suite;
    let stated = demands.iter().filter_map(|case| case.runs.as_ref());
    let Some((runs, place)) = stated.clone().max_by_key(|(runs, _)| *runs) else {
        return;
    };
    if !declared.table.has("repetitions") && !declared.table.has("max_repetitions") {
        let is_stated_by_all = stated.count() == demands.len();
        if is_stated_by_all || *runs > suite.repetitions {
            suite.repetitions = *runs;
        }
    } else if *runs > suite.repetitions {
        let id = quoted(&suite.id);
        let message = format!(
            "suite {id} overrides this with {} repetition(s)",
            suite.repetitions
        );
        let help = "remove its `repetitions` and `max_repetitions`, and `runs` takes effect";
        reader.warn(place, message, help);
    }
}

/// Only a subject is installed, so the cases would else run without their plugin.
fn check_plugins(reader: &mut Reader, suite: &Suite, demands: &[CaseDemands]) {
    let mut seen = BTreeSet::new();
    for (plugin, place) in demands.iter().flat_map(|case| &case.plugins) {
        let is_subject = suite.subjects.iter().any(|subject| {
            subject == "."
                || Path::new(subject).starts_with(plugin)
                || Path::new(plugin).starts_with(subject)
        });
        if !is_subject && seen.insert(plugin) {
            let plugin = if plugin.is_empty() { "." } else { plugin };
            let id = quoted(&suite.id);
            let message = format!(
                "the case is for {}, which suite {id} does not load",
                quoted(plugin)
            );
            reader.error(place, message, format!("add {plugin:?} to its `subject`"));
        }
    }
}

fn check_models(reader: &mut Reader, runner: &RunnerSettings, demands: &[CaseDemands]) {
    let own = runner.model.as_deref().unwrap_or_default();
    let mut seen = BTreeSet::new();
    for (model, place) in demands.iter().filter_map(|case| case.model.as_ref()) {
        if !own.contains(model) && seen.insert(model) {
            let name = quoted(&runner.name);
            let message = format!(
                "runner {name} overrides this with the model {}",
                quoted(own)
            );
            let help = "give the case a suite whose runner has its model";
            reader.warn(place, message, help);
        }
    }
}

/// Reports the graders that need a tool which the agent will not have, since it would get the blame.
fn check_tools(
    reader: &mut Reader,
    suite: &Suite,
    runner: &RunnerSettings,
    case: &Case,
    conditions: &PluginEval,
) {
    let granted = granted_tools(conditions, runner);
    let nothing = Allow::Only(Vec::new());
    let is_taken_away = |tool: &str| match tool {
        "Bash" => suite.capabilities.exec == nothing,
        _ => WRITING_TOOLS.contains(&tool) && suite.capabilities.write == nothing,
    };
    let mut own = conditions
        .allowed_tools
        .iter()
        .map(|rule| tool_of_rule(rule));
    if let Some(tool) = own.find(|tool| is_taken_away(tool)) {
        let message = format!(
            "the `capabilities` of suite {} deny this case `{tool}`",
            quoted(&suite.id)
        );
        reader.warn(
            &case.place,
            message,
            "allow it there, or remove it from `allowed_tools`",
        );
    }
    for oracle in &case.expect {
        for tool in required_tools(oracle) {
            let needs_grant = WRITING_TOOLS.contains(&tool) || ["Bash", "WebFetch"].contains(&tool);
            if needs_grant && !granted.iter().any(|rule| tool_of_rule(rule) == tool) {
                let message =
                    format!("this needs a call of `{tool}`, which the case is not granted");
                let help = format!(
                    "add it to `allowed_tools`, or grant it to all cases with parameters = {{ allowedTools = \"{tool}\" }} in the runner"
                );
                reader.error(&oracle.place, message, help);
            }
        }
    }
    check_new_files(reader, &granted, case, conditions);
}

fn check_new_files(reader: &mut Reader, granted: &[String], case: &Case, conditions: &PluginEval) {
    let may_write =
        |rule: &String| tool_of_rule(rule) == "Bash" || WRITING_TOOLS.contains(&tool_of_rule(rule));
    if !granted.iter().any(may_write)
        && let Some(oracle) = case
            .expect
            .iter()
            .find(|oracle| requires_new_file(oracle, conditions))
    {
        let message = "this needs a new file, and only a hook could write one";
        let help = "add `Write` to `allowed_tools`, or to the runner's parameter `allowedTools`";
        reader.warn(&oracle.place, message, help);
    }
}

fn required_tools(oracle: &Oracle) -> Vec<&str> {
    let Matcher::Graded(rule) = &oracle.matcher else {
        return Vec::new();
    };
    match &**rule {
        GraderRule::ToolUsed(calls, range) if range.min > 0 => vec![&calls.tool],
        GraderRule::ToolOrder(before, after) => vec![&before.tool, &after.tool],
        _ => Vec::new(),
    }
}

fn requires_new_file(oracle: &Oracle, conditions: &PluginEval) -> bool {
    match (
        oracle.grader.as_ref().map(|grader| &grader.target),
        &oracle.matcher,
    ) {
        (Some(GraderTarget::File(_)), _) => conditions.scaffold.is_none(),
        (Some(GraderTarget::CreatedPaths), Matcher::Graded(rule)) => {
            matches!(**rule, GraderRule::Regex(_, range) if range.min > 0)
        }
        _ => false,
    }
}
