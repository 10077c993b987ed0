//! Projects that their own tools install, with a runner that has only a `command`. `.ci/real-tools` runs these.

use std::process::Command;

use serde_json::json;

use super::starters::enable_app_suite;
use crate::{
    blame::{GOOD, tiers},
    isolation::outer,
    onboarding::pages::assert_true_with_toolchains,
    project::{Project, Ran},
};

/// Runs the project on each tier as root and not, and under Docker's filter. It must end with `exit` and say `text`.
#[track_caller]
fn ends_everywhere(project: &Project, exit: i32, text: &str) {
    let mut commands = Vec::new();
    for tier in tiers() {
        let args = format!("run --confinement {tier}");
        let mut as_other_user = project.command(&args);
        outer::as_ordinary_user(&mut as_other_user);
        commands.extend([project.command(&args), as_other_user]);
    }
    let mut in_docker = project.command("run");
    outer::in_docker(&mut in_docker);
    commands.push(in_docker);
    for mut command in commands {
        Ran::from(command.output().unwrap()).exits(exit).says(text);
    }
}

struct Sample {
    /// The first is the source, which has the answer `"good"`.
    files: &'static [(&'static str, &'static str)],
    /// A shell script. `$OUTSIDE` is a folder outside the project.
    install: &'static str,
    commands: &'static [&'static str],
    /// What makes the program crash, in the place of its answer.
    crash: &'static str,
    /// Whether `init` can tell how to run it, and how to test it.
    has_starter: bool,
}

impl Sample {
    /// On each tier the project passes and a planted defect is caught, and a real crash is the target's.
    fn check(&self) {
        let outside = Project::empty();
        let (source, _) = self.files[0];
        let contract =
            format!("{GOOD}[[probe]]\nid = 'p'\nfile = '{source}'\nreplace = 'good'\nwith = 'bad'");
        let mut project = Project::with_runner("command = []", "repetitions = 1", &contract);
        for (path, text) in self.files {
            project.write(path, text);
        }
        project.write(
            ".gitignore",
            "node_modules\ntarget\n__pycache__\n*.egg-info\n",
        );
        project.git("init -q");

        let mut install = Command::new("sh");
        install
            .args(["-ec", self.install])
            .current_dir(project.root());
        for (name, below) in [
            ("OUTSIDE", ""),
            ("POETRY_CACHE_DIR", "poetry"),
            ("GOPATH", "go"),
            ("UV_CACHE_DIR", "uv"),
        ] {
            let folder = outside.path(below);
            install.env(name, &folder);
            project = project.env(name, folder.to_str().unwrap());
        }
        if source.ends_with(".java") {
            project = project.env("HOME", outside.path("home").to_str().unwrap());
        }
        // Go's cache is otherwise read-only, and could not be removed.
        assert!(
            install
                .env("GOFLAGS", "-modcacherw")
                .status()
                .unwrap()
                .success()
        );

        let manifest = project.read("evals.toml");
        for command in self.commands {
            eprintln!("{command}");
            let command = command.replace("$OUTSIDE", outside.root().to_str().unwrap());
            let command = json!(shlex::split(&command).unwrap()).to_string();
            project.write("evals.toml", manifest.replace("[]", &command));
            ends_everywhere(&project, 0, "1 of 1 planted");
        }
        project.replace(source, "\"good\"", self.crash);
        project.write("suite.toml", format!("schema = 1\n{GOOD}"));
        ends_everywhere(&project, 1, "fix the target");
        if self.has_starter {
            project.write(source, self.files[0].1);
            check_starter(&project);
        }
    }
}

fn check_starter(project: &Project) {
    std::fs::remove_file(project.path("evals.toml")).unwrap();
    project.trialrun("init").exits(0);
    project.trialrun("run").exits(0).says("1/1 trials passed");
    enable_app_suite(project);
    project.replace("suites/app.toml", "part of the right answer", "good");
    project
        .trialrun("run app")
        .exits(0)
        .says("3/3 trials passed");
}

#[test]
#[ignore = "needs uv, npm and pytest"]
fn the_recipes_are_true() {
    assert_true_with_toolchains("docs/recipes.md");
}

const PYTHON_TEST: (&str, &str) = (
    "tests/test_app.py",
    "import unittest, app\nclass T(unittest.TestCase):\n    def test(self): self.assertIsNone(app.main())\n",
);
const PYTHON_SOURCE: &str = "import six\ndef main(): print(six.ensure_str(\"good\"))\n";

