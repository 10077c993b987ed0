//! Scores one trial: the crash rules, the runner's promises, then every oracle and metric.

use serde_json::Value;

use super::{
    Asks, Check, Outcome, Question, Scored, Scorer, Tally, crash,
    matcher::{cut, describe},
    oracle::{Ruling, View, applies, reads_any},
    tally::{Part, Reading, part_of},
};
use crate::{
    digest::Digest,
    evidence::{Denial, Fault, FaultClass, Observation},
    manifest::{Case, Contract, Oracle, Place},
};

/// The faults that `fail_on` can lay at the target's door.
pub const TARGETS_OWN: [FaultClass; 4] =
    [FaultClass::Timeout, FaultClass::Resource, FaultClass::Parser, FaultClass::MissingArtifact];

/// Every oracle of a case, with the step that it is about.
pub fn oracles_of<'c>(contract: &'c Contract, case: &'c Case) -> impl Iterator<Item = (Option<usize>, &'c Oracle)> {
    let steps = case
        .steps
        .iter()
        .enumerate()
        .flat_map(|(index, step)| step.expect.iter().map(move |oracle| (Some(index), oracle)));
    steps.chain(contract.expect.iter().chain(&case.expect).map(|oracle| (None, oracle)))
}

/// One thing that was checked.
pub(super) struct Line {
    pub name: String,
    pub place: Place,
    pub gate: bool,
    pub expected: String,
    pub ruling: Ruling,
}

impl Line {
    pub fn gating(name: &str, place: &Place, expected: &str, ruling: Ruling) -> Self {
        Self { name: name.into(), place: place.clone(), gate: true, expected: expected.into(), ruling }
    }

    fn check(&self, denied: &[Denial]) -> Option<Check> {
        let mut saw = match &self.ruling {
            Ruling::Held(saw) | Ruling::Broken(saw) => saw.clone(),
            Ruling::Undecided(fault) => format!("not decided: {}", cut(&fault.to_string())),
            Ruling::Ask(_) => return None,
        };
        if self.ruling.broken() {
            saw.extend(denied.iter().take(3).map(|denial| format!("; {denial}")));
        }
        let (oracle, place, expected) = (self.name.clone(), self.place.clone(), self.expected.clone());
        Some(Check { oracle, place, passed: self.ruling.held(), gate: self.gate, expected, saw })
    }
}

#[derive(Default)]
struct Assessment {
    /// A fault that makes the whole trial unmeasured, whatever its oracles say.
    fault: Option<Fault>,
    lines: Vec<Line>,
    tallies: Vec<Tally>,
    stable: Option<u64>,
}

