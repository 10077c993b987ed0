//! `init --from`: converts a promptfoo config into a manifest, contracts and case files.
//!
//! [`config`] reads it, and [`providers`], [`prompts`] and [`test_list`] its three lists. [`contract`] makes a contract
//! of one prompt for one provider, and [`suites`] gathers those. What has no counterpart goes to [`deferrals`].

mod config;
mod contract;
mod deferrals;
mod output;
mod prompts;
mod providers;
mod suites;
mod test_list;

pub use output::write;
