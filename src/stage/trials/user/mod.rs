//! The simulated user: a runner that speaks after a case's own steps, and answers the target's questions.

mod prompt;
mod simulated;

pub use simulated::SimulatedUser;
