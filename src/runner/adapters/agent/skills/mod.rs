//! The skills of a trial: which they are, how they are installed, and what the model was sent of them.

mod discovery;
mod install;
mod plugins;
mod sightings;

pub use self::{
    discovery::TrialSkills,
    install::{install, install_in_folder},
    plugins::PLUGIN_FILE,
    sightings::{is_described, is_listed, is_mentioned, mark_loads},
};
