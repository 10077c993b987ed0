//! Reads `[[waiver]]`: a case, a probe or a concern that does not gate for now.

use jiff::civil::Date;

use super::{
    contract::outline::ContractOutlines,
    reader::Reader,
    statements::{read_expiry, read_statement},
    suite_prompts::read_variant,
};
use crate::{
    format::{Contract, Waiver},
    manifest::{
        grammar::manifest_keys::COVERAGE_RULES,
        parse::tree::Node,
        project::Project,
        suggest::{quoted, suggest},
    },
};

/// The codes of the concerns that are not coverage rules.
const CONCERNS: &[&str] = &[
    "hollow-answer",
    "no-probe",
    "uncovered-requirement",
    "unprobed-requirement",
    "input-insensitive",
    "unmeasured-oracle",
    "no-control",
    "uncalibrated-judge",
    "too-few-trials",
    "too-close",
];

/// Checks every waiver against the project's suites and contracts, and gives those that are still in force.
pub fn read_waivers(
    reader: &mut Reader,
    manifest: &Node,
    project: &Project,
    outlines: &ContractOutlines,
    today: Date,
) -> Vec<Waiver> {
    let mut waivers = Vec::new();
    for table in manifest.items("waiver") {
        if let Some(suite) = table.text("suite")
            && let Some(item) = table.text("item")
        {
            check_suite_exists(reader, table, suite, manifest);
            let contract = complete_contract(project, outlines, suite);
            check_item_exists(reader, table, suite, item, contract);
        }
        waivers.extend(read_waiver(reader, table, today));
    }
    waivers
}

/// Gives `None` for a waiver that is broken or has lapsed.
fn read_waiver(reader: &mut Reader, table: &Node, today: Date) -> Option<Waiver> {
    let waiver = Waiver {
        owner: read_statement(reader, table, "owner"),
        reason: read_statement(reader, table, "reason"),
        expires: read_expiry(reader, table)?,
        suite: table.string("suite")?,
        item: table.string("item")?,
    };
    if waiver.expires < today {
        let message = format!(
            "the waiver of {} lapsed after {}, so the item gates again",
            quoted(&waiver.item),
            waiver.expires
        );
        let help = "remove the waiver, or agree a new date with its owner";
        reader.warn(table.place_of("expires"), message, help);
        return None;
    }
    Some(waiver)
}

fn check_suite_exists(reader: &mut Reader, waiver: &Node, suite: &str, manifest: &Node) {
    let ids = manifest.items("suite").iter().map(|table| table.text("id"));
    // A suite whose id is invalid may be the one that is meant.
    let may_exist = ids.clone().any(|id| id.is_none_or(|id| id == suite));
    let mut variants = manifest.items("suite").iter().filter_map(read_variant);
    if !may_exist && !variants.any(|variant| variant.suite == suite) {
        let message = format!("unknown suite {}", quoted(suite));
        let help = suggest(suite, ids.flatten(), "remove the waiver");
        reader.error(waiver.place_of("suite"), message, help);
    }
}

/// Gives a suite's contract, unless one of its cases or probes may have been lost to an error.
fn complete_contract<'a>(
    project: &'a Project,
    outlines: &ContractOutlines,
    suite_id: &str,
) -> Option<&'a Contract> {
    let suite = project
        .manifest
        .suites
        .iter()
        .find(|suite| suite.is_named(suite_id))?;
    let outline = &outlines[&suite.contract];
    if outline.incomplete || outline.lost_probes {
        return None;
    }
    Some(&project.contracts[&suite.contract].contract)
}

fn check_item_exists(
    reader: &mut Reader,
    waiver: &Node,
    suite: &str,
    item: &str,
    contract: Option<&Contract>,
) {
    let place = waiver.place_of("item");
    let (kind, id) = item.split_once(':').unwrap_or_default();
    let known: Vec<&str> = match (kind, contract) {
        ("concern", _) => [CONCERNS, COVERAGE_RULES].concat(),
        ("case", Some(contract)) => contract.cases.iter().map(|case| case.id.as_str()).collect(),
        ("probe", Some(contract)) => contract
            .probes
            .iter()
            .map(|probe| probe.id.as_str())
            .collect(),
        ("case" | "probe", None) => return,
        _ => {
            let message = format!("{} is not an item that can be waived", quoted(item));
            let help = "write \"case:ID\", \"probe:ID\" or \"concern:CODE\"";
            reader.error(place, message, help);
            return;
        }
    };
    if !known.contains(&id) {
        let message = format!("unknown {kind} {} in suite {}", quoted(id), quoted(suite));
        let help = suggest(id, known.iter().copied(), "remove the waiver");
        reader.error(place, message, help);
    }
}
