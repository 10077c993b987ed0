//! Generates pipeline files. trialrun has no scheduler across machines: these files drive `--shard` and `merge`.

mod agent_key;
mod github;
mod github_install;
mod github_job;
mod kubernetes;
mod origin;
mod pipeline;
mod slurm;
mod yaml;

pub use github::github_workflow;
pub use github_install::InstallSource;
pub use kubernetes::kubernetes_job;
pub use origin::own_source;
pub use pipeline::Pipeline;
pub use slurm::slurm_script;
