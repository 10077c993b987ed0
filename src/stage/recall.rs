//! Finds earlier trials by their identity, for `--resume` and `--reuse`.

use std::collections::HashMap;

use crate::{
    digest::Digest,
    error::Error,
    store::{Evidence, LogReader, Record, TrialRecord},
};

#[derive(Default)]
pub struct Recall {
    /// Each with its run's id, or `None` for the run in hand.
    logs: Vec<(Option<String>, LogReader)>,
    /// Identity to log and offset, the preferred first.
    trials: HashMap<Digest, Vec<(usize, u64)>>,
}

impl Recall {
    /// Logs that are added earlier are preferred. One that fails verification gives nothing.
    pub fn add(&mut self, run: Option<String>, log: LogReader) -> Result<(), Error> {
        let observed = |offset, record| match record {
            Record::Trial(trial) if matches!(trial.evidence, Evidence::Observed(_)) => {
                Some((trial.identity, offset))
            }
            _ => None,
        };
        let mut latest = HashMap::new();
        log.read(observed, |found| {
            latest.extend(found);
            Ok(())
        })?;
        for (identity, offset) in latest {
            self.trials
                .entry(identity)
                .or_default()
                .push((self.logs.len(), offset));
        }
        self.logs.push((run, log));
        Ok(())
    }

    /// Records with an observation, each labelled with the run that first measured it.
    pub fn find(&self, identity: Digest) -> impl Iterator<Item = TrialRecord> {
        self.trials
            .get(&identity)
            .into_iter()
            .flatten()
            .filter_map(|&(log, offset)| {
                let (run, log) = &self.logs[log];
                let Record::Trial(trial) = log.at(offset).ok()? else {
                    return None;
                };
                Some(TrialRecord {
                    reused: trial.reused.clone().or(run.clone()),
                    ..*trial
                })
            })
    }
}
