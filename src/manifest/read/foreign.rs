//! Cases written for other tools: Smithers rows and skills' `evals.json`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{case_files::Origin, contracts::Draft, judge::PASSING_SCORE};
use crate::{
    format::{Case, Instructions, JudgeOracle, Matcher, Oracle, Place, Rubric, Split},
    manifest::{
        diagnostic::quoted,
        grammar::{
            Table,
            Type::{self, Any, Choice, Either, Map, Number, Share, Text},
        },
        keys::{key, required},
        paths,
        tree::Node,
    },
};

static SMITHERS: Table = Table {
    name: "a Smithers row",
    keys: &[
        key("id", Either(&[Text, Number]), "the case's name"),
        key("name", Text, "the case's name, where it has no `id`"),
        key("input", Any, "what the target is given"),
        key(
            "expected",
            Type::Table(&EXPECTED),
            "what must hold of the answer",
        ),
        key(
            "judge",
            Type::Table(&JUDGE),
            "what a judge must find, as { \"instructions\": … }",
        ),
        key(
            "metadata",
            Map(&Any),
            "notes, among them `split` and `category`",
        ),
        key("annotations", Any, "notes"),
    ],
};

static EXPECTED: Table = Table {
    name: "a Smithers row's `expected`",
    keys: &[
        key("status", Text, "how the run ends; \"finished\" by default"),
        key("output", Any, "the whole answer"),
        key("outputContains", Any, "a part of the answer"),
        key("errorContains", Text, "a part of the error"),
    ],
};

static JUDGE: Table = Table {
    name: "a Smithers row's `judge`",
    keys: &[
        required("instructions", Text, "what a good answer does"),
        key(
            "threshold",
            Share,
            "the lowest passing score; 0.8 by default",
        ),
    ],
};

const PROMPTS: &[&str] = &["prompt", "task", "question"];
const OUTCOMES: &[&str] = &["expected_output", "ground_truth"];
const ASSERTIONS: &[&str] = &["assertions", "expectations", "expected_behavior"];

pub fn is_smithers(row: &Value) -> bool {
    let has_table = |key| row.get(key).is_some_and(Value::is_object);
    row.get("expect").is_none()
        && ["expected", "judge", "metadata"].into_iter().any(has_table)
        && !is_skill_eval(row)
}

pub fn is_skill_eval(row: &Value) -> bool {
    ["input", "expect"].iter().all(|key| row.get(key).is_none())
        && PROMPTS.iter().any(|key| row.get(key).is_some())
}

