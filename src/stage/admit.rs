//! Runner admission.
