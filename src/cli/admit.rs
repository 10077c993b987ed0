use super::{Exit, Global};

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(&self, _global: &Global) -> Exit {
        todo!()
    }
}
