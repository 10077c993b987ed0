//! Which files `mutate` edits, and which of their edits it tries.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
    slice,
};

use similar::{Algorithm, DiffTag};

use super::prose::without_byte_order_mark;
use crate::{
    digest::Digest,
    error::Error,
    format::{Mutant, MutationScope, Suite},
    git::Git,
    globs,
    manifest::Project,
    sandbox::FileTree,
    stage::digest::matching_files,
};

/// The suite's own files, narrowed by `--file`. A glob that matches none of those may name any other workspace file.
pub fn files_to_edit(
    scope: &MutationScope,
    project: &Project,
    suite: &Suite,
    tree: &FileTree,
) -> Result<BTreeSet<String>, Error> {
    let own = own_files(project, suite, tree);
    if scope.files.is_empty() {
        if own.is_empty() {
            return Err(Error::Usage(format!(
                "suite `{}` has no `subject` with files in it; name some with --file",
                suite.id
            )));
        }
        return Ok(own);
    }
    let mut named = BTreeSet::new();
    for glob in &scope.files {
        let patterns = slice::from_ref(glob);
        globs::path_glob_set(patterns).map_err(Error::Usage)?;
        let mut matched = regular_files(project, tree, patterns);
        if matched.is_empty() {
            return Err(Error::Usage(format!(
                "--file `{glob}` matches no file that the target can see; paths start at the root, and `*` stays \
                 within a folder"
            )));
        }
        if !matched.is_disjoint(&own) {
            matched.retain(|path| own.contains(path));
        }
        named.extend(matched);
    }
    Ok(named)
}

/// The subject's files and those that the prompt or a runner's system prompt inlines, less the fixtures.
fn own_files(project: &Project, suite: &Suite, tree: &FileTree) -> BTreeSet<String> {
    let mut patterns = suite.subjects.clone();
    let prompt = &project.contracts[&suite.contract].contract.prompt;
    let system_prompts = suite
        .runners
        .iter()
        .flat_map(|name| &project.manifest.runners[name].system);
    for template in prompt.iter().chain(system_prompts) {
        for path in template.reads() {
            patterns.push(path.clone());
        }
    }
    // To edit a fixture is to change the test, and a catch would say nothing of the target.
    let fixtures = regular_files(project, tree, &suite.fixtures);
    &regular_files(project, tree, &patterns) - &fixtures
}

/// The matching files that are not links. A link's text is its target's, which is edited under its own name.
fn regular_files(project: &Project, tree: &FileTree, patterns: &[String]) -> BTreeSet<String> {
    matching_files(tree, patterns)
        .into_iter()
        .filter(|(path, _)| !project.root.join(path).is_symlink())
        .map(|(path, _)| path.to_owned())
        .collect()
}

/// The commit that `--since` names.
pub fn since_commit(scope: &MutationScope, root: &Path) -> Result<Option<String>, Error> {
    let Some(revision) = &scope.since else {
        return Ok(None);
    };
    match Git::in_project(root).resolve_commit(revision) {
        Ok(commit) => Ok(Some(commit)),
        Err(why) => Err(Error::Usage(format!(
            "--since cannot find commit `{revision}` ({why})"
        ))),
    }
}

/// The numbers of the lines of `text` that are new or changed since `commit`: all, if it lacks the file.
pub fn changed_lines(root: &Path, commit: &str, path: &str, text: &str) -> HashSet<u32> {
    let old_bytes = Git::in_project(root)
        .run(&["cat-file", "blob", &format!("{commit}:./{path}")])
        .unwrap_or_default();
    let old_text = String::from_utf8_lossy(&old_bytes);
    let old_lines: Vec<_> = without_byte_order_mark(&old_text).lines().collect();
    let new_lines: Vec<_> = without_byte_order_mark(text).lines().collect();
    similar::capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines)
        .iter()
        .filter(|change| change.tag() != DiffTag::Equal)
        .flat_map(|change| change.new_range())
        .map(|index| index as u32 + 1)
        .collect()
}

/// Keeps the `--sample` edits of lowest rank, in their order.
pub fn take_sample(scope: &MutationScope, mutants: &mut Vec<Mutant>) {
    let Some(size) = scope.sample else {
        return;
    };
    if size >= mutants.len() {
        return;
    }
    let mut ranks: Vec<_> = mutants
        .iter()
        .map(|mutant| sample_rank(scope.seed, mutant))
        .collect();
    let (_, first_left_out, _) = ranks.select_nth_unstable(size);
    mutants.retain(|mutant| sample_rank(scope.seed, mutant) < *first_left_out);
}

/// An edit's rank depends on its id and the seed alone, so a sample stays much the same as the file changes.
fn sample_rank(seed: u64, mutant: &Mutant) -> Digest {
    Digest::of_json(&(seed, &mutant.id))
}