macro_rules! pyproject {
    ($backend:literal, $module:literal) => {
        concat!(
            "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['six']\nscripts.app = 'app:main'\n",
            "[build-system]\nrequires = ['", $backend, "']\nbuild-backend = '", $module, "'\n"
        )
    };
}

#[test]
#[ignore = "needs uv"]
fn uv() {
    Sample {
        files: &[
            ("src/app/__init__.py", PYTHON_SOURCE),
            PYTHON_TEST,
            ("pyproject.toml", pyproject!("hatchling", "hatchling.build")),
        ],
        install: "uv add --quiet --optional more idna; uv sync --quiet --extra more; uv sync --quiet; uv pip install --quiet iniconfig",
        commands: &[
            ".venv/bin/python -I -c 'import app; app.main()'",
            // With no cache, uv must find nothing to build. The rest install and uninstall.
            "sh -ec 'for time in 1 2; do uv run --no-cache app >&2; done; uv sync
                     uv run --extra more python -m idna.core; uv run --isolated app'",
            "uv run app",
        ],
        crash: "1 / 0",
        has_starter: true,
    }
    .check();
}

#[test]
#[ignore = "needs uv"]
fn uv_without_a_project() {
    Sample {
        files: &[("main.py", "# /// script\n# dependencies = ['six']\n# ///\nimport six\nprint(six.ensure_str(\"good\"))\n")],
        install: "uv run --quiet main.py; uvx --quiet pyflakes main.py",
        commands: &["sh -c 'uvx pyflakes main.py && uv run main.py'", "uv run main.py"],
        crash: "1 / 0",
        has_starter: false,
    }
    .check();
}

#[test]
#[ignore = "needs Python"]
fn pip_editable() {
    Sample {
        files: &[("app/__init__.py", PYTHON_SOURCE), PYTHON_TEST, ("pyproject.toml", pyproject!("setuptools", "setuptools.build_meta"))],
        install: "for venv in venv $OUTSIDE/venv; do python3 -m venv $venv; $venv/bin/pip install --quiet --editable .; done",
        commands: &["venv/bin/app", "$OUTSIDE/venv/bin/app"],
        crash: "1 / 0",
        has_starter: true,
    }
    .check();
}

#[test]
#[ignore = "needs Poetry"]
fn poetry() {
    Sample {
        files: &[
            ("src/app/__init__.py", PYTHON_SOURCE),
            PYTHON_TEST,
            (
                "pyproject.toml",
                pyproject!("poetry-core", "poetry.core.masonry.api"),
            ),
        ],
        install: "poetry install --quiet",
        commands: &["poetry run app"],
        crash: "1 / 0",
        has_starter: true,
    }
    .check();
}

const TYPESCRIPT: [(&str, &str); 4] = [
    (
        "packages/core/index.ts",
        "export const answer: string = \"good\";\n",
    ),
    (
        "packages/core/package.json",
        r#"{"name": "@own/core", "version": "1.0.0", "type": "module", "main": "index.ts"}"#,
    ),
    (
        "packages/cli/main.ts",
        "import ms from 'ms';\nimport { answer } from '@own/core';\nconsole.log(ms('1s') && answer);\n",
    ),
    (
        "packages/cli/main.test.ts",
        "import { expect, test } from 'vitest';\nimport { answer } from '@own/core';\ntest('a', () => expect(answer).toMatch(/oo/));\n",
    ),
];

macro_rules! cli_package {
    ($core:literal) => {
        concat!(
            r#"{"name": "cli", "type": "module", "scripts": {"start": "tsx main.ts", "test": "vitest run >&2 && echo good"}, "#,
            r#""dependencies": {"ms": "2", "tsx": "4", "vitest": "3", "@own/core": ""#, $core, r#""}}"#
        )
    };
}

