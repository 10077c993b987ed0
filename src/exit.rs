//! The process's exit codes. Each says whose turn it is.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Exit {
    Success = 0,
    /// The target fell short.
    Fail = 1,
    /// The environment prevented a measurement.
    Inconclusive = 2,
    /// The evidence was altered, or the target reached for a withheld file.
    Invalid = 3,
    /// The manifest or a contract has an authoring defect.
    Defective = 10,
    /// The evaluation cannot tell good from bad.
    Weak = 11,
    /// The command line is wrong, as `EX_USAGE` in `sysexits.h`.
    Usage = 64,
    /// Ended by Ctrl-C, as shells report it.
    Interrupted = 130,
}

impl Exit {
    /// The number, as results store it.
    pub fn code(self) -> u8 {
        self as u8
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit.code())
    }
}
