//! A contract's top level, its metrics and its findings.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    named::Named,
    oracles::{EVIDENCE, FINDINGS},
    reader::{Reader, fixed},
    thresholds,
};
use crate::{
    expr::Schema,
    format::{Contract, Findings, Formula, Measure, Metric, Place, Statistic},
    manifest::{
        Diagnostic, LoadedContract,
        diagnostic::{quoted, suggest},
        document::Source,
        keys,
        tree::{Entry, Node},
    },
};

pub struct Read {
    /// `None` if the file is not TOML.
    pub salvaged: Option<(LoadedContract, Outline)>,
    pub withheld: Vec<PathBuf>,
    /// Also withheld, and never shown: they hold the answers.
    pub closed: Vec<PathBuf>,
    pub defects: Vec<Diagnostic>,
}

/// What a contract declares, soundly or not, for checking the suites that use it.
#[derive(Default)]
pub struct Outline {
    /// Metrics, and oracles that do not gate.
    pub measures: BTreeSet<String>,
    pub has_findings: bool,
    /// The first place that reads each variable.
    pub variables: HashMap<&'static str, Place>,
    pub artifacts: Place,
    /// A mapping that leaves its cases without input.
    pub inputless: Option<Place>,
    /// The sources that cases give to the target.
    pub given: BTreeMap<String, Place>,
    pub lost_probes: bool,
    /// Whether a case or a measure may have been lost to a defect.
    pub incomplete: bool,
}

/// One contract being read. The files beside this one add the methods for each of its tables.
pub struct Draft<'a> {
    pub reader: Reader<'a>,
    pub named: Named,
    pub contract: Contract,
    pub outline: Outline,
    /// The first place that covers each requirement.
    pub covered: BTreeMap<String, Place>,
    /// The first oracle that asks a judge, and the first that gives it only the requirements.
    pub judged: Option<Place>,
    pub briefed: Option<Place>,
    /// A schema's file is read once, however many cases name it.
    pub schemas: HashMap<String, Schema>,
}

pub fn read(root: &Path, path: &str) -> Read {
    let (named, contract, outline, covered, schemas) = Default::default();
    let reader = Reader::new(root);
    let mut draft = Draft {
        reader,
        named,
        contract,
        outline,
        covered,
        judged: None,
        briefed: None,
        schemas,
    };
    let parsed = draft.read(path.into());
    let Draft {
        mut reader,
        named,
        contract,
        mut outline,
        ..
    } = draft;
    let (withheld, closed) = named.withheld(root);
    if let Err(defects) = parsed {
        return Read {
            salvaged: None,
            withheld,
            closed,
            defects,
        };
    }
    outline.variables = std::mem::take(&mut reader.variables);
    let (digest, showable) = (named.digest(), named.showable());
    outline.given = named.given;
    let loaded = LoadedContract {
        contract: Arc::new(contract),
        digest,
        showable,
        attachments: named.attachments.0,
    };
    Read {
        salvaged: Some((loaded, outline)),
        withheld,
        closed,
        defects: reader.into_defects().collect(),
    }
}

