//! Lays out an explanation: labelled fields, and the trial's transcript quoted behind a margin.

use console::Style;

use crate::{
    format::{
        CaseIndex, Check, Conformance, EvaluationIndex,
        result::{CaseResult, ProbeResult, SuiteResult, Verdict},
    },
    ledger::{Arm, EvaluationState, Ledger, TrialDetail, TrialKey},
    oracle::Outcome,
    report::{
        analysis::{
            gap::{Culprit, Gap},
            remarks::{self, QUOTE_WIDTH},
            suites,
            transcript::{self, SectionKind, TranscriptSection},
        },
        input::Report,
        views::screen::{Colour, TerminalText, verdict_style},
    },
    stage::trials::Sample,
    text::{brief, count, inert},
};

/// How many oracles of a trial, and how many disagreements of a judge, are listed.
const MAX_LISTED: usize = 5;
/// How many characters of a field are shown.
const FIELD_WIDTH: usize = 4 * QUOTE_WIDTH;

/// Builds the text of one explanation. All that it quotes is made inert.
pub struct ExplanationWriter<'a> {
    report: &'a Report<'a>,
    ledger: &'a Ledger<'a>,
    out: TerminalText,
    /// About how many bytes of a trial's transcript are quoted.
    quoted_bytes: usize,
}

impl<'a> ExplanationWriter<'a> {
    pub fn new(
        report: &'a Report<'a>,
        ledger: &'a Ledger<'a>,
        colour: Colour,
        quoted_bytes: usize,
    ) -> Self {
        Self {
            report,
            ledger,
            out: TerminalText::new(colour),
            quoted_bytes,
        }
    }

    pub fn finish(self) -> String {
        self.out.finish()
    }

    pub fn write_no_gap(&mut self) {
        self.out.line(format!(
            "run {} has no gap to explain: no trial failed, and no planted defect was missed",
            inert(self.run_id())
        ));
    }

    pub fn write_passing_case(&mut self, index: EvaluationIndex, case: &CaseResult) {
        self.write_passing_heading(index, &format!("case `{}` passed every trial", case.id));
        self.write_case(self.ledger.evaluation(index), case);
    }

    pub fn write_caught_probe(&mut self, index: EvaluationIndex, probe: &ProbeResult) {
        self.write_passing_heading(index, &format!("probe `{}` was caught", probe.id));
        self.write_probe(self.ledger.evaluation(index), probe);
    }

    fn write_passing_heading(&mut self, index: EvaluationIndex, finding: &str) {
        let label = self.out.paint(verdict_style(Verdict::Pass), "no gap");
        self.out.line(format!("{label}: {}\n", inert(finding)));
        self.field("suite", &suites::name_with_runner(self.report.suite(index)));
    }

    /// Writes the finding, its evidence, and then the repair and the command that reruns it.
    pub fn write_gap(&mut self, gap: &Gap) {
        let style = verdict_style(match gap.culprit {
            Culprit::Target => Verdict::Fail,
            Culprit::Evaluation => Verdict::Weak,
            Culprit::Environment | Culprit::Unknown => Verdict::Inconclusive,
        });
        let advice = self.out.paint(style, gap.advice());
        self.out
            .line(format!("{advice}: {}\n", brief(&gap.finding, FIELD_WIDTH)));
        self.field("run", self.run_id());
        if let Some(index) = gap.suite {
            self.write_evidence(index, gap);
        }
        self.out.line("");
        self.field("repair", &gap.repair);
        self.field("rerun", &gap.rerun);
    }

