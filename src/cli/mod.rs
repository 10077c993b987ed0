//! The command line: one file per command, and the only place that exits.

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
mod merge;
mod mutate;
mod optimize;
mod options;
mod output;
mod plan;
mod prune;
mod report;
mod run;
mod schema;
mod score;
mod shard;
mod trend;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::options::Global;
use crate::error::Error;

/// Evaluates AI agents, skills and programs, and proves that the evaluation can fail.
#[derive(Parser)]
#[command(name = "trialrun", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "Example:
  trialrun init && trialrun run

Exit codes:
  0 pass   1 the target fell short   2 the environment prevented a measurement   3 invalid evidence
  10 authoring defect   11 the evaluation is weak   64 wrong usage   130 interrupted";

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Check(check::Args),
    Digest(digest::Args),
    Plan(plan::Args),
    Run(Box<run::Args>),
    Explain(explain::Args),
    Report(report::Args),
    Score(score::Args),
    Accept(accept::Args),
    Compare(compare::Args),
    Trend(trend::Args),
    Merge(merge::Args),
    Prune(prune::Args),
    Mutate(mutate::Args),
    Optimize(optimize::Args),
    Admit(admit::Args),
    Export(export::Args),
    Import(import::Args),
    Ci(ci::Args),
    Doctor(doctor::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

/// A command's exit code, or why it has none of its own.
type Exit = Result<u8, Error>;

pub fn main() -> ExitCode {
    let Cli { global, command } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { 64 } else { 0 });
        }
    };
    let exit = match command {
        Command::Init(args) => args.run(&global),
        Command::Check(args) => args.run(&global),
        Command::Digest(args) => args.run(&global),
        Command::Plan(args) => args.run(&global),
        Command::Run(args) => args.run(&global),
        Command::Explain(args) => args.run(&global),
        Command::Report(args) => args.run(&global),
        Command::Score(args) => args.run(&global),
        Command::Accept(args) => args.run(&global),
        Command::Compare(args) => args.run(&global),
        Command::Trend(args) => args.run(&global),
        Command::Merge(args) => args.run(&global),
        Command::Prune(args) => args.run(&global),
        Command::Mutate(args) => args.run(&global),
        Command::Optimize(args) => args.run(&global),
        Command::Admit(args) => args.run(&global),
        Command::Export(args) => args.run(&global),
        Command::Import(args) => args.run(&global),
        Command::Ci(args) => args.run(&global),
        Command::Doctor(args) => args.run(),
        Command::Schema(args) => args.run(&global),
        Command::Completions(args) => args.run(&global),
    };
    ExitCode::from(exit.unwrap_or_else(|error| output::complain(&error)))
}
