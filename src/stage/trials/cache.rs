//! Finds earlier trials by their identity, for `--resume` and `--reuse`.

use std::collections::HashMap;

use crate::{
    digest::Digest,
    error::Error,
    format::{Evidence, Record, TrialRecord},
    store::{BinaryFiles, LogOffset, LogReader},
};

/// An index of earlier runs' logs. The evidence stays on disk until a trial asks for it.
#[derive(Default)]
pub struct TrialCache {
    logs: Vec<CachedLog>,
    /// Where the trials with each identity are, the preferred first.
    trials: HashMap<Digest, Vec<CachedTrial>>,
}

struct CachedLog {
    /// `None` for the run in hand, whose own trials do not count as reused.
    run: Option<String>,
    reader: LogReader,
}

struct CachedTrial {
    /// A position in the cache's logs.
    log: usize,
    offset: LogOffset,
}

impl TrialCache {
    /// Adds a run's log. Logs that are added earlier are preferred, and one that fails verification gives nothing.
    pub fn add(&mut self, run: Option<String>, reader: LogReader) -> Result<(), Error> {
        let mut latest = HashMap::new();
        reader.read(observed_identity, |found| {
            latest.extend(found);
            Ok(())
        })?;
        for (identity, offset) in latest {
            self.trials.entry(identity).or_default().push(CachedTrial {
                log: self.logs.len(),
                offset,
            });
        }
        self.logs.push(CachedLog { run, reader });
        Ok(())
    }

    /// The records with this identity that have an observation, each labelled with the run that first measured it,
    /// and with the files that its run kept.
    pub(super) fn find(
        &self,
        identity: Digest,
    ) -> impl Iterator<Item = (TrialRecord, BinaryFiles)> {
        self.trials
            .get(&identity)
            .into_iter()
            .flatten()
            .filter_map(|cached| self.read(cached))
    }

    fn read(&self, cached: &CachedTrial) -> Option<(TrialRecord, BinaryFiles)> {
        let log = &self.logs[cached.log];
        let Record::Trial(mut record) = log.reader.at(cached.offset).ok()? else {
            return None;
        };
        if record.reused.is_none() {
            record.reused = log.run.clone();
        }
        Some((*record, log.reader.binary_files()))
    }
}

fn observed_identity(offset: LogOffset, record: Record) -> Option<(Digest, LogOffset)> {
    match record {
        Record::Trial(trial) if matches!(trial.evidence, Evidence::Observed(_)) => {
            Some((trial.identity, offset))
        }
        _ => None,
    }
}
