//! `trialrun completions`: prints a completion script for a shell.

use clap_complete::{Generator, Shell};

use crate::{cli::output, error::Error, exit::Exit};

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(trialrun completions bash)
  trialrun completions fish > ~/.config/fish/completions/trialrun.fish")]
pub struct CompletionsArgs {
    shell: Shell,
}

impl CompletionsArgs {
    /// `command_line` is the definition of the whole command line, of which this command is a part.
    pub fn run(&self, command_line: clap::Command) -> Result<Exit, Error> {
        let mut command_line = command_line.bin_name("trialrun");
        command_line.build();
        output::write_with(output::stdout_path(), |sink| {
            self.shell.try_generate(&command_line, sink)
        })?;
        Ok(Exit::Success)
    }
}
