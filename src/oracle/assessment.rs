//! Goes through every oracle, `verify` and metric of one trial.

use serde_json::Value;

use super::{
    Scorer, Tally,
    evaluate::{Lack, Ruling, View, applies, reads_any},
    matcher::{cut, describe},
    tally::{Part, Reading, part_of},
};
use crate::{
    digest::Digest,
    expr::{Expr, same},
    format::{Check, Denial, Fault, Measure, Metric, Oracle, Place},
};

const UNFINISHED: &str = "the target did not finish";
const ENDING: [&str; 2] = ["exit", "status"];

/// One thing that was checked.
pub struct Line {
    pub name: String,
    pub place: Place,
    pub gate: bool,
    pub expected: String,
    pub ruling: Ruling,
}

impl Line {
    pub fn gating(name: &str, place: &Place, expected: &str, ruling: Ruling) -> Self {
        Self {
            name: name.into(),
            place: place.clone(),
            gate: true,
            expected: expected.into(),
            ruling,
        }
    }

    pub fn check(&self, denied: &[Denial]) -> Option<Check> {
        let mut saw = match &self.ruling {
            Ruling::Held(saw) | Ruling::Broken(saw) => saw.clone(),
            Ruling::Undecided(fault) => format!("not decided: {}", cut(&fault.to_string())),
            Ruling::Ask(_) => return None,
        };
        if self.ruling.broken() {
            saw.extend(denied.iter().take(3).map(|denial| format!("; {denial}")));
        }
        let (oracle, place, expected) =
            (self.name.clone(), self.place.clone(), self.expected.clone());
        Some(Check {
            oracle,
            place,
            passed: self.ruling.held(),
            gate: self.gate,
            expected,
            saw,
        })
    }
}

#[derive(Default)]
pub struct Assessment {
    /// A fault that makes the whole trial unmeasured, whatever its oracles say.
    pub fault: Option<Fault>,
    pub lines: Vec<Line>,
    pub tallies: Vec<Tally>,
    pub stable: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Subject<'v> {
    Finished,
    /// With whatever was seen of it, which only checks on how it ended may read.
    Unfinished(Option<&'v View<'v>>),
}

impl Assessment {
    pub fn examine(&mut self, view: &View, subject: Subject) {
        let (scorer, case) = (view.scorer, view.case);
        let contract = scorer.contract;
        view.with_findings(|view, counts| {
            contract
                .oracles_for(case)
                .for_each(|(step, oracle)| self.oracle(view, subject, step, oracle));
            for verify in view
                .verifies()
                .filter(|_| matches!(subject, Subject::Finished))
            {
                let expected = verify
                    .exit
                    .map_or("exits nonzero".into(), |code| format!("exits {code}"));
                self.lines.push(Line::gating(
                    &verify.id,
                    &verify.place,
                    &expected,
                    view.rule_on_verify(verify),
                ));
            }
            if let Some((findings, counts)) = contract.findings.as_ref().zip(counts) {
                let own = counts
                    .readings()
                    .into_iter()
                    .filter(|(name, _)| !contract.metrics.contains_key(*name));
                own.for_each(|(name, reading)| self.count(scorer, name, &findings.place, reading));
            }
            contract
                .metrics
                .iter()
                .for_each(|(name, metric)| self.metric(view, subject, name, metric));
            self.stable = contract
                .stable
                .as_ref()
                .map(|stable| self.fingerprint(view, subject, stable));
        });
        if !self.lines.iter().any(|line| line.gate) && !scorer.is_checked(case) {
            let ruling = Ruling::Broken("no oracle or metric applies to it".into());
            self.lines.push(Line::gating(
                "the case",
                &case.place,
                "is checked by something",
                ruling,
            ));
        }
    }

