//! Makes an oracle of each grader.

use std::sync::Arc;

use super::{
    conditions::CaseFolder,
    documents::{MarkdownFile, check_written, read_markdown},
    folders::{GRADERS_FOLDER, names_in},
    keys::GRADERS,
};
use crate::{
    expr::JsPattern,
    format::{
        CallFilter, CountRange, Grader, GraderRule, GraderTarget, Matcher, Mock, Oracle, Place,
    },
    manifest::{
        parse::tree::Node,
        read::{
            contract::{
                draft::ContractDraft,
                judge::{DEFAULT_PASSING_SCORE, prose_oracle},
            },
            reader::Reader,
        },
        suggest::{quoted, suggest},
    },
};

/// The endings of files that a judge would have to see, and not read.
const PICTURES: [&str; 6] = [".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf"];

/// Those of `case.yaml` come first, and then the files in order.
pub fn read_graders(
    draft: &mut ContractDraft,
    yaml: &Node,
    folder: &CaseFolder,
    mocks: &[Mock],
) -> Vec<Oracle> {
    let mut oracles = Vec::new();
    for (index, listed) in yaml.valid_items("graders").enumerate() {
        let file = MarkdownFile {
            front_matter: listed.clone(),
            body: String::new(),
            body_place: listed.place.clone(),
        };
        let name = format!("grader-{}", index + 1);
        oracles.extend(read_grader(draft, file, &name, folder, mocks));
    }
    let graders = format!("{}/{GRADERS_FOLDER}", folder.path);
    for name in names_in(&draft.reader.root.join(&graders)).unwrap_or_default() {
        let path = format!("{graders}/{name}");
        if name.starts_with('.') || name.eq_ignore_ascii_case("readme.md") {
            continue;
        }
        let Some(stem) = name.strip_suffix(".md") else {
            let place = Place::line(&Arc::from(path), 1);
            let help = "only the `.md` files directly in `graders` are; rename or move it";
            draft.reader.warn(&place, "this is not a grader", help);
            continue;
        };
        let file = read_markdown(draft, &path);
        oracles.extend(file.and_then(|file| read_grader(draft, file, stem, folder, mocks)));
    }
    // With nothing else to score, they count as any other.
    if oracles.iter().all(|oracle| {
        oracle
            .grader
            .as_ref()
            .is_some_and(|grader| grader.with_only)
    }) {
        for grader in oracles
            .iter_mut()
            .filter_map(|oracle| oracle.grader.as_mut())
        {
            grader.with_only = false;
        }
    }
    oracles
}

fn read_grader(
    draft: &mut ContractDraft,
    mut file: MarkdownFile,
    default_name: &str,
    folder: &CaseFolder,
    mocks: &[Mock],
) -> Option<Oracle> {
    let kind = validate(&mut draft.reader, &mut file)?;
    let table = &file.front_matter;
    let place = &table.place;
    let id = table.string("name").unwrap_or(default_name.into());
    let reader = &mut draft.reader;
    let target = read_target(reader, table, kind)?;
    let reads_mocks = target == GraderTarget::MockCalls;
    // A broken mock is left out of the case.
    if reads_mocks && mocks.is_empty() && reader.error_count() == 0 {
        let help = "add a `mocks` folder to the case or the suite";
        reader.error(
            place,
            "the grader reads `mock_calls`, and the case has no mocks",
            help,
        );
    }
    let mut oracle = if kind == "llm" || kind == "baseline" {
        let criteria = read_criteria(draft, &file, folder)?;
        prose_oracle(draft, &id, criteria, DEFAULT_PASSING_SCORE, place)
    } else {
        let rule = Arc::new(read_rule(reader, &file, kind)?);
        let evidence = match target {
            GraderTarget::LastMessage => "text",
            GraderTarget::Trace => "tools",
            GraderTarget::MockCalls => "mock_calls",
            GraderTarget::CreatedPaths | GraderTarget::File(_) => "files",
        };
        draft.implied_oracle(evidence, Matcher::Graded(rule), place)
    };
    let weight = table.number("weight").unwrap_or(1.0);
    if weight <= 0.0 {
        let help = "give a positive number, or remove the grader";
        let place = table.place_of("weight");
        draft.reader.error(place, "`weight` must be above 0", help);
    }
    let with_only = match table.text("arm") {
        Some(arm) => arm == "with-only",
        None if reads_mocks => mocks.iter().all(|mock| mock.plugin_file.is_some()),
        None => table.text("tool") == Some("Skill"),
    };
    if kind == "file_exists" {
        oracle.description = Some(format!("the created files, for {}", table.text("path")?));
    }
    oracle.id = Some(id);
    oracle.grader = Some(Box::new(Grader {
        target,
        weight,
        with_only,
    }));
    Some(oracle)
}

