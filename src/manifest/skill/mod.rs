//! A skill's `SKILL.md`: where skills are, and what agents and the Agent Skills specification ask of one.

mod front_matter;
mod lint;

pub use front_matter::FrontMatter;
pub use lint::lint_skill;

pub const SKILL_FILE: &str = "SKILL.md";

/// Folders with these names hold test data, where a skill may be broken on purpose.
const FIXTURE_FOLDERS: [&str; 9] = [
    "test",
    "tests",
    "__tests__",
    "testdata",
    "test-data",
    "fixtures",
    "__fixtures__",
    "test-fixtures",
    "evals",
];

/// Whether the skill in `folder` is test data. Its own name does not count, since a skill may be about tests.
pub fn is_test_fixture(folder: &str) -> bool {
    let mut above = "";
    for part in folder.rsplit_once('/').unwrap_or_default().0.split('/') {
        // In `skills/test/unit`, `test` is a category.
        if FIXTURE_FOLDERS.contains(&part) && (above != "skills" || part.contains("fixtures")) {
            return true;
        }
        above = part;
    }
    false
}
