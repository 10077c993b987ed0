//! Pieces of messages: quoting an author's text, and suggesting the name that was probably meant.

/// The most bytes of an author's text that a message repeats.
const QUOTE_LIMIT: usize = 120;
/// The most names that are compared with a misspelt one. A data set can have more ids than are worth comparing.
const CANDIDATE_LIMIT: usize = 5000;
/// The most characters of a name that are compared.
const COMPARED_CHARS: usize = 200;
/// The most choices that a help text lists.
const CHOICE_LIMIT: usize = 30;

/// Puts an author's text in backquotes, cut to fit a message.
pub fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(QUOTE_LIMIT)];
    let ellipsis = if shown.len() < text.len() { "…" } else { "" };
    format!("`{shown}{ellipsis}`")
}

/// Quotes each of the names, and joins them with `separator`.
pub fn quoted_list(names: impl IntoIterator<Item = impl AsRef<str>>, separator: &str) -> String {
    let names: Vec<_> = names
        .into_iter()
        .map(|name| quoted(name.as_ref()))
        .collect();
    names.join(separator)
}

/// Finds the name that `given` is most likely a misspelling of.
///
/// One edit is allowed for every three characters, at least one and at most three. The first name wins a tie.
pub fn nearest<'a>(given: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = normalize(given);
    let allowed_edits = (given.chars().count() / 3).clamp(1, 3);
    let (_, name) = names
        .into_iter()
        .take(CANDIDATE_LIMIT)
        .map(|name| (strsim::osa_distance(&given, &normalize(name)), name))
        .filter(|(edits, _)| *edits <= allowed_edits)
        .min_by_key(|(edits, _)| *edits)?;
    Some(name)
}

/// Drops the differences that do not count as edits: letter case and the separators between words.
fn normalize(name: &str) -> String {
    let start: String = name.chars().take(COMPARED_CHARS).collect();
    start.to_lowercase().replace(['-', '_', ' '], "")
}

/// Writes the help for a name that is not among `names`: the nearest name, else the choices, else `otherwise`.
pub fn suggest<'a>(
    given: &str,
    names: impl IntoIterator<Item = &'a str> + Clone,
    otherwise: &str,
) -> String {
    if let Some(name) = nearest(given, names.clone()) {
        return format!("did you mean {}?", quoted(name));
    }
    let choices: Vec<_> = names.into_iter().take(CHOICE_LIMIT + 1).collect();
    if choices.is_empty() || choices.len() > CHOICE_LIMIT {
        return otherwise.into();
    }
    let choices = quoted_list(choices, ", ");
    if otherwise.is_empty() {
        format!("use one of {choices}")
    } else {
        format!("use one of {choices}; or {otherwise}")
    }
}
