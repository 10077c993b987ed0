//! Reads the rows of a sheet that was written for promptfoo, whose `__expected` columns are its oracles.

use serde_json::{Map, Value, json};

use super::{cases::read_case, draft::ContractDraft, file_rows::RowOrigin};
use crate::{
    format::Place,
    manifest::{
        parse::{rows::stem_and_extension, tree::Node},
        promptfoo::{
            AssertionContext, Omission, PromptfooFiles, UniqueNames, map_assertions, metadata_tags,
            test_from_row, variable_sets,
        },
    },
};

/// One sheet while it is being read.
#[derive(Default)]
pub struct PromptfooSheet {
    ids: UniqueNames,
}

impl PromptfooSheet {
    pub fn read_row(&mut self, draft: &mut ContractDraft, row: &Value, origin: &RowOrigin) {
        let place = &origin.place;
        let help = "mend the cell, or rename or remove the column";
        let Some(test) = draft.reader.ok_or_error(test_from_row(row), place, help) else {
            return;
        };
        for (column, value, help) in [
            (
                "__prefix",
                &test["options"]["prefix"],
                "make it a variable that the contract's `prompt` uses",
            ),
            (
                "__suffix",
                &test["options"]["suffix"],
                "make it a variable that the contract's `prompt` uses",
            ),
            (
                "__providerOutput",
                &test["providerOutput"],
                "give recorded answers to a `records` runner",
            ),
        ] {
            if !value.is_null() {
                draft
                    .reader
                    .error(place, format!("a case cannot have `{column}`"), help);
            }
        }
        let files = PromptfooFiles::new(draft.reader.root, "");
        let sets = draft
            .reader
            .ok_or_error(variable_sets(&test, &files), place, help);
        for vars in sets.unwrap_or_default() {
            self.add_case(draft, &test, &vars, &files, origin);
        }
        for path in files.files_read() {
            draft.files.add_answer_file(&mut draft.reader, &path, place);
        }
    }

    fn add_case(
        &mut self,
        draft: &mut ContractDraft,
        test: &Value,
        vars: &Map<String, Value>,
        files: &PromptfooFiles,
        origin: &RowOrigin,
    ) {
        let place = &origin.place;
        let context = AssertionContext {
            files,
            vars,
            answer: "text",
            is_parsed: false,
            has_cost: true,
            host_folder: None,
            accept_grader: &|_| Ok(()),
        };
        let mapped = map_assertions(test, &context);
        if !mapped.omissions.is_empty() {
            return report_omissions(draft, &mapped.omissions, place);
        }
        let (stem, _) = stem_and_extension(&place.file);
        let id = match test["description"].as_str() {
            Some(description) => format!("{stem}/{description}"),
            None => origin.default_case_id(),
        };
        let case = json!({
            "id": self.ids.claim(&id),
            "input": vars,
            "data": { "metadata": test["metadata"] },
            "tags": metadata_tags(test),
            "expect": mapped.expect,
        });
        read_case(draft, Node::from_json(case, place), None);
    }
}

fn report_omissions(draft: &mut ContractDraft, omissions: &[Omission], place: &Place) {
    for Omission { what, why } in omissions {
        let help = "put another assertion in the cell, or empty it and write an [[expect]] in the contract";
        draft
            .reader
            .error(place, format!("{what} cannot be checked: {why}"), help);
    }
}
