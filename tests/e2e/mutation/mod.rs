//! `mutate` and `optimize`.
