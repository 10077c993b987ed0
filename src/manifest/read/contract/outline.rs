//! What the manifest's checks need to know about a contract, beyond its values.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::format::Place;

/// The outline of each contract, keyed by its path.
pub type ContractOutlines = BTreeMap<String, ContractOutline>;

/// What a contract declares, soundly or not, for checking the suites and waivers that refer to it.
#[derive(Default)]
pub struct ContractOutline {
    /// The names that thresholds can use: those of metrics, and of oracles that do not gate.
    pub measures: BTreeSet<String>,
    pub has_findings: bool,
    /// For each variable, the first place that reads it.
    pub variables_read: HashMap<&'static str, Place>,
    pub artifacts_place: Place,
    /// The first entry of `cases` whose mapping leaves a case without input.
    pub mapping_without_input: Option<Place>,
    /// The files and folders that cases give to the target, each with the first place that names it.
    pub given_to_target: BTreeMap<String, Place>,
    /// One for each case of `claude plugin eval`.
    pub plugin_evals: Vec<CaseDemands>,
    /// Whether a probe was left out because of an error.
    pub lost_probes: bool,
    /// Whether a case or a measure may have been lost to an error.
    pub incomplete: bool,
}

/// What a case of `claude plugin eval` asks of its suite, each with where it does.
pub struct CaseDemands {
    pub runs: Option<(u32, Place)>,
    pub model: Option<(String, Place)>,
    /// The folders of the plugins that it is for.
    pub plugins: Vec<(String, Place)>,
}
