//! Reads the oracles that ask a judge.

use std::sync::Arc;

use super::draft::ContractDraft;
use crate::{
    format::{Instructions, JudgeOracle, Matcher, Oracle, Place, Rubric},
    manifest::{
        parse::tree::Node,
        read::{
            expressions::{VariableGroups, read_template},
            reader::Reader,
        },
        suggest::quoted,
    },
};

/// The lowest score with which a judge oracle holds, unless it has a `threshold`.
pub const DEFAULT_PASSING_SCORE: f64 = 0.8;

/// Reads an oracle's `judge`, which is a table or just the instructions.
pub fn read_judge_oracle(
    draft: &mut ContractDraft,
    node: &Node,
    variables: VariableGroups,
) -> JudgeOracle {
    draft
        .first_judge_oracle
        .get_or_insert_with(|| node.place.clone());
    let brief = node.boolean("brief").unwrap_or_default();
    if brief {
        draft
            .first_brief_oracle
            .get_or_insert_with(|| node.place.clone());
    }
    let reader = &mut draft.reader;
    let instructions = node.get("instructions").unwrap_or(node);
    let is_blank = instructions
        .as_text()
        .is_none_or(|text| text.trim().is_empty());
    if is_blank && !brief && !node.has("rubric") && !node.has_invalid_part() {
        let help = "give `instructions`, a `rubric`, or brief = true";
        reader.error(&node.place, "the judge is not told what to look for", help);
    }
    JudgeOracle {
        instructions: read_template(reader, instructions, variables).map(Instructions::Template),
        rubric: read_rubric(reader, node),
        threshold: node.number("threshold").unwrap_or(DEFAULT_PASSING_SCORE),
        brief,
    }
}

/// Reads a `rubric`, which is the name of a built-in one or a table from scores to their descriptions.
fn read_rubric(reader: &mut Reader, judge: &Node) -> Rubric {
    let Some(node) = judge.get("rubric") else {
        return Rubric::None;
    };
    if let Some(built_in) = node.as_choice() {
        return built_in;
    }
    let help = "describe scores from 0 to 1, as in { \"1\" = \"all correct\", \"0\" = \"wrong\" }";
    if node.as_entries().is_empty() {
        reader.error(&node.place, "the rubric is empty", help);
    }
    let mut anchors = Vec::new();
    // Without quotes, TOML reads the key `0.5` as the key `5` in a table `0`.
    for (key, entry) in node.dotted_entries() {
        if let Ok(score) = key.parse::<f64>()
            && (0.0..=1.0).contains(&score)
            && let Some(description) = entry.value.as_text()
        {
            anchors.push((score, description.into()));
        } else {
            let message = format!("{} is not a score with a description", quoted(&key));
            reader.error(&entry.place, message, help);
        }
    }
    anchors.sort_by(|(left, _), (right, _)| left.total_cmp(right));
    Rubric::Anchors(anchors)
}

/// Makes a judge oracle from the prose of another tool's case file, which is not a template.
pub fn prose_oracle(
    draft: &mut ContractDraft,
    id: &str,
    instructions: String,
    threshold: f64,
    place: &Place,
) -> Oracle {
    draft
        .first_judge_oracle
        .get_or_insert_with(|| place.clone());
    let judge = JudgeOracle {
        instructions: Some(Instructions::Plain(instructions)),
        rubric: Rubric::None,
        threshold,
        brief: false,
    };
    let mut oracle = draft.implied_oracle("text", Matcher::Judge(Arc::new(judge)), place);
    oracle.id = Some(id.into());
    oracle
}
