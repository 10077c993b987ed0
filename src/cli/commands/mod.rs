//! One file for each command. Each holds the command's flags, and a `run` that gives its exit code.

mod accept;
mod admit;
mod check;
mod ci;
mod compare;
mod completions;
mod digest;
mod doctor;
mod explain;
mod export;
mod import;
mod init;
mod label;
mod merge;
mod mutate;
mod optimize;
mod plan;
mod prune;
mod report;
mod run;
mod schema;
mod score;
mod trend;

pub use self::{
    accept::AcceptArgs, admit::AdmitArgs, check::CheckArgs, ci::CiArgs, compare::CompareArgs,
    completions::CompletionsArgs, digest::DigestArgs, doctor::DoctorArgs, explain::ExplainArgs,
    export::ExportArgs, import::ImportArgs, init::InitArgs, label::LabelArgs, merge::MergeArgs,
    mutate::MutateArgs, optimize::OptimizeArgs, plan::PlanArgs, prune::PruneArgs,
    report::ReportArgs, run::RunArgs, schema::SchemaArgs, score::ScoreArgs, trend::TrendArgs,
};
