//! Reads `[[probe]]`: the planted defects that the evaluation must catch.

use super::{
    draft::ContractDraft,
    edits::{read_edit, read_file_contents},
    oracles::read_oracle,
};
use crate::{
    format::{Case, Place, Probe, ProbeClass, ProbeKind, Split},
    manifest::{
        parse::tree::Node,
        paths,
        read::reader::{Reader, SeenIds},
        suggest::{quoted, suggest},
    },
};

/// The keys that together make an edit.
const EDIT_KEYS: [&str; 3] = ["file", "replace", "with"];
/// The keys that mean something only beside `answer`.
const HOLLOW_KEYS: [&str; 2] = ["files", "naive"];

const ONE_KIND_HELP: &str = "give one way to go wrong: `file` with `replace` and `with`; `patch`; `fixed_by`; `runner`; or `answer`";

/// Adds the contract's probes. A broken one is left out, so that nothing tries to plant it.
pub fn read_probes(draft: &mut ContractDraft, contract: &Node) {
    let mut ids = SeenIds::new();
    for table in contract.items("probe") {
        if let Some(id) = table.string("id") {
            let place = table.place_of("id");
            draft.reader.check_id(&id, place);
            draft.reader.check_unique(&mut ids, "probe id", &id, place);
        }
        match read_probe(draft, table) {
            Some(probe) => draft.contract.probes.push(probe),
            None => draft.outline.lost_probes = true,
        }
    }
}

fn read_probe(draft: &mut ContractDraft, table: &Node) -> Option<Probe> {
    let split = table.choice("split").unwrap_or_default();
    if !draft.outline.incomplete && !table.has_invalid_part() {
        check_catching_cases(&mut draft.reader, &draft.contract.cases, table, split);
    }
    let covers = draft.read_covers(table);
    let kind = read_probe_kind(draft, table);
    let signature = table
        .get("signature")
        .map(|oracle| read_oracle(draft, oracle));
    let default_class = if table.has("answer") {
        ProbeClass::Gameability
    } else {
        ProbeClass::Defect
    };
    Some(Probe {
        id: table.string("id")?,
        place: table.place.clone(),
        class: table.choice("class").unwrap_or(default_class),
        cases: table.strings("cases"),
        covers,
        split,
        kind: kind?,
        signature,
    })
}

fn read_probe_kind(draft: &mut ContractDraft, table: &Node) -> Option<ProbeKind> {
    let reader = &mut draft.reader;
    // Any one of an edit's keys shows that an edit is meant.
    let edit_key = EDIT_KEYS
        .into_iter()
        .find(|key| table.has(key))
        .unwrap_or("file");
    let kind_key = reader.exclusive_key(
        table,
        &[edit_key, "patch", "fixed_by", "runner", "answer"],
        ONE_KIND_HELP,
    );
    check_hollow_keys(reader, table);
    match kind_key {
        Some("patch") => draft
            .files
            .read_patch(reader, table, "patch")
            .map(ProbeKind::Patch),
        Some("fixed_by") => table.string("fixed_by").map(ProbeKind::FixedBy),
        Some("runner") => table.string("runner").map(ProbeKind::Runner),
        Some("answer") => read_hollow_answer(draft, table),
        Some(_) => read_probe_edit(reader, table),
        None => {
            let is_explained =
                table.has_invalid_part() || HOLLOW_KEYS.iter().any(|key| table.has(key));
            if !is_explained {
                reader.error(&table.place, "the probe plants nothing", ONE_KIND_HELP);
            }
            None
        }
    }
}

fn check_hollow_keys(reader: &mut Reader, table: &Node) {
    for key in HOLLOW_KEYS {
        if table.get(key).is_some() && !table.has("answer") {
            let message = format!("`{key}` belongs to a probe that has an `answer`");
            let help = "add `answer`, which may be empty, or remove this key";
            reader.error(table.place_of(key), message, help);
        }
    }
}

fn read_hollow_answer(draft: &mut ContractDraft, table: &Node) -> Option<ProbeKind> {
    let files = read_file_contents(&mut draft.reader, table);
    let naive = table
        .get("naive")
        .map(|oracle| Box::new(read_oracle(draft, oracle)));
    let answer = table.string("answer")?;
    Some(ProbeKind::Hollow {
        answer,
        files,
        naive,
    })
}

fn read_probe_edit(reader: &mut Reader, table: &Node) -> Option<ProbeKind> {
    for key in EDIT_KEYS {
        if !table.has(key) {
            let message = format!("the probe's edit has no `{key}`");
            let help = "an edit needs `file`, `replace` and `with`; with = \"\" deletes the text";
            reader.error(&table.place, message, help);
        }
    }
    read_edit(reader, table).map(ProbeKind::Edit)
}

/// Checks that there are cases which could catch a probe. Only those of its own split can.
fn check_catching_cases(reader: &mut Reader, cases: &[Case], probe: &Node, split: Split) {
    let takes_whole_split = probe.items("cases").is_empty();
    if takes_whole_split && !cases.is_empty() && !cases.iter().any(|case| case.split == split) {
        let message = format!("the probe is in the {split} split, which has no cases");
        let help = "give the probe the `split` of the cases that should catch it";
        reader.error(probe.place_of("split"), message, help);
    }
    for (pattern, place) in probe.texts_with_places("cases") {
        check_case_pattern(reader, cases, pattern, place, split);
    }
}

fn check_case_pattern(
    reader: &mut Reader,
    cases: &[Case],
    pattern: &str,
    place: &Place,
    split: Split,
) {
    // An id may itself have the characters of a glob, so a pattern that does not compile can still match.
    let glob = if paths::is_glob(pattern) {
        paths::id_glob(pattern).ok()
    } else {
        None
    };
    let mut matches_other_split = false;
    for case in cases {
        if case.id == pattern || glob.as_ref().is_some_and(|glob| glob.is_match(&case.id)) {
            if case.split == split {
                return;
            }
            matches_other_split = true;
        }
    }
    if matches_other_split {
        let message = format!(
            "{} matches no case in the probe's split, {split}",
            quoted(pattern)
        );
        reader.error(
            place,
            message,
            "give the probe and its cases the same `split`",
        );
    } else {
        let message = format!("{} in `cases` matches no case", quoted(pattern));
        let ids = cases.iter().map(|case| case.id.as_str());
        reader.error(place, message, suggest(pattern, ids, "add that case"));
    }
}
