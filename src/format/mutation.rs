//! The edits that `mutate` generates, as its request and its plan store them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Edit, Place, Probe, ProbeClass, ProbeKind, Split};

/// Which files `mutate` edits, and which of their edits it tries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MutationScope {
    /// Globs. With none, the files are the subject's and those that the prompt inlines.
    pub files: Vec<String>,
    /// A git revision: only lines that differ from it are edited.
    pub since: Option<String>,
    pub sample: Option<usize>,
    pub seed: u64,
}

impl MutationScope {
    /// Whether some edits of the subject are left out.
    pub fn is_narrowed(&self) -> bool {
        !self.files.is_empty() || self.since.is_some() || self.sample.is_some()
    }
}

/// The edits of one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mutation {
    /// The edits, by file and line. The contract's probes are these, in the same order.
    pub mutants: Vec<Mutant>,
    /// The text of each file that they edit.
    pub sources: BTreeMap<String, String>,
    /// How many edits there were before a sample was taken.
    pub generated: usize,
    /// Files in scope that are not UTF-8 text.
    pub skipped: Vec<String>,
}

impl Mutation {
    /// The edits as a contract's probes.
    pub fn probes(&self) -> Vec<Probe> {
        self.mutants.iter().map(Mutant::probe).collect()
    }
}

/// The kinds of edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operator {
    DropSection,
    DropItem,
    DropRow,
    DropSentence,
    Negate,
    Weaken,
    MoveNumber,
    FlipComparison,
    ShiftBoundary,
    SwapSteps,
}

crate::display_as_serialized!(Operator);

/// One generated edit of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mutant {
    pub id: String,
    pub operator: Operator,
    pub file: String,
    /// The first and last of the lines that it puts to the test.
    pub line: u32,
    pub last_line: u32,
    /// The edit in a few words.
    pub change: String,
    /// It also changes text beyond its lines, so a catch may be that text's.
    pub broad: bool,
    /// Where `replace` starts in the file, in bytes.
    pub offset: usize,
    pub replace: String,
    pub with: String,
}

impl Mutant {
    /// The file with this edit made. `source` is the file that the edit was generated from.
    pub fn applied_to(&self, source: &[u8]) -> Vec<u8> {
        let before = &source[..self.offset];
        let after = &source[self.offset + self.replace.len()..];
        [before, self.with.as_bytes(), after].concat()
    }

    /// Unlike a declared probe's, its `replace` may occur elsewhere in the file too: it is planted by position.
    fn probe(&self) -> Probe {
        Probe {
            id: self.id.clone(),
            place: Place {
                file: self.file.as_str().into(),
                line: self.line,
                span: (0, 0),
            },
            class: ProbeClass::Defect,
            cases: Vec::new(),
            covers: Vec::new(),
            split: Split::Dev,
            kind: ProbeKind::Edit(Edit {
                file: self.file.clone(),
                replace: self.replace.clone(),
                with: self.with.clone(),
            }),
            signature: None,
        }
    }
}
