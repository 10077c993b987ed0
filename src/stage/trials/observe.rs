//! Gets a trial's answer from the target, turn by turn.

use super::{
    mock_player::MockPlayer, scaffold, skill_use, trial::Trial, turns::send_turns,
    user::SimulatedUser, verify,
};
use crate::{
    format::{
        Adapter, Answer, Exchange, Fault, Observation, Printed, TrialRecord, Usage, Verification,
        result::Mode,
    },
    runner::{AnswersQuestions, PlaysServers, Runner, TrialSetup, prompt::next_turn},
    sandbox::Sandbox,
    stage::check::own_workspace::fixture_folder,
    text::keep_ends,
};

/// A prompt can inline large files, and each trial stores its own.
const MAX_PROMPT_BYTES: usize = 16 << 10;

/// Launches the target, with retries, unless the answer is given. It counts launches and cost in `record`.
pub fn observe(trial: &Trial, record: &mut TrialRecord) -> Result<Observation, Fault> {
    if let Some(given) = &trial.given {
        let mut observation = given.clone()?;
        scaffold::record_given(trial, &mut observation)?;
        verify::on_given_files(trial, &mut observation)?;
        return Ok(observation);
    }
    let runners = trial.context.runners;
    let evaluation = trial.state.evaluation;
    // An answer that nobody can judge would be paid for in vain.
    if let Some(judge) = &evaluation.judge {
        runners.ready(&judge.name)?;
    }
    if let Some(user) = SimulatedUser::of(trial) {
        user.require_ready()?;
    }
    runners.ready(&trial.runner().name)?;
    let sandbox = &scaffold::sandbox(trial)?;
    // An answer that is retried is still the trial's evidence, if no later attempt does better.
    let mut last_answered = None;
    let observed = runners.call(&trial.runner().name, |runner, _| {
        last_answered = None;
        let observation = if evaluation.launches_target() {
            launch(trial, runner, sandbox, record)?
        } else {
            converse(trial, runner, sandbox, None, None, &mut Exchange::default())?
        };
        let scorer = &trial.state.scorer;
        let Some(fault) = scorer
            .unexpected_status(&trial.case, &observation.turns)
            .cloned()
        else {
            return Ok(observation);
        };
        last_answered = Some(observation);
        Err(fault)
    });
    observed.or_else(|fault| last_answered.ok_or(fault))
}

/// Whether the target and its `verify` programs all came to their own end.
pub fn ended_by_itself(observation: &Observation) -> bool {
    let verify_faulted = observation
        .verify
        .values()
        .any(|verification| matches!(verification, Verification::Fault(_)));
    !verify_faulted && !observation.turns.iter().any(Answer::crashed)
}

/// One start of the target, within the budget.
fn launch(
    trial: &Trial,
    runner: &Runner,
    sandbox: &Sandbox,
    record: &mut TrialRecord,
) -> Result<Observation, Fault> {
    let context = trial.context;
    let settings = context.runner_settings(&trial.runner().name);
    context.budget.allow_launch()?;
    record.launches += 1;
    let user = SimulatedUser::of(trial);
    let player = MockPlayer::of(trial);
    let mut exchange = Exchange::default();
    let mut start = || {
        converse(
            trial,
            runner,
            sandbox,
            user.as_ref(),
            player.as_ref(),
            &mut exchange,
        )
    };
    let mut observed = if settings.command.is_empty() {
        start()
    } else {
        context.runners.stagger.start(start)
    };
    if let Err(fault) = &mut observed {
        exchange.printed = fault.printed.take();
    }
    record.exchange = fit_to_store(trial, exchange);
    let usage = match &observed {
        Ok(observation) => observation.usage(),
        Err(fault) => fault.spent(),
    };
    context.budget.charge(usage);
    if observed.as_ref().is_ok_and(ended_by_itself) {
        context.budget.require_cost(settings, usage);
    }
    record.spent = Usage::total([record.spent, usage, player.and_then(MockPlayer::spent)]);
    record.user_spent = Usage::total([record.user_spent, user.and_then(|user| user.spent())]);
    observed
}

