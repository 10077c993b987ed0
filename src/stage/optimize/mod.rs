//! Proposed improvements.
