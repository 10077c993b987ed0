//! One job of the GitHub Actions workflow, and the steps that it is made of.

use super::{
    github_install::InstallSource,
    pipeline::Pipeline,
    yaml::{indent, shell_step},
};
use crate::format::Suite;

const CHECKOUT_STEP: &str = "\
- uses: actions/checkout@v5
  with:
    fetch-depth: 0
    persist-credentials: false
";

/// Left on, the cache looks for the package manager that `package.json` names, and fails where that is pnpm.
const SET_UP_NODE_STEP: &str = "\
- uses: actions/setup-node@v5
  with:
    node-version: 22
    package-manager-cache: false
";

/// The folder that is uploaded at the end of a job.
const RESULTS_FOLDER: &str = "${{ runner.temp }}/results";

pub struct GithubJob<'a> {
    pub name: &'static str,
    /// The expression of the job's `if`.
    pub condition: String,
    /// The shell command that evaluates.
    pub command: String,
    /// The suites whose secrets and agent CLIs the job gets.
    pub suites: Vec<&'a Suite>,
    /// More keys of the job, such as `needs`, as lines of YAML.
    pub extra_keys: String,
    /// The steps that fetch what the command reads.
    pub download_steps: &'static str,
    pub compares_with_baselines: bool,
    /// Whether it runs `check`, the one command that puts annotations on a pull request's lines.
    pub annotates: bool,
    /// The name under which the reports and the evidence are uploaded.
    pub artifact: String,
}

impl GithubJob<'_> {
    /// A job that gets no secrets, and compares its run with the baselines.
    pub fn new(name: &'static str, condition: &str, command: String) -> Self {
        Self {
            name,
            condition: condition.into(),
            command,
            suites: Vec::new(),
            extra_keys: String::new(),
            download_steps: "",
            compares_with_baselines: true,
            annotates: false,
            artifact: format!("trialrun-{name}"),
        }
    }

    pub fn render(&self, pipeline: &Pipeline, source: &InstallSource) -> String {
        let mut body = format!("if: {}\n", self.condition);
        body += &self.extra_keys;
        body += "runs-on: ubuntu-latest\nsteps:\n";
        body += &indent(&self.steps(pipeline, source), 2);
        format!("{}:\n{}", self.name, indent(&body, 2))
    }

    fn steps(&self, pipeline: &Pipeline, source: &InstallSource) -> String {
        let mut steps = String::from(CHECKOUT_STEP);
        steps += &source.steps();
        let packages = pipeline.agent_packages(&self.suites);
        if !packages.is_empty() {
            let script = format!("npm install --global {}", packages.join(" "));
            steps += SET_UP_NODE_STEP;
            steps += &shell_step("Install the agents", "", &script);
        }
        steps += self.download_steps;
        steps += &self.evaluate_step(pipeline);
        if self.compares_with_baselines {
            let script = format!("{} compare --if-baseline", pipeline.trialrun);
            steps += &shell_step("Compare with the baselines", "", &script);
        }
        if self.annotates {
            steps += &annotate_step(pipeline);
        }
        steps += &gather_step(pipeline);
        steps += &self.upload_step();
        steps
    }

    /// This is the only step that gets the secrets.
    fn evaluate_step(&self, pipeline: &Pipeline) -> String {
        let mut env = results_env();
        for name in pipeline.secrets(&self.suites) {
            env += &format!("  {name}: ${{{{ secrets.{name} }}}}\n");
        }
        shell_step("Evaluate", &env, &self.command)
    }

    fn upload_step(&self) -> String {
        let artifact = &self.artifact;
        format!(
            "\
- uses: actions/upload-artifact@v4
  if: always()
  with:
    name: {artifact}
    path: {RESULTS_FOLDER}
    overwrite: true
"
        )
    }
}

/// It follows the evaluation, so that a project with a defect still gets its reports.
fn annotate_step(pipeline: &Pipeline) -> String {
    let script = format!("{} check", pipeline.trialrun);
    shell_step("Annotate the defects", "if: ${{ !cancelled() }}", &script)
}

/// Copies the stored runs beside the reports, whatever the verdict was.
fn gather_step(pipeline: &Pipeline) -> String {
    let runs = &pipeline.runs_folder;
    let script =
        format!("mkdir -p \"$RESULTS\"\nif [ -d {runs} ]; then cp -R {runs} \"$RESULTS/\"; fi");
    let keys = format!("if: always()\n{}", results_env());
    shell_step("Gather the evidence", &keys, &script)
}

fn results_env() -> String {
    format!("env:\n  RESULTS: {RESULTS_FOLDER}\n")
}
