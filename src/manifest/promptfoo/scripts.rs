//! The assertions that are JavaScript or Python. Each becomes an oracle program that runs the author's code in a host.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{
    check::{AssertionContext, MappedCheck, PromptfooAssertion},
    sources::{file_reference, has_extension},
};
use crate::{command_line::reads_the_case, expr::own_pattern, manifest::paths::within_root};

/// A program that gives an assertion's code what promptfoo would, and reads its result as promptfoo does.
pub struct ScriptHost {
    pub name: &'static str,
    pub source: &'static str,
    interpreter: &'static str,
    /// The interpreter's flag for source that is an argument.
    inline_flag: &'static str,
    extensions: &'static [&'static str],
}

pub const SCRIPT_HOSTS: [ScriptHost; 2] = [
    ScriptHost {
        name: "promptfoo_host.cjs",
        source: include_str!("hosts/promptfoo_host.cjs"),
        interpreter: "node",
        inline_flag: "-e",
        extensions: &["js", "cjs", "mjs"],
    },
    ScriptHost {
        name: "promptfoo_host.py",
        source: include_str!("hosts/promptfoo_host.py"),
        interpreter: "python3",
        inline_flag: "-c",
        extensions: &["py"],
    },
];

/// The parts of promptfoo's `context` that an oracle program is not given.
static ABSENT_CONTEXT: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(
        r#"\bcontext(?:\??\.|\[['"]|\.get\(['"])(prompt|test|logProbs|provider|providerResponse|trace|metadata)\b"#,
    )
});

/// `transforms` are JavaScript expressions to apply to the answer first.
pub fn script(
    assertion: &PromptfooAssertion,
    transforms: &[&str],
    context: &AssertionContext,
) -> Result<MappedCheck, String> {
    let host = &SCRIPT_HOSTS[usize::from(assertion.kind == "python")];
    let mut settings = json!({ "answer": context.answer });
    let (argument, code) = match file_reference(&assertion.value) {
        Some(reference) => {
            let (file, function) = reference.split_once(':').unwrap_or((reference, ""));
            let path = within_root(&context.files.locate(file))?;
            if !has_extension(&path, host.extensions) {
                return Err(format!("{} cannot run `{path}` as it is", host.interpreter));
            }
            settings["function"] = function.into();
            (path.clone(), context.files.program_text(&path)?)
        }
        None => (assertion.required_text()?, assertion.required_text()?),
    };
    if let Some(found) = ABSENT_CONTEXT.captures(&(code + &transforms.join("\n"))) {
        return Err(format!(
            "its code reads `context.{}`, which an oracle program is not given",
            &found[1]
        ));
    }
    for (key, is_set, value) in [
        ("negated", assertion.is_negated, json!(true)),
        ("parsed", context.is_parsed, json!(true)),
        (
            "threshold",
            assertion.threshold.is_some(),
            json!(assertion.threshold),
        ),
        ("transforms", !transforms.is_empty(), json!(transforms)),
        (
            "config",
            assertion.written.get("config").is_some(),
            assertion.written["config"].clone(),
        ),
    ] {
        if is_set {
            settings[key] = value;
        }
    }
    let settings = Value::to_string(&settings);
    if reads_the_case(&argument) || reads_the_case(&settings) || argument.starts_with("package:") {
        return Err("its code cannot be a program's argument; put it in a file".into());
    }
    let start = match context.host_folder {
        Some(folder) => vec![format!("{folder}/{}", host.name)],
        None => vec![host.inline_flag.into(), host.source.into()],
    };
    let command = [
        vec![host.interpreter.into()],
        start,
        vec![settings, argument],
    ]
    .concat();
    Ok(MappedCheck::Asked(json!({ "command": command })))
}
