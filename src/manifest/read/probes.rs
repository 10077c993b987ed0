//! `[[probe]]`.

use std::collections::{BTreeMap, HashMap};

use super::contracts::Draft;
use crate::{
    format::{Place, Probe, ProbeClass, ProbeKind, Split},
    manifest::{
        diagnostic::{quoted, suggest},
        id_glob, paths,
        tree::Node,
    },
};

const WAYS: &str =
    "give one way to go wrong: `file` with `replace` and `with`; `patch`; `fixed_by`; or `answer`";

impl Draft<'_> {
    /// A broken probe is left out, so that nothing tries to plant it.
    pub fn probes(&mut self, tree: &Node) {
        let mut ids = HashMap::new();
        for node in tree.items("probe") {
            if let Some(id) = node.string("id") {
                self.reader.check_id(&id, node.at("id"));
                self.reader.unique(&mut ids, "probe id", &id, node.at("id"));
            }
            let probe = self.probe(node);
            self.outline.lost_probes |= probe.is_none();
            self.contract.probes.extend(probe);
        }
    }

    fn probe(&mut self, node: &Node) -> Option<Probe> {
        let split = node.choice("split").unwrap_or_default();
        if !self.outline.incomplete && !node.is_damaged() {
            self.check_candidates(node, split);
        }
        let (covers, kind) = (self.covers(node), self.kind(node));
        let usual = if node.has("answer") {
            ProbeClass::Gameability
        } else {
            ProbeClass::Defect
        };
        Some(Probe {
            signature: node.get("signature").map(|oracle| self.oracle(oracle)),
            id: node.string("id")?,
            place: node.place.clone(),
            class: node.choice("class").unwrap_or(usual),
            cases: node.strings("cases"),
            covers,
            split,
            kind: kind?,
        })
    }

    fn kind(&mut self, node: &Node) -> Option<ProbeKind> {
        let edit_key = ["file", "replace", "with"]
            .into_iter()
            .find(|key| node.has(key))
            .unwrap_or("file");
        let kind = self
            .reader
            .one_of(node, &[edit_key, "patch", "fixed_by", "answer"], WAYS);
        for key in ["files", "naive"]
            .into_iter()
            .filter(|key| node.get(key).is_some() && !node.has("answer"))
        {
            let help = "add `answer`, which may be empty, or remove this key";
            self.reader.error(
                node.at(key),
                format!("`{key}` belongs to a probe that has an `answer`"),
                help,
            );
        }
        match kind {
            None if node.is_damaged() || node.has("files") || node.has("naive") => None,
            None => self
                .reader
                .accept(Err("the probe plants nothing".into()), &node.place, WAYS),
            Some("patch") => match node.text("patch")? {
                diff if diff.contains('\n') => Some(ProbeKind::Patch(diff.into())),
                path => self
                    .named
                    .text(&mut self.reader, path, node.at("patch"))
                    .map(ProbeKind::Patch),
            },
            Some("fixed_by") => node.string("fixed_by").map(ProbeKind::FixedBy),
            Some("answer") => Some(ProbeKind::Hollow {
                files: self.contents(node),
                naive: node
                    .get("naive")
                    .map(|oracle| Box::new(self.oracle(oracle))),
                answer: node.string("answer")?,
            }),
            Some(_) => {
                for key in ["file", "replace", "with"]
                    .into_iter()
                    .filter(|key| !node.has(key))
                {
                    let help =
                        "an edit needs `file`, `replace` and `with`; with = \"\" deletes the text";
                    self.reader.error(
                        &node.place,
                        format!("the probe's edit has no `{key}`"),
                        help,
                    );
                }
                self.edit(node).map(ProbeKind::Edit)
            }
        }
    }

    /// A `files` table whose values are the files' text.
    pub fn contents(&mut self, node: &Node) -> BTreeMap<String, String> {
        let files = node.entries("files").iter();
        files
            .filter_map(|file| {
                Some((
                    self.reader.below(&file.key, &file.place)?,
                    file.value.to_label(),
                ))
            })
            .collect()
    }

    fn check_candidates(&mut self, node: &Node, split: Split) {
        let cases = &self.contract.cases;
        if node.items("cases").is_empty()
            && !cases.is_empty()
            && !cases.iter().any(|case| case.split == split)
        {
            let help = "give the probe the `split` of the cases that should catch it";
            self.reader.error(
                node.at("split"),
                format!("the probe is in the {split} split, which has no cases"),
                help,
            );
        }
        node.located("cases")
            .for_each(|(pattern, place)| self.check_candidate(pattern, place, split));
    }

    fn check_candidate(&mut self, pattern: &str, place: &Place, split: Split) {
        let cases = &self.contract.cases;
        let glob = paths::is_glob(pattern)
            .then(|| id_glob(pattern).ok())
            .flatten();
        let matches =
            |id: &str| id == pattern || glob.as_ref().is_some_and(|glob| glob.is_match(id));
        let mut splits = cases
            .iter()
            .filter(|case| matches(&case.id))
            .map(|case| case.split)
            .peekable();
        if splits.peek().is_none() {
            let help = suggest(
                pattern,
                cases.iter().map(|case| case.id.as_str()),
                "add that case",
            );
            self.reader.error(
                place,
                format!("{} in `cases` matches no case", quoted(pattern)),
                help,
            );
        } else if !splits.any(|other| other == split) {
            let message = format!(
                "{} matches no case in the probe's split, {split}",
                quoted(pattern)
            );
            self.reader.error(
                place,
                message,
                "give the probe and its cases the same `split`",
            );
        }
    }
}
