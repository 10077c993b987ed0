//! The files that targets made, whole, for the page to show and to offer for download. Each is embedded once.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;

use crate::{
    digest::Digest,
    format::{Evidence, FileState},
    ledger::Ledger,
};

/// The bytes that all files share, before they are encoded.
const BUDGET_BYTES: u64 = 8 << 20;
const MAX_FILES_PER_TRIAL: usize = 20;

/// `types.d.ts` describes it as `MadeFile`.
#[derive(Serialize)]
pub struct MadeFile {
    path: String,
    size: u64,
    digest: Digest,
    /// A binary file's content is in the run's folder.
    #[serde(skip)]
    text: Option<String>,
}

/// Binary files come first, since the transcript shows nothing else of them.
pub fn made_in(evidence: &Evidence) -> Vec<MadeFile> {
    let Evidence::Observed(observation) = evidence else {
        return Vec::new();
    };
    let mut states: Vec<_> = observation.files.iter().collect();
    states.sort_by_key(|(_, state)| !matches!(state, FileState::Binary { .. }));
    let files = states.into_iter().filter_map(|(path, state)| match state {
        FileState::Text(text) => Some(MadeFile {
            path: path.clone(),
            size: text.len() as u64,
            digest: Digest::of(text),
            text: Some(text.clone()),
        }),
        FileState::Binary { size, digest, .. } => Some(MadeFile {
            path: path.clone(),
            size: *size,
            digest: *digest,
            text: None,
        }),
        FileState::Oversize { .. } | FileState::Link(_) | FileState::Special => None,
    });
    files.take(MAX_FILES_PER_TRIAL).collect()
}

#[derive(Default)]
pub struct EmbeddedFiles {
    contents: BTreeMap<Digest, Vec<u8>>,
    total_bytes: u64,
}

impl EmbeddedFiles {
    /// Leaves out a file that the budget has no room for, or that the run did not keep.
    pub fn add(&mut self, ledger: &Ledger, file: MadeFile) {
        if self.contents.contains_key(&file.digest) || self.total_bytes + file.size > BUDGET_BYTES {
            return;
        }
        let content = match file.text {
            Some(text) => Some(text.into_bytes()),
            None => ledger.binary_file(file.digest),
        };
        if let Some(content) = content {
            self.total_bytes += file.size;
            self.contents.insert(file.digest, content);
        }
    }

    pub fn write(&self, sink: &mut dyn Write) -> io::Result<()> {
        for (digest, content) in &self.contents {
            let encoded = STANDARD.encode(content);
            writeln!(
                sink,
                "<script type=\"text/base64\" id=\"{digest}\">{encoded}</script>"
            )?;
        }
        Ok(())
    }
}
