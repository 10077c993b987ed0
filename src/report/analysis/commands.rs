//! The commands that a gap suggests for measuring again. Each can be pasted into a shell.

use crate::{
    format::{
        Purpose, Split,
        result::{CaseResult, ProbeResult, SuiteResult},
    },
    report::input::Report,
    text::word,
};

/// How much of a suite a command measures again.
#[derive(Clone, Copy)]
pub enum RerunScope<'a> {
    Suite,
    Case(&'a CaseResult),
    Probe(&'a ProbeResult),
}

impl RerunScope<'_> {
    /// The flags that select it, each after a space.
    fn flags(self) -> String {
        match self {
            Self::Suite => String::new(),
            Self::Case(case) => selection_flags("case", &case.id, case.split),
            Self::Probe(probe) => selection_flags("probe", &probe.id, probe.split),
        }
    }
}

/// A held-out item is selected only if its split is asked for too.
fn selection_flags(flag: &str, id: &str, split: Split) -> String {
    let mut flags = format!(" --{flag}={}", word(id));
    if split == Split::HeldOut {
        flags += " --split held-out";
    }
    flags
}

/// `trialrun` with `arguments`, and then the flags that the reported run was made with.
pub fn with_run_flags(report: &Report, arguments: &str) -> String {
    with_models(report, arguments, &report.models)
}

fn with_models(report: &Report, arguments: &str, models: &[String]) -> String {
    let mut command = format!("trialrun {arguments}");
    for model in models {
        command += &format!(" --model={}", word(model));
    }
    command + &report.rerun_flags
}

/// The command that measures `scope` again in the way that the reported run measured it.
pub fn rerun(report: &Report, suite: &SuiteResult, scope: RerunScope) -> String {
    let purpose = report.result.purpose;
    if report.only_checked() {
        return with_run_flags(report, "check");
    }
    if purpose == Purpose::Manual {
        return with_run_flags(report, "import");
    }
    // A case fails with no edit at all, so a plain run shows that.
    let needs_edits = purpose == Purpose::Mutation && !matches!(scope, RerunScope::Case(_));
    let command = if needs_edits { "mutate" } else { "run" };
    let mut arguments = format!("{command} {}", word(&suite.id));
    if report.has_several_runners(suite) {
        arguments += &format!(" --runner={}", word(suite.runner.declared_name()));
    }
    if let Some(against) = &suite.against {
        arguments += &format!(" --against={}", word(&against.what));
    }
    arguments += &scope.flags();
    if report.models.len() > 1 {
        return with_models(report, &arguments, suite.runner.model.as_slice());
    }
    with_run_flags(report, &arguments)
}

/// The command that goes on with the reported run. Its plan is stored, so only the project has to be found.
pub fn resume(report: &Report) -> String {
    let mut command = String::from("trialrun run --resume");
    // With no run named, `--resume` takes only one that `run` made.
    if let Some(run) = &report.result.run
        && !report.result.purpose.is_plain()
    {
        command += &format!(" {}", word(run));
    }
    command + &report.project_flags
}
