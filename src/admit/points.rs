//! Each point of admission, decided from what was seen and nothing else.

use std::time::Duration;

use super::{
    Point,
    State::{self, Failed, NotApplicable, Proven, Unproven, Warning},
    bench::{Bench, MADE, Seen, says},
};
use crate::{
    format::{Adapter, FaultClass, Observation},
    runner,
};

type Finding = (State, String);

const IN_ITS_PLACE: &str = "a shell in the program's place";

pub fn judge(bench: &Bench, seen: &Seen) -> Vec<Point> {
    let of_program = |decide: &dyn Fn() -> Finding| {
        if bench.starts_a_program() {
            decide()
        } else {
            (NotApplicable, "this runner starts no program".into())
        }
    };
    let findings = [
        ("answers", answers(seen)),
        ("prompt-delivery", prompt_delivery(bench, seen)),
        (
            "working-folder",
            of_program(&|| working_folder(bench, seen)),
        ),
        ("artifact", of_program(&|| artifact(seen))),
        ("non-zero-exit", of_program(&|| non_zero_exit(bench))),
        ("timeout", timeout(bench)),
        (
            "minimal-environment",
            of_program(&|| minimal_environment(bench)),
        ),
        ("model-selection", model_selection(bench, seen)),
        ("prompt-not-in-arguments", of_program(&|| arguments(bench))),
    ];
    findings
        .map(|(id, (state, detail))| Point {
            id: id.into(),
            state,
            detail,
        })
        .into()
}

fn answers(seen: &Seen) -> Finding {
    let turns = seen.all().flat_map(|observation| &observation.turns);
    if turns.clone().any(|turn| !turn.crashed()) {
        return (Proven, "it started and answered".into());
    }
    match turns.last() {
        None => (Unproven, "no suite gives it a case to try".into()),
        // Prose may be no input for it.
        Some(turn) if seen.cases.is_empty() => (
            Unproven,
            format!("given prose, it {}", runner::describe_exit(turn)),
        ),
        Some(turn) => (
            Failed,
            format!(
                "no launch finished; the last {}",
                runner::describe_exit(turn)
            ),
        ),
    }
}

fn prompt_delivery(bench: &Bench, seen: &Seen) -> Finding {
    let answer = |observation: &Observation| {
        (
            observation.turns[0].stdout.clone(),
            observation.files.clone(),
        )
    };
    match &seen.cases[..] {
        _ if seen
            .all()
            .any(|observation| says(observation, &bench.words[0])) =>
        {
            (
                Proven,
                "it repeated a word that only the prompt held".into(),
            )
        }
        // A model's answers differ by chance too.
        [first, second] if answer(first) != answer(second) && bench.settings.model.is_none() => {
            (Proven, "two of its cases got different answers".into())
        }
        _ => (Unproven, "no answer showed anything of its prompt".into()),
    }
}

fn working_folder(bench: &Bench, seen: &Seen) -> Finding {
    if seen
        .all()
        .any(|observation| says(observation, &bench.words[1]))
    {
        return (
            Proven,
            "it repeated a word that only a workspace file held".into(),
        );
    }
    match seen
        .all()
        .find_map(|observation| observation.opened.as_ref()?.first())
    {
        Some(path) => (Proven, format!("it opened the workspace's {path}")),
        None => (Unproven, "it was not seen to read a workspace file".into()),
    }
}

fn artifact(seen: &Seen) -> Finding {
    let mut made = seen.all().flat_map(|observation| observation.files.keys());
    match made.clone().find(|path| *path == MADE).or(made.next()) {
        Some(path) => (Proven, format!("it wrote {path}, which was collected")),
        None => (Unproven, "it wrote no file".into()),
    }
}

