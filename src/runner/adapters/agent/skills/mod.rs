//! The skills of a trial: which they are, how they are installed, and what the model was sent of them.

mod discovery;
mod install;
mod plugins;
mod sightings;

pub use self::{
    discovery::{SKILL_FILE, TrialSkills},
    install::{install, install_in_folder},
    sightings::{is_described, is_listed, mark_loads},
};
