//! Recognises the files that give answers away though no contract names them: trialrun's own output, and copies of
//! what is withheld.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs::File,
    io::Read,
    path::PathBuf,
    sync::{LazyLock, OnceLock},
};

use regex::{Regex, bytes};

use crate::{manifest::Project, sandbox::SCREENED_BYTES};

/// A file that has this share of a withheld file's lines is a copy of it.
const LEAST_SHARED_LINES: f64 = 0.7;
/// Shorter lines, such as a bracket, are in every file.
const SHORTEST_TELLING_LINE: usize = 8;

/// Every report, stored file and patch has one of these words, which are far quicker to look for than a pattern.
pub const OUTPUT_WORDS: [&str; 5] = [
    "trialrun",
    "sha256:",
    "scorer_version",
    "failed_oracle",
    "\n+++ ",
];

static OWN_FORMATS: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let signatures = [
        r#""scorer_version": ?\d+,\s*"duration_ms""#,
        r#"\A\{\s*"commit":(?s-u:.){0,400}"digests":\s*\{\s*"contract":\s*"sha256:"#,
        r#"\A\{"schema":\d+,"run":"[\da-f-]+","follows":"#,
        r#"\A\{"chain":"sha256:"#,
        r#"\A<\?xml[^>]*>\s*<testsuites name="trialrun""#,
        r#"\A(?:\xEF\xBB\xBF)?"run","suite","runner","model","case","split","arm","of","#,
        r#"\A\{"run":"[\da-f-]+","suite":.{0,1000}"outcome":"\w+","fault_class":"#,
        r"\A## \S+ trialrun: ",
    ];
    bytes::Regex::new(&format!("(?-u){}", signatures.join("|"))).expect("a valid pattern")
});

/// What editors, `patch` and merge tools call the file that they keep beside another. The group is that one's name.
static BACKUP_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:#(.+)#|\.(.+)\.(?:sw[a-p]|un~)|(.+?)(?:\.~\d+)?~|(.+)\.(?:bak|backup|old|orig|rej|save|tmp))$")
        .expect("a valid pattern")
});

/// A withheld file that others may be copies of.
struct Original {
    path: String,
    /// A test or a case's file may have a twin that the target is meant to see, so only one at a like path counts.
    holds_answers: bool,
    lines: OnceLock<HashSet<Vec<u8>>>,
}

pub struct AnswerCopies {
    root: PathBuf,
    /// By the first word of their names.
    originals: HashMap<String, Vec<Original>>,
    /// The sizes of those that hold answers, by which a copy is noticed under any name.
    answer_sizes: HashSet<u64>,
}

impl AnswerCopies {
    pub fn new(project: &Project, withheld: &BTreeSet<PathBuf>) -> Self {
        let mut copies = Self {
            root: project.root.clone(),
            originals: HashMap::new(),
            answer_sizes: HashSet::new(),
        };
        for absolute in withheld {
            let Some(path) = absolute
                .strip_prefix(&project.root)
                .ok()
                .and_then(|path| path.to_str())
            else {
                continue;
            };
            let holds_answers = project.answer_files.contains(absolute);
            if holds_answers && let Ok(metadata) = absolute.metadata() {
                copies.answer_sizes.insert(metadata.len());
            }
            let original = Original {
                path: path.into(),
                holds_answers,
                lines: OnceLock::new(),
            };
            copies
                .originals
                .entry(first_word(path).into())
                .or_default()
                .push(original);
        }
        copies
    }

    /// The paths of the files that hold answers, in order.
    pub fn answer_files(&self) -> BTreeSet<&str> {
        self.answer_originals()
            .map(|original| original.path.as_str())
            .collect()
    }

    fn answer_originals(&self) -> impl Iterator<Item = &Original> {
        self.originals
            .values()
            .flatten()
            .filter(|original| original.holds_answers)
    }

    /// Whether the file's name or size is like that of a withheld one.
    pub fn may_be_copy(&self, path: &str, size: u64) -> bool {
        self.answer_sizes.contains(&size)
            || self.namesakes(path).next().is_some()
            || self.is_backup(path)
    }

