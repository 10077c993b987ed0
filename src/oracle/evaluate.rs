//! Rules on one oracle, for one trial.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    Question, Scorer,
    matcher::{self, cut, quote, quote_text},
};
use crate::{
    expr::{Expr, NoValue, Scope, kind_of},
    format::{Case, Fault, FaultClass, Matcher, Observation, Oracle, Verification, Verify},
    variables::{step_scope, trial_scope},
};

pub enum Ruling {
    /// Each with what was seen.
    Held(String),
    Broken(String),
    Undecided(Fault),
    Ask(Question),
}

impl Ruling {
    pub fn of(held: bool, saw: String) -> Self {
        if held {
            Self::Held(saw)
        } else {
            Self::Broken(saw)
        }
    }

    pub fn held(&self) -> bool {
        matches!(self, Self::Held(_))
    }

    pub fn broken(&self) -> bool {
        matches!(self, Self::Broken(_))
    }
}

/// One trial as its oracles see it.
#[derive(Clone)]
pub struct View<'t> {
    pub scorer: &'t Scorer<'t>,
    pub case: &'t Case,
    pub observation: &'t Observation,
    pub scope: Scope<'t>,
    /// Why the lists of `[findings]` are not in the scope.
    pub no_findings: Option<&'t Lack>,
}

/// Why there is no value: the target's doing, or not.
#[derive(Clone, Debug)]
pub enum Lack {
    Unfit(String),
    Fault(Fault),
}

impl From<Lack> for Ruling {
    fn from(lack: Lack) -> Self {
        match lack {
            Lack::Unfit(why) => Self::Broken(cut(&why)),
            Lack::Fault(fault) => Self::Undecided(fault),
        }
    }
}

/// Whether something with this `when` applies to a case.
pub fn applies(when: Option<&Expr>, case: &Case) -> Result<bool, String> {
    let Some(when) = when else { return Ok(true) };
    let value = when
        .eval(&case_scope(case))
        .map_err(|why| format!("`when` cannot be evaluated: {why}"))?;
    value
        .as_bool()
        .ok_or_else(|| format!("`when` gives {}, not true or false", kind_of(&value)))
}

pub fn case_scope(case: &Case) -> Scope<'_> {
    Scope::default()
        .with("input", &case.input)
        .with("data", &case.data)
}

/// Whether an oracle reads one of these, directly or from `steps`.
pub fn reads_any(oracle: &Oracle, names: &[&str]) -> bool {
    let in_steps = oracle
        .each
        .as_ref()
        .is_some_and(|each| each.source().trim() == "steps");
    oracle
        .each
        .iter()
        .chain([&oracle.that])
        .flat_map(Expr::reads)
        .any(|read| {
            let name = match &read.path[..] {
                [first, _, name, ..] if first == "steps" => name,
                [first, name, ..] if first == "item" && in_steps => name,
                path => &path[0],
            };
            names.contains(&name.as_str())
        })
}

impl<'t> View<'t> {
    pub fn new(scorer: &'t Scorer<'t>, case: &'t Case, observation: &'t Observation) -> Self {
        let scope = trial_scope(&case.input, &case.data, observation);
        Self {
            scorer,
            case,
            observation,
            scope,
            no_findings: None,
        }
    }

    pub fn at_step(&self, step: usize) -> Option<Self> {
        let scope = step_scope(&self.case.input, &self.case.data, self.observation, step)?;
        Some(Self {
            scope,
            ..self.clone()
        })
    }

