//! One self-contained page. Its script draws it from embedded JSON, and only ever as text nodes.
//!
//! The page is written in one pass: the head with a plain summary, the transcripts, the data that refers to them, and
//! last the script.

mod difference;
mod files;
mod labelling;
mod review;
mod script_json;
mod trials;

use std::io::{self, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;
use serde_json::{Value, json};

use self::{difference::Difference, labelling::Unlabelled, trials::TrialTable};
use super::{mutation, screen::Colour, terminal};
use crate::{
    digest::Digest,
    format::{
        EvaluationIndex, Purpose, Split,
        result::{ProbeResult, RunResult, SuiteResult},
    },
    history::SuiteComparison,
    report::{
        analysis::{
            answers::{self, AnsweredQuestion},
            changes, first_gap,
            gap::Gap,
            lineup::{self, LineupTable},
            overview, remarks, second_arm, suites,
            transcript::{self, TranscriptSection},
        },
        input::Report,
    },
    stage::score::is_blocked,
};

const STYLE: &str = concat!(
    include_str!("page.css"),
    include_str!("parts.css"),
    include_str!("lineups.css"),
    include_str!("transcript.css")
);
/// The script's modules. Each comes before those that import it.
const MODULES: &[&str] = &[
    include_str!("dom.js"),
    include_str!("data.js"),
    include_str!("address.js"),
    include_str!("difference.js"),
    include_str!("files.js"),
    include_str!("transcript.js"),
    include_str!("judge.js"),
    include_str!("changes.js"),
    include_str!("cases.js"),
    include_str!("assertions.js"),
    include_str!("probes.js"),
    include_str!("suites.js"),
    include_str!("lineups.js"),
    include_str!("context.js"),
    include_str!("timeline.js"),
    include_str!("page.js"),
];

pub fn write(report: &Report, sink: &mut dyn Write) -> io::Result<()> {
    let script = bundle_script();
    write_head_and_summary(report, &script, sink)?;
    let trials = trials::write_transcripts(report, sink)?;
    sink.write_all(b"<script type=\"application/json\" id=\"data\">")?;
    script_json::write(sink, &PageData::new(report, trials))?;
    write!(
        sink,
        "</script>\n<script type=\"module\">{script}</script>\n</html>\n"
    )
}

/// Joins the modules into one, in which they have no need to import each other.
fn bundle_script() -> String {
    let mut script = String::new();
    for line in MODULES.iter().flat_map(|module| module.lines()) {
        if !line.starts_with("import ") {
            script += line;
            script.push('\n');
        }
    }
    script
}

/// The terminal's summary is what the page shows where scripts are blocked.
fn write_head_and_summary(report: &Report, script: &str, sink: &mut dyn Write) -> io::Result<()> {
    // A browser drops carriage returns before it checks the hash.
    let style = STYLE.replace('\r', "");
    let script_hash = policy_hash(script);
    let style_hash = policy_hash(&style);
    let headline = overview::headline(report);
    let summary = terminal::summary(report, Colour::Off)
        .replace('&', "&amp;")
        .replace('<', "&lt;");
    write!(
        sink,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
         script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; \
         img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>trialrun: {headline}</title>\n<style>{style}</style>\n\
         <body>\n<main><noscript><p>With JavaScript, this page also shows every trial.</p></noscript>\
         <pre id=\"plain\">{summary}</pre></main>\n",
    )
}

/// The hash by which the content security policy allows an inline script or style.
fn policy_hash(text: &str) -> String {
    STANDARD.encode(Digest::of(text).0)
}

/// All that the script is given apart from the transcripts. `types.d.ts` describes it as `Page`.
#[derive(Serialize)]
struct PageData<'a> {
    result: &'a RunResult,
    headline: String,
    verdict: String,
    exit: u8,
    /// Whether a comparison decides the exit code.
    compared: bool,
    facts: Vec<String>,
    answers: [AnsweredQuestion; 2],
    gap: Option<Gap<'a>>,
    advice: Option<&'static str>,
    /// An entry for each of the result's suites, in their order.
    suites: Vec<Value>,
    lineups: Vec<LineupTable>,
    changes: Vec<Value>,
    /// The suites that a gating comparison had nothing to set against.
    unpaired: &'a [String],
    /// What to do after `mutate`.
    mutation_step: Option<String>,
    unlabelled: Vec<Unlabelled>,
    /// How long the digest and check stages took, in milliseconds.
    opening: Option<(u64, u64)>,
    trials: TrialTable,
}

