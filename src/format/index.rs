//! Positions in a plan, each with its own type so that one cannot be taken for another.
//!
//! They are 32 bits wide because a run holds several for each of up to a million trials.

use serde::{Deserialize, Serialize};

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(u32);

        impl $name {
            pub fn new(position: usize) -> Self {
                Self(u32::try_from(position).expect("a plan holds far fewer than 2^32 of anything"))
            }

            pub fn position(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_type!(
    /// A position in a contract's cases.
    CaseIndex
);
index_type!(
    /// A position in a contract's probes.
    ProbeIndex
);
index_type!(
    /// A position in a plan's evaluations.
    EvaluationIndex
);

/// Which shard of a run, counting from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShardNumber(pub u32);
