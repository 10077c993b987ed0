//! Small helpers for writing TOML and choosing names.

/// `text` as a TOML string, with its quotes.
pub fn toml_string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

pub fn commented_out(toml: &str) -> String {
    toml.lines()
        .map(|line| format!("# {line}").trim_end().to_owned() + "\n")
        .collect()
}

/// The first of `name`, `name-2`, `name-3` and so on that `is_available` accepts.
pub fn first_available_name(name: &str, is_available: impl Fn(&str) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while !is_available(&candidate) {
        number += 1;
        candidate = format!("{name}-{number}");
    }
    candidate
}

/// One string, or a list of them with one on each line if they are many.
pub fn toml_strings(texts: &[String]) -> String {
    let quoted: Vec<_> = texts.iter().map(|text| toml_string(text)).collect();
    match quoted.len() {
        1 => quoted.concat(),
        0..=3 => format!("[{}]", quoted.join(", ")),
        _ => format!("[\n    {},\n]", quoted.join(",\n    ")),
    }
}

/// A `[[suite]]` whose trials get the skill and nothing else of its repository. `head` and `thresholds` are whole lines.
pub fn suite_table(
    head: &str,
    subjects: &[String],
    contract: &str,
    runner: &str,
    thresholds: &str,
) -> String {
    let subject = toml_strings(subjects);
    let contract = toml_string(contract);
    let runner = toml_string(runner);
    format!(
        "
[[suite]]
{head}subject = {subject}
contract = {contract}
runner = {runner}
workspace = \"empty\"
{thresholds}"
    )
}
