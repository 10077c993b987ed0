//! Regular expressions in JavaScript's syntax, as the files of other tools have them.

use std::{
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use regress::{Flags, Match, Regex};
use serde::{Deserialize, Serialize, Serializer};

/// The engine backtracks without a limit of its own, so a bad pattern could hold up a run for ever.
const LONGEST_SEARCH: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "(String, String)")]
pub struct JsPattern {
    source: String,
    flags: String,
    regex: Arc<Regex>,
}

impl JsPattern {
    pub fn new(source: &str, flags: &str) -> Result<Self, String> {
        if let Some(flag) = flags.chars().find(|flag| !"dgimsuvy".contains(*flag)) {
            return Err(format!("JavaScript has no flag `{flag}`"));
        }
        // Without `u` or `v`, JavaScript reads pattern and text as UTF-16 units.
        let units: Vec<u32> = if is_unicode(flags) {
            source.chars().map(u32::from).collect()
        } else {
            source.encode_utf16().map(u32::from).collect()
        };
        let regex = Regex::from_unicode(units.into_iter(), Flags::from(flags))
            .map_err(|error| format!("not a valid JavaScript regular expression: {error}"))?;
        Ok(Self {
            source: source.into(),
            flags: flags.into(),
            regex: Arc::new(regex),
        })
    }

    /// Counts the matches up to `most`. An `Err` says why the search did not end.
    pub fn count(&self, text: &str, most: usize) -> Result<usize, String> {
        let units: Vec<u16> = text.encode_utf16().collect();
        let pattern = self.clone();
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new()
            .spawn(move || sender.send(pattern.search(&units, most)))
            .map_err(|error| format!("cannot start the search for {self}: {error}"))?;
        receiver.recv_timeout(LONGEST_SEARCH).map_err(|_| {
            let seconds = LONGEST_SEARCH.as_secs();
            format!("the search for {self} did not end in {seconds} s: simplify the pattern")
        })
    }

    fn search(&self, units: &[u16], most: usize) -> usize {
        if is_unicode(&self.flags) {
            self.count_matches(self.regex.find_from_utf16(units, 0).take(most))
        } else {
            self.count_matches(self.regex.find_from_ucs2(units, 0).take(most))
        }
    }

    /// Under the flag `y`, each match must start where the last one ended.
    fn count_matches(&self, matches: impl Iterator<Item = Match>) -> usize {
        let mut count = 0;
        let mut next = 0;
        for found in matches {
            if self.flags.contains('y') && found.start() != next {
                break;
            }
            next = found.end().max(found.start() + 1);
            count += 1;
        }
        count
    }
}

fn is_unicode(flags: &str) -> bool {
    flags.contains(['u', 'v'])
}

impl std::fmt::Display for JsPattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "/{}/{}", self.source, self.flags)
    }
}

impl TryFrom<(String, String)> for JsPattern {
    type Error = String;

    fn try_from((source, flags): (String, String)) -> Result<Self, String> {
        Self::new(&source, &flags)
    }
}

impl Serialize for JsPattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.source, &self.flags).serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_are_counted_as_javascript_counts_them() {
        for (source, flags, text, count) in [
            (r"(?<=a+)b(?!c)", "", "aab abc ab", 2),
            (r"(\w)\1", "", "aa éé", 1),
            (r"^{a[^]$", "", "{a\n", 1),
            ("^a$", "", "a\n", 0),
            ("^A$", "im", "a\na", 2),
            ("a.b", "s", "a\nb", 1),
            ("a", "y", "aaba", 2),
            ("^.$", "", "🎉", 0),
            ("^.$", "u", "🎉", 1),
            (r"🎉|\uD83C\uDF89", "", "🎉🎉", 2),
            ("x*", "", "ab", 3),
        ] {
            let pattern = JsPattern::new(source, flags).unwrap();
            assert_eq!(pattern.count(text, 9), Ok(count), "{pattern}");
        }
    }
}
