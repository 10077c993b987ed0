//! The programs that run before and after a target. They get no secrets, and only a `setup` or a scaffold may have the network.

mod launch;
mod oracle_program;
mod scaffold;
mod setup;
mod test_reports;
mod verify;

pub use self::{
    launch::CheckerSetting,
    oracle_program::run_oracle,
    scaffold::{run_scaffold, scaffold_policy},
    setup::run_setup,
    test_reports::{StartedPrograms, with_control},
    verify::{VerifyLaunch, VerifyOutcome, verify},
};
