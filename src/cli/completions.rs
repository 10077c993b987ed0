use clap::CommandFactory;
use clap_complete::{Generator, Shell};

use super::{Cli, Exit, Global, output};

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(trialrun completions bash)
  trialrun completions fish > ~/.config/fish/completions/trialrun.fish")]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(&self, _global: &Global) -> Exit {
        let mut command = Cli::command().bin_name("trialrun");
        command.build();
        output::write_to("-".as_ref(), |sink| self.shell.try_generate(&command, sink)).map(|()| 0)
    }
}