impl Draft<'_> {
    pub fn smithers_case(&mut self, row: Value, origin: &Origin) {
        let place = &origin.place;
        // The tree takes a null for an absent key, but here it is an answer to expect.
        let [output, part] =
            ["output", "outputContains"].map(|key| row["expected"].get(key).cloned());
        let mut node = Node::from_json(row, place);
        let id = node
            .string("id")
            .or(node.string("name"))
            .unwrap_or_else(|| origin.default_id());
        self.reader.case = Some(id.clone());
        self.reader.enforce(&SMITHERS, &mut node);
        let expected = |key| node.get("expected").and_then(|expected| expected.text(key));
        let answer = |value: &Value| if value.is_string() { "text" } else { "json" };
        let status = Matcher::Equals(expected("status").unwrap_or("finished").into());
        let mut expect = vec![self.plain("status", status, place)];
        expect
            .extend(output.map(|value| self.plain(answer(&value), Matcher::Equals(value), place)));
        expect.extend(part.map(|value| self.plain(answer(&value), Matcher::Subset(value), place)));
        expect.extend(
            expected("errorContains")
                .map(|text| self.plain("stderr", Matcher::Contains(text.into()), place)),
        );
        if let Some(judge) = node.get("judge") {
            let threshold = judge.number("threshold").unwrap_or(PASSING_SCORE);
            expect.push(self.prose(
                "judge",
                judge.string("instructions").unwrap_or_default(),
                threshold,
                place,
            ));
        }
        expect.shrink_to_fit();
        let data = node.json("metadata");
        let mut split = Node::from_json(data.get("split").cloned().unwrap_or("dev".into()), place);
        let mut defects = Vec::new();
        Choice(&["dev", "holdout", "held-out"]).enforce(
            &mut split,
            "`split`",
            "use one of those",
            &mut defects,
        );
        defects
            .into_iter()
            .for_each(|defect| self.reader.report(defect));
        let split = if split.as_text() == Some("dev") {
            Split::Dev
        } else {
            Split::HeldOut
        };
        let tags = data["category"]
            .as_str()
            .map(String::from)
            .into_iter()
            .collect();
        self.reader.case = None;
        let input = node.json("input");
        self.push_case(Case {
            id,
            place: place.clone(),
            input: input.into(),
            data: data.into(),
            expect,
            tags,
            split,
            ..Case::default()
        });
    }

    pub fn skill_case(&mut self, row: Value, origin: &Origin) {
        let place = &origin.place;
        let folder = paths::tidy(&format!("{}/..", place.file));
        let skill = if folder.rsplit('/').next() == Some("evals") {
            paths::tidy(&format!("{folder}/.."))
        } else {
            folder
        };
        let given = |key: &&str| row.get(*key).filter(|value| !value.is_null());
        let label = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from)
        };
        let id = ["id", "name"]
            .iter()
            .find_map(given)
            .map_or_else(|| origin.default_id(), label);
        // Every skill numbers its cases from 1.
        let name = skill
            .rsplit('/')
            .next()
            .filter(|name| origin.globbed && !name.is_empty());
        let id = name.map_or(id.clone(), |name| format!("{name}/{id}"));
        self.reader.case = Some(id.clone());

        let mut expect = Vec::new();
        for key in OUTCOMES.iter().chain(ASSERTIONS) {
            let Some(value) = given(key) else { continue };
            for (index, item) in value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
                .iter()
                .enumerate()
            {
                let id = if value.is_array() {
                    format!("{key}-{}", index + 1)
                } else {
                    key.to_string()
                };
                let lead = if OUTCOMES.contains(key) {
                    "The answer fits this description"
                } else {
                    "This is true of the answer"
                };
                match item.as_str().or(item["text"].as_str()).map(str::trim) {
                    Some("") => {}
                    Some(text) => expect.push(self.prose(
                        &id,
                        format!("{lead}: {text}"),
                        PASSING_SCORE,
                        place,
                    )),
                    None => {
                        let message =
                            format!("{} in `{key}` is not a sentence", quoted(&item.to_string()));
                        self.reader
                            .error(place, message, "write a string, or { \"text\": … }");
                        expect.push(self.stand_in(place));
                    }
                }
            }
        }
        let files = self.skill_files(&row["files"], &skill, place);
        let input = PROMPTS.iter().find_map(given).cloned().unwrap_or_default();
        if input.is_null() {
            self.reader.error(
                place,
                "the case has no prompt",
                "give `prompt` the text to send",
            );
        }
        self.reader.case = None;
        self.push_case(Case {
            id,
            place: place.clone(),
            input: input.into(),
            data: row.into(),
            expect,
            files,
            ..Case::default()
        });
    }

    /// Each is found in the skill's folder, and appears in the workspace at the path that the case gives.
    fn skill_files(&mut self, listed: &Value, skill: &str, place: &Place) -> crate::format::Files {
        let mut files = serde_json::Map::new();
        for file in listed
            .as_array()
            .map_or(std::slice::from_ref(listed), Vec::as_slice)
        {
            let Some(path) = file.as_str() else {
                if !file.is_null() {
                    self.reader.error(
                        place,
                        "`files` must be a list of paths",
                        "give each from the skill's folder",
                    );
                }
                continue;
            };
            let source = paths::tidy(&format!("./{skill}/{path}"));
            let destination = paths::inside(path).unwrap_or_else(|_| source.clone());
            // Anything outside `evals` is part of the skill, which would not work without it.
            if !source.split('/').any(|folder| folder == "evals") {
                self.named.ordinary.insert(source.clone());
            }
            files.insert(destination, source.into());
        }
        self.named.files(
            &mut self.reader,
            &Node::from_json(json!({ "files": files }), place),
            true,
        )
    }

    fn prose(&mut self, id: &str, text: String, threshold: f64, place: &Place) -> Oracle {
        self.judged.get_or_insert_with(|| place.clone());
        let judge = JudgeOracle {
            instructions: Some(Instructions::Plain(text)),
            rubric: Rubric::None,
            threshold,
            brief: false,
        };
        Oracle {
            id: Some(id.into()),
            ..self.plain("text", Matcher::Judge(Arc::new(judge)), place)
        }
    }
}