impl Scorer<'_> {
    /// Applies `fail_on`, `output`, `artifacts`, the crash rules and every oracle. A question with no reply is a `judge` fault.
    pub fn trial(&self, case: &Case, evidence: Result<&Observation, &Fault>) -> Scored {
        let Assessment { fault, lines, tallies, stable } = self.assess(case, evidence);
        let denied = evidence.map_or_else(|fault| &fault.denied, |observation| &observation.denied);
        let gating = || lines.iter().filter(|line| line.gate);
        let failure = gating().find(|line| line.ruling.broken()).and_then(|line| line.check(denied));
        let undecided = || {
            gating().find_map(|line| match &line.ruling {
                Ruling::Undecided(fault) => Some(fault.clone()),
                Ruling::Ask(question) => Some(question.unanswered()),
                _ => None,
            })
        };
        let outcome = match (fault, failure) {
            (Some(fault), _) => Outcome::Fault(fault.into()),
            (None, Some(check)) => Outcome::Failed(check.into()),
            (None, None) => undecided().map_or(Outcome::Passed, |fault| Outcome::Fault(fault.into())),
        };
        let held: Vec<u8> = lines.iter().map(|line| line.ruling.held().into()).collect();
        Scored {
            stable: stable.unwrap_or(1 + u64::from(matches!(outcome, Outcome::Passed))),
            outcome,
            answer: evidence.map_or_else(|fault| Digest::of_json(&fault.class), answer_digest),
            checks: Digest::of(held).number(),
            tallies: tallies.into(),
        }
    }

    /// Every check of a trial, for reports.
    pub fn checks(&self, case: &Case, observation: &Observation) -> Vec<Check> {
        self.assess(case, Ok(observation)).lines.iter().filter_map(|line| line.check(&observation.denied)).collect()
    }

    /// What must still be asked before `trial` and `holds` (for the `extra` oracles) can decide; nothing
    /// that cannot change the result. Call again after the replies are stored, until it is empty.
    pub fn questions(&self, case: &Case, observation: &Observation, extra: &[&Oracle]) -> Vec<Question> {
        let mut all = oracles_of(self.contract, case).map(|(_, oracle)| oracle).chain(extra.iter().copied());
        if !all.any(Oracle::asks) {
            return Vec::new();
        }
        let Assessment { fault: None, lines, .. } = self.assess(case, Ok(observation)) else { return Vec::new() };
        let decided = lines.iter().any(|line| line.gate && line.ruling.broken());
        let (mut questions, mut gating) = (Vec::new(), Vec::new());
        let extra = extra.iter().map(|oracle| (false, self.rule_alone(oracle, case, observation)));
        for (gate, ruling) in lines.into_iter().map(|line| (line.gate, line.ruling)).chain(extra) {
            if let Ruling::Ask(question) = ruling {
                if gate { &mut gating } else { &mut questions }.push(question);
            }
        }
        // One at a time and programs first, since any of them may decide the trial.
        let next = gating.into_iter().min_by_key(|question| matches!(question.asks, Asks::Judge { .. }));
        questions.extend(next.filter(|_| !decided));
        questions.sort_by_key(|question| question.key);
        questions.dedup_by_key(|question| question.key);
        questions
    }

    /// One oracle alone, such as a `signature`.
    pub fn holds(&self, oracle: &Oracle, case: &Case, observation: &Observation) -> Result<bool, Fault> {
        match self.rule_alone(oracle, case, observation) {
            Ruling::Undecided(fault) => Err(fault),
            Ruling::Ask(question) => Err(question.unanswered()),
            ruling => Ok(ruling.held()),
        }
    }

    fn rule_alone(&self, oracle: &Oracle, case: &Case, observation: &Observation) -> Ruling {
        let crashed = observation.last().and_then(crash::describe);
        match (applies(oracle.when.as_ref(), case), crashed) {
            (Ok(true), Some(how)) if !reads_any(oracle, &["exit", "status", "stderr"]) => Ruling::Broken(how),
            (Ok(true), _) => View::new(self, case, observation).with_findings(|view, _| view.rule(oracle)),
            _ => Ruling::Broken("its `when` does not hold".into()),
        }
    }

    fn assess(&self, case: &Case, evidence: Result<&Observation, &Fault>) -> Assessment {
        let seen = evidence.map(|observation| View::new(self, case, observation));
        let stopped = seen.as_ref().map_err(|&fault| fault.clone()).and_then(View::ending);
        let failure = match stopped {
            Ok(failure) => failure,
            Err(fault) if self.suite.fail_on.contains(&fault.class) => {
                let expected = format!("causes no {} fault", fault.class);
                Some(Line::gating("the target", &case.place, &expected, Ruling::Broken(cut(&fault.message))))
            }
            Err(fault) => return Assessment { fault: Some(fault), ..Assessment::default() },
        };
        let mut assessment = Assessment::default();
        match (failure, &seen) {
            (None, Ok(view)) => assessment.examine(view, None),
            // What a crashed target left earns nothing, so it is measured as if it had given no answer.
            (failure, _) => {
                assessment.lines.extend(failure);
                let nothing = Observation::default();
                assessment.examine(&View::new(self, case, &nothing), Some(seen.as_ref().ok()));
            }
        }
        for line in &mut assessment.lines {
            if let Ruling::Undecided(fault) = &line.ruling
                && self.suite.fail_on.contains(&fault.class)
            {
                line.ruling = Ruling::Broken(cut(&fault.to_string()));
            }
        }
        assessment
    }
}

impl Oracle {
    /// Whether only a judge or a program can decide it.
    pub fn asks(&self) -> bool {
        matches!(self.matcher, crate::manifest::Matcher::Judge(_) | crate::manifest::Matcher::Command(_))
    }
}