/// Holds a grader to the keys of its type, and gives that type if all is well.
fn validate(reader: &mut Reader, file: &mut MarkdownFile) -> Option<&'static str> {
    let table = &mut file.front_matter;
    let kinds = GRADERS.iter().map(|(kind, _)| *kind);
    let Some(written) = table.string("type") else {
        let help = suggest("", kinds, "");
        if table.as_entries().is_empty() && !file.body.is_empty() {
            let help = format!("to make it a grader, give it a `type`: {help}");
            reader.warn(
                &table.place,
                "this has no front matter, and checks nothing",
                help,
            );
        } else {
            reader.error(&table.place, "the grader has no `type`", help);
        }
        return None;
    };
    let Some((kind, spec)) = GRADERS.iter().find(|(kind, _)| *kind == written) else {
        let message = format!("unknown type of grader {}", quoted(&written));
        reader.error(
            table.place_of("type"),
            message,
            suggest(&written, kinds, ""),
        );
        return None;
    };
    let errors_before = reader.error_count();
    reader.validate(spec, table);
    (reader.error_count() == errors_before).then_some(*kind)
}

fn read_target(reader: &mut Reader, table: &Node, kind: &str) -> Option<GraderTarget> {
    let Some(node) = table.get("target").or(table.get("focus")) else {
        return Some(match kind {
            "regex" | "llm" => GraderTarget::LastMessage,
            "file_exists" => GraderTarget::CreatedPaths,
            _ => GraderTarget::Trace,
        });
    };
    let help = "remove the grader, or run this case with `claude plugin eval`";
    match node.as_text() {
        Some("last_message") => Some(GraderTarget::LastMessage),
        Some("trace") => Some(GraderTarget::Trace),
        Some("files") => Some(GraderTarget::CreatedPaths),
        Some(_) => Some(GraderTarget::MockCalls),
        None => {
            let place = node.place_of("path");
            let path = reader.path_below_root(node.text("path")?, place)?;
            let lower_case = path.to_lowercase();
            if kind == "llm" && PICTURES.iter().any(|end| lower_case.ends_with(end)) {
                let message = format!("a judge is shown only text, and not {}", quoted(&path));
                reader.error(place, message, help);
            }
            Some(GraderTarget::File(path))
        }
    }
}

/// The text at `key`, or else the body. Beside that key the body is a note for people.
fn main_text<'f>(reader: &mut Reader, file: &'f MarkdownFile, key: &str) -> (&'f str, &'f Place) {
    let table = &file.front_matter;
    let (text, place) = match table.text(key) {
        Some(text) => (text, table.place_of(key)),
        None => (file.body.as_str(), &file.body_place),
    };
    check_written(reader, key, text, place);
    (text, place)
}

fn read_criteria(
    draft: &mut ContractDraft,
    file: &MarkdownFile,
    folder: &CaseFolder,
) -> Option<String> {
    let table = &file.front_matter;
    let reader = &mut draft.reader;
    let (criteria, _) = main_text(reader, file, "criteria");
    if table.has("criteria") && !file.body.is_empty() {
        let help = "move it into `criteria`, or remove that key";
        reader.warn(&file.body_place, "the judge is not given this text", help);
    }
    let Some(written) = table.text("baseline_file") else {
        return Some(format!(
            "Score 1 if the answer passes by this rubric, and 0 if it fails:\n\n{criteria}"
        ));
    };
    let place = table.place_of("baseline_file");
    let path = folder.resolve(reader, written, place)?;
    let baseline = draft.files.read_support_file(reader, &path, place)?;
    Some(format!(
        "The answer is the transcript of an agent's session. Score 1 if it meets this criterion at least as well \
         as the reference transcript below, and 0 if it does not:\n\n{criteria}\n\nThe reference transcript:\n\n{}",
        baseline.trim()
    ))
}

