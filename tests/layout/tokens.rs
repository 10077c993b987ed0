//! Finds names in code that cannot be parsed, such as the arguments of macros and attributes.

use proc_macro2::{TokenStream, TokenTree};

/// The keys of serde's and schemars's attributes whose value is a path in a string.
const PATH_KEYS: [&str; 10] = [
    "default",
    "deserialize_with",
    "from",
    "into",
    "remote",
    "schema_with",
    "serialize_with",
    "skip_serializing_if",
    "try_from",
    "with",
];

/// The tokens as text, with groups opened up. `::` and `..` are one token each.
pub fn flatten(stream: TokenStream) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for token in stream {
        if let TokenTree::Group(group) = token {
            words.push("(".into());
            words.extend(flatten(group.stream()));
            words.push(")".into());
            continue;
        }
        let word = token.to_string();
        match words.last_mut() {
            Some(last) if *last == word && (word == ":" || word == ".") => last.push_str(&word),
            _ => words.push(word),
        }
    }
    words
}

/// Every run of names joined by `::`, apart from fields, methods and a macro's own variables.
pub fn paths(stream: TokenStream) -> Vec<Vec<String>> {
    let words = flatten(stream);
    let mut paths = Vec::new();
    for (start, word) in words.iter().enumerate() {
        let before = words[..start].last().map(String::as_str);
        let starts_path = match before {
            Some("." | "::" | "'") => false,
            Some("$") => word == "crate",
            _ => is_name(word),
        };
        if !starts_path {
            continue;
        }
        let mut path = vec![word.clone()];
        let mut rest = &words[start + 1..];
        while let [separator, name, after @ ..] = rest
            && separator == "::"
            && is_name(name)
        {
            path.push(name.clone());
            rest = after;
        }
        let is_field = path.len() == 1 && rest.first().is_some_and(|next| next == ":");
        if !is_field {
            paths.push(path);
        }
    }
    paths
}

/// The paths in attribute arguments such as `with = "crate::hex"`.
pub fn quoted_paths(stream: TokenStream) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    for window in flatten(stream).windows(3) {
        if PATH_KEYS.contains(&window[0].as_str())
            && window[1] == "="
            && let Ok(quoted) = window[2].trim_matches('"').parse()
        {
            found.extend(paths(quoted));
        }
    }
    found
}

/// The names that follow `struct`, `enum` or `trait`.
pub fn defined_types(stream: TokenStream) -> Vec<String> {
    let mut names = Vec::new();
    for pair in flatten(stream).windows(2) {
        if matches!(pair[0].as_str(), "struct" | "enum" | "trait") && is_name(&pair[1]) {
            names.push(pair[1].clone());
        }
    }
    names
}

fn is_name(word: &str) -> bool {
    !word.starts_with(char::is_numeric) && word.chars().all(|c| c.is_alphanumeric() || c == '_')
}
