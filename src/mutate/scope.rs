//! Which files `mutate` edits, and which of their edits it tries.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

use similar::{Algorithm, DiffTag};

use crate::{
    digest::Digest,
    error::Error,
    format::{Mutant, MutationScope, Suite},
    git::Git,
    manifest::Project,
    sandbox::FileTree,
    stage::digest::matching_files,
};

impl MutationScope {
    /// The subject's files and those that the prompt inlines. A glob that matches none of them may name others.
    pub(super) fn paths(
        &self,
        project: &Project,
        suite: &Suite,
        tree: &FileTree,
    ) -> Result<BTreeSet<String>, Error> {
        let found = |globs: &[String]| -> BTreeSet<String> {
            // A link's text is its target's, which is edited under its own name.
            let paths = matching_files(tree, globs)
                .into_iter()
                .map(|(path, _)| path);
            paths
                .filter(|path| !project.root.join(path).is_symlink())
                .map(String::from)
                .collect()
        };
        let prompt = &project.contracts[&suite.contract].contract.prompt;
        let inlined = prompt.iter().flat_map(|template| template.reads()).cloned();
        // To edit a fixture is to change the test, and a catch would say nothing of the target.
        let own = &found(
            &suite
                .subjects
                .iter()
                .cloned()
                .chain(inlined)
                .collect::<Vec<_>>(),
        ) - &found(&suite.fixtures);
        if self.files.is_empty() && own.is_empty() {
            let id = &suite.id;
            return Err(Error::Usage(format!(
                "suite `{id}` has no `subject` with files in it; name some with --file"
            )));
        }
        let mut named = BTreeSet::new();
        for glob in self.files.chunks(1) {
            crate::globs::globs(glob).map_err(Error::Usage)?;
            let (inside, outside): (Vec<_>, Vec<_>) =
                found(glob).into_iter().partition(|path| own.contains(path));
            if inside.is_empty() && outside.is_empty() {
                return Err(Error::Usage(format!(
                    "--file `{}` matches no file that the target can see; paths start at the root, and `*` stays within \
                     a folder",
                    glob[0]
                )));
            }
            named.extend(if inside.is_empty() { outside } else { inside });
        }
        Ok(if self.files.is_empty() { own } else { named })
    }

    /// The commit that `since` names.
    pub(super) fn base(&self, root: &Path) -> Result<Option<String>, Error> {
        let resolve = |revision: &String| {
            Git::in_project(root)
                .resolve_commit(revision)
                .map_err(|why| {
                    Error::Usage(format!("--since cannot find commit `{revision}` ({why})"))
                })
        };
        self.since.as_ref().map(resolve).transpose()
    }

    /// Each edit's rank depends on its id and the seed alone, so a sample stays much the same as the file changes.
    pub(super) fn take_sample(&self, mutants: &mut Vec<Mutant>) {
        let Some(size) = self.sample.filter(|size| *size < mutants.len()) else {
            return;
        };
        let rank = |mutant: &Mutant| Digest::of_json(&(self.seed, &mutant.id));
        let cut = *mutants
            .iter()
            .map(rank)
            .collect::<Vec<_>>()
            .select_nth_unstable(size)
            .1;
        mutants.retain(|mutant| rank(mutant) < cut);
    }
}

/// The numbers of the lines of `text` that are new or changed since `commit`: all, if it lacks the file.
pub fn changed_lines(root: &Path, commit: &str, path: &str, text: &str) -> HashSet<u32> {
    let old = Git::in_project(root)
        .run(&["cat-file", "blob", &format!("{commit}:./{path}")])
        .unwrap_or_default();
    let old = String::from_utf8_lossy(&old);
    let [old, new] = [&*old, text].map(|text| {
        text.trim_start_matches('\u{feff}')
            .lines()
            .collect::<Vec<_>>()
    });
    let changes = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
    let changed = changes
        .iter()
        .filter(|change| change.tag() != DiffTag::Equal)
        .flat_map(|change| change.new_range());
    changed.map(|index| index as u32 + 1).collect()
}
