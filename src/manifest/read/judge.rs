//! `judge` oracles, `[judge]` and its calibration.

use super::{
    case_files::typed_cells,
    contracts::Draft,
    oracles::{EVIDENCE, FINDINGS},
};
use crate::{
    format::{Case, Example, Instructions, JudgeOracle, JudgeSettings, Matcher, Rubric},
    manifest::{
        diagnostic::{quoted, suggest},
        keys,
        rows::RowFile,
        tree::{Kind, Node},
    },
};

pub const PASSING_SCORE: f64 = 0.8;

impl Draft<'_> {
    /// A table, or just the instructions.
    pub fn judge_oracle(&mut self, node: &Node, item: &[&'static str]) -> JudgeOracle {
        self.judged.get_or_insert_with(|| node.place.clone());
        let brief = node.flag("brief").unwrap_or_default();
        if brief {
            self.briefed.get_or_insert_with(|| node.place.clone());
        }
        let instructions = node.get("instructions").unwrap_or(node);
        let blank = instructions
            .as_text()
            .is_none_or(|text| text.trim().is_empty());
        if blank && !brief && !node.has("rubric") && !node.is_damaged() {
            let help = "give `instructions`, a `rubric`, or brief = true";
            self.reader
                .error(&node.place, "the judge is not told what to look for", help);
        }
        let instructions = self
            .reader
            .template(Some(instructions), &[&EVIDENCE, FINDINGS, item]);
        JudgeOracle {
            instructions: instructions.map(Instructions::Template),
            rubric: node
                .get("rubric")
                .map(|rubric| self.rubric(rubric))
                .unwrap_or_default(),
            threshold: node.number("threshold").unwrap_or(PASSING_SCORE),
            brief,
        }
    }

    fn rubric(&mut self, node: &Node) -> Rubric {
        node.as_choice().unwrap_or_else(|| {
            let help =
                "describe scores from 0 to 1, as in { \"1\" = \"all correct\", \"0\" = \"wrong\" }";
            if node.as_entries().is_empty() {
                self.reader.error(&node.place, "the rubric is empty", help);
            }
            let mut anchors = Vec::new();
            for (score, entry) in node.leaves() {
                let anchor = score
                    .parse()
                    .ok()
                    .filter(|score| (0.0..=1.0).contains(score));
                let anchor = anchor.zip(entry.value.as_text().map(String::from));
                let anchor = anchor
                    .ok_or_else(|| format!("{} is not a score with a description", quoted(&score)));
                anchors.extend(self.reader.accept(anchor, &entry.place, help));
            }
            anchors.sort_by(|left: &(f64, _), right| left.0.total_cmp(&right.0));
            Rubric::Anchors(anchors)
        })
    }

    pub fn judge(&mut self, tree: &Node) {
        if let Some(place) = self.judged.as_ref().filter(|_| !tree.has("judge")) {
            let help = "add [judge] to the contract, with runner = \"NAME\" of a model or an agent";
            let message = format!(
                "this is checked by a judge, and `{}` has no [judge]",
                tree.place.file
            );
            self.reader.error(place, message, help);
        }
        if let Some(place) = self
            .briefed
            .as_ref()
            .filter(|_| self.contract.requirements.is_empty() && !tree.is_damaged())
        {
            let message = "brief = true gives the judge only the requirements, and there are none";
            self.reader
                .error(place, message, "state them under [requirements]");
        }
        let Some(node) = tree.get("judge") else {
            return;
        };
        let calibration = match node.text("calibration") {
            Some(path) => self.calibration_file(path, node),
            None => node
                .items("calibration")
                .iter()
                .filter_map(|example| self.example(example))
                .collect(),
        };
        let attempts = if self.briefed.is_some() { 3 } else { 1 };
        self.contract.judge = Some(JudgeSettings {
            place: node.at("runner").clone(),
            runner: node.string("runner").unwrap_or_default(),
            calibration,
            attempts: node
                .number("attempts")
                .map_or(attempts, |attempts| attempts as u32),
            min_agreement: node.number("min_agreement").unwrap_or(0.9),
        });
    }

    fn calibration_file(&mut self, path: &str, judge: &Node) -> Vec<Example> {
        let (mut examples, before, place) =
            (Vec::new(), self.reader.errors, judge.at("calibration"));
        let Some(path) = self.named.closed(&mut self.reader, path, place) else {
            return examples;
        };
        let read = RowFile::new(self.reader.root, &path, None).and_then(|file| {
            file.rows(
                &|name| keys::EXAMPLE.key(&name.to_lowercase()).is_some(),
                &mut |row| {
                    match row {
                        Ok((row, place)) => {
                            let row = if file.format.is_sheet() {
                                typed_cells(row, &keys::EXAMPLE)
                            } else {
                                row
                            };
                            let mut node = self.row_table(row, &place);
                            self.reader.enforce(&keys::EXAMPLE, &mut node);
                            examples.extend(self.example(&node));
                        }
                        Err(defect) => self.reader.report(defect),
                    }
                    true
                },
            )
        });
        read.unwrap_or_else(|defect| self.reader.report(defect));
        if examples.is_empty() && self.reader.errors == before {
            self.reader.error(
                place,
                format!("{} has no examples", quoted(&path)),
                "add rows with `answer` and `pass`",
            );
        }
        examples
    }

    fn example(&mut self, node: &Node) -> Option<Example> {
        if !matches!(node.kind, Kind::Table(_)) {
            return None;
        }
        for own in ["input", "data"] {
            self.reader.one_of(
                node,
                &["case", own],
                "an example takes its input and data from the case that it names",
            );
        }
        let example = Example {
            place: node.place.clone(),
            case: node
                .string("case")
                .inspect(|id| self.check_case_reference(id, node.at("case"))),
            oracle: node.string("oracle"),
            input: node.json("input"),
            data: node.json("data"),
            files: self.contents(node),
            answer: node.string("answer")?,
            pass: node.flag("pass")?,
        };
        if !self.outline.incomplete && !node.is_damaged() {
            self.check_judged(&example, node);
        }
        Some(example)
    }

    /// An example that no judge oracle applies to would agree with its label by default.
    fn check_judged(&mut self, example: &Example, node: &Node) {
        let own = Case::default();
        let case = example
            .case
            .as_ref()
            .map(|id| self.contract.cases.iter().find(|case| case.id == *id));
        let Some(case) = case.unwrap_or(Some(&own)) else {
            return;
        };
        let oracles = self
            .contract
            .oracles_for(case)
            .map(|(_, oracle)| oracle)
            .filter(|oracle| matches!(oracle.matcher, Matcher::Judge(_)));
        let ids: Vec<_> = oracles.map(|oracle| oracle.id.as_deref()).collect();
        if ids.is_empty() {
            let help =
                "name a `case` that has a judge oracle, or add one to the contract's [[expect]]";
            self.reader.error(
                &node.place,
                "no judge oracle applies to this calibration example",
                help,
            );
        } else if let Some(id) = example
            .oracle
            .as_deref()
            .filter(|id| !ids.contains(&Some(id)))
        {
            let help = suggest(
                id,
                ids.iter().flatten().copied(),
                "give the judge oracle that `id`",
            );
            self.reader.error(
                node.at("oracle"),
                format!("unknown judge oracle {}", quoted(id)),
                help,
            );
        }
    }
}