    fn namesakes(&self, path: &str) -> impl Iterator<Item = &Original> {
        let same_word = self.originals.get(first_word(path)).into_iter().flatten();
        same_word.filter(move |original| {
            if original.holds_answers {
                let extension = original.path.rsplit('.').next().unwrap_or_default();
                file_name(path).contains(extension)
            } else {
                path.strip_suffix(&original.path)
                    .is_some_and(|folder| folder.ends_with('/'))
            }
        })
    }

    pub fn is_backup(&self, path: &str) -> bool {
        let Some(same_word) = self.originals.get(first_word(path)) else {
            return false;
        };
        let name = file_name(path);
        let Some((_, [of])) = BACKUP_NAME.captures(name).map(|found| found.extract()) else {
            return false;
        };
        let folder = &path[..path.len() - name.len()];
        same_word
            .iter()
            .any(|original| original.path.strip_prefix(folder) == Some(of))
    }

    /// The withheld file that has most of its lines in this one.
    pub fn original_of(&self, path: &str, content: &[u8]) -> Option<&str> {
        let mut candidates: Vec<_> = self.namesakes(path).collect();
        if self.answer_sizes.contains(&(content.len() as u64)) {
            candidates.extend(self.answer_originals());
        }
        if candidates.is_empty() {
            return None;
        }
        let lines: HashSet<_> = telling_lines(content).collect();
        let original = candidates.into_iter().find(|original| {
            let wanted = original.lines.get_or_init(|| self.read_lines(original));
            let shared = lines.iter().filter(|line| wanted.contains(**line)).count();
            shared > 0 && shared as f64 >= LEAST_SHARED_LINES * wanted.len() as f64
        })?;
        Some(&original.path)
    }

    /// One that cannot be read has no lines, and so no copies.
    fn read_lines(&self, original: &Original) -> HashSet<Vec<u8>> {
        let mut content = Vec::new();
        let _ = File::open(self.root.join(&original.path))
            .and_then(|file| file.take(SCREENED_BYTES).read_to_end(&mut content));
        telling_lines(&content).map(Vec::from).collect()
    }

    /// Whether it is a report, a stored file, or a log in which trialrun quotes a place in a file of answers.
    pub fn is_own_output(&self, content: &[u8]) -> bool {
        static QUOTED_PLACE: LazyLock<bytes::Regex> = LazyLock::new(|| {
            bytes::Regex::new(r"(?-u)\b(?:case .+ failed \d+ of \d+|(?:case|oracle|probe|witness)   .+) \(([^()\n]+):\d+\)")
                .expect("a valid pattern")
        });
        OWN_FORMATS.is_match(content)
            || self
                .named_originals(&QUOTED_PLACE, content)
                .any(|original| original.holds_answers)
    }

    /// The withheld file that this patch changes, and so quotes.
    pub fn patched_by(&self, content: &[u8]) -> Option<&str> {
        static HEADER: LazyLock<bytes::Regex> = LazyLock::new(|| {
            bytes::Regex::new(r"(?m-u)^\+\+\+ (?:b/)?([^\t\r\n]+)").expect("a valid pattern")
        });
        let original = self.named_originals(&HEADER, content).next()?;
        Some(&original.path)
    }

    /// The withheld files whose paths are the group of some match.
    fn named_originals(
        &self,
        pattern: &bytes::Regex,
        content: &[u8],
    ) -> impl Iterator<Item = &Original> {
        pattern.captures_iter(content).filter_map(|found| {
            let path = String::from_utf8_lossy(&found[1]);
            let mut same_word = self.originals.get(first_word(&path))?.iter();
            same_word.find(|original| original.path == path)
        })
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn first_word(path: &str) -> &str {
    let mut words = file_name(path).split(|letter: char| !letter.is_alphanumeric());
    words.find(|word| !word.is_empty()).unwrap_or_default()
}

fn telling_lines(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = content.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines.filter(|line| line.len() >= SHORTEST_TELLING_LINE)
}
