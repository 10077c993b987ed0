//! Runs a conversion, and writes its files and its summary.

use std::path::Path;

use super::{
    config::{EvaluateOptions, read_config, read_settings},
    contract::{ContractSources, ConvertedCase},
    deferrals::Omissions,
    prompts::read_prompts,
    providers::{ConvertedRunner, read_providers},
    suites::{ConvertedSuite, convert_suites},
    test_list::read_tests,
};
use crate::{
    error::Error,
    init::{
        pending_files::{ManifestText, PendingFiles},
        starter::default_owner,
        text::{commented_out, first_available_name, toml_string, toml_strings},
    },
    manifest::{
        SCHEMA,
        promptfoo::{PromptfooFiles, SCRIPT_HOSTS, UniqueNames},
    },
    text::{count, inert},
};

/// Converts the config, and gives the text to print. `trialrun` is how a command for the new manifest begins.
pub fn write(
    root: &Path,
    manifest: &str,
    config_path: &Path,
    trialrun: &str,
) -> Result<String, Error> {
    let refuse = |why| Error::Usage(format!("cannot convert {}: {why}", config_path.display()));
    let path = path_from_root(root, config_path).map_err(refuse)?;
    let files = PromptfooFiles::new(root, "").beside(&path);
    let config = read_config(&files, &path).map_err(refuse)?;

    let mut omissions = Omissions::default();
    let options = read_settings(&config, &mut omissions);
    let prompts = read_prompts(&config, &files, &mut omissions);
    let providers = read_providers(&config, &files, &mut omissions);
    let tests = read_tests(&config, &files, &mut omissions);
    let folder = first_available_name("promptfoo-suites", |name| {
        root.join(name).symlink_metadata().is_err()
    });
    let sources = ContractSources {
        files: &files,
        tests: &tests,
        variables: &config["env"],
        folder: &folder,
    };
    let suites = convert_suites(&prompts, &providers, &sources, &mut omissions);

    let mut writer = SuiteWriter {
        pending: PendingFiles::new(root, manifest),
        folder: &folder,
        options,
        runners: Vec::new(),
        runner_names: UniqueNames::default(),
        suite_tables: String::new(),
        lines: Vec::new(),
    };
    for suite in &suites {
        writer.add_suite(suite, &mut omissions);
    }
    let mut text = format!("schema = {SCHEMA}\n");
    if manifest.contains('/') {
        text += "root = \"..\"\n";
    }
    text += &writer.runner_tables();
    text += &writer.suite_tables;
    text += &omissions.tables(&path, &default_owner(root, "evaluation"));
    writer.pending.commit(&ManifestText::Whole(text))?;

    let mut lines = vec![format!("wrote {manifest}")];
    lines.extend(writer.lines);
    lines.extend(
        omissions
            .one_line_each()
            .iter()
            .map(|line| format!("deferred {line}")),
    );
    lines.push(String::new());
    lines.push(format!(
        "next: `{trialrun} check`, and `{trialrun} run` with the runners' `secrets` set"
    ));
    Ok(lines.iter().map(|line| inert(line) + "\n").collect())
}

fn path_from_root(root: &Path, config: &Path) -> Result<String, String> {
    let real = config.canonicalize().map_err(|error| error.to_string())?;
    match real.strip_prefix(root) {
        Ok(path) => Ok(path.to_string_lossy().into()),
        Err(_) => {
            Err("it lies outside the project; run this in its folder, or in one above".into())
        }
    }
}

struct SuiteWriter<'a> {
    pending: PendingFiles<'a>,
    folder: &'a str,
    options: EvaluateOptions,
    runners: Vec<(String, ConvertedRunner)>,
    runner_names: UniqueNames,
    suite_tables: String,
    /// One for each contract, for the summary.
    lines: Vec<String>,
}

impl SuiteWriter<'_> {
    /// A suite that cannot run yet, for want of a runner or of an oracle, is written as a comment.
    fn add_suite(&mut self, suite: &ConvertedSuite, omissions: &mut Omissions) {
        let id = &suite.id;
        let contract = &suite.contract;
        if contract.cases.is_empty() {
            return omissions.add(
                format!("the suite `{id}`"),
                "no test is left for its prompt",
            );
        }
        let stem = format!("{}/{id}", self.folder);
        let (checked, unchecked): (Vec<_>, Vec<_>) =
            contract.cases.iter().partition(|case| case.is_checked);
        let names: Vec<_> = suite
            .runners
            .iter()
            .map(|runner| self.runner_name(runner))
            .collect();

        let mut text = format!("schema = {SCHEMA}\n");
        if let Some(template) = &contract.template {
            text += &format!("prompt = {}\n", toml_string(template));
        }
        let mut listed = Vec::new();
        if !checked.is_empty() {
            listed.push(self.add_cases(format!("{stem}.json"), &checked));
        }
        if !unchecked.is_empty() {
            let path = self.add_cases(format!("{stem}-unchecked.json"), &unchecked);
            text += &format!(
                "# Add {} once its cases have oracles.\n",
                toml_string(&path)
            );
        }
        text += &format!("cases = {}\n", toml::Value::from(listed));
        if let Some(judge) = &contract.judge {
            text += &format!(
                "\n[judge]\nrunner = {}\n",
                toml_string(&self.runner_name(judge))
            );
        }
        self.pending.add_new(format!("{stem}.toml"), text);

        let table = format!(
            "[[suite]]\nid = {}\ncontract = {}\nrunner = {}\nrepetitions = {}\nthresholds = {{ pass_rate = \">= 1\" }}\n",
            toml_string(id),
            toml_string(&format!("{stem}.toml")),
            toml_strings(&names),
            self.options.repetitions,
        );
        let can_run = !checked.is_empty() && !names.is_empty();
        self.suite_tables += "\n";
        self.suite_tables += &if can_run {
            table
        } else {
            commented_out(&table)
        };
        let state = if can_run {
            ""
        } else {
            "; its suite is a comment"
        };
        self.lines.push(format!(
            "wrote {stem}.toml: {} with oracles, {} without{state}",
            count(checked.len(), "case"),
            unchecked.len()
        ));
    }

    /// Adds the file and the script hosts that its oracles name, and gives its path.
    fn add_cases(&mut self, path: String, cases: &[&ConvertedCase]) -> String {
        let text = serde_json::to_string_pretty(cases).expect("JSON values") + "\n";
        for host in SCRIPT_HOSTS {
            let host_path = format!("{}/{}", self.folder, host.name);
            if text.contains(&host_path) {
                self.pending.add_new(host_path, host.source.into());
            }
        }
        self.pending.add_new(path.clone(), text);
        path
    }

    /// Names a runner after its label, in the letters that a name may have.
    fn runner_name(&mut self, runner: &ConvertedRunner) -> String {
        if let Some((name, _)) = self.runners.iter().find(|(_, known)| known == runner) {
            return name.clone();
        }
        let label = runner.table["label"].as_str().unwrap_or_default();
        let words = label.split(|letter: char| !letter.is_ascii_alphanumeric());
        let mut wanted = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        wanted.truncate(60);
        let name = self.runner_names.claim(if wanted.is_empty() {
            "provider"
        } else {
            &wanted
        });
        self.runners.push((name.clone(), runner.clone()));
        name
    }

    fn runner_tables(&self) -> String {
        let mut text = String::new();
        for (name, runner) in &self.runners {
            text += &format!("\n[runner.{name}]\n");
            for (key, value) in &runner.table {
                text += &format!("{key} = {value}\n");
            }
            if let Some(most) = self.options.concurrency {
                text += &format!("concurrency = {most}\n");
            }
        }
        text
    }
}
