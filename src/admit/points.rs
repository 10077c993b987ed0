//! Decides each point of admission, from what was seen and nothing else.
//!
//! A point fails only on evidence that it does not work. Where a target merely did not show it, it stays unproven.

use std::{env, time::Duration};

use super::{
    launcher::{AdmissionLauncher, DEFAULT_TIMEOUT, MADE_FILE, TargetObservations},
    result::{
        AdmissionPoint,
        PointState::{self, Failed, NotApplicable, Proven, Unproven, Warning},
    },
};
use crate::{
    format::{Adapter, FaultClass},
    manifest::RunnerSettings,
    runner::{EnvFile, describe_exit, is_template},
};

const STAND_IN: &str = "a shell in the program's place";
/// Exit codes 1 and 2 could be the shell's own.
const LOWEST_TEST_EXIT: i32 = 3;
const SHORT_TIMEOUT: Duration = Duration::from_millis(200);
/// Variables that every program is given, or that the shell sets by itself.
const STANDARD_VARIABLES: [&str; 8] = [
    "PATH", "LANG", "HOME", "TMPDIR", "PWD", "OLDPWD", "SHLVL", "_",
];

/// The state of a point, and the detail that explains it.
type PointOutcome = (PointState, String);

pub fn decide(launcher: &AdmissionLauncher, observed: &TargetObservations) -> Vec<AdmissionPoint> {
    let settings = launcher.settings;
    vec![
        point("answers", answers(observed)),
        point("prompt-delivery", prompt_delivery(launcher, observed)),
        program_point("working-folder", launcher, || {
            working_folder(launcher, observed)
        }),
        program_point("artifact", launcher, || artifact(observed)),
        program_point("non-zero-exit", launcher, || non_zero_exit(launcher)),
        point("timeout", timeout(launcher)),
        program_point("minimal-environment", launcher, || {
            minimal_environment(launcher)
        }),
        point("model-selection", model_selection(settings, observed)),
        program_point("prompt-not-in-arguments", launcher, || {
            prompt_not_in_arguments(settings)
        }),
    ]
}

fn point(id: &str, (state, detail): PointOutcome) -> AdmissionPoint {
    AdmissionPoint {
        id: id.into(),
        state,
        detail,
    }
}

/// A point that applies only to a runner that starts a program.
fn program_point(
    id: &str,
    launcher: &AdmissionLauncher,
    decide: impl FnOnce() -> PointOutcome,
) -> AdmissionPoint {
    if launcher.starts_a_program() {
        point(id, decide())
    } else {
        point(id, (NotApplicable, "this runner starts no program".into()))
    }
}

fn answers(observed: &TargetObservations) -> PointOutcome {
    if observed.answers().any(|answer| !answer.crashed()) {
        return (Proven, "it started and answered".into());
    }
    let Some(last) = observed.answers().last() else {
        return (Unproven, "no suite gives it a case to try".into());
    };
    let ending = describe_exit(last);
    if observed.cases.is_empty() {
        // Prose may be no input for it.
        (Unproven, format!("given prose, it {ending}"))
    } else {
        (Failed, format!("no launch finished; the last {ending}"))
    }
}

fn prompt_delivery(launcher: &AdmissionLauncher, observed: &TargetObservations) -> PointOutcome {
    if observed.any_answer_has(&launcher.prompt_word) {
        return (
            Proven,
            "it repeated a word that only the prompt held".into(),
        );
    }
    // A model's answers differ by chance too, so for a model this shows nothing.
    if launcher.settings.model.is_none()
        && let [first, second] = &observed.cases[..]
        && (first.turns[0].stdout != second.turns[0].stdout || first.files != second.files)
    {
        return (Proven, "two of its cases got different answers".into());
    }
    (Unproven, "no answer showed anything of its prompt".into())
}

fn working_folder(launcher: &AdmissionLauncher, observed: &TargetObservations) -> PointOutcome {
    if observed.any_answer_has(&launcher.file_word) {
        return (
            Proven,
            "it repeated a word that only a workspace file held".into(),
        );
    }
    let opened = observed
        .all()
        .find_map(|observation| observation.opened.as_ref()?.first());
    match opened {
        Some(path) => (Proven, format!("it opened the workspace's {path}")),
        None => (Unproven, "it was not seen to read a workspace file".into()),
    }
}

fn artifact(observed: &TargetObservations) -> PointOutcome {
    let mut written = observed
        .all()
        .flat_map(|observation| observation.files.keys());
    let asked_for = written.clone().find(|path| *path == MADE_FILE);
    match asked_for.or(written.next()) {
        Some(path) => (Proven, format!("it wrote {path}, which was collected")),
        None => (Unproven, "it wrote no file".into()),
    }
}