    fn run_id(&self) -> &'a str {
        self.report.result.run.as_deref().unwrap_or_default()
    }

    fn write_evidence(&mut self, index: EvaluationIndex, gap: &Gap) {
        let suite = self.report.suite(index);
        let state = self.ledger.evaluation(index);
        let name = suites::name_with_runner(suite);
        let contract = &state.contract.place.file;
        self.field("suite", &format!("{name}: {} ({contract})", suite.verdict));
        // The deciding reason is left out where it would only repeat the heading.
        if let Some(reason) = suite.reasons.first()
            && !reason.message.contains(&gap.finding)
        {
            self.field("because", &reason.message);
        }
        if let Some(case) = gap.case {
            self.write_case(state, case);
        } else if let Some(probe) = gap.probe {
            self.write_probe(state, probe);
        } else {
            self.write_whole_suite(state, suite);
        }
    }

    /// Shows what evidence there is where no one case or probe is to blame.
    fn write_whole_suite(&mut self, state: &'a EvaluationState<'a>, suite: &SuiteResult) {
        if let Some(calibration) = &suite.calibration {
            for place in calibration.disagreements.iter().take(MAX_LISTED) {
                self.field("disagrees", &format!("with the example at {place}"));
            }
        }
        if suite.target != Conformance::DoesNotMeet {
            return;
        }
        for measure in suites::gated_measures(suite) {
            self.field("measure", &measure);
        }
        if let Some(key) = self.first_wrong_trial(state) {
            self.field(
                "for instance",
                &format!("case {}", case_with_place(state, key.case)),
            );
            self.write_trial(state, key);
        }
    }

    /// The first clean trial that went wrong and may be shown.
    fn first_wrong_trial(&self, state: &EvaluationState) -> Option<TrialKey> {
        let scores = state.scores();
        let (key, _) = scores.trials().find(|(key, trial)| {
            key.arm == Arm::Clean
                && state.scorer.goes_wrong(&trial.score) == Some(true)
                && self.report.may_show(state, *key)
        })?;
        Some(key)
    }

    fn write_case(&mut self, state: &'a EvaluationState<'a>, case: &CaseResult) {
        let Some(index) = state.find_case(&case.id) else {
            return;
        };
        match worst_repetition(state, index) {
            Some(key) if self.report.may_show(state, key) => {
                self.field("case", &case_with_place(state, index));
                self.write_requirements(state, &state.case(index).covers);
                self.write_trial(state, key);
            }
            _ => self.write_held_out("case", &case.id),
        }
    }

    /// Shows the defect, how it changed the answer, and the trial of its witness with the defect planted.
    fn write_probe(&mut self, state: &'a EvaluationState<'a>, probe: &ProbeResult) {
        let detail = &probe.detail;
        // A concealed probe has no place.
        let Some((index, place)) = state.find_probe(&probe.id).zip(detail.place.as_ref()) else {
            self.write_held_out("probe", &probe.id);
            return;
        };
        let declared = state.probe(index);
        self.field(
            "probe",
            &format!("{} [{}] ({place})", probe.id, probe.class),
        );
        self.write_requirements(state, &declared.covers);
        self.field("tried on", &count(detail.tried.len(), "case"));
        self.quote(&transcript::planted_defect(&declared.kind, detail.line));
        if let Some(answers) = &detail.answers {
            self.quote(&transcript::changed_answer(answers));
        }
        if let Some(id) = &detail.witness
            && let Some(witness) = state.find_case(id)
        {
            self.out.line("");
            self.field("witness", &case_with_place(state, witness));
            self.write_trial(state, TrialKey::first(Arm::Edited(index), witness));
        }
    }

    fn write_held_out(&mut self, label: &str, id: &str) {
        self.field(label, &format!("{id} is held out; --reveal opens it"));
    }

    /// Quotes the requirements that a case or a probe covers.
    fn write_requirements(&mut self, state: &EvaluationState, ids: &[String]) {
        for id in ids {
            if let Some(statement) = state.contract.requirements.get(id) {
                self.field("requirement", &format!("{id}: {statement}"));
            }
        }
    }

    /// Shows the checks that decided a trial, and then its transcript. A held-out trial shows nothing.
    fn write_trial(&mut self, state: &'a EvaluationState<'a>, key: TrialKey) {
        let Some(trial) = self.report.visible_trial(self.ledger, state, key) else {
            return;
        };
        if let Outcome::Fault(fault) = &trial.outcome {
            self.field("fault", &fault.to_string());
        }
        let checks = deciding_checks(&trial);
        for check in checks.iter().take(MAX_LISTED) {
            let label = if check.passed {
                "oracle held"
            } else {
                "oracle"
            };
            self.field(
                label,
                &format!("{} ({})", remarks::expectation(check), check.place),
            );
            self.field("saw", &check.saw);
        }
        if checks.len() > MAX_LISTED {
            self.field(
                "",
                &format!("and {}", count(checks.len() - MAX_LISTED, "more oracle")),
            );
        }
        for section in transcript::sections(&trial, self.quoted_bytes) {
            self.quote(&section);
        }
    }

    fn field(&mut self, label: &str, text: &str) {
        let label = self.out.paint(Style::new().dim(), format!("{label:12}"));
        self.out
            .line(format!("{label} {}", brief(text, FIELD_WIDTH)));
    }

    fn quote(&mut self, section: &TranscriptSection) {
        let title = self.out.paint(Style::new().bold(), inert(&section.title));
        self.out.line(format!("\n  {title}"));
        let text = if section.text.is_empty() {
            "(empty)"
        } else {
            &section.text
        };
        for line in text.lines() {
            if section.kind == SectionKind::Diff {
                self.quote_diff_line(line);
            } else {
                self.quote_line(Style::new(), line);
            }
        }
    }

    /// Sets the sign of a diff's line apart from its text. A line without a sign is a header, and is dimmed.
    fn quote_diff_line(&mut self, line: &str) {
        match line.split_at_checked(1) {
            Some(("+", rest)) => self.quote_line(Style::new().green(), &format!("+ {rest}")),
            Some(("-", rest)) => self.quote_line(Style::new().red(), &format!("- {rest}")),
            Some((" ", rest)) => self.quote_line(Style::new(), &format!("  {rest}")),
            Some(_) => self.quote_line(Style::new().dim(), line),
            None => self.quote_line(Style::new(), line),
        }
    }

    /// The margin keeps a target's line from passing for one of ours, or for a CI command.
    fn quote_line(&mut self, style: Style, line: &str) {
        let margin = self.out.paint(Style::new().dim(), "│");
        let text = self.out.paint(style, inert(&line.replace('\t', "    ")));
        self.out.line(format!("  {margin} {text}"));
    }
}

