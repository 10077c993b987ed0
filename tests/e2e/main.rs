//! Every test that drives the real binary, in one program so that it links once.

mod adapters;
mod authoring;
mod isolation;
mod pipeline;
mod project;
mod scoring;