fn non_zero_exit(launcher: &AdmissionLauncher) -> PointOutcome {
    // A code that the runner declares to be a fault would never come back as an answer.
    let mut code = LOWEST_TEST_EXIT;
    while launcher.settings.fault_exit_codes.contains_key(&code) {
        code += 1;
    }
    match launcher.run_stand_in(&format!("exit {code}"), DEFAULT_TIMEOUT) {
        Ok(answer) if answer.exit == Some(code) => {
            (Proven, format!("exit {code} from {STAND_IN} was seen"))
        }
        Ok(answer) => (
            Failed,
            format!("exit {code} was read as: {}", describe_exit(&answer)),
        ),
        Err(fault) => (Unproven, fault.to_string()),
    }
}

fn timeout(launcher: &AdmissionLauncher) -> PointOutcome {
    if !launcher.starts_a_program() {
        return (Unproven, "an endpoint cannot be made to hang".into());
    }
    match launcher.run_stand_in("sleep 20", SHORT_TIMEOUT) {
        Err(fault) if fault.class == FaultClass::Timeout => {
            (Proven, format!("{STAND_IN} was stopped on time"))
        }
        Err(fault) => (Unproven, fault.to_string()),
        Ok(answer) if answer.crashed() => (Unproven, format!("`sleep` {}", describe_exit(&answer))),
        Ok(_) => (Failed, format!("{STAND_IN} outlasted its timeout")),
    }
}

fn minimal_environment(launcher: &AdmissionLauncher) -> PointOutcome {
    let listing = match launcher.run_stand_in("env", DEFAULT_TIMEOUT) {
        Ok(answer) if answer.stdout.contains("PATH=") => answer.stdout,
        Ok(answer) => return (Unproven, format!("`env` {}", describe_exit(&answer))),
        Err(fault) => return (Unproven, fault.to_string()),
    };
    let mut leaked = Vec::new();
    for (name, value) in listing.lines().filter_map(|line| line.split_once('=')) {
        let is_inherited = env::var(name).is_ok_and(|ours| ours == value);
        if is_inherited && !is_passed_on_purpose(launcher, name) {
            leaked.push(name);
        }
    }
    if leaked.is_empty() {
        (
            Proven,
            format!("{STAND_IN} got no variable that the runner does not list"),
        )
    } else {
        (Failed, format!("it would inherit {}", leaked.join(", ")))
    }
}

fn is_passed_on_purpose(launcher: &AdmissionLauncher, name: &str) -> bool {
    let settings = launcher.settings;
    let file = EnvFile::of(settings).unwrap_or_default();
    let mut listed = settings
        .env
        .keys()
        .chain(file.open.keys())
        .chain(file.secret.keys())
        .chain(&settings.pass_env)
        .chain(&settings.secrets);
    let is_set_by_trialrun =
        name.starts_with("TRIALRUN_") || name.to_uppercase().ends_with("_PROXY");
    STANDARD_VARIABLES.contains(&name)
        || is_set_by_trialrun
        || launcher
            .sandbox
            .toolchain_variables()
            .any(|variable| variable == name)
        || listed.any(|variable| variable == name)
}

fn model_selection(settings: &RunnerSettings, observed: &TargetObservations) -> PointOutcome {
    let served = observed.answers().find_map(|answer| answer.model.as_ref());
    match (&settings.model, served) {
        (None, Some(served)) => (
            Unproven,
            format!("the runner names no `model`; {served} answered"),
        ),
        (None, None) => (NotApplicable, "the runner names no `model`".into()),
        (Some(asked), None) => (
            Unproven,
            format!("{asked} was asked for, and nothing says which model answered"),
        ),
        // Vendors answer an alias with the full, dated name.
        (Some(asked), Some(served))
            if bare_model_name(served).contains(&bare_model_name(asked)) =>
        {
            (
                Proven,
                format!("{asked} was asked for, and {served} answered"),
            )
        }
        (Some(asked), Some(served)) => (
            Failed,
            format!("{asked} was asked for, but {served} answered"),
        ),
    }
}

/// A model's name in lower case, without a vendor's prefix or the ending `-latest`.
fn bare_model_name(name: &str) -> String {
    let without_vendor = name.rsplit('/').next().unwrap_or(name);
    without_vendor.trim_end_matches("-latest").to_lowercase()
}

fn prompt_not_in_arguments(settings: &RunnerSettings) -> PointOutcome {
    if settings.adapter == Adapter::Command
        && let Some(argument) = settings
            .command
            .iter()
            .find(|argument| is_template(argument))
    {
        return (
            Warning,
            format!("`{argument}` puts input in an argument, which other processes can read"),
        );
    }
    (
        Proven,
        "no argument holds input; what the program passes to its own children is not seen".into(),
    )
}
