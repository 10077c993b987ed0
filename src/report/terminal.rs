//! The summary: in a few lines, what passed, what did not, and what to do next.

use console::Style;

use super::{
    Origin, Report,
    gap::Kind,
    mutation,
    remarks::{self, WIDTH},
};
use crate::{
    format::{
        Conformance, Purpose,
        result::{Skipped, SuiteResult, Verdict},
    },
    text::{brief, count, inert, word},
};

/// Suites that get a line; the rest are counted.
const LISTED: usize = 20;
/// Suites that get their details too.
const DETAILED: usize = 5;
const INDENT: &str = "    ";
/// The longest name that the others are padded to.
const PADDED: usize = 32;

/// Lines for a terminal, in colour or not.
pub(super) struct Screen {
    pub text: String,
    pub colour: bool,
}

impl Screen {
    pub fn new(colour: bool) -> Self {
        Self {
            text: String::new(),
            colour,
        }
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text
            .extend([line.as_ref().trim_end_matches(' '), "\n"]);
    }

    pub fn paint(&self, style: Style, text: impl std::fmt::Display) -> String {
        style.force_styling(self.colour).apply_to(text).to_string()
    }

    fn block(&mut self, label: String, (heading, details): (String, Vec<String>), detailed: bool) {
        self.line(format!("{label} {heading}"));
        details
            .iter()
            .filter(|_| detailed)
            .for_each(|line| self.line(format!("{INDENT}{line}")));
    }
}

pub(super) fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => Style::new().green(),
        Verdict::Unscored => Style::new(),
        Verdict::Waived | Verdict::Concerns | Verdict::Inconclusive | Verdict::Interrupted => {
            Style::new().yellow()
        }
        Verdict::Weak => Style::new().magenta(),
        Verdict::Fail | Verdict::Invalid | Verdict::Defective => Style::new().red(),
    }
    .bold()
}

pub fn summary(report: &Report, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    suites(report, &mut screen);
    skipped(&report.result.skipped, &mut screen);
    deferrals(report, &mut screen, report.result.deferred.len() <= LISTED);
    if !screen.text.is_empty() {
        screen.line("");
    }
    if report.result.run.is_some() && !report.result.suites.is_empty() {
        answers(report, &mut screen);
    }
    verdict(report, &mut screen);
    next_step(report, &mut screen);
    screen.text
}

/// For `--quiet`: the verdict, and the work that is owed.
pub fn terse(report: &Report, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    deferrals(report, &mut screen, false);
    verdict(report, &mut screen);
    screen.text
}

/// The deferrals alone, for a summary that is made elsewhere.
pub fn owed(report: &Report, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    deferrals(report, &mut screen, false);
    screen.text
}

fn suites(report: &Report, screen: &mut Screen) {
    let all = report.by_gravity();
    let notable = all
        .iter()
        .take_while(|suite| report.is_notable(suite))
        .count();
    let (listed, rest) = all.split_at(if all.len() <= LISTED {
        all.len()
    } else {
        notable.min(LISTED)
    });
    let widest = |width: &dyn Fn(&SuiteResult) -> usize| {
        listed.iter().map(|suite| width(suite)).max().unwrap_or(0)
    };
    let names =
        widest(&|suite| console::measure_text_width(&inert(&report.name(suite)))).min(PADDED);
    let words = all
        .iter()
        .map(|suite| report.word(suite.verdict).len())
        .max()
        .unwrap_or(0)
        .max(8);
    let label = |screen: &Screen, verdict| {
        screen.paint(style(verdict), format!("{:words$}", report.word(verdict)))
    };
    for (rank, suite) in listed.iter().enumerate() {
        let name = inert(&report.name(suite));
        let name = console::pad_str(&name, names, console::Alignment::Left, None);
        screen.line(format!(
            "{} {name}  {}",
            label(screen, suite.verdict),
            report.counts(suite)
        ));
        let remarks = report.remarks(suite, suite.mutation.is_empty());
        for line in remarks
            .iter()
            .take(if rank < DETAILED { usize::MAX } else { 1 })
        {
            screen.line(format!("{INDENT}{line}"));
        }
        screen.text += &mutation::annotated(suite, screen.colour);
        // Hints would only bury what a red run has to say.
        for hint in suite
            .hints
            .iter()
            .filter(|_| report.result.exit == 0 && rank < DETAILED)
        {
            let hint = screen.paint(
                Style::new().dim(),
                format!("hint {}: {}", hint.code, brief(&hint.message, WIDTH)),
            );
            screen.line(format!("{INDENT}{hint}"));
        }
    }
    for alike in rest.chunk_by(|a, b| a.verdict == b.verdict) {
        let noun = if listed.is_empty() {
            "suite"
        } else {
            "more suite"
        };
        screen.line(format!(
            "{} {}",
            label(screen, alike[0].verdict),
            count(alike.len(), noun)
        ));
    }
}

