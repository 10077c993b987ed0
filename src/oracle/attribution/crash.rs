//! Whether a turn crashed, whether its environment caused that, and whether its case expected it.

use super::stderr::{PrintedCause, final_message, find_cause, without_causes};
use crate::{
    format::{Answer, Basis, DenialKind, Fault, FaultClass, Oracle},
    oracle::{
        conditions::{EXIT_VARIABLES, reads_any, surely_applies},
        evaluate::evaluate_at_step,
        obstacles::{Cause, Ending, is_refusal},
        quote::{output_suffix, quote_text},
        view::TrialView,
    },
};

/// What any uncaught error exits with. An oracle that holds for this code expects no cause in particular.
const GENERIC_EXIT_CODE: i32 = 1;

/// Says how a turn went wrong, if it did.
pub fn describe_crash(turn: &Answer) -> Option<String> {
    let how = match (turn.exit, turn.signal) {
        (Some(0), _) if turn.status() != "failed" => return None,
        (Some(0), _) => "status \"failed\"".into(),
        (Some(code), _) => format!("exit {code}"),
        (None, Some(signal)) => format!("killed by signal {signal}"),
        (None, None) => "no exit code".into(),
    };
    Some(how + &output_suffix(&turn.stderr, &turn.stdout))
}

/// Whether a gating oracle checks how this turn ended.
pub fn expects_exit(view: &TrialView, turn: usize) -> bool {
    gating_readers(view, turn, &EXIT_VARIABLES).next().is_some()
}

/// The fault behind a crashed turn, unless the case expected it.
///
/// A case expected the cause if one of its oracles holds because of it. To find out, the trial is
/// evaluated again as if the cause had left no trace: first without its lines in stderr, then with
/// the generic exit code.
pub fn environment_fault(view: &TrialView, turn: usize) -> Option<Fault> {
    let answer = &view.observation.turns[turn];
    if !answer.crashed() {
        return None;
    }
    let cause = seen_cause(view, turn).or_else(|| printed_cause(view, answer))?;

    let needs_the_lines = change_breaks_an_oracle(view, turn, "stderr", |answer| {
        answer.stderr = without_causes(&answer.stderr, cause.line);
    });
    if needs_the_lines {
        return None;
    }
    let needs_the_code = change_breaks_an_oracle(view, turn, "exit", |answer| {
        answer.exit = Some(GENERIC_EXIT_CODE);
    });
    if needs_the_code {
        return None;
    }
    Some(cause.fault)
}

/// The fault behind a trial that failed with an empty answer, as a pipeline does whose first command lacks a file.
pub fn excuse_for_silence(view: &TrialView) -> Option<Fault> {
    let answer = view.observation.last()?;
    if answer.crashed() || !answer.only_complained() || !view.observation.files.is_empty() {
        return None;
    }
    let ending = Ending {
        exit: answer.exit,
        signal: answer.signal,
        lines: final_message(&answer.stderr),
    };
    let mut obstacles = view.observation.obstacles.iter();
    obstacles
        .find_map(|obstacle| ending.explained_by(obstacle))
        .map(|cause| cause.fault)
}

/// The first of the trial's obstacles that explains the crash.
fn seen_cause<'v>(view: &'v TrialView, turn: usize) -> Option<Cause<'v>> {
    let answer = &view.observation.turns[turn];
    // Many a script prints its errors as it does everything else.
    let errors = if answer.stderr.trim().is_empty() {
        &answer.stdout
    } else {
        &answer.stderr
    };
    let ending = Ending {
        exit: answer.exit,
        signal: answer.signal,
        lines: final_message(errors),
    };
    for obstacle in &view.observation.obstacles {
        let Some(cause) = ending.explained_by(obstacle) else {
            continue;
        };
        // A case may well test that confinement stops the target.
        if !(is_refusal(obstacle) && ends_as_expected(view, turn)) {
            return Some(cause);
        }
    }
    None
}

fn ends_as_expected(view: &TrialView, turn: usize) -> bool {
    let mut readers = gating_readers(view, turn, &EXIT_VARIABLES);
    expects_exit(view, turn)
        && readers.all(|(step, oracle)| evaluate_at_step(view, step, oracle).held())
}

/// The cause that stderr names. It is a guess, unless it is about the network and a host was seen to be refused.
fn printed_cause<'v>(view: &TrialView, answer: &'v Answer) -> Option<Cause<'v>> {
    let case_input = view.case.input.value();
    let mut inputs = vec![&case_input];
    inputs.extend(&answer.input);
    let PrintedCause { class, line } = find_cause(&answer.stderr, &inputs)?;
    let message = format!(
        "the target crashed, and its stderr says {}",
        quote_text(line)
    );
    let mut denied = view.observation.denied.iter();
    let fault = match denied.find(|denial| denial.kind == DenialKind::Host) {
        Some(denial) if class == FaultClass::Transport => {
            Fault::new(class, format!("{message}; {denial}"))
        }
        _ => Fault::new(class, message).with_basis(Basis::Guessed),
    };
    Some(Cause { fault, line })
}

/// Whether a gating oracle that reads `variable` holds, and would fail after this change to the turn.
fn change_breaks_an_oracle(
    view: &TrialView,
    turn: usize,
    variable: &str,
    change: impl FnOnce(&mut Answer),
) -> bool {
    let variables = [variable];
    let holding: Vec<_> = gating_readers(view, turn, &variables)
        .filter(|&(step, oracle)| evaluate_at_step(view, step, oracle).held())
        .collect();
    if holding.is_empty() {
        return false;
    }
    let mut changed = view.observation.clone();
    change(&mut changed.turns[turn]);
    let changed_view = TrialView::new(view.contract, view.case, &changed);
    holding
        .into_iter()
        .any(|(step, oracle)| evaluate_at_step(&changed_view, step, oracle).broken())
}

/// The gating oracles that read one of these variables of a turn, each with its step. A case's own
/// oracles see the last turn, and one that reads `steps` may see any.
fn gating_readers<'v>(
    view: &'v TrialView,
    turn: usize,
    variables: &'v [&str],
) -> impl Iterator<Item = (Option<usize>, &'v Oracle)> {
    let last_turn = view.observation.turns.len() - 1;
    let oracles = view.contract.oracles_for(view.case);
    oracles.filter(move |&(step, oracle)| {
        let sees_turn =
            step.unwrap_or(last_turn) == turn || oracle.variables().any(|name| name == "steps");
        oracle.gate
            && sees_turn
            && reads_any(oracle, variables)
            && surely_applies(oracle, view.case)
    })
}
