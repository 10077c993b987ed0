//! Every test that drives the real binary, in one program so that it links once.

mod adapters;
mod authoring;
mod blame;
mod history;
mod isolation;
mod mutation;
mod onboarding;
mod pipeline;
mod project;
mod projects;
mod reports;
mod scoring;
mod skip;
mod snapshots;
mod strength;
