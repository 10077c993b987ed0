//! From a manifest to a verdict.