impl<'a> PageData<'a> {
    fn new(report: &Report<'a>, trials: TrialTable) -> Self {
        let verdict = match report.gate() {
            Some(comparison) => comparison.verdict.to_string(),
            None => overview::verdict_word(report, report.result.verdict),
        };
        let changes = match report.comparison {
            Some(comparison) => comparison
                .suites
                .iter()
                .map(|pair| change_data(report, pair))
                .collect(),
            None => Vec::new(),
        };
        let gap = first_gap::behind_exit_code(report);
        Self {
            result: report.result,
            headline: overview::headline(report),
            verdict,
            exit: report.exit_code(),
            compared: report.gate().is_some(),
            facts: overview::facts(report),
            answers: answers::both(report),
            advice: gap.as_ref().map(Gap::advice),
            gap,
            suites: report
                .indexed_suites()
                .map(|(index, suite)| suite_data(report, index, suite))
                .collect(),
            lineups: lineup::tables(report).collect(),
            changes,
            unpaired: report.gate().map_or(&[], |comparison| &comparison.unpaired),
            mutation_step: match report.result.purpose {
                Purpose::Mutation => mutation::next_step(report.result),
                _ => None,
            },
            unlabelled: labelling::answers_to_label(report),
            opening: report.ledger.and_then(|ledger| ledger.opening_ms()),
            trials,
        }
    }
}

/// What the page shows of a suite beyond its result. `types.d.ts` describes it as `Beside`.
fn suite_data(report: &Report, index: EvaluationIndex, suite: &SuiteResult) -> Value {
    let mut blocked = Vec::new();
    let mut planted = Vec::new();
    let mut differences = Vec::new();
    for probe in &suite.probes {
        let answers = probe.detail.answers.as_ref();
        differences
            .push(answers.map(|answers| Difference::between(&answers.clean, &answers.edited)));
        blocked.push(is_blocked(suite, probe));
        planted.push(visible_defect(report, index, probe));
    }
    let mut worst = Default::default();
    let mut disputed = Vec::new();
    if let Some(ledger) = report.ledger {
        let state = ledger.evaluation(index);
        worst = review::worst_trials(report, state, suite);
        disputed = review::disputed_examples(report, ledger, state);
    }
    let mut arms = report.result.lineups.iter().flat_map(|lineup| &lineup.arms);
    json!({
        "worst": worst,
        "disputed": disputed,
        "differences": differences,
        "counts": suites::counts(report, suite),
        "word": overview::verdict_word(report, suite.verdict),
        "notable": suites::is_notable(report, suite),
        "reasons": remarks::distinct_reasons(suite),
        "second_arm": second_arm::lines(suite),
        "lined_up": arms.any(|arm| arm.evaluation == index.position()),
        "blocked": blocked,
        "planted": planted,
    })
}

/// The defect that a probe plants, unless it is held out or the report has no ledger.
fn visible_defect<'a>(
    report: &Report<'a>,
    index: EvaluationIndex,
    probe: &ProbeResult,
) -> Option<TranscriptSection<'a>> {
    let state = report.ledger?.evaluation(index);
    let declared = state.probe(state.find_probe(&probe.id)?);
    if declared.split == Split::HeldOut && !report.reveal {
        return None;
    }
    Some(transcript::planted_defect(
        &declared.kind,
        probe.detail.line,
    ))
}

/// One suite's change from its baseline, in the words that the other views use.
fn change_data(report: &Report, pair: &SuiteComparison) -> Value {
    json!({
        "pair": pair,
        "outcome": changes::outcome(pair.verdict),
        "headline": changes::headline(pair),
        "unchanged": changes::is_unchanged(pair) && pair.added.is_empty(),
    "answers": review::changed_answers(report, pair),
        "details": changes::details_without_cases(pair),
    })
}
