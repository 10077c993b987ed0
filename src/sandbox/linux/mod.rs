//! The Linux back end.
//!
//! Its enclosure is a jail: an init process with one tier's confinement set up around it. In the
//! `namespaces` tier, mounts hide the host's files, and the trial has its own processes and network.
//! In the `landlock` tier, Landlock rules stand in for the mounts. In both, a seccomp filter hands
//! file and socket calls over to the audit. With `off`, the init process only sees to it that no
//! process is left behind.

mod audit;
mod bpf;
mod enclosure;
mod features;
mod filter;
mod init;
mod jail;
mod landlock_rules;
mod mounts;
mod output_files;
mod overlay;
mod port_map;
mod process_tree;
mod procfs;
mod rehearsal;
mod socket_diag;
mod socket_table;
mod tcp_table;
mod traps;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use self::jail::Jail;
use super::{
    backend::{Backend, Enclosure, HostFeature, SmokeTest},
    dirs::SlotDirs,
    view::HostView,
    workspace_files::OverlayFormat,
};
use crate::format::Confinement;

pub struct LinuxBackend;

impl Backend for LinuxBackend {
    fn tiers(&self) -> &'static [Confinement] {
        &[Confinement::Namespaces, Confinement::Landlock]
    }

    fn can_mount(&self, tier: Confinement) -> bool {
        tier == Confinement::Namespaces
    }

    fn overlay_format(&self, folder: &Path) -> io::Result<OverlayFormat> {
        overlay::format_in(folder)
    }

    fn enclose(
        &self,
        tier: Confinement,
        dirs: &Arc<SlotDirs>,
        view: &Arc<HostView>,
        audits_lookups: bool,
    ) -> io::Result<Arc<dyn Enclosure>> {
        Ok(Arc::new(Jail::new(
            tier,
            dirs.clone(),
            view.clone(),
            audits_lookups,
        )?))
    }

    fn wait_until_executable(&self) {
        init::wait_for_new_inits();
    }

    fn host_features(&self, smoke_test: SmokeTest) -> (Option<Confinement>, Vec<HostFeature>) {
        features::detect(smoke_test)
    }

    fn own_output_files(&self) -> Vec<PathBuf> {
        output_files::find()
    }

    /// glibc would keep the memory for the thread that freed it, which trials do not run on.
    fn release_freed_memory(&self) {
        #[cfg(target_env = "gnu")]
        // SAFETY: it takes no pointer, and may be called at any time.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}
