//! Generated defects.