/// Redacts before it cuts, since half of a secret would no longer be found.
fn fit_to_store(trial: &Trial, mut exchange: Exchange) -> Exchange {
    let secrets = &trial.context.runners.secrets;
    for (_, prompt) in &mut exchange.prompts {
        *prompt = keep_ends(&secrets.redact(prompt), MAX_PROMPT_BYTES).0;
    }
    if let Some(printed) = &mut exchange.printed {
        for stream in [&mut printed.stdout, &mut printed.stderr] {
            let redacted = secrets.redact(stream);
            let excess = redacted.len().saturating_sub(Printed::STORED_BYTES);
            let mark = if excess > 0 { "…" } else { "" };
            *stream = format!("{mark}{}", &redacted[redacted.ceil_char_boundary(excess)..]);
        }
    }
    exchange
}

/// Sends every turn, collects what the target left, and runs the `verify` programs on that.
fn converse(
    trial: &Trial,
    runner: &Runner,
    sandbox: &Sandbox,
    user: Option<&SimulatedUser>,
    player: Option<&MockPlayer>,
    exchange: &mut Exchange,
) -> Result<Observation, Fault> {
    let setup = TrialSetup {
        suite: trial.suite(),
        tree: &trial.tree,
        contract: trial.state.contract,
        case: &trial.case,
        case_files: &files_to_attach(trial),
        repetition: trial.key.repetition,
        keep_workspace: verify::is_due(trial),
        own_workspace: trial
            .suite()
            .workspace
            .as_ref()
            .map(|_| &*trial.workspace.layer),
        ends_at_load: skill_use::ends_at_load(trial),
        user: user.map(|user| user as &dyn AnswersQuestions),
        player: player.map(|player| player as &dyn PlaysServers),
    };
    let mut conversation = runner.open(sandbox, setup)?;
    let mut observation = Observation::default();
    let inlined = send_turns(trial, user, &mut conversation, &mut observation, exchange)?;
    let workspace = conversation.finish(&mut observation)?;
    skill_use::record(trial, &mut observation)?;
    trial.drop_ruled_out(&mut observation.obstacles);
    if trial.state.evaluation.mode == Mode::Records {
        observation.duration_ms = observation.turns.iter().map(|turn| turn.duration_ms).sum();
    }
    if let Some(opened) = &mut observation.opened {
        complete_opened(trial, opened, &inlined);
    }
    observation.before = trial
        .workspace
        .earlier_texts(observation.files.keys().chain(&observation.deleted));
    if let Some(workspace) = &workspace {
        scaffold::record(trial, sandbox, workspace, &mut observation)?;
        verify::run_all(trial, workspace, &mut observation);
    }
    Ok(observation)
}

/// Names the opened files as the project does, where probes edit them.
fn complete_opened(trial: &Trial, opened: &mut Vec<String>, inlined: &[String]) {
    if let Some(folder) = fixture_folder(trial.suite()) {
        let fixture = trial.tree.files_below(folder);
        let sources: Vec<_> = opened
            .iter()
            .filter_map(|path| fixture.get(path).cloned())
            .collect();
        opened.extend(sources);
    }
    // A file that was inlined in a prompt reached the target as surely as one that it opened.
    opened.extend(inlined.iter().map(|path| trial.tree.real_path(path)));
    opened.sort();
    opened.dedup();
}

/// Only a `chat` model is sent the case's files, so no other trial renders its prompt for this.
fn files_to_attach(trial: &Trial) -> Vec<String> {
    if trial.runner().adapter != Adapter::Chat {
        return Vec::new();
    }
    let mut files = trial.loaded.layer(&trial.case.files);
    if !files.is_empty()
        && let Ok(first) = next_turn(
            trial.state.contract,
            &trial.case,
            &Observation::default(),
            &trial.tree,
        )
    {
        for path in first.inlined {
            files.0.remove(path.trim_start_matches("./"));
        }
    }
    files.0.into_keys().collect()
}