fn case_with_place(state: &EvaluationState, index: CaseIndex) -> String {
    let case = state.case(index);
    format!("{} ({})", case.id, case.place)
}

/// The clean trial of a case that has most to show: a failure, or else a fault, or else a pass.
pub fn worst_repetition(state: &EvaluationState, case: CaseIndex) -> Option<TrialKey> {
    let scores = state.scores();
    Sample::of(state, &scores)
        .keys(Arm::Clean, case)
        .min_by_key(
            |&key| match scores.get(key).map(|trial| &trial.score.outcome) {
                Some(Outcome::Failed(_)) => 0,
                Some(Outcome::Fault(_)) => 1,
                Some(Outcome::Passed) => 2,
                None => 3,
            },
        )
}

/// The checks that account for a trial's outcome: all of them for a pass, and the failed gates for a failure.
fn deciding_checks<'t>(trial: &'t TrialDetail) -> Vec<&'t Check> {
    match &trial.outcome {
        Outcome::Passed => trial.checks.iter().collect(),
        Outcome::Failed(first_failure) => {
            let mut failed: Vec<_> = trial
                .checks
                .iter()
                .filter(|check| check.gate && !check.passed)
                .collect();
            // A trial that left no answer has no checks but the one in its outcome.
            if failed.is_empty() {
                failed.push(first_failure);
            }
            failed
        }
        Outcome::Fault(_) => Vec::new(),
    }
}
