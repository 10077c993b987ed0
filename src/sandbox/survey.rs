use crate::policy::Confinement;
/// One line of `trialrun doctor`.
#[derive(serde::Serialize)]
pub struct Finding {
    pub what: String,
    pub enforced: bool,
    pub detail: String,
}
pub fn survey() -> (Option<Confinement>, Vec<Finding>) {
    (None, Vec::new())
}