fn read_rule(reader: &mut Reader, file: &MarkdownFile, kind: &str) -> Option<GraderRule> {
    let table = &file.front_matter;
    match kind {
        "regex" => {
            let (source, place) = main_text(reader, file, "pattern");
            let flags = table.text("flags").unwrap_or_default();
            let pattern = compile(reader, source, flags, place)?;
            Some(GraderRule::Regex(pattern, read_match(reader, table)?))
        }
        "tool_used" => {
            let range = read_range(reader, table);
            Some(GraderRule::ToolUsed(read_calls(reader, table)?, range))
        }
        "tool_order" => {
            let before = read_calls(reader, table.get("before")?);
            let after = read_calls(reader, table.get("after")?);
            Some(GraderRule::ToolOrder(before?, after?))
        }
        _ => read_file_exists(reader, table),
    }
}

fn compile(reader: &mut Reader, source: &str, flags: &str, place: &Place) -> Option<JsPattern> {
    let help = "write it as JavaScript does, with `flags: i` in place of `(?i)`";
    reader.ok_or_error(JsPattern::new(source, flags), place, help)
}

fn read_match(reader: &mut Reader, table: &Node) -> Option<CountRange> {
    let range = match table.text("match").unwrap_or("contains") {
        "contains" => Ok(CountRange::SOME),
        "not_contains" => Ok(CountRange::exactly(0)),
        other => other
            .strip_prefix("count:")
            .and_then(|count| count.parse().ok())
            .map(CountRange::exactly)
            .ok_or_else(|| format!("unknown `match` {}", quoted(other))),
    };
    let help = "write `contains`, `not_contains` or `count:N`";
    reader.ok_or_error(range, table.place_of("match"), help)
}

fn read_range(reader: &mut Reader, table: &Node) -> CountRange {
    let min = table.number("min").unwrap_or(1.0) as usize;
    let max = table.number("max").map(|max| max as usize);
    if max.is_some_and(|max| max < min) {
        let message = format!("`max` is below `min`, which is {min}, so this can never pass");
        let help = "to forbid a tool, write both `min: 0` and `max: 0`";
        reader.error(table.place_of("max"), message, help);
    }
    CountRange { min, max }
}

/// Reads the name of a tool, or a table with `tool` and `input_match`.
fn read_calls(reader: &mut Reader, node: &Node) -> Option<CallFilter> {
    let mut input_match = None;
    if let Some(source) = node.text("input_match") {
        input_match = Some(compile(reader, source, "", node.place_of("input_match"))?);
    }
    Some(CallFilter {
        tool: node.as_text().or(node.text("tool"))?.into(),
        input_match,
    })
}

/// Makes a pattern for one line of the created paths. These globs have no wildcards but `*`, `**` and `?`.
fn read_file_exists(reader: &mut Reader, table: &Node) -> Option<GraderRule> {
    let glob = table.text("path")?;
    let place = table.place_of("path");
    if glob.split('/').any(|part| ["", ".", ".."].contains(&part)) {
        let help = "give the path of a file from the workspace, as in `out/*.md`";
        reader.error(place, format!("no path can match {}", quoted(glob)), help);
    } else if glob.contains('{') && glob.contains(',') {
        let help = "give each choice a grader of its own";
        reader.warn(place, "the braces here stand for themselves", help);
    }
    let source = regex::escape(glob)
        .replace(r"\*\*/", "(?:.*/)?")
        .replace(r"\*\*", ".*")
        .replace(r"\*", r"[^/\n]*")
        .replace(r"\?", r"[^/\n]");
    let range = match table.boolean("exists") {
        Some(false) => CountRange::exactly(0),
        _ => CountRange::SOME,
    };
    // An empty list has no line, though `^$` would match it.
    let pattern = compile(reader, &format!("^(?=.){source}$"), "m", place)?;
    Some(GraderRule::Regex(pattern, range))
}
