//! The programs that a contract runs on a trial's outcome. They get no secrets and no network.

mod launch;
mod oracle_program;
mod test_reports;
mod verify;

pub use self::{
    launch::CheckerSetting,
    oracle_program::run_oracle,
    test_reports::StartedPrograms,
    verify::{VerifyLaunch, VerifyOutcome, verify},
};