fn non_zero_exit(bench: &Bench) -> Finding {
    let code = (3..)
        .find(|code| !bench.settings.fault_exit_codes.contains_key(code))
        .unwrap_or(3);
    match bench.stand_in(&format!("exit {code}"), None) {
        Ok(ended) if ended.turns[0].exit == Some(code) => {
            (Proven, format!("exit {code} from {IN_ITS_PLACE} was seen"))
        }
        Ok(ended) => (
            Failed,
            format!(
                "exit {code} was read as: {}",
                runner::describe_exit(&ended.turns[0])
            ),
        ),
        Err(fault) => (Unproven, fault.to_string()),
    }
}

fn timeout(bench: &Bench) -> Finding {
    if !bench.starts_a_program() {
        return (Unproven, "an endpoint cannot be made to hang".into());
    }
    match bench.stand_in("sleep 20", Some(Duration::from_millis(200))) {
        Err(fault) if fault.class == FaultClass::Timeout => {
            (Proven, format!("{IN_ITS_PLACE} was stopped on time"))
        }
        Err(fault) => (Unproven, fault.to_string()),
        Ok(slept) if slept.turns[0].crashed() => (
            Unproven,
            format!("`sleep` {}", runner::describe_exit(&slept.turns[0])),
        ),
        Ok(_) => (Failed, format!("{IN_ITS_PLACE} outlasted its timeout")),
    }
}

fn minimal_environment(bench: &Bench) -> Finding {
    const ALWAYS: [&str; 8] = [
        "PATH", "LANG", "HOME", "TMPDIR", "PWD", "OLDPWD", "SHLVL", "_",
    ];
    let listing = match bench.stand_in("env", None) {
        Ok(listed) if says(&listed, "PATH=") => listed.turns[0].stdout.clone(),
        Ok(listed) => {
            return (
                Unproven,
                format!("`env` {}", runner::describe_exit(&listed.turns[0])),
            );
        }
        Err(fault) => return (Unproven, fault.to_string()),
    };
    let settings = bench.settings;
    let is_meant = |name: &str| {
        let mut listed = settings
            .env
            .keys()
            .chain(&settings.pass_env)
            .chain(&settings.secrets);
        let is_ours = name.starts_with("TRIALRUN_") || name.to_uppercase().ends_with("_PROXY");
        let finds_toolchain = bench
            .sandbox
            .toolchain_variables()
            .any(|variable| variable == name);
        ALWAYS.contains(&name) || is_ours || finds_toolchain || listed.any(|listed| listed == name)
    };
    let inherited = listing.lines().filter_map(|line| line.split_once('='));
    let inherited =
        inherited.filter(|(name, value)| std::env::var(name).is_ok_and(|ours| ours == *value));
    match inherited
        .map(|(name, _)| name)
        .filter(|name| !is_meant(name))
        .collect::<Vec<_>>()
    {
        leaked if leaked.is_empty() => (
            Proven,
            format!("{IN_ITS_PLACE} got no variable that the runner does not list"),
        ),
        leaked => (Failed, format!("it would inherit {}", leaked.join(", "))),
    }
}

fn model_selection(bench: &Bench, seen: &Seen) -> Finding {
    let served = seen
        .all()
        .flat_map(|observation| &observation.turns)
        .find_map(|turn| turn.model.as_ref());
    let plain = |name: &str| {
        name.rsplit('/')
            .next()
            .unwrap_or(name)
            .trim_end_matches("-latest")
            .to_lowercase()
    };
    match (&bench.settings.model, served) {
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
        (Some(asked), Some(served)) if plain(served).contains(&plain(asked)) => (
            Proven,
            format!("{asked} was asked for, and {served} answered"),
        ),
        (Some(asked), Some(served)) => (
            Failed,
            format!("{asked} was asked for, but {served} answered"),
        ),
    }
}

fn arguments(bench: &Bench) -> Finding {
    let is_filled = |argument: &&String| {
        bench.settings.adapter == Adapter::Command && runner::is_template(argument)
    };
    match bench.settings.command.iter().find(is_filled) {
        Some(argument) => (
            Warning,
            format!("`{argument}` puts input in an argument, which other processes can read"),
        ),
        None => (
            Proven,
            "no argument holds input; what the program passes to its own children is not seen"
                .into(),
        ),
    }
}