impl Assessment {
    /// `wreck` is there if the target did not finish, with whatever was seen of it.
    fn examine(&mut self, view: &View, wreck: Option<Option<&View>>) {
        let (scorer, case) = (view.scorer, view.case);
        view.with_findings(|view, counts| {
            for (step, oracle) in oracles_of(scorer.contract, case) {
                let ruling = match (applies(oracle.when.as_ref(), case), wreck) {
                    (Ok(false), _) => continue,
                    (Err(why), _) => Ruling::Broken(why),
                    (_, None) => view.rule_at(step, oracle),
                    (_, Some(Some(seen))) if !oracle.asks() && reads_any(oracle, &["exit", "status"]) => {
                        seen.rule_at(step, oracle)
                    }
                    (_, Some(_)) => Ruling::Broken("the target did not finish".into()),
                };
                self.record(scorer, step, oracle, ruling);
            }
            for verify in view.verifies().filter(|_| wreck.is_none()) {
                let expected = verify.exit.map_or("exits nonzero".into(), |code| format!("exits {code}"));
                self.lines.push(Line::gating(&verify.id, &verify.place, &expected, view.rule_on_verify(verify)));
            }
            if let Some((findings, counts)) = scorer.contract.findings.as_ref().zip(counts) {
                let own =
                    counts.readings().into_iter().filter(|(name, _)| !scorer.contract.metrics.contains_key(*name));
                own.for_each(|(name, reading)| self.count(scorer, name, &findings.place, reading));
            }
            for (name, metric) in &scorer.contract.metrics {
                let about_ending = metric
                    .expressions()
                    .flat_map(|expr| expr.variables())
                    .any(|name| name == "exit" || name == "status");
                let view = wreck.flatten().filter(|_| about_ending).unwrap_or(view);
                let Some(mut reading) = view.read_metric(metric) else { continue };
                // With no answer `files` is empty, which must not count as a good result.
                if let (Ok((_, of)), true) = (&reading, view.observation.turns.is_empty()) {
                    let of = (scorer.gauges[&**name].is_ratio && *of > 0.0).then_some(*of);
                    reading = Err((super::oracle::Lack::Unfit("the target did not finish".into()), of));
                }
                self.count(scorer, name, &metric.place, reading);
            }
            self.stable = scorer.contract.stable.as_ref().map(|stable| match view.value(stable) {
                Ok(value) if wreck.is_none() => Digest::of_json(&canonical(&value)).number().max(1),
                _ => 0,
            });
        });
        if !self.lines.iter().any(|line| line.gate) && !scorer.is_checked(case) {
            let ruling = Ruling::Broken("no oracle or metric applies to it".into());
            self.lines.push(Line::gating("the case", &case.place, "is checked by something", ruling));
        }
    }

    fn record(&mut self, scorer: &Scorer, step: Option<usize>, oracle: &Oracle, ruling: Ruling) {
        if let Some(gauge) = oracle.id.as_deref().filter(|_| !oracle.gate).and_then(|id| scorer.gauges.get(id)) {
            let part = match ruling {
                Ruling::Held(_) | Ruling::Broken(_) => Part::Known { count: ruling.held().into(), of: 1.0 },
                _ => Part::Unmeasured,
            };
            // Several steps may share an id.
            match self.tallies.iter_mut().find(|tally| tally.gauge == gauge.index) {
                Some(tally) => tally.part = tally.part.plus(part),
                None => self.tallies.push(Tally { gauge: gauge.index, part }),
            }
        }
        let name = oracle.id.clone().unwrap_or_else(|| cut(oracle.that.source()));
        let name = step.map_or_else(|| name.clone(), |step| format!("step {}: {name}", step + 1));
        self.lines.push(Line {
            name,
            place: oracle.place.clone(),
            gate: oracle.gate,
            expected: describe(oracle),
            ruling,
        });
    }

    /// A measure with a threshold is a check too: an answer that it cannot read fails.
    fn count(&mut self, scorer: &Scorer, name: &str, place: &Place, reading: Reading) {
        let gauge = scorer.gauges[name];
        self.tallies.push(Tally { gauge: gauge.index, part: part_of(&reading) });
        if let (Err((lack, _)), true) = (reading, gauge.gated) {
            self.lines.push(Line::gating(name, place, "can be measured", lack.into()));
        }
    }
}

/// Writes 1.0 as 1, so that equal values have equal digests.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(table) => table.iter().map(|(key, value)| (key, canonical(value))).collect(),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().map(|x| Value::from(x as i64)).filter(|whole| crate::expr::same(whole, value));
            whole.unwrap_or_else(|| value.clone())
        }
        _ => value.clone(),
    }
}

fn answer_digest(observation: &Observation) -> Digest {
    let mut hasher = crate::digest::Hasher::default();
    for turn in &observation.turns {
        let calls: Vec<_> = turn.tools.iter().flatten().map(|call| (&call.name, &call.input)).collect();
        let rest = (turn.exit, turn.status(), &turn.structured, turn.http.as_ref().map(|head| head.status), calls);
        hasher.field(turn.text()).field(Digest::of_json(&rest).0);
    }
    hasher.field(Digest::of_json(&(&observation.files, &observation.deleted)).0).finish()
}
