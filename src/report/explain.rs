//! `explain`: one gap, with all that it takes to mend it.

use console::Style;

use super::{
    Report,
    gap::{Gap, Kind},
    remarks::{self, WIDTH},
    terminal::{self, Screen},
    transcript::{self, Part},
};
use crate::{
    format::{
        Conformance,
        result::{CaseResult, ProbeResult, ProbeState, SuiteResult, Verdict},
    },
    ledger::{Arm, EvaluationState, Ledger, TrialKey},
    oracle::Outcome,
    text::{brief, count, inert},
};

/// Bytes of a trial that are quoted; for a trial that was asked for by name, many more.
const QUOTED: (usize, usize) = (4_000, 1 << 20);
const LISTED: usize = 5;

/// Narrows the search for a gap.
#[derive(Default)]
pub struct Focus {
    pub suite: Option<String>,
    pub runner: Option<String>,
    pub case: Option<String>,
    pub probe: Option<String>,
}

/// `None` if the run has nothing that `focus` names.
pub fn explain(report: &Report, ledger: &Ledger, focus: &Focus, colour: bool) -> Option<String> {
    let named = |wanted: &Option<String>, name: &String| {
        wanted.as_ref().is_none_or(|wanted| wanted == name)
    };
    let mut suites: Vec<_> = report.result.suites.iter().enumerate().collect();
    suites.retain(|(_, suite)| {
        named(&focus.suite, &suite.id) && named(&focus.runner, &suite.runner.name)
    });
    suites.sort_by_key(|(_, suite)| std::cmp::Reverse(suite.verdict));
    let quoted = if focus.case.is_some() {
        QUOTED.1
    } else {
        QUOTED.0
    };
    let mut page = Page {
        report,
        ledger,
        screen: Screen::new(colour),
        quoted,
    };
    if let Some(id) = &focus.case {
        let cases = suites.iter().filter_map(|(index, suite)| {
            Some((
                *index,
                *suite,
                suite.cases.iter().find(|case| case.id == *id)?,
            ))
        });
        let (index, suite, case) =
            cases.min_by_key(|(_, suite, case)| case.passed == suite.repetitions)?;
        if case.passed == suite.repetitions {
            page.sound(suite, format!("case `{id}` passed every trial"));
            page.case(&ledger.evaluations[index], case);
        } else {
            page.gap(&report.case_gap(index, case));
        }
    } else if let Some(id) = &focus.probe {
        let probes = suites.iter().filter_map(|(index, suite)| {
            Some((
                *index,
                *suite,
                suite.probes.iter().find(|probe| probe.id == *id)?,
            ))
        });
        let (index, suite, probe) =
            probes.min_by_key(|(.., probe)| probe.state == ProbeState::Caught)?;
        if probe.state == ProbeState::Caught {
            page.sound(suite, format!("probe `{id}` was caught"));
            page.probe(&ledger.evaluations[index], probe);
        } else {
            page.gap(&report.probe_gap(index, probe));
        }
    } else {
        let narrowed = focus.suite.is_some() || focus.runner.is_some();
        if narrowed && suites.is_empty() {
            return None;
        }
        let deciding = report.gap().filter(|_| !narrowed);
        match deciding.or_else(|| {
            suites
                .iter()
                .find_map(|(index, _)| report.suite_gap(*index))
        }) {
            Some(gap) => page.gap(&gap),
            None => page.screen.line(format!(
                "run {} has no gap to explain: no trial failed, and no planted defect was missed",
                inert(report.result.run.as_deref().unwrap_or_default())
            )),
        }
    }
    let owed = terminal::owed(report, colour);
    Some(page.screen.text + if owed.is_empty() { "" } else { "\n" } + &owed)
}

struct Page<'a> {
    report: &'a Report<'a>,
    ledger: &'a Ledger<'a>,
    screen: Screen,
    quoted: usize,
}

