//! Stage 4: finds each probe's witness, a case that passes clean, goes wrong with the defect, and passes again.

use super::{
    Arm, Purpose, Sheet, TrialKey,
    ledger::{Book, Entry, Needs},
    plan::PlannedProbe,
    result::Unqualified,
};
use crate::format::{Probe, ProbeKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Qualified {
    Witness(u32),
    /// The defect changed this case's answer, and the oracles held.
    Unnoticed(u32),
    Not(Unqualified),
    /// This trial's fault prevented a decision.
    Faulted(TrialKey),
}

/// The search for one probe's witness, over the trials that are in the book so far.
pub struct Search<'a> {
    sheet: &'a Sheet<'a>,
    book: &'a Book,
    planned: &'a PlannedProbe,
    probe: &'a Probe,
}

/// A case whose clean trials mostly passed.
struct Usable {
    case: u32,
    clean_wrong: usize,
    opened: Option<bool>,
}

/// What the search has met, short of a witness.
#[derive(Default)]
struct Seen {
    fault: Option<TrialKey>,
    opened: bool,
    relapsed: bool,
    changed: Vec<u32>,
    /// The defect showed here, though not beyond doubt. The greatest rank is the best.
    suspects: Vec<(Rank, u32)>,
}

/// Whether the oracles noticed, then how many more trials went wrong than when clean.
type Rank = (bool, usize);

impl<'a> Search<'a> {
    pub fn new(sheet: &'a Sheet<'a>, book: &'a Book, planned: &'a PlannedProbe) -> Self {
        Self {
            sheet,
            book,
            planned,
            probe: sheet.probe(planned.index),
        }
    }

    fn is_hollow(&self) -> bool {
        matches!(self.probe.kind, ProbeKind::Hollow { .. })
    }

    /// Where the target is noisy, each leg takes `repetitions` launches; otherwise one decides.
    fn leg(&self, arm: Arm, case: u32) -> impl Iterator<Item = TrialKey> + Clone + use<> {
        self.sheet
            .repeated(arm, case)
            .take(if self.sheet.evaluation.live {
                usize::MAX
            } else {
                1
            })
    }

    pub fn clean_arm(&self, case: u32) -> Arm {
        self.sheet
            .clean_arm(case, self.sheet.plan.owner(&self.probe.id))
    }

    /// The clean trials that must be in before the search begins.
    pub fn survey(&self) -> impl Iterator<Item = TrialKey> + Clone {
        self.candidates()
            .iter()
            .flat_map(|&case| self.leg(self.clean_arm(case), case))
    }

