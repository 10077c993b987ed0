//! Undoes one layer of escapes in a text, and maps positions in the result back to the source.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

/// One character as JSON, a URL, a shell or HTML writes it; or a line break or a terminal's control sequence, which
/// wrapping and highlighting put anywhere.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
          \\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}  # a surrogate pair
        | \\u[[:xdigit:]]{4}
        | (?:\\x|%)[[:xdigit:]]{2}
        | \\[[:punct:]\x20bfnrt]
        | &\#x[[:xdigit:]]{1,6};
        | &\#[0-9]{1,7};
        | &(?:amp|lt|gt|quot|apos);
        | \x1b\[[0-?]*[\x20-/]*[@-~]  # a colour, for one
        | \x1b[\x20-/]+[0-~]  # a character set, which `tput sgr0` resets
        | [\r\n]";
    Regex::new(pattern).expect("a valid pattern")
});

pub struct UnescapedText {
    bytes: Vec<u8>,
    /// Every escape that was undone, in order. The bytes between them were copied unchanged.
    escapes: Vec<UndoneEscape>,
}

struct UndoneEscape {
    source: Range<usize>,
    /// Where its meaning is in the unescaped text. The range is empty if the escape was dropped.
    unescaped: Range<usize>,
}

impl UnescapedText {
    /// Returns `None` if there is nothing to undo.
    pub fn new(source: &[u8]) -> Option<Self> {
        if !ESCAPE.is_match(source) {
            return None;
        }
        let mut bytes = Vec::with_capacity(source.len());
        let mut escapes = Vec::new();
        let mut handled = 0;
        for escape in ESCAPE.find_iter(source) {
            bytes.extend(&source[handled..escape.start()]);
            let start = bytes.len();
            if let Some(meaning) = decode(escape.as_bytes()) {
                bytes.extend(meaning);
            }
            escapes.push(UndoneEscape {
                source: escape.range(),
                unescaped: start..bytes.len(),
            });
            handled = escape.end();
        }
        bytes.extend(&source[handled..]);
        Some(Self { bytes, escapes })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The span of the source that a non-empty span of the unescaped text came from.
    pub fn source_span(&self, span: Range<usize>) -> Range<usize> {
        self.source_of_byte(span.start).start..self.source_of_byte(span.end - 1).end
    }

    /// A byte came from a whole escape, or else from one byte at a known distance after the last one.
    fn source_of_byte(&self, position: usize) -> Range<usize> {
        let started = self
            .escapes
            .partition_point(|escape| escape.unescaped.start <= position);
        let Some(escape) = self.escapes[..started].last() else {
            return position..position + 1;
        };
        if position < escape.unescaped.end {
            return escape.source.clone();
        }
        let start = escape.source.end + (position - escape.unescaped.end);
        start..start + 1
    }
}

/// The bytes that a match of [`ESCAPE`] stands for. A line break, written out or escaped, stands for
/// nothing, and so do a terminal's control sequence and an escape that names no character.
fn decode(escape: &[u8]) -> Option<Vec<u8>> {
    match escape {
        [b'%', digits @ ..] | [b'\\', b'x', digits @ ..] => hex::decode(digits).ok(),
        [b'\\', b'n' | b'r'] | [b'\r' | b'\n'] => None,
        [b'\\', b'u' | b'b' | b'f' | b't', ..] => decode_json_escape(escape),
        [b'\\', itself] => Some(vec![*itself]),
        [b'&', b'#', b'x', digits @ .., b';'] => decode_code_point(digits, 16),
        [b'&', b'#', digits @ .., b';'] => decode_code_point(digits, 10),
        b"&amp;" => Some(vec![b'&']),
        b"&lt;" => Some(vec![b'<']),
        b"&gt;" => Some(vec![b'>']),
        b"&quot;" => Some(vec![b'"']),
        b"&apos;" => Some(vec![b'\'']),
        _ => None,
    }
}

fn decode_json_escape(escape: &[u8]) -> Option<Vec<u8>> {
    let literal = [b"\"", escape, b"\""].concat();
    let text: String = serde_json::from_slice(&literal).ok()?;
    Some(text.into_bytes())
}

fn decode_code_point(digits: &[u8], radix: u32) -> Option<Vec<u8>> {
    let digits = str::from_utf8(digits).ok()?;
    let code = u32::from_str_radix(digits, radix).ok()?;
    Some(char::from_u32(code)?.to_string().into_bytes())
}