impl<'a> Page<'a> {
    fn field(&mut self, label: &str, text: &str) {
        let label = self.screen.paint(Style::new().dim(), format!("{label:12}"));
        self.screen
            .line(format!("{label} {}", brief(text, 4 * WIDTH)));
    }

    fn sound(&mut self, suite: &SuiteResult, finding: String) {
        self.screen.line(format!(
            "{}: {}\n",
            self.screen.paint(terminal::style(Verdict::Pass), "no gap"),
            inert(&finding)
        ));
        self.field("suite", &format!("{} on {}", suite.id, suite.runner.name));
    }

    fn gap(&mut self, gap: &Gap) {
        let like = match gap.kind {
            Kind::Target => Verdict::Fail,
            Kind::Evaluation => Verdict::Weak,
            Kind::Environment => Verdict::Inconclusive,
        };
        let advice = self.screen.paint(terminal::style(like), gap.advice());
        self.screen
            .line(format!("{advice}: {}\n", brief(&gap.finding, 4 * WIDTH)));
        self.field("run", self.report.result.run.as_deref().unwrap_or_default());
        if let Some(index) = gap.suite {
            let (suite, state) = (
                &self.report.result.suites[index],
                &self.ledger.evaluations[index],
            );
            self.field(
                "suite",
                &format!(
                    "{} on {}: {} ({})",
                    suite.id, suite.runner.name, suite.verdict, state.contract.place.file
                ),
            );
            if let Some(reason) = suite
                .reasons
                .first()
                .filter(|reason| !reason.message.contains(&gap.finding))
            {
                self.field("because", &reason.message);
            }
            match (gap.case, gap.probe) {
                (Some(case), _) => self.case(state, case),
                (_, Some(probe)) => self.probe(state, probe),
                _ => self.suite(state, suite),
            }
        }
        self.screen.line("");
        self.field("repair", &gap.repair);
        self.field("rerun", &gap.rerun);
    }

    fn requirements(&mut self, state: &EvaluationState, covers: &[String]) {
        for (id, statement) in covers
            .iter()
            .filter_map(|id| state.contract.requirements.get_key_value(id))
        {
            self.field("requirement", &format!("{id}: {statement}"));
        }
    }

    /// Where no one case or probe is to blame.
    fn suite(&mut self, state: &'a EvaluationState<'a>, suite: &SuiteResult) {
        for place in suite
            .calibration
            .iter()
            .flat_map(|found| &found.disagreements)
            .take(LISTED)
        {
            self.field("disagrees", &format!("with the example at {place}"));
        }
        if suite.target == Conformance::DoesNotMeet {
            remarks::gated_measures(suite).for_each(|measure| self.field("measure", &measure));
            let key = state.scores().trials().find_map(|(key, entry)| {
                let wrong =
                    key.arm == Arm::Clean && state.scorer.goes_wrong(&entry.score) == Some(true);
                (wrong && self.report.is_open(state, key)).then_some(key)
            });
            if let Some(key) = key {
                self.field(
                    "for instance",
                    &format!(
                        "case {} ({})",
                        state.case(key.case).id,
                        state.case(key.case).place
                    ),
                );
                self.trial(state, key);
            }
        }
    }

    fn case(&mut self, state: &'a EvaluationState<'a>, case: &CaseResult) {
        let Some(index) = state.find_case(&case.id) else {
            return;
        };
        let telling =
            |key: &TrialKey| match state.scores().get(*key).map(|entry| &entry.score.outcome) {
                Some(Outcome::Failed(_)) => 0,
                Some(Outcome::Fault(_)) => 1,
                Some(Outcome::Passed) => 2,
                None => 3,
            };
        match state
            .repetitions(Arm::Clean, index)
            .min_by_key(telling)
            .filter(|key| self.report.is_open(state, *key))
        {
            None => self.field(
                "case",
                &format!("{} is held out; --reveal opens it", case.id),
            ),
            Some(key) => {
                self.field(
                    "case",
                    &format!("{} ({})", case.id, state.case(index).place),
                );
                self.requirements(state, &state.case(index).covers);
                self.trial(state, key);
            }
        }
    }

