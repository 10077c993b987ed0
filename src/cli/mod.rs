//! The command line: it reads the flags, runs one command, and is the only place that exits.
//!
//! Each command has a file in `commands/`. The other files hold what several commands share.

mod commands;
mod delivery;
mod flags;
mod lazy_project;
mod made_files;
mod output;
mod resume;
mod signals;
mod stored_runs;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::flags::GlobalFlags;
use crate::{error::Error, exit::Exit};

/// Evaluates AI agents, skills and programs, and proves that the evaluation can fail.
#[derive(Parser)]
#[command(name = "trialrun", version, after_help = AFTER_HELP)]
struct CommandLine {
    #[command(flatten)]
    global: GlobalFlags,
    #[command(subcommand)]
    command: CliCommand,
}

const AFTER_HELP: &str = "Example:
  trialrun init && trialrun run

Exit codes:
  0 pass   1 the target fell short   2 the environment prevented a measurement   3 invalid evidence
  10 authoring defect   11 the evaluation is weak   64 wrong usage   130 interrupted";

// `--help` lists the commands in this order, and takes its text from the doc comments of their arguments.
#[derive(Subcommand)]
enum CliCommand {
    Init(commands::InitArgs),
    Check(commands::CheckArgs),
    Digest(commands::DigestArgs),
    Plan(commands::PlanArgs),
    Run(Box<commands::RunArgs>),
    Explain(commands::ExplainArgs),
    Report(commands::ReportArgs),
    Score(commands::ScoreArgs),
    Label(commands::LabelArgs),
    Accept(commands::AcceptArgs),
    Compare(commands::CompareArgs),
    Trend(commands::TrendArgs),
    Merge(commands::MergeArgs),
    Prune(commands::PruneArgs),
    Mutate(commands::MutateArgs),
    Optimize(commands::OptimizeArgs),
    Admit(commands::AdmitArgs),
    Export(commands::ExportArgs),
    Import(commands::ImportArgs),
    Ci(commands::CiArgs),
    Doctor(commands::DoctorArgs),
    Schema(commands::SchemaArgs),
    Completions(commands::CompletionsArgs),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command_line = match CommandLine::try_parse() {
        Ok(command_line) => command_line,
        Err(message) => return show_parser_message(&message).into(),
    };
    match run_command(command_line.command, &command_line.global) {
        Ok(exit) => exit.into(),
        Err(error) => {
            output::print_error(&error);
            error.exit_status().into()
        }
    }
}

/// clap returns `--help` and `--version` as errors too. Only a real usage error goes to stderr.
fn show_parser_message(message: &clap::Error) -> Exit {
    let _ = message.print();
    if message.use_stderr() {
        Exit::Usage
    } else {
        Exit::Success
    }
}

fn run_command(command: CliCommand, global: &GlobalFlags) -> Result<Exit, Error> {
    // Left to itself, rayon panics if it cannot start its threads.
    rayon::ThreadPoolBuilder::new()
        .build_global()
        .map_err(Error::no_thread)?;
    match command {
        CliCommand::Init(args) => args.run(global),
        CliCommand::Check(args) => args.run(global),
        CliCommand::Digest(args) => args.run(global),
        CliCommand::Plan(args) => args.run(global),
        CliCommand::Run(args) => args.run(global),
        CliCommand::Explain(args) => args.run(global),
        CliCommand::Report(args) => args.run(global),
        CliCommand::Score(args) => args.run(global),
        CliCommand::Label(args) => args.run(global),
        CliCommand::Accept(args) => args.run(global),
        CliCommand::Compare(args) => args.run(global),
        CliCommand::Trend(args) => args.run(global),
        CliCommand::Merge(args) => args.run(global),
        CliCommand::Prune(args) => args.run(global),
        CliCommand::Mutate(args) => args.run(global),
        CliCommand::Optimize(args) => args.run(global),
        CliCommand::Admit(args) => args.run(global),
        CliCommand::Export(args) => args.run(global),
        CliCommand::Import(args) => args.run(global),
        CliCommand::Ci(args) => args.run(global),
        CliCommand::Doctor(args) => args.run(),
        CliCommand::Schema(args) => args.run(),
        CliCommand::Completions(args) => args.run(CommandLine::command()),
    }
}
