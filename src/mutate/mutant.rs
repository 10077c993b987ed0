//! Generated edits: what each does to a file, and the id that it keeps while other lines change.

use std::{collections::HashMap, ops::Range, path::Path};

use super::{markdown, wording};
use crate::{
    digest::Digest,
    format::{Edit, Mutant, Operator},
};

const PROSE: [&str; 13] = [
    "md", "markdown", "mdx", "mdc", "txt", "text", "rst", "prompt", "prompty", "j2", "jinja",
    "jinja2", "tmpl",
];

/// An edit before it has lines and an id.
pub struct Draft {
    pub operator: Operator,
    pub span: Range<usize>,
    pub with: String,
    /// The text that it puts to the test.
    pub about: Range<usize>,
    pub broad: bool,
}

/// Every edit of one file, in line order.
pub fn generate(file: &str, text: &str) -> Vec<Mutant> {
    let body = text.trim_start_matches('\u{feff}');
    let extension = Path::new(file)
        .extension()
        .map(|extension| extension.to_string_lossy().to_lowercase());
    let is_prose = extension
        .as_deref()
        .map_or(!body.starts_with("#!"), |extension| {
            PROSE.contains(&extension)
        });
    let mut drafts = if is_prose {
        markdown::drafts(body)
    } else {
        wording::of_code(body, 0..body.len())
    };
    drafts.retain(|draft| body[draft.span.clone()] != draft.with);
    drafts.sort_by_key(|draft| (draft.about.start, draft.operator));

    let breaks: Vec<_> = body.match_indices('\n').map(|(at, _)| at).collect();
    let line_at = |offset: usize| breaks.partition_point(|at| *at < offset) as u32 + 1;
    let mut seen = HashMap::<_, u32>::new();
    let finish = |Draft {
                      operator,
                      span,
                      with,
                      about,
                      broad,
                  }| {
        let (replace, tested) = (&body[span.clone()], squeezed(&body[about.clone()]));
        let (identity, change) = match operator {
            Operator::DropSection
            | Operator::DropItem
            | Operator::DropRow
            | Operator::DropSentence => (tested.clone(), format!("drop “{}”", opening(&tested))),
            Operator::SwapSteps => (
                tested.clone(),
                format!("put “{}” after the next step", opening(&tested)),
            ),
            _ => {
                let new = &with[about.start - span.start..with.len() - (span.end - about.end)];
                (
                    squeezed(&format!("{replace} {with}")),
                    format!("{tested} → {new}"),
                )
            }
        };
        // A short hash may collide, and a line may be repeated. Either way the later one gets a number.
        let id = format!(
            "{operator}-{}",
            &Digest::of_json(&(file, identity)).hex()[..8]
        );
        let times = seen
            .entry(id.clone())
            .and_modify(|times| *times += 1)
            .or_insert(1);
        Mutant {
            id: if *times == 1 {
                id
            } else {
                format!("{id}-{times}")
            },
            operator,
            file: file.into(),
            line: line_at(about.start),
            last_line: line_at(about.end.saturating_sub(1).max(about.start)),
            change,
            broad,
            offset: span.start + text.len() - body.len(),
            replace: replace.into(),
            with,
        }
    };
    drafts.into_iter().map(finish).collect()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// It is cut between words, since redaction would not know part of a secret.
fn opening(text: &str) -> String {
    let cut = |(end, _)| {
        format!(
            "{}…",
            text[..end]
                .trim_end_matches(|last: char| last.is_ascii_graphic())
                .trim_end()
        )
    };
    text.char_indices().nth(56).map_or_else(|| text.into(), cut)
}

/// The same change as a contract would declare it, with enough of its surroundings to occur only once.
pub fn declared_edit(mutant: &Mutant, source: &str) -> Edit {
    let plain = |text: &str| text.replace("\r\n", "\n");
    let (before, after) = (
        plain(&source[..mutant.offset]),
        plain(&source[mutant.offset + mutant.replace.len()..]),
    );
    let (whole, own) = (plain(source), plain(&mutant.replace));
    let mut reach = 0;
    loop {
        let before = &before[before.floor_char_boundary(before.len().saturating_sub(reach))..];
        let after = &after[..after.ceil_char_boundary(reach.min(after.len()))];
        let replace = format!("{before}{own}{after}");
        if whole.find(&replace) == whole.rfind(&replace) || reach > whole.len() {
            return Edit {
                file: mutant.file.clone(),
                replace,
                with: format!("{before}{}{after}", plain(&mutant.with)),
            };
        }
        reach = (reach * 2).max(8);
    }
}