    fn probe(&mut self, state: &'a EvaluationState<'a>, probe: &ProbeResult) {
        let Some((index, place)) = state.find_probe(&probe.id).zip(probe.detail.place.as_ref())
        else {
            return self.field(
                "probe",
                &format!("{} is held out; --reveal opens it", probe.id),
            );
        };
        let declared = state.probe(index);
        self.field(
            "probe",
            &format!("{} [{}] ({place})", probe.id, probe.class),
        );
        self.requirements(state, &declared.covers);
        self.field("tried on", &count(probe.detail.tried.len(), "case"));
        self.quote(&transcript::planted(&declared.kind, probe.detail.line));
        if let Some(answers) = &probe.detail.answers {
            let title = format!("{}, clean (-) and with the defect (+)", answers.part);
            self.quote(&transcript::contrast(
                title,
                &answers.clean,
                &answers.edited,
            ));
        }
        if let Some(case) = probe
            .detail
            .witness
            .as_deref()
            .and_then(|id| state.find_case(id))
        {
            self.screen.line("");
            self.field(
                "witness",
                &format!("{} ({})", state.case(case).id, state.case(case).place),
            );
            self.trial(
                state,
                TrialKey {
                    arm: Arm::Edited(index),
                    case,
                    repetition: 1,
                },
            );
        }
    }

    fn trial(&mut self, state: &'a EvaluationState<'a>, key: TrialKey) {
        let Some(trial) = self
            .ledger
            .detail(state, key)
            .filter(|_| self.report.is_open(state, key))
        else {
            return;
        };
        let failed: Vec<_> = trial
            .checks
            .iter()
            .filter(|check| check.gate && !check.passed)
            .collect();
        let checks = match &trial.outcome {
            Outcome::Passed => trial.checks.iter().collect(),
            Outcome::Failed(check) if failed.is_empty() => vec![&**check],
            Outcome::Failed(_) => failed,
            Outcome::Fault(fault) => {
                self.field("fault", &fault.to_string());
                Vec::new()
            }
        };
        for check in checks.iter().take(LISTED) {
            self.field(
                if check.passed {
                    "oracle held"
                } else {
                    "oracle"
                },
                &format!("{} ({})", remarks::wanted(check), check.place),
            );
            self.field("saw", &check.saw);
        }
        if checks.len() > LISTED {
            self.field(
                "",
                &format!("and {}", count(checks.len() - LISTED, "more oracle")),
            );
        }
        transcript::parts(&trial, self.quoted)
            .iter()
            .for_each(|part| self.quote(part));
    }

    /// The margin keeps a target's line from passing for one of ours, or for a CI command.
    fn quote(&mut self, part: &Part) {
        self.screen.line(format!(
            "\n  {}",
            self.screen.paint(Style::new().bold(), inert(&part.title))
        ));
        let margin = self.screen.paint(Style::new().dim(), "│");
        for line in part
            .text
            .lines()
            .chain(part.text.is_empty().then_some("(empty)"))
        {
            let (style, line) = match line
                .split_at_checked(1)
                .filter(|_| part.kind == transcript::Kind::Diff)
            {
                Some(("+", rest)) => (Style::new().green(), format!("+ {rest}")),
                Some(("-", rest)) => (Style::new().red(), format!("- {rest}")),
                Some((" ", rest)) => (Style::new(), format!("  {rest}")),
                Some(_) => (Style::new().dim(), line.into()),
                None => (Style::new(), line.into()),
            };
            self.screen.line(format!(
                "  {margin} {}",
                self.screen.paint(style, inert(&line.replace('\t', "    ")))
            ));
        }
    }
}
