//! Writes JSON that is safe inside a `script` element.

use std::io::{self, Write};

use serde::Serialize;

pub fn write(sink: &mut dyn Write, value: &impl Serialize) -> serde_json::Result<()> {
    serde_json::to_writer(AngleBracketEscaper(sink), value)
}

/// In JSON, `<` can occur only within a string, and once it is escaped there it cannot end the element.
struct AngleBracketEscaper<'a>(&'a mut dyn Write);

impl Write for AngleBracketEscaper<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for (index, piece) in bytes.split(|byte| *byte == b'<').enumerate() {
            if index > 0 {
                self.0.write_all(b"\\u003c")?;
            }
            self.0.write_all(piece)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
