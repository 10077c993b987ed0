//! Oracles, measures, judges and coverage rules.
