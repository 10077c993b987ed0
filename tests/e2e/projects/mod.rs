//! Ordinary projects run as they are.

mod dependencies;
mod ignored_files;
mod real_tools;
mod refusals;
mod setup;
mod solutions;
mod starters;
mod variables;