    pub fn candidates(&self) -> &'a [u32] {
        self.sheet
            .candidates
            .of(self.sheet.contract, self.planned.index)
    }

    fn fails(&self, entry: &Entry) -> bool {
        entry.is_measured() && self.sheet.scorer.goes_wrong(&entry.scored) == Some(true)
    }

    /// Whether the defect is there to be seen, noticed or not.
    fn shows(&self, entry: &Entry) -> bool {
        let signed = || entry.is_measured() && entry.has_signature(self.planned.index);
        if self.probe.signature.is_some() {
            signed()
        } else {
            self.fails(entry)
        }
    }

    /// A failure without the signature is no catch, and a fault never is.
    pub fn catches(&self, entry: &Entry) -> bool {
        self.fails(entry) && self.shows(entry)
    }

    /// How many of a leg without the defect went wrong, if it mostly passed.
    fn mostly_sound(&self, arm: Arm, case: u32, seen: &mut Seen) -> Result<Option<usize>, Needs> {
        let entries = self.book.need(self.leg(arm, case))?;
        let wrong = entries
            .iter()
            .filter(|entry| self.fails(entry) || self.shows(entry))
            .count();
        let faults = entries.iter().filter(|entry| !entry.is_measured()).count();
        if (wrong + faults) * 2 < entries.len() {
            return Ok(Some(wrong));
        }
        if wrong * 2 < entries.len() {
            self.note_fault(arm, case, seen);
        } else if matches!(arm, Arm::Restored(_)) {
            seen.relapsed = true;
        }
        Ok(None)
    }

    fn note_fault(&self, arm: Arm, case: u32, seen: &mut Seen) {
        let faulted = |key: &TrialKey| {
            self.book
                .get(*key)
                .is_some_and(|entry| !entry.is_measured())
        };
        seen.fault = seen.fault.or_else(|| self.leg(arm, case).find(faulted));
    }

    fn usable(&self, seen: &mut Seen) -> Result<Vec<Usable>, Needs> {
        self.book.need(self.survey())?;
        let mut usable = Vec::new();
        for &case in self.candidates() {
            let arm = self.clean_arm(case);
            let opens = self
                .leg(arm, case)
                .filter_map(|key| self.book.get(key))
                .filter(|entry| entry.is_measured());
            let opens: Vec<_> = opens
                .map(|entry| self.sheet.opened(entry, &self.planned.files))
                .collect();
            let opened = if opens.contains(&Some(true)) {
                Some(true)
            } else {
                (!opens.contains(&None)).then_some(false)
            };
            seen.opened |= opened != Some(false);
            usable.extend(
                self.mostly_sound(arm, case, seen)?
                    .map(|clean_wrong| Usable {
                        case,
                        clean_wrong,
                        opened,
                    }),
            );
        }
        usable.sort_by_key(|usable| usable.opened == Some(false));
        Ok(usable)
    }

    pub fn qualify(&self) -> Result<Qualified, Needs> {
        let mut seen = Seen::default();
        let mut usable = self.usable(&mut seen)?;
        let any_usable = !usable.is_empty();
        if self.sheet.plan.request.purpose == Purpose::Mutation {
            usable.retain(|usable| usable.opened != Some(false));
        }
        let first_try = |usable: &Usable| TrialKey {
            arm: Arm::Edited(self.planned.index),
            case: usable.case,
            repetition: 1,
        };
        for (position, candidate) in usable.iter().enumerate() {
            let Some(entry) = self.book.get(first_try(candidate)) else {
                // One at a time spends least. A long search widens, and wastes at most an eighth.
                let batch = usable[position..].iter().take(position / 8).map(first_try);
                return Err(self
                    .book
                    .need(batch)
                    .err()
                    .unwrap_or_else(|| vec![first_try(candidate)]));
            };
            if self.try_case(candidate, entry, &mut seen)? {
                return Ok(Qualified::Witness(candidate.case));
            }
            // A build tool opens a source only once it has changed, so an unopened file still gets a try.
            // On a live suite it gets just that one.
            let unread = candidate.opened == Some(false)
                && self.sheet.opened(entry, &self.planned.files) == Some(false);
            if unread && self.sheet.evaluation.live && !self.is_hollow() {
                break;
            }
        }
        let mut suspects = std::mem::take(&mut seen.suspects);
        suspects.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
        if let Some(&(_, case)) = suspects.first()
            && self.recovers(case, &mut seen)?
        {
            return Ok(Qualified::Witness(case));
        }
        self.conclude(seen, any_usable)
    }

    /// Whether this case is a witness beyond doubt.
    fn try_case(&self, candidate: &Usable, first: &Entry, seen: &mut Seen) -> Result<bool, Needs> {
        let (case, edited) = (candidate.case, Arm::Edited(self.planned.index));
        if !first.is_measured() {
            self.note_fault(edited, case, seen);
            return Ok(false);
        }
        seen.opened |= self.sheet.opened(first, &self.planned.files) != Some(false);
        if first.naive_rejects() {
            return Ok(false);
        }
        if !self.shows(first) {
            let clean = self.book.get(TrialKey {
                arm: self.clean_arm(case),
                case,
                repetition: 1,
            });
            let differs = self.is_hollow()
                || clean.is_some_and(|clean| clean.scored.answer != first.scored.answer);
            seen.changed
                .extend((differs && self.probe.signature.is_none()).then_some(case));
            return Ok(false);
        }
        let entries = self.book.need(self.leg(edited, case))?;
        let shown = entries.iter().filter(|entry| self.shows(entry)).count();
        let noticed = entries.iter().filter(|entry| self.catches(entry)).count();
        if noticed == entries.len() && candidate.clean_wrong == 0 {
            return self.recovers(case, seen);
        }
        if shown * 2 > entries.len() && shown > candidate.clean_wrong {
            seen.suspects.push((
                (noticed * 2 > entries.len(), shown - candidate.clean_wrong),
                case,
            ));
        } else {
            self.note_fault(edited, case, seen);
        }
        Ok(false)
    }

    fn recovers(&self, case: u32, seen: &mut Seen) -> Result<bool, Needs> {
        Ok(self.is_hollow()
            || self
                .mostly_sound(Arm::Restored(self.planned.index), case, seen)?
                .is_some())
    }

    fn conclude(&self, seen: Seen, any_usable: bool) -> Result<Qualified, Needs> {
        if let Some(key) = seen.fault {
            return Ok(Qualified::Faulted(key));
        }
        if !any_usable || seen.relapsed {
            return Ok(Qualified::Not(Unqualified::CleanFails));
        }
        // Other shards have their cases' repetitions, so this one makes its own. It asks for all at once, since
        // what is asked for must not depend on which of its own repetitions have come in.
        let repetitions = seen
            .changed
            .iter()
            .flat_map(|&case| self.sheet.repeated(self.clean_arm(case), case));
        self.book
            .need(repetitions.filter(|key| key.arm != Arm::Clean && !self.is_hollow()))?;
        // A changed answer is the defect's doing only if the clean answer does not change by itself.
        // With one repetition, one more launch tells; a target that varies on one case is not asked again.
        let single = self.sheet.evaluation.suite.repetitions == 1 && !self.is_hollow();
        for &case in seen
            .changed
            .iter()
            .take(if single { 1 } else { usize::MAX })
        {
            let again = self.book.need(
                self.leg(Arm::Restored(self.planned.index), case)
                    .filter(|_| single),
            )?;
            if let Some(key) = self.leg(Arm::Restored(self.planned.index), case).next()
                && again.iter().any(|entry| !entry.is_measured())
            {
                return Ok(Qualified::Faulted(key));
            }
            let clean = self
                .sheet
                .repeated(self.clean_arm(case), case)
                .filter_map(|key| self.book.get(key));
            let answers: Vec<_> = clean
                .chain(again)
                .filter(|entry| entry.is_measured())
                .map(|entry| entry.scored.answer)
                .collect();
            if self.is_hollow() || answers.windows(2).all(|pair| pair[0] == pair[1]) {
                return Ok(Qualified::Unnoticed(case));
            }
        }
        Ok(Qualified::Not(if seen.opened || self.is_hollow() {
            Unqualified::NoEffect
        } else {
            Unqualified::Unread
        }))
    }

    /// The trials that vote. Those that found the witness were picked for going wrong, so they do not.
    pub fn votes(&self, witness: u32) -> Result<Vec<&'a Entry>, Needs> {
        self.book.need(
            self.sheet
                .repeated(Arm::Planted(self.planned.index), witness),
        )
    }

    /// How many restored trials on the witness went wrong, and how many were measured.
    pub fn restored(&self, witness: u32) -> (usize, usize) {
        let entries = self
            .leg(Arm::Restored(self.planned.index), witness)
            .filter_map(|key| self.book.get(key));
        let measured: Vec<_> = entries.filter(|entry| entry.is_measured()).collect();
        (
            measured.iter().filter(|entry| self.fails(entry)).count(),
            measured.len(),
        )
    }
}