impl Draft<'_> {
    fn read(&mut self, file: Arc<str>) -> Result<(), Vec<Diagnostic>> {
        self.named
            .closed(&mut self.reader, &file, &Place::line(&file, 1));
        let mut source = Source::read(self.reader.root, file).map_err(|defect| vec![defect])?;
        source.take_cases(&mut |node| self.add_case(node, None));
        let mut tree = source.parse()?;
        drop(source);
        let inline = tree.take_tables("case");
        let declares_cases = !inline.is_empty() || !self.contract.cases.is_empty();
        inline
            .into_iter()
            .for_each(|node| self.add_case(node, None));
        self.contract
            .cases
            .sort_unstable_by_key(|case| (case.place.line, case.place.span.0));

        self.reader.enforce(&keys::CONTRACT, &mut tree);
        self.outline.incomplete |= tree.is_damaged() || tree.items("case").iter().any(Node::is_bad);
        if !declares_cases && tree.items("cases").is_empty() && !self.outline.incomplete {
            self.reader.error(
                &tree.place,
                "the contract has no cases",
                "add a [[case]], or case files in `cases`",
            );
        }
        self.settings(&tree);
        tree.items("cases")
            .iter()
            .for_each(|entry| self.case_files(entry));
        self.contract.cases.shrink_to_fit();
        self.check_cases(&tree);
        self.witnesses(&tree);
        self.probes(&tree);
        self.judge(&tree);
        self.check_references(&tree);
        self.check_data_keys();
        Ok(())
    }

    fn settings(&mut self, tree: &Node) {
        self.contract.place = tree.place.clone();
        self.contract.version = tree.string("version");
        self.contract.prompt = self.reader.prompt(tree.get("prompt"), &[&["input"]]);
        self.contract.prompt_place = tree.get("prompt").map(|prompt| prompt.place.clone());
        self.contract.json_output = tree.text("output") == Some("json");
        self.contract.artifacts = self.reader.globs(tree, "artifacts");
        self.outline.artifacts = tree.at("artifacts").clone();
        self.contract.stable = self
            .reader
            .expression(tree, "stable", &[&EVIDENCE, FINDINGS]);
        for Entry { key, value, .. } in tree.entries("requirements") {
            if value
                .as_text()
                .is_some_and(|statement| statement.trim().is_empty())
            {
                self.reader.error(
                    &value.place,
                    format!("requirement {} is blank", quoted(key)),
                    "say it in a sentence",
                );
            }
            self.contract
                .requirements
                .insert(key.clone(), value.to_label());
        }
        self.contract.expect = self.oracles(tree);
        self.contract.verify = self.verifiers(tree);
        tree.entries("metric")
            .iter()
            .for_each(|entry| self.metric(entry));
        self.outline.has_findings = tree.has("findings");
        self.contract.findings = tree.get("findings").and_then(|node| self.findings(node));
    }

    /// Notes a name that thresholds can use.
    pub fn declare_measure(&mut self, name: &str, place: &Place) -> bool {
        if !matches!(
            thresholds::measure(name),
            Measure::Metric {
                statistic: Statistic::Overall,
                ..
            }
        ) {
            self.reader.error(
                place,
                format!("{} is the name of a built-in measure", quoted(name)),
                "rename it",
            );
        }
        self.outline.measures.insert(name.into())
    }

    fn metric(
        &mut self,
        Entry {
            key: name,
            place,
            value: node,
        }: &Entry,
    ) {
        self.reader.check_id(name, place);
        if !self.declare_measure(name, place) {
            self.reader.error(
                place,
                format!("{} names both a metric and an oracle", quoted(name)),
                "rename one",
            );
        }
        let help = "give `count` and `of` for a ratio, or `value` for a mean";
        if !node.is_damaged()
            && (node.has("count") != node.has("of") || node.has("count") == node.has("value"))
        {
            self.reader.error(
                &node.place,
                format!("metric {} has no single formula", quoted(name)),
                help,
            );
        }
        let [count, of, value, when] = ["count", "of", "value", "when"]
            .map(|key| self.reader.expression(node, key, &[&EVIDENCE, FINDINGS]));
        let ratio = count
            .zip(of)
            .map(|(count, of)| Formula::Ratio { count, of });
        let formula = ratio
            .or(value.map(Formula::Mean))
            .unwrap_or_else(|| Formula::Mean(fixed("0")));
        self.contract.metrics.insert(
            name.clone(),
            Metric {
                place: node.place.clone(),
                when,
                formula,
            },
        );
    }

    fn findings(&mut self, node: &Node) -> Option<Findings> {
        if node.items("match").is_empty() && node.entries("near").is_empty() && !node.is_damaged() {
            let help = "add the keys that identify a finding, as in match = [\"file\", \"rule\"]";
            self.reader.error(
                &node.place,
                "[findings] has no `match`, so any finding would be a hit",
                help,
            );
        }
        let mut near = BTreeMap::new();
        for Entry { key, value, .. } in node.entries("near") {
            near.extend(self.distance(value).map(|distance| (key.clone(), distance)));
        }
        let [reported, planted] =
            ["reported", "planted"].map(|key| self.reader.expression(node, key, &[&EVIDENCE]));
        let clean = self
            .reader
            .expression(node, "clean", &[&EVIDENCE, &["item"]]);
        let (place, keys) = (node.place.clone(), node.strings("match"));
        Some(Findings {
            place,
            reported: reported?,
            planted: planted?,
            keys,
            near,
            clean,
        })
    }

    fn witnesses(&mut self, tree: &Node) {
        let Some(list) = tree.get("witnesses").filter(|list| !list.is_damaged()) else {
            return;
        };
        list.as_items()
            .iter()
            .for_each(|id| self.check_case_reference(&id.to_label(), &id.place));
        let pair = <[String; 2]>::try_from(tree.strings("witnesses"))
            .ok()
            .filter(|[first, second]| first != second);
        let pair = pair.ok_or_else(|| "`witnesses` must name two different cases".into());
        self.contract.witnesses =
            self.reader
                .accept(pair, &list.place, "pick two whose answers must differ");
    }

    pub fn check_case_reference(&mut self, id: &str, place: &Place) {
        let ids = self.contract.cases.iter().map(|case| case.id.as_str());
        if !self.outline.incomplete && !ids.clone().any(|known| known == id) {
            self.reader.error(
                place,
                format!("unknown case {}", quoted(id)),
                suggest(id, ids, "add that case"),
            );
        }
    }

    /// The requirements that a case or probe names.
    pub fn covers(&mut self, node: &Node) -> Vec<String> {
        for (id, place) in node.located("covers") {
            self.covered
                .entry(id.into())
                .or_insert_with(|| place.clone());
        }
        node.strings("covers")
    }

    /// An oracle that reads ground truth which is not there would fail, and the target be blamed.
    fn check_data_keys(&mut self) {
        let cases = &self.contract.cases;
        for (key, place) in std::mem::take(&mut self.reader.data_keys) {
            if !self.outline.incomplete
                && !cases.is_empty()
                && cases
                    .iter()
                    .all(|case| case.data.value().get(&key).is_none())
            {
                let sample = cases
                    .iter()
                    .map(|case| case.data.value())
                    .find(|data| data.is_object())
                    .unwrap_or_default();
                let known = sample.as_object().into_iter().flat_map(|data| data.keys());
                let help = suggest(
                    &key,
                    known.map(String::as_str),
                    "add it to the cases' `data`",
                );
                self.reader.error(
                    &place,
                    format!("no case has {} in its `data`", quoted(&key)),
                    help,
                );
            }
        }
    }

    fn check_references(&mut self, tree: &Node) {
        let requirements = &self.contract.requirements;
        let lost = tree.has("requirements") && tree.get("requirements").is_none();
        for (id, place) in self
            .covered
            .iter()
            .filter(|(id, _)| !requirements.contains_key(*id) && !lost)
        {
            let help = suggest(
                id,
                requirements.keys().map(String::as_str),
                "state it under [requirements]",
            );
            self.reader
                .error(place, format!("unknown requirement {}", quoted(id)), help);
        }
        let verifies = tree.has("verify")
            || self
                .contract
                .cases
                .iter()
                .any(|case| !case.verify.is_empty());
        let from_findings = FINDINGS
            .iter()
            .map(|name| (*name, "[findings]", self.outline.has_findings));
        for (variable, table, declared) in from_findings.chain([("verify", "[[verify]]", verifies)])
        {
            if let Some(place) = self
                .reader
                .variables
                .get(variable)
                .filter(|_| !declared && !self.outline.incomplete)
            {
                let message = format!("`{variable}` comes from {table}, and the contract has none");
                self.reader.error(
                    &place.clone(),
                    message,
                    format!("add {table}, or read something else"),
                );
            }
        }
    }
}