#[test]
#[ignore = "needs npm"]
fn npm_workspaces() {
    Sample {
        files: &[
            TYPESCRIPT[0],
            TYPESCRIPT[1],
            TYPESCRIPT[2],
            TYPESCRIPT[3],
            ("packages/cli/package.json", cli_package!("*")),
            ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        ],
        install: "npm install --silent --no-audit",
        commands: &["npm test --silent -w cli", "npx tsx packages/cli/main.ts"],
        crash: "null.name",
        has_starter: false,
    }
    .check();
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm() {
    Sample {
        files: &[
            TYPESCRIPT[0],
            TYPESCRIPT[1],
            TYPESCRIPT[2],
            TYPESCRIPT[3],
            ("packages/cli/package.json", cli_package!("workspace:*")),
            ("package.json", r#"{"scripts": {"start": "pnpm -s -C packages/cli start", "test": "pnpm -C packages/cli test"}}"#),
            ("pnpm-workspace.yaml", "packages: ['packages/*']\n"),
        ],
        install: "pnpm install --silent --ignore-scripts --store-dir $OUTSIDE/store",
        commands: &[
            "pnpm --silent -C packages/cli test",
            "pnpm --silent -C packages/cli start",
        ],
        crash: "null.name",
        has_starter: true,
    }
    .check();
}

#[test]
#[ignore = "builds with Cargo"]
fn cargo() {
    Sample {
        files: &[
            (
                "src/main.rs",
                "fn main() { itoa::Buffer::new(); println!(\"{}\", \"good\") }\n#[test] fn runs() { main() }\n",
            ),
            (
                "Cargo.toml",
                "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nitoa = '1'\n",
            ),
        ],
        install: "cargo build --quiet",
        commands: &["cargo run --quiet"],
        crash: "None::<u8>.unwrap()",
        has_starter: true,
    }
    .check();
}

#[test]
#[ignore = "needs Go"]
fn go() {
    Sample {
        files: &[
            ("main.go", "package main\nimport (\"os\"; \"example.com/lib\")\nfunc main() { lib.Start(); os.Stdout.WriteString(\"good\") }\n"),
            ("main_test.go", "package main\nimport \"testing\"\nfunc TestRuns(*testing.T) { main() }\n"),
            ("go.mod", "module app\ngo 1.20\nrequire example.com/lib v1.0.0\n"),
        ],
        // The module comes from a proxy of files, and so lands in the module cache as any other does.
        install: "(cd $OUTSIDE; source=example.com/lib@v1.0.0; served=proxy/example.com/lib/@v; mkdir -p $source $served
                   echo 'module example.com/lib' | tee $source/go.mod >$served/v1.0.0.mod
                   echo 'package lib; func Start() {}' >$source/lib.go
                   zip -q $served/v1.0.0.zip $source/*)
                  GOPROXY=file://$OUTSIDE/proxy GOSUMDB=off go mod tidy",
        commands: &["go run ."],
        crash: "os.Args[9]",
        has_starter: true,
    }
    .check();
}

const POM: &str = "<project><modelVersion>4.0.0</modelVersion><groupId>own</groupId><artifactId>app</artifactId><version>1</version>
<properties><maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target></properties>
<dependencies><dependency><groupId>org.apache.commons</groupId><artifactId>commons-lang3</artifactId><version>debian</version></dependency></dependencies>
<build><plugins>
<plugin><artifactId>maven-resources-plugin</artifactId><version>RESOURCES</version></plugin>
<plugin><artifactId>maven-compiler-plugin</artifactId><version>COMPILER</version></plugin>
</plugins></build></project>";

#[test]
#[ignore = "needs Maven and Debian's Java libraries"]
fn maven() {
    Sample {
        files: &[
            (
                "src/main/java/Main.java",
                "class Main { public static void main(String[] args) throws Exception {
                     java.nio.file.Files.createTempDirectory(null); java.net.NetworkInterface.getNetworkInterfaces().nextElement().isUp();
                     System.out.println(org.apache.commons.lang3.StringUtils.trim(\"good\")); } }",
            ),
            ("pom.xml", POM),
        ],
        // Debian's repository stands in for a mirror, and fills the cache as any other does.
        install: r#"served=/usr/share/maven-repo; plugins=$served/org/apache/maven/plugins
            sed -i "s/RESOURCES/$(ls $plugins/maven-resources-plugin | head -1)/; s/COMPILER/$(ls $plugins/maven-compiler-plugin | head -1)/" pom.xml
            mkdir -p $OUTSIDE/home/.m2
            echo "<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>file://$served</url></mirror></mirrors></settings>" >$OUTSIDE/home/.m2/settings.xml
            MAVEN_OPTS=-Duser.home=$OUTSIDE/home mvn --batch-mode --quiet compile >/dev/null"#,
        commands: &["sh -c 'mvn --batch-mode --quiet compile >&2 && java -cp target/classes:/usr/share/java/commons-lang3.jar Main'"],
        crash: "args[9]",
        has_starter: false,
    }
    .check();
}
