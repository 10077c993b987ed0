//! An import whose name is not its package's. A script stands in for Python, which `real_tools` has.

use super::{GOOD, basis, ends, tiers};
use crate::project::Project;

const RECORD: &str = "env/lib/python3.12/site-packages/beautifulsoup4-4.12.dist-info/METADATA";
const PYTHON: &str = "#!/bin/sh\nls env/lib/python3.12/site-packages >/dev/null
[ $(cat module) = json ] || { echo \"ModuleNotFoundError: No module named '$(cat module)'\" >&2; exit 1; }
echo good";

const LISTS: [(&str, &str); 5] = [
    (
        "requirements.txt",
        "-e .\n# tools\nsix\nBeautifulSoup4[lxml]>=4 # parses; fast\npywin32; sys_platform == 'win32'\n",
    ),
    (
        "requirements/base.txt",
        "beautifulsoup4==4.12 \\\n  --hash=sha256:00\n",
    ),
    (
        "pyproject.toml",
        "[project]\nname = 'calc'\ndependencies = ['beautifulsoup4']\noptional-dependencies.all = ['calc[a]']",
    ),
    (
        "pyproject.toml",
        "[tool.poetry.dependencies]\npython = '^3'\nbeautifulsoup4 = '*'\npywin32 = { platform = 'win32' }",
    ),
    ("Pipfile", "[packages]\nbeautifulsoup4 = '*'"),
];

fn importing(module: &str, contract: &str) -> Project {
    Project::with_runner("command = ['env/bin/python']", "repetitions = 1", contract)
        .executable("env/bin/python", PYTHON)
        .file("env/lib/python3.12/site-packages/six-1.16.egg-info", "")
        .file("module", module)
}

#[test]
fn a_module_that_may_be_an_uninstalled_packages_is_a_guessed_fault() {
    for (file, text) in LISTS {
        let project = importing("bs4", GOOD).file(file, text);
        for tier in tiers().into_iter().chain(["off"]) {
            project
                .trialrun(&format!("run --confinement {tier}"))
                .exits(2)
                .says("`bs4` may belong")
                .never_says("pywin32")
                .never_says("the target is not at fault");
        }
        assert_eq!(basis(&project.suite(2)["first_fault"]), "guessed");
    }
}

#[test]
fn with_everything_installed_a_missing_module_is_the_targets_mistake() {
    for (file, text) in LISTS {
        let project = importing("bs5", GOOD).file(file, text).file(RECORD, "");
        for tier in tiers().into_iter().chain(["off"]) {
            project
                .trialrun(&format!("run --confinement {tier}"))
                .exits(1);
        }
    }
}

#[test]
fn the_projects_own_module_is_no_packages() {
    let project = |module| {
        importing(module, GOOD)
            .file("requirements.txt", "PyYAML")
            .file("src/app/__init__.py", "")
            .file("src/app/yaml.py", "")
    };
    ends(&project("app"), 1, "fix the target");
    ends(&project("app.absent"), 1, "fix the target");
    ends(&project("yaml"), 2, "(PyYAML)");
}

#[test]
fn a_planted_defect_that_breaks_an_import_is_caught_whatever_is_not_installed() {
    let probe = "[[probe]]\nid = 'typo'\nfile = 'module'\nreplace = 'json'\nwith = 'jsno'";
    let project = importing("json", &format!("{GOOD}{probe}")).file("requirements.txt", "PyYAML");
    assert_eq!(project.suite(0)["probes"][0]["state"], "caught");
}

#[test]
fn a_path_below_a_node_package_is_a_fault_only_if_that_package_is_not_installed() {
    let project = Project::shell("echo \"Cannot find module 'lodash/fp'\" >&2; exit 1", GOOD)
        .file("package.json", r#"{"dependencies": {"lodash": "4"}}"#);
    ends(&project, 2, "is not installed");
    let installed = project.file("node_modules/lodash/index.js", "");
    ends(&installed, 1, "fix the target");
}