fn skipped(all: &[Skipped], screen: &mut Screen) {
    let mut all: Vec<_> = all.iter().collect();
    all.sort_by_key(|skipped| {
        std::cmp::Reverse(
            skipped
                .replay
                .as_ref()
                .map(|replay| (replay.verdict, replay.stale.len())),
        )
    });
    let label = screen.paint(Style::new().dim(), "skipped ");
    all.iter()
        .take(LISTED)
        .for_each(|skipped| screen.block(label.clone(), remarks::skipped(skipped), true));
    if all.len() > LISTED {
        screen.line(format!(
            "{label} {}",
            count(all.len() - LISTED, "more suite")
        ));
    }
}

fn deferrals(report: &Report, screen: &mut Screen, detailed: bool) {
    for deferral in &report.result.deferred {
        screen.block(
            screen.paint(Style::new().yellow(), "deferred"),
            remarks::deferral(deferral),
            detailed,
        );
    }
}

fn answers(report: &Report, screen: &mut Screen) {
    for answer in report.answers() {
        let like = match answer.standing {
            Conformance::Meets => Verdict::Pass,
            Conformance::DoesNotMeet => Verdict::Fail,
            Conformance::Unmeasured => Verdict::Inconclusive,
        };
        screen.line(format!(
            "{:32} {}: {}",
            answer.question,
            screen.paint(style(like), answer.word),
            answer.basis
        ));
    }
}

fn verdict(report: &Report, screen: &mut Screen) {
    let result = report.result;
    let word = screen.paint(style(result.verdict), report.word(result.verdict));
    screen.line(format!(
        "{word} (exit {}): {}",
        result.exit,
        report.facts().join(", ")
    ));
}

fn next_step(report: &Report, screen: &mut Screen) {
    let (result, next) = (report.result, screen.paint(Style::new().bold(), "next:"));
    if let Some(step) = (result.purpose == Purpose::Mutation)
        .then(|| mutation::next_step(result))
        .flatten()
    {
        return screen.line(format!("{next} {step}"));
    }
    let Some(gap) = report.gap() else {
        if result.shard.is_some() {
            screen.line(format!(
                "{next} join every shard's run folder with `trialrun merge`"
            ));
        }
        return;
    };
    if result.verdict == Verdict::Interrupted {
        return screen.line(format!(
            "{next} finished trials are kept; go on with `{}`",
            gap.rerun
        ));
    }
    let blameless = if gap.kind == Kind::Environment {
        "; the target is not at fault"
    } else {
        ""
    };
    screen.line(format!(
        "{next} {}{blameless}",
        screen.paint(Style::new().bold(), gap.advice())
    ));
    screen.line(format!("  repair    {}", brief(&gap.repair, WIDTH)));
    let run = match report.origin {
        Origin::Newest => result.run.as_ref().map(|_| String::new()),
        Origin::Named(run) => Some(format!(" {}", word(run))),
        Origin::Rescored => None,
    };
    run.iter().for_each(|run| {
        screen.line(format!(
            "  evidence  trialrun explain{run}{}",
            report.locating
        ))
    });
    screen.line(format!("  rerun     {}", gap.rerun));
}
