//! Combines a test's assertions as promptfoo does: all must hold, or with a `threshold` their weighted mean must reach it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    assertions::{map_assertion, optional_number},
    check::{AssertionContext, MappedCheck, Omission},
    names::UniqueNames,
};
use crate::manifest::read::measures::is_reserved_name;

/// The oracles of one test, and all that they leave out.
#[derive(Default)]
pub struct MappedTest {
    /// Tables of `expect`.
    pub expect: Vec<Value>,
    pub omissions: Vec<Omission>,
}

impl MappedTest {
    /// Whether any of its oracles can fail a trial.
    pub fn is_checked(&self) -> bool {
        self.expect.iter().any(|oracle| oracle["gate"] != false)
    }
}

/// An assertion or an `assert-set`.
struct Member {
    name: String,
    weight: f64,
    /// The named checks that must all hold for it to hold.
    checks: Vec<(String, MappedCheck)>,
    /// The expression for its score, if all of it is carried over and asks no judge or program.
    score: Option<String>,
}

struct TestMapper<'a> {
    context: &'a AssertionContext<'a>,
    options: &'a Value,
    mapped: MappedTest,
    /// The checks that each measure is made of.
    measures: BTreeMap<String, Vec<MappedCheck>>,
}

pub fn map_assertions(test: &Value, context: &AssertionContext) -> MappedTest {
    let mut mapper = TestMapper {
        context,
        options: &test["options"],
        mapped: MappedTest::default(),
        measures: BTreeMap::new(),
    };
    let mut checks = mapper.group(test, "threshold").checks;
    if !test["assertScoringFunction"].is_null() {
        mapper.omit(
            "`assertScoringFunction`",
            "code decides the verdict from the assertions' scores",
        );
        checks.clear();
    }
    let mut names = UniqueNames::default();
    let measures = mapper.measure_oracles(&mut names);
    for (name, check) in checks {
        let mut oracle = check.to_oracle();
        oracle["id"] = names.claim(&name).into();
        mapper.mapped.expect.push(oracle);
    }
    mapper.mapped.expect.extend(measures);
    mapper.mapped
}

impl TestMapper<'_> {
    fn omit(&mut self, what: &str, why: impl Into<String>) {
        self.mapped.omissions.push(Omission::new(what, why));
    }

    /// Maps the `assert` of a test or of a set. `name` is for the one check that a `threshold` makes of them.
    fn group(&mut self, owner: &Value, name: &str) -> Member {
        let written = match &owner["assert"] {
            Value::Null => &[],
            Value::Array(items) => items.as_slice(),
            other => std::slice::from_ref(other),
        };
        let mut members: Vec<_> = written.iter().map(|item| self.member(item)).collect();
        members.retain(|member| member.weight != 0.0);
        let score = weighted_mean(&members);
        let checks = match reach_threshold(owner, &members, score.as_deref()) {
            Ok(Some(check)) => vec![(name.into(), check)],
            Ok(None) => members
                .into_iter()
                .flat_map(|member| member.checks)
                .collect(),
            Err(why) => {
                let names =
                    Vec::from_iter(members.iter().map(|member| format!("`{}`", member.name)));
                self.omit(&format!("the `threshold` over {}", names.join(", ")), why);
                Vec::new()
            }
        };
        Member {
            name: name.into(),
            weight: 1.0,
            checks,
            score,
        }
    }

    fn member(&mut self, written: &Value) -> Member {
        let name = written["type"].as_str().unwrap_or("untyped");
        let mut member = Member {
            name: name.into(),
            weight: 1.0,
            checks: Vec::new(),
            score: None,
        };
        let what = format!("the `{name}` assertion");
        match optional_number(written, "weight") {
            Ok(weight) => member.weight = weight.unwrap_or(1.0),
            Err(why) => {
                self.omit(&what, why);
                return member;
            }
        }
        if name == "assert-set" {
            member = Member {
                weight: member.weight,
                ..self.group(written, name)
            };
        } else {
            match map_assertion(written, self.options, self.context) {
                Ok(check) => {
                    if let MappedCheck::Computed { score, .. } = &check {
                        member.score = Some(score.clone());
                    }
                    member.checks.push((name.into(), check));
                }
                Err(why) => self.omit(&what, why),
            }
        }
        self.note_measure(written, &member);
        member
    }

    /// An assertion with a `metric` is measured under that name. One of weight 0 is only measured.
    fn note_measure(&mut self, written: &Value, member: &Member) {
        let name = match written["metric"].as_str() {
            Some(metric) if !metric.trim().is_empty() => metric.to_owned(),
            _ if member.weight == 0.0 => format!("{}-unweighted", member.name),
            _ => return,
        };
        let name = if is_reserved_name(&name) {
            format!("{name}-metric")
        } else {
            name
        };
        let checks = member.checks.iter().map(|(_, check)| check.clone());
        self.measures.entry(name).or_default().extend(checks);
    }

    /// An oracle that does not gate for each measure, and a numbered one for each further judge or program in it.
    fn measure_oracles(&self, names: &mut UniqueNames) -> Vec<Value> {
        let mut oracles = Vec::new();
        for (name, checks) in &self.measures {
            let mut conditions = Vec::new();
            let mut parts = Vec::new();
            for check in checks {
                match check {
                    MappedCheck::Computed { holds, .. } => conditions.push(format!("({holds})")),
                    MappedCheck::Asked(_) => parts.push(check.clone()),
                }
            }
            if !conditions.is_empty() {
                let holds = conditions.join(" && ");
                parts.insert(
                    0,
                    MappedCheck::Computed {
                        holds,
                        score: String::new(),
                    },
                );
            }
            for part in parts {
                let mut oracle = part.to_oracle();
                oracle["id"] = names.claim(name).into();
                oracle["gate"] = false.into();
                oracles.push(oracle);
            }
        }
        oracles
    }
}

fn weighted_mean(members: &[Member]) -> Option<String> {
    let total: f64 = members.iter().map(|member| member.weight).sum();
    if total <= 0.0 {
        return None;
    }
    let mut terms = Vec::new();
    for member in members {
        terms.push(format!("{} * {:?}", member.score.as_ref()?, member.weight));
    }
    Some(format!("(({}) / {total:?})", terms.join(" + ")))
}

/// The check that the owner's `threshold` is reached, if it has one and has assertions.
fn reach_threshold(
    owner: &Value,
    members: &[Member],
    score: Option<&str>,
) -> Result<Option<MappedCheck>, String> {
    let threshold = match optional_number(owner, "threshold")? {
        Some(threshold) if !members.is_empty() => threshold,
        _ => return Ok(None),
    };
    if threshold <= 0.0 {
        return Err("every answer reaches it".into());
    }
    if let Some(score) = score {
        return MappedCheck::scored(format!("{score} >= {threshold:?}"), score.into()).map(Some);
    }
    // The mean of one judge's score is that score.
    if let [only] = members
        && only.name != "assert-set"
        && let [(_, MappedCheck::Asked(oracle))] = only.checks.as_slice()
        && oracle.get("judge").is_some()
        && threshold <= 1.0
    {
        let mut oracle = oracle.clone();
        oracle["judge"]["threshold"] = threshold.into();
        return Ok(Some(MappedCheck::Asked(oracle)));
    }
    Err("the mean takes in the score of a judge, of code, or of an assertion that is not carried over".into())
}
