//! Lets a trial uninstall a Python package, which installers do file by file.
//!
//! The workspace has a link to the package's folder on the host. At the first removal in there, the link becomes folders
//! of the trial's own with a link for each file.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::context::AuditContext;
use crate::sandbox::{
    dependencies::{DependencyFolder, DependencyKind},
    errors::with_path,
    files::{Folder, recursive},
};

/// `file` is about to be removed. Returns whether the path that led to it may now lead to something of the trial's own.
pub fn unshare_around(context: &mut AuditContext, file: &Path) -> bool {
    let mut folders = context.audit.snapshot.location.dependencies.iter();
    let Some(environment) = folders.find(|folder| {
        folder.kind == DependencyKind::VirtualEnvironment && file.starts_with(&folder.source)
    }) else {
        return false;
    };
    let Ok(work) = context.jail.open_work() else {
        return false;
    };
    let Some((link, package)) = file
        .ancestors()
        .skip(1)
        .find_map(|above| Some((link_to(above, environment, &work)?, above)))
    else {
        return false;
    };
    if !context.is_writable(&context.jail.work_path().join(&link)) {
        return false;
    }
    if let Err(error) = link_each_file(context, package, &link, &work) {
        context.log.error = Some(with_path(&link)(error));
    }
    true
}

/// The workspace path of the mirror's link to this folder of the host, if it has one.
fn link_to(folder: &Path, environment: &DependencyFolder, work: &Folder) -> Option<PathBuf> {
    let link = Path::new(&environment.path).join(folder.strip_prefix(&environment.source).ok()?);
    let (parent, name) = work.parent_and_name(&link)?;
    let target = fs::read_link(parent.path().join(name)).ok()?;
    (target == folder).then_some(link)
}

fn link_each_file(
    context: &AuditContext,
    package: &Path,
    link: &Path,
    work: &Folder,
) -> io::Result<()> {
    let own = work.make_folder(link)?;
    recursive::visit(package, &mut |path, metadata| {
        let source = package.join(path);
        if !context.jail.view.shows(&source) {
            Ok(())
        } else if metadata.is_dir() {
            own.make_folder(path).map(drop)
        } else {
            own.symlink(path, &source)
        }
    })
}
