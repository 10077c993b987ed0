//! Turns a generated edit into one that a contract can declare, for `mutate --adopt`.

use crate::format::{Edit, Mutant};

/// The bytes of context on each side that are tried first, when the edited text alone is ambiguous.
const LEAST_CONTEXT: usize = 8;

/// The same change as a contract would declare it.
///
/// A mutant is planted by position, but a declared edit by its text, which has to occur only once. So the context on
/// both sides is doubled until it does.
pub fn declared_edit(mutant: &Mutant, source: &str) -> Edit {
    let whole = with_unix_line_ends(source);
    let all_before = with_unix_line_ends(&source[..mutant.offset]);
    let edited = with_unix_line_ends(&mutant.replace);
    let all_after = with_unix_line_ends(&source[mutant.offset + mutant.replace.len()..]);
    let mut context = 0;
    loop {
        let start = all_before.floor_char_boundary(all_before.len().saturating_sub(context));
        let end = all_after.ceil_char_boundary(context.min(all_after.len()));
        let before = &all_before[start..];
        let after = &all_after[..end];
        let replace = format!("{before}{edited}{after}");
        let is_unique = whole.find(&replace) == whole.rfind(&replace);
        if is_unique || context > whole.len() {
            return Edit {
                file: mutant.file.clone(),
                replace,
                with: format!("{before}{}{after}", with_unix_line_ends(&mutant.with)),
            };
        }
        context = (context * 2).max(LEAST_CONTEXT);
    }
}

fn with_unix_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n")
}
