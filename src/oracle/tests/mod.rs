//! Table tests of scoring. They go through `Scorer`, as the stages do.

mod attribution;
mod calibration;
mod findings;
mod matchers;
mod measures;
mod stored_digests;
mod support;
