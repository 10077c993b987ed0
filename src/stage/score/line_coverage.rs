//! What the outcomes of `mutate`'s edits say of each line of the source.

use std::collections::HashMap;

use crate::format::{
    EditOutcome, FileCoverage, LineCoverage, LineStatus, Mutant, Mutation,
    result::{ProbeResult, ProbeState, Unqualified},
};

struct JudgedEdit<'a> {
    mutant: &'a Mutant,
    status: LineStatus,
}

/// The coverage of each file that has an edit among `probes`.
pub fn of_files(mutation: &Mutation, probes: &[ProbeResult]) -> Vec<FileCoverage> {
    let statuses: HashMap<_, _> = probes
        .iter()
        .map(|probe| (&probe.id, status_of(probe)))
        .collect();
    let mut edits = Vec::new();
    for mutant in &mutation.mutants {
        if let Some(&status) = statuses.get(&mutant.id) {
            edits.push(JudgedEdit { mutant, status });
        }
    }
    let by_file = edits.chunk_by(|a, b| a.mutant.file == b.mutant.file);
    by_file.map(|edits| of_file(mutation, edits)).collect()
}

fn status_of(probe: &ProbeResult) -> LineStatus {
    match (probe.state, probe.reason) {
        (ProbeState::Caught, _) => LineStatus::Protected,
        (ProbeState::Missed, _) => LineStatus::Unprotected,
        (_, Some(Unqualified::NoEffect)) if probe.detail.noisy => LineStatus::Noisy,
        (_, Some(Unqualified::NoEffect)) => LineStatus::NoEffect,
        (_, Some(Unqualified::Unread)) => LineStatus::Unread,
        (_, Some(Unqualified::BreaksSetup)) => LineStatus::BreaksSetup,
        _ => LineStatus::Unmeasured,
    }
}

fn of_file(mutation: &Mutation, edits: &[JudgedEdit]) -> FileCoverage {
    let file = &edits[0].mutant.file;
    let mut lines = Vec::new();
    for (number, text) in (1..).zip(
        mutation.sources[file]
            .trim_start_matches('\u{feff}')
            .lines(),
    ) {
        lines.push(LineCoverage {
            number,
            text: text.into(),
            status: None,
            edits: Vec::new(),
        });
    }
    // A broad edit may be caught for the text that it takes along, so its catch speaks only where nothing else does.
    let (broad_catches, others): (Vec<_>, Vec<_>) = edits
        .iter()
        .partition(|edit| edit.mutant.broad && edit.status == LineStatus::Protected);
    for edit in others {
        for line in tested_lines(&mut lines, edit.mutant) {
            line.status = line.status.max(Some(edit.status));
        }
    }
    for edit in broad_catches {
        for line in tested_lines(&mut lines, edit.mutant) {
            line.status.get_or_insert(edit.status);
        }
    }
    for &JudgedEdit { mutant, status } in edits {
        if let Some(line) = lines.get_mut(mutant.line as usize - 1) {
            line.edits.push(EditOutcome {
                id: mutant.id.clone(),
                status,
                change: mutant.change.clone(),
            });
        }
    }
    let caught = edits
        .iter()
        .filter(|edit| edit.status == LineStatus::Protected)
        .count();
    FileCoverage {
        file: file.clone(),
        caught,
        edits: edits.len(),
        score: caught as f64 / edits.len() as f64,
        lines,
    }
}

fn tested_lines<'a>(lines: &'a mut [LineCoverage], mutant: &Mutant) -> &'a mut [LineCoverage] {
    lines
        .get_mut(mutant.line as usize - 1..mutant.last_line as usize)
        .unwrap_or_default()
}
