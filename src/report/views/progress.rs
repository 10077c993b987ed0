//! A run in progress: a bar on a terminal, and a plain line now and then elsewhere.

use std::{
    env,
    io::{self, IsTerminal, Write},
    path::PathBuf,
    sync::Mutex,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};

use super::screen::Verbosity;
use crate::{
    format::result::Mode,
    ledger::{Arm, EvaluationState, Ledger, TrialKey},
    oracle::Outcome,
    run::{Event, forecast},
    text::{count, dollars, duration, inert},
};

const PLAIN_LINE_INTERVAL: Duration = Duration::from_secs(10);
const SPINNER_INTERVAL: Duration = Duration::from_millis(120);

/// Shows a run's events on stderr. The threads that run trials share it.
pub struct Progress {
    /// The project's root, where the files that warnings quote are read from.
    root: PathBuf,
    display: ProgressDisplay,
    counts: Mutex<ProgressCounts>,
}

enum ProgressDisplay {
    Bar(ProgressBar),
    PlainLines,
    /// Only warnings and notes are shown.
    Hidden,
}

impl Progress {
    pub fn new(root: PathBuf, verbosity: Verbosity) -> Self {
        let display = if verbosity == Verbosity::Quiet {
            ProgressDisplay::Hidden
        } else if can_redraw() {
            let style = ProgressStyle::with_template("{spinner} {bar:24} {wide_msg}")
                .expect("a valid template");
            ProgressDisplay::Bar(ProgressBar::new(0).with_style(style))
        } else {
            ProgressDisplay::PlainLines
        };
        Self {
            root,
            display,
            counts: Mutex::new(ProgressCounts::new()),
        }
    }

    /// Counts an event and shows it. The lock is held throughout, so that the lines of two threads cannot mix.
    pub fn observe(&self, event: Event) {
        let mut counts = self.counts.lock().expect("counting does not panic");
        match event {
            Event::Warning(diagnostic) => {
                self.say(&diagnostic.render(&self.root, console::colors_enabled_stderr()));
                return;
            }
            Event::Note(note) => {
                self.say(&format!("note: {}", inert(note)));
                return;
            }
            Event::Planned(ledger) => {
                counts.add_plan(ledger);
                self.show_start(ledger, counts.expected);
            }
            Event::Trial { state, key } => counts.add_trial(state, key),
            Event::Spent(cost) => counts.cost = Some(cost),
        }
        self.show_counts(&mut counts);
    }

    fn show_start(&self, ledger: &Ledger, expected_trials: usize) {
        match &self.display {
            ProgressDisplay::Bar(bar) => bar.enable_steady_tick(SPINNER_INTERVAL),
            ProgressDisplay::PlainLines => {
                // A live trial can take minutes, and a log should not be silent until the first one ends.
                if ledger.evaluations.iter().any(|state| state.evaluation.live) {
                    self.say(&format!(
                        "starting about {}",
                        count(expected_trials, "trial")
                    ));
                }
            }
            ProgressDisplay::Hidden => {}
        }
    }

    fn show_counts(&self, counts: &mut ProgressCounts) {
        match &self.display {
            ProgressDisplay::Bar(bar) => {
                bar.set_length(counts.expected as u64);
                bar.set_position(counts.done as u64);
                bar.set_message(counts.line());
            }
            ProgressDisplay::PlainLines => {
                if counts.last_shown.elapsed() >= PLAIN_LINE_INTERVAL {
                    counts.last_shown = Instant::now();
                    self.say(&counts.line());
                }
            }
            ProgressDisplay::Hidden => {}
        }
    }

    /// Writes a line to stderr, above the bar if there is one.
    pub fn say(&self, line: &str) {
        match &self.display {
            ProgressDisplay::Bar(bar) => bar.suspend(|| write_to_stderr(line)),
            ProgressDisplay::PlainLines | ProgressDisplay::Hidden => write_to_stderr(line),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let ProgressDisplay::Bar(bar) = &self.display {
            bar.finish_and_clear();
        }
    }
}

/// A closed stderr must not end the run, so an error is ignored.
fn write_to_stderr(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}

/// Some CI services give a job a terminal, and still keep every redraw in the log.
fn can_redraw() -> bool {
    let in_ci = env::var("CI").is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"));
    let is_dumb = env::var("TERM").is_ok_and(|value| value == "dumb");
    io::stderr().is_terminal() && !in_ci && !is_dumb
}

/// How far this invocation has come.
struct ProgressCounts {
    started: Instant,
    last_shown: Instant,
    /// An estimate of the trials to be made, which is raised when more than that are done.
    expected: usize,
    done: usize,
    /// Only clean trials count as failed, since those with a planted defect are meant to fail.
    failed: usize,
    faults: usize,
    cost: Option<f64>,
}

impl ProgressCounts {
    fn new() -> Self {
        let now = Instant::now();
        Self {
            started: now,
            last_shown: now,
            expected: 0,
            done: 0,
            failed: 0,
            faults: 0,
            cost: None,
        }
    }

    /// Expects the plan's trials, apart from those that a resumed run already has.
    fn add_plan(&mut self, ledger: &Ledger) {
        for state in &ledger.evaluations {
            let planned = match state.evaluation.mode {
                Mode::Headless => forecast(state).expected,
                Mode::Manual | Mode::Records => {
                    state.own_cases().count() * state.evaluation.suite.repetitions as usize
                }
            };
            self.expected += planned.saturating_sub(state.scores().trials().count());
        }
        self.started = Instant::now();
    }

    fn add_trial(&mut self, state: &EvaluationState, key: TrialKey) {
        match state.scores().get(key).map(|trial| &trial.score.outcome) {
            Some(Outcome::Failed(_)) if key.arm == Arm::Clean => self.failed += 1,
            Some(Outcome::Fault(_)) => self.faults += 1,
            _ => {}
        }
        self.done += 1;
        self.expected = self.expected.max(self.done);
    }

    /// The time left assumes that the remaining trials take as long as the finished ones did.
    fn line(&self) -> String {
        let mut line = format!(
            "{}/{} trials, {} failed, {}",
            self.done,
            self.expected,
            self.failed,
            count(self.faults, "fault")
        );
        if let Some(cost) = self.cost {
            line += &format!(", {}", dollars(cost));
        }
        if self.done > 0 && self.done < self.expected {
            let remaining_per_done = (self.expected - self.done) as f64 / self.done as f64;
            let time_left = self.started.elapsed().mul_f64(remaining_per_done);
            line += &format!(", about {} left", duration(time_left.as_millis() as u64));
        }
        line
    }
}
