//! One self-contained page. Its script draws it from embedded JSON, and only ever as text nodes.

mod trials;

use std::io::{self, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Report, gap::Gap, history, remarks, standing::Answer, terminal, transcript};
use crate::{
    digest::Digest,
    format::{
        Split,
        result::{ProbeResult, RunResult, SuiteResult},
    },
    history::Pair,
    ledger::EvaluationState,
};

const STYLE: &str = concat!(
    include_str!("page.css"),
    include_str!("parts.css"),
    include_str!("transcript.css")
);
/// Each before those that import it.
const MODULES: [&str; 9] = [
    include_str!("dom.js"),
    include_str!("data.js"),
    include_str!("transcript.js"),
    include_str!("cases.js"),
    include_str!("probes.js"),
    include_str!("suites.js"),
    include_str!("context.js"),
    include_str!("timeline.js"),
    include_str!("page.js"),
];

pub fn write(report: &Report, sink: &mut dyn Write) -> io::Result<()> {
    // Joined into one module, they have no need to import each other.
    let lines = MODULES.iter().flat_map(|module| module.lines());
    let script: String = lines
        .filter(|line| !line.starts_with("import "))
        .flat_map(|line| [line, "\n"])
        .collect();
    let style = STYLE.replace('\r', "");
    let hash = |text: &str| STANDARD.encode(Digest::of(text).0);
    write!(
        sink,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'sha256-{}'; \
         style-src 'sha256-{}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>trialrun: {}</title>\n<style>{style}</style>\n\
         <body>\n<main><noscript><p>With JavaScript, this page also shows every trial.</p></noscript>\
         <pre id=\"plain\">{}</pre></main>\n",
        hash(&script),
        hash(&style),
        report.headline(),
        terminal::summary(report, false)
            .replace('&', "&amp;")
            .replace('<', "&lt;"),
    )?;

    let trials = trials::write(report, sink)?;
    sink.write_all(b"<script type=\"application/json\" id=\"data\">")?;
    let suites = report.result.suites.iter().enumerate();
    let gap = report.gap().filter(|_| report.gate().is_none());
    let page = Page {
        result: report.result,
        headline: report.headline(),
        verdict: report
            .gate()
            .map_or(report.word(report.result.verdict), |change| {
                change.verdict.to_string()
            }),
        exit: report.exit(),
        compared: report.gate().is_some(),
        facts: report.facts(),
        answers: report.answers(),
        advice: gap.as_ref().map(Gap::advice),
        gap,
        suites: suites
            .map(|(index, suite)| {
                beside(
                    report,
                    suite,
                    report.ledger.map(|ledger| &ledger.evaluations[index]),
                )
            })
            .collect(),
        changes: report
            .change
            .iter()
            .flat_map(|change| &change.suites)
            .map(change)
            .collect(),
        opening: report.ledger.and_then(|ledger| ledger.opening_ms()),
        trials,
    };
    serde_json::to_writer(Embedded(sink), &page)?;
    write!(
        sink,
        "</script>\n<script type=\"module\">{script}</script>\n</html>\n"
    )
}

/// `types.d.ts` describes this to the script.
#[derive(Serialize)]
struct Page<'a> {
    result: &'a RunResult,
    headline: String,
    verdict: String,
    exit: u8,
    /// Whether the change decides the exit code.
    compared: bool,
    facts: Vec<String>,
    answers: [Answer; 2],
    gap: Option<Gap<'a>>,
    advice: Option<&'static str>,
    suites: Vec<Value>,
    changes: Vec<Value>,
    opening: Option<(u64, u64)>,
    trials: trials::Index,
}

/// What the page shows of a suite, beside its result.
fn beside(report: &Report, suite: &SuiteResult, state: Option<&EvaluationState>) -> Value {
    let planted = |probe: &ProbeResult| {
        let declared = state?.probe(state?.find_probe(&probe.id)?);
        (report.reveal || declared.split == Split::Dev)
            .then(|| transcript::planted(&declared.kind, probe.detail.line))
    };
    json!({
        "counts": report.counts(suite),
        "word": report.word(suite.verdict),
        "notable": report.is_notable(suite),
        "reasons": remarks::reasons(suite).collect::<Vec<_>>(),
        "blocked": suite.probes.iter().map(|probe| crate::stage::score::is_blocked(suite, probe)).collect::<Vec<_>>(),
        "planted": suite.probes.iter().map(planted).collect::<Vec<_>>(),
    })
}

fn change(pair: &Pair) -> Value {
    let (outcome, headline) = (history::outcome(pair.verdict), history::headline(pair));
    json!({ "pair": pair, "outcome": outcome, "headline": headline, "unchanged": history::is_unchanged(pair), "details": history::beyond_cases(pair) })
}

/// JSON inside a `script` element. `<` can occur only within a string, and escaped it cannot end the element.
struct Embedded<'a>(&'a mut dyn Write);

impl Write for Embedded<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for (index, piece) in bytes.split(|byte| *byte == b'<').enumerate() {
            self.0
                .write_all(if index == 0 { b"" } else { b"\\u003c" })?;
            self.0.write_all(piece)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
