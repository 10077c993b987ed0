//! Gathers a config's tests from its lists, files and scenarios, each merged with `defaultTest`.

use serde_json::{Value, json};

use super::{
    config::{as_list, entries, only_keys, overlay},
    deferrals::Omissions,
};
use crate::manifest::promptfoo::{
    Omission, PromptfooFiles, file_reference, has_extension, test_from_row, variable_sets,
};

const TEST_KEYS: &[&str] = &[
    "description",
    "vars",
    "assert",
    "options",
    "threshold",
    "metadata",
    "providers",
    "prompts",
    "assertScoringFunction",
];
const OPTION_KEYS: &[&str] = &[
    "prefix",
    "suffix",
    "provider",
    "rubricPrompt",
    "factuality",
    "transform",
    "postprocess",
    "disableVarExpansion",
    "disableDefaultAsserts",
];

pub struct PromptfooTest {
    /// Its place among the config's tests, from 1.
    pub number: usize,
    pub written: Value,
    /// One table for each case.
    pub variable_sets: Vec<serde_json::Map<String, Value>>,
}

pub struct TestList {
    pub tests: Vec<PromptfooTest>,
    /// The variables in which `storeOutputAs` keeps an answer for later tests.
    pub stored_answers: Vec<String>,
}

pub fn read_tests(config: &Value, files: &PromptfooFiles, omissions: &mut Omissions) -> TestList {
    let mut written = gather(&config["tests"], files, omissions);
    for scenario in gather(&config["scenarios"], files, omissions) {
        let mut tests = gather(&scenario["tests"], files, omissions);
        if scenario["tests"].is_null() {
            tests.push(json!({}));
        }
        for shared in gather(&scenario["config"], files, omissions) {
            written.extend(tests.iter().map(|test| merge(&shared, test)));
        }
    }
    if as_list(&config["tests"]).is_empty() && as_list(&config["scenarios"]).is_empty() {
        written.push(json!({}));
    }
    let mut list = TestList {
        tests: Vec::new(),
        stored_answers: Vec::new(),
    };
    let default = match &config["defaultTest"] {
        Value::Null => Ok(vec![json!({})]),
        entry => read_entry(entry, files),
    };
    let default = match default.as_deref() {
        Ok([default]) => default,
        other => {
            let why = other.err().map_or("it is not one test", String::as_str);
            omissions.add("`defaultTest`, and so every test", why);
            return list;
        }
    };
    for (number, test) in (1..).zip(written) {
        let written = merge(default, &test);
        list.stored_answers.extend(
            written["options"]["storeOutputAs"]
                .as_str()
                .map(String::from),
        );
        let sets = only_keys(&written, TEST_KEYS)
            .and_then(|()| only_keys(&written["options"], OPTION_KEYS))
            .and_then(|()| variable_sets(&written, files));
        match sets {
            Ok(variable_sets) => list.tests.push(PromptfooTest {
                number,
                written,
                variable_sets,
            }),
            Err(why) => omissions.add_for_test(Omission::new("a whole test", why), number),
        }
    }
    list
}

/// `test` over `shared`: tables are merged key by key, and assertions are added to one another.
fn merge(shared: &Value, test: &Value) -> Value {
    let mut merged = overlay(shared, test);
    for key in ["vars", "options", "metadata"] {
        merged[key] = overlay(&shared[key], &test[key]);
    }
    if test["options"]["disableDefaultAsserts"] != true {
        merged["assert"] = [as_list(&shared["assert"]), as_list(&test["assert"])]
            .concat()
            .into();
    } else {
        merged["assert"] = test["assert"].clone();
    }
    merged
}

fn gather(list: &Value, files: &PromptfooFiles, omissions: &mut Omissions) -> Vec<Value> {
    let mut tests = Vec::new();
    for (number, entry) in (1..).zip(as_list(list)) {
        match read_entry(entry, files) {
            Ok(found) => tests.extend(found),
            Err(why) => match entry.as_str().or(entry["path"].as_str()) {
                Some(source) => omissions.add(format!("the tests in `{source}`"), why),
                None => omissions.add(format!("entry {number} of a list of tests"), why),
            },
        }
    }
    tests
}

/// An entry is a test, or names files of them.
fn read_entry(entry: &Value, files: &PromptfooFiles) -> Result<Vec<Value>, String> {
    let Some(source) = entry.as_str().or(entry["path"].as_str()) else {
        return Ok(vec![read_test(entry, files)?]);
    };
    if file_reference(&source.into()).is_none() && source.contains("://") {
        return Err("they are not in a file; save them as one".into());
    }
    if has_extension(source, &["js", "cjs", "mjs", "ts", "py"]) {
        return Err("a program generates them".into());
    }
    let mut tests = Vec::new();
    for path in files.matching(&files.locate(source))? {
        let rows = if has_extension(&path, &["csv"]) {
            files
                .rows(&path)?
                .iter()
                .map(test_from_row)
                .collect::<Result<_, _>>()?
        } else if has_extension(&path, &["jsonl"]) {
            files.rows(&path)?
        } else {
            as_list(&files.document(&path)?).to_vec()
        };
        for row in &rows {
            tests.push(read_test(row, &files.beside(&path))?);
        }
    }
    Ok(tests)
}

/// A test, with its `vars` read if they are in files.
fn read_test(written: &Value, files: &PromptfooFiles) -> Result<Value, String> {
    if !written.is_object() {
        return Err("a test must be a table".into());
    }
    let mut test = written.clone();
    if !written["vars"].is_object() {
        test["vars"] = json!({});
        for source in as_list(&written["vars"]) {
            let source = source
                .as_str()
                .ok_or("`vars` must be a table, or name files")?;
            for path in files.matching(&files.locate(source))? {
                for (name, value) in entries(&files.document(&path)?) {
                    test["vars"][name] = value.clone();
                }
            }
        }
    }
    Ok(test)
}
