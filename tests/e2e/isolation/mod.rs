//! Confinement, processes and secrets.
