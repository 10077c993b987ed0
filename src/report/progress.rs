//! A run in progress: a bar on a terminal, and a plain line now and then elsewhere.

use std::{
    io::{IsTerminal, Write},
    path::PathBuf,
    sync::Mutex,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};

use crate::{format::result::Mode, ledger::Arm, oracle::Outcome, run::Event, text};

const PLAIN_EVERY: Duration = Duration::from_secs(10);

pub struct Progress {
    root: PathBuf,
    quiet: bool,
    bar: Option<ProgressBar>,
    tally: Mutex<Tally>,
}

struct Tally {
    began: Instant,
    shown: Instant,
    expected: usize,
    done: usize,
    failed: usize,
    faults: usize,
    cost: Option<f64>,
}

impl Progress {
    pub fn new(root: PathBuf, quiet: bool) -> Self {
        let bar = (!quiet && is_watched()).then(|| {
            let style = ProgressStyle::with_template("{spinner} {bar:24} {wide_msg}")
                .expect("a valid template");
            ProgressBar::new(0).with_style(style)
        });
        let now = Instant::now();
        let tally = Tally {
            began: now,
            shown: now,
            expected: 0,
            done: 0,
            failed: 0,
            faults: 0,
            cost: None,
        };
        Self {
            root,
            quiet,
            bar,
            tally: Mutex::new(tally),
        }
    }

    pub fn observe(&self, event: Event) {
        let mut tally = self.tally.lock().expect("counting does not panic");
        match event {
            Event::Warning(defect) => {
                return self.say(&defect.render(&self.root, console::colors_enabled_stderr()));
            }
            Event::Note(note) => return self.say(&format!("note: {}", text::inert(note))),
            Event::Planned(ledger) => {
                for state in &ledger.evaluations {
                    let expected = match state.evaluation.mode {
                        Mode::Headless => crate::run::forecast(state).expected,
                        _ => {
                            state.own_cases().count() * state.evaluation.suite.repetitions as usize
                        }
                    };
                    tally.expected += expected.saturating_sub(state.scores().trials().count());
                }
                tally.began = Instant::now();
                // A live trial can take minutes, and a log should not be silent until the first one ends.
                if self.bar.is_none()
                    && !self.quiet
                    && ledger.evaluations.iter().any(|state| state.evaluation.live)
                {
                    self.say(&format!(
                        "starting about {}",
                        text::count(tally.expected, "trial")
                    ));
                }
                self.bar
                    .iter()
                    .for_each(|bar| bar.enable_steady_tick(Duration::from_millis(120)));
            }
            Event::Trial { state, key, .. } => {
                match state.scores().get(key).map(|entry| &entry.score.outcome) {
                    Some(Outcome::Failed(_)) if key.arm == Arm::Clean => tally.failed += 1,
                    Some(Outcome::Fault(_)) => tally.faults += 1,
                    _ => {}
                }
                tally.done += 1;
                tally.expected = tally.expected.max(tally.done);
            }
            Event::Spent(cost) => tally.cost = Some(cost),
        }
        if let Some(bar) = &self.bar {
            bar.set_length(tally.expected as u64);
            bar.set_position(tally.done as u64);
            bar.set_message(tally.line());
        } else if !self.quiet && tally.shown.elapsed() >= PLAIN_EVERY {
            tally.shown = Instant::now();
            self.say(&tally.line());
        }
    }

    pub fn say(&self, line: &str) {
        let write = || _ = writeln!(std::io::stderr(), "{line}");
        self.bar
            .as_ref()
            .map_or_else(write, |bar| bar.suspend(write));
    }
}

/// Some CI services give a job a terminal, and still keep every redraw in the log.
fn is_watched() -> bool {
    let is_set = |name, to: fn(&str) -> bool| std::env::var(name).is_ok_and(|value| to(&value));
    std::io::stderr().is_terminal()
        && !is_set("CI", |value| !matches!(value, "" | "0" | "false"))
        && !is_set("TERM", |value| value == "dumb")
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

impl Tally {
    fn line(&self) -> String {
        let mut line = format!(
            "{}/{} trials, {} failed, {}",
            self.done,
            self.expected,
            self.failed,
            text::count(self.faults, "fault")
        );
        line.extend(self.cost.map(|cost| format!(", {}", text::dollars(cost))));
        if self.done > 0 && self.done < self.expected {
            let left = self
                .began
                .elapsed()
                .mul_f64((self.expected - self.done) as f64 / self.done as f64);
            line += &format!(", about {} left", text::duration(left.as_millis() as u64));
        }
        line
    }
}