    fn oracle(&mut self, view: &View, subject: Subject, step: Option<usize>, oracle: &Oracle) {
        let ruling = match (applies(oracle.when.as_ref(), view.case), subject) {
            (Ok(false), _) => return,
            (Err(why), _) => Err(why),
            (_, Subject::Finished) => Ok(view.rule_at(step, oracle)),
            (_, Subject::Unfinished(Some(seen)))
                if !oracle.needs_reply() && reads_any(oracle, &ENDING) =>
            {
                Ok(seen.rule_at(step, oracle))
            }
            _ => Err(UNFINISHED.into()),
        };
        if let Some(gauge) = oracle
            .id
            .as_deref()
            .filter(|_| !oracle.gate)
            .and_then(|id| view.scorer.gauges.get(id))
        {
            let part = match &ruling {
                Ok(ruling @ (Ruling::Held(_) | Ruling::Broken(_))) => Part::Known {
                    count: ruling.held().into(),
                    of: 1.0,
                },
                Ok(_) => Part::Unmeasured,
                Err(_) => Part::Unfit { of: Some(1.0) },
            };
            // Several steps may share an id.
            match self
                .tallies
                .iter_mut()
                .find(|tally| tally.gauge == gauge.index)
            {
                Some(tally) => tally.part = tally.part.plus(part),
                None => self.tallies.push(Tally {
                    gauge: gauge.index,
                    part,
                }),
            }
        }
        let name = oracle
            .id
            .clone()
            .unwrap_or_else(|| cut(oracle.that.source()));
        self.lines.push(Line {
            name: step.map_or_else(|| name.clone(), |step| format!("step {}: {name}", step + 1)),
            place: oracle.place.clone(),
            gate: oracle.gate,
            expected: describe(oracle),
            ruling: ruling.unwrap_or_else(Ruling::Broken),
        });
    }

    fn metric(&mut self, view: &View, subject: Subject, name: &str, metric: &Metric) {
        let about_ending = || {
            metric
                .expressions()
                .flat_map(Expr::variables)
                .any(|name| ENDING.contains(&name.as_str()))
        };
        let reading = match subject {
            Subject::Finished => view.read_metric(metric),
            Subject::Unfinished(Some(seen)) if about_ending() => seen.read_metric(metric),
            // With no answer `files` is empty, which must not count as a good result.
            Subject::Unfinished(_) => view.read_metric(metric).map(|reading| {
                let of = reading.map_or_else(|(_, of)| of, |(_, of)| Some(of));
                let is_known = |_: &f64| metric.has_fixed_denominator();
                Err((Lack::Unfit(UNFINISHED.into()), of.filter(is_known)))
            }),
        };
        reading
            .into_iter()
            .for_each(|reading| self.count(view.scorer, name, &metric.place, reading));
    }

    /// A measure with a threshold is a check too: an answer that it cannot read fails.
    fn count(&mut self, scorer: &Scorer, name: &str, place: &Place, reading: Reading) {
        let gauge = scorer.gauges[name];
        self.tallies.push(Tally {
            gauge: gauge.index,
            part: part_of(&reading),
        });
        if let (Err((lack, _)), true) = (reading, gauge.gated) {
            self.lines
                .push(Line::gating(name, place, "can be measured", lack.into()));
        }
    }

    /// Zero where `stable` has no value, which agrees with nothing.
    fn fingerprint(&mut self, view: &View, subject: Subject, stable: &Expr) -> u64 {
        let gated = || {
            view.scorer
                .suite
                .thresholds
                .iter()
                .any(|threshold| threshold.measure == Measure::Stability)
        };
        match (subject, view.value(stable)) {
            (Subject::Finished, Ok(value)) => {
                return Digest::of_json(&canonical(&value)).number().max(1);
            }
            (Subject::Finished, Err(fault @ Lack::Fault(_))) if gated() => {
                self.lines.push(Line::gating(
                    "stable",
                    &view.scorer.contract.place,
                    "can be measured",
                    fault.into(),
                ));
            }
            _ => {}
        }
        0
    }
}

/// Writes 1.0 as 1, so that equal values have equal digests.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(table) => table
            .iter()
            .map(|(key, value)| (key, canonical(value)))
            .collect(),
        Value::Number(number) if number.is_f64() => {
            let whole = number
                .as_f64()
                .map(|x| Value::from(x as i64))
                .filter(|whole| same(whole, value));
            whole.unwrap_or_else(|| value.clone())
        }
        _ => value.clone(),
    }
}
