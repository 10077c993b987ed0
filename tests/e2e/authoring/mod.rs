//! Manifests, contracts and case files, good and bad.