    pub fn value(&self, expr: &Expr) -> Result<Cow<'_, Value>, Lack> {
        self.verified(expr)?;
        expr.value(&self.scope).map_err(|why| self.lack(expr, why))
    }

    pub fn value_for_each(&self, expr: &Expr, items: &[Value]) -> Vec<Result<Value, Lack>> {
        let values = expr.value_for_each(&self.scope, "item", items).into_iter();
        let verified = self.verified(expr);
        values
            .map(|value| {
                verified
                    .clone()
                    .and_then(|()| value.map_err(|why| self.lack(expr, why)))
            })
            .collect()
    }

    pub fn list(&self, expr: &Expr) -> Result<Vec<Value>, Lack> {
        match self.value(expr)?.into_owned() {
            Value::Array(items) => Ok(items),
            other => Err(Lack::Unfit(format!(
                "{} is {}, not a list: {}",
                expr.source(),
                kind_of(&other),
                quote(&other)
            ))),
        }
    }

    fn lack(&self, expr: &Expr, why: NoValue) -> Lack {
        let reads = |names: &[&str]| {
            expr.variables()
                .iter()
                .any(|name| names.contains(&name.as_str()))
        };
        match (why, self.no_findings, self.observation.last()) {
            (NoValue::TooLarge(why), ..) => Lack::Fault(Fault::new(FaultClass::Resource, why)),
            (_, Some(lack), _) if reads(&super::findings::LISTS) => lack.clone(),
            (NoValue::Failed(why), _, Some(last)) if reads(&["json", "text"]) => {
                let answer = self
                    .scope
                    .get("text")
                    .ok()
                    .and_then(Value::as_str)
                    .unwrap_or(last.text());
                Lack::Unfit(format!("{why}, in {}", quote_text(answer)))
            }
            (NoValue::Failed(why), ..) => Lack::Unfit(why),
        }
    }

    /// What reads a `verify` program that never finished is as undecided as that program.
    fn verified(&self, expr: &Expr) -> Result<(), Lack> {
        for read in expr.reads().iter().filter(|read| read.path[0] == "verify") {
            for verify in self
                .verifies()
                .filter(|verify| read.path.get(1).is_none_or(|id| *id == verify.id))
            {
                if let Ruling::Undecided(fault) = self.rule_on_verify(verify) {
                    return Err(Lack::Fault(fault));
                }
            }
        }
        Ok(())
    }

    pub fn verifies(&self) -> impl Iterator<Item = &'t Verify> + use<'t> {
        self.scorer.contract.verify.iter().chain(&self.case.verify)
    }

    pub fn rule_on_verify(&self, verify: &Verify) -> Ruling {
        match self.observation.verify.get(&verify.id) {
            Some(Verification::Exited {
                exit,
                stdout,
                stderr,
            }) => {
                let held = verify.exit.map_or(*exit != 0, |wanted| wanted == *exit);
                let said = [stderr, stdout]
                    .into_iter()
                    .find(|output| !output.trim().is_empty());
                Ruling::of(
                    held,
                    format!(
                        "exit {exit}{}",
                        said.map(|output| super::crash::ending(output))
                            .unwrap_or_default()
                    ),
                )
            }
            Some(Verification::CannotRun(why)) => Ruling::Broken(cut(why)),
            Some(Verification::Fault(fault)) => Ruling::Undecided(fault.clone()),
            None => Ruling::Undecided(Fault::new(
                FaultClass::Launch,
                format!("verify `{}` has not run", verify.id),
            )),
        }
    }

    /// Rules on an oracle whose `when` holds.
    pub fn rule(&self, oracle: &Oracle) -> Ruling {
        let Some(each) = &oracle.each else {
            return self
                .value(&oracle.that)
                .map_or_else(Ruling::from, |value| self.compare(oracle, &value));
        };
        let items = match self.list(each) {
            Ok(items) if items.is_empty() => {
                return Ruling::Broken("an empty list, so nothing was checked".into());
            }
            Ok(items) => items,
            Err(lack) => return lack.into(),
        };
        let mut open = None;
        for (index, value) in self
            .value_for_each(&oracle.that, &items)
            .into_iter()
            .enumerate()
        {
            let item = &items[index];
            let view = View {
                scope: self.scope.clone().with("item", item),
                ..self.clone()
            };
            match value.map_or_else(Ruling::from, |value| view.compare(oracle, &value)) {
                Ruling::Held(_) => {}
                Ruling::Broken(saw) if oracle.that.source() == "item" => {
                    return Ruling::Broken(format!("item {index}: {saw}"));
                }
                Ruling::Broken(saw) => {
                    return Ruling::Broken(format!("item {index}: {saw}, for {}", quote(item)));
                }
                // Items are asked about in order, so no later one has a reply.
                ask @ Ruling::Ask(_) => return ask,
                undecided => open = open.or(Some(undecided)),
            }
        }
        open.unwrap_or_else(|| Ruling::Held(format!("{} item(s)", items.len())))
    }

    /// "false" alone would not show what the target did.
    fn why_false(&self, condition: &Expr) -> String {
        if let Some((left, sign, right)) = condition.false_comparison(&self.scope) {
            return format!("false: {} {sign} {}", quote(&left), quote(&right));
        }
        let of_answer = condition
            .reads()
            .iter()
            .filter(|read| !matches!(&*read.path[0], "input" | "data" | "item"));
        let mut parts: Vec<String> = of_answer.filter_map(|read| self.show(&read.path)).collect();
        parts.dedup();
        parts.truncate(2);
        if parts.is_empty() {
            "false".into()
        } else {
            format!("false, with {}", parts.join(" and "))
        }
    }

    /// The value as far down a path as keys lead.
    fn show(&self, path: &[String]) -> Option<String> {
        let (mut value, mut depth) = (self.scope.get(&path[0]).ok()?, 1);
        while let Some(inner) = path.get(depth).and_then(|key| value.get(key)) {
            (value, depth) = (inner, depth + 1);
        }
        Some(format!("{} = {}", path[..depth].join("."), quote(value)))
    }

    fn compare(&self, oracle: &Oracle, value: &Value) -> Ruling {
        let question = match &oracle.matcher {
            Matcher::Judge(judge) => self.ask_judge(oracle, judge, value),
            Matcher::Command(command) => self.ask_program(oracle, command, value),
            _ => {
                return match matcher::apply(oracle, value) {
                    Ok(false) if matches!(oracle.matcher, Matcher::True) => {
                        Ruling::Broken(self.why_false(&oracle.that))
                    }
                    Ok(held) => Ruling::of(held, quote(value)),
                    Err(remark) => Ruling::Broken(format!("{} ({})", quote(value), cut(&remark))),
                };
            }
        };
        question.map_or_else(Ruling::from, |question| question.ruling(self.observation))
    }
}
