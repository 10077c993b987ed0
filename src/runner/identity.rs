//! A runner's identity: what ran, and a digest that changes whenever its answers could.
//!
//! The digest starts from the settings, and the adapter then extends it with what lies outside them. Stored runs hold
//! these digests, so what is hashed and in which order must never change.

use super::{settings_digest::HashedSettings, support::environment::RunnerEnvironment};
use crate::{
    digest::{Digest, Hasher},
    format::RunnerIdentity,
    manifest::RunnerSettings,
};

/// The identity that the settings and the variables' values give. No secret's value is hashed.
pub fn from_settings(settings: &RunnerSettings, environment: &RunnerEnvironment) -> RunnerIdentity {
    let public_variables: Vec<_> = environment
        .variables
        .iter()
        .filter(|(_, value)| !environment.is_secret(value))
        .collect();
    RunnerIdentity {
        name: settings.name.clone(),
        adapter: settings.adapter,
        label: settings.label.clone(),
        executable: None,
        version: None,
        model: settings.model.clone(),
        parameters: settings.parameters.clone(),
        digest: HashedSettings::new(settings).digest_with(&public_variables),
    }
}

/// Makes the identity's digest depend on `addition` too.
pub fn extend_digest(identity: &mut RunnerIdentity, addition: Digest) {
    identity.digest = Hasher::default()
        .field(identity.digest.0)
        .field(addition.0)
        .finish();
}
