use std::{
    fs::File,
    io::{BufRead, BufReader, PipeReader, Write},
    process::Child,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::project::Project;

struct Watching {
    child: Child,
    output: BufReader<PipeReader>,
    /// In the project, as `| tee log.txt` would have it.
    log: File,
}

impl Watching {
    /// All that it says before it waits again.
    fn round(&mut self) -> String {
        let mut text = String::new();
        while !text.contains("waiting for edits") {
            assert!(
                self.output.read_line(&mut text).unwrap() > 0,
                "it ended after\n{text}"
            );
        }
        self.log.write_all(text.as_bytes()).unwrap();
        text
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn an_edit_reruns_what_it_affects_and_nothing_else_does() {
    let suite = |id| {
        format!(
            "[runner.{id}]\nadapter = 'records'\npath = '{id}.jsonl'\n[[suite]]\nid = '{id}'\ncontract = '{id}.toml'\nrunner = '{id}'\nrepetitions = 1\n"
        )
    };
    let contract = "schema = 1\n[[case]]\nid = 'a'\ninput = 'x'\nexpect = [{ equals = 'right' }]";
    let local = "[runner.sh]\ncommand = ['cat', 'answer.txt']\n[[suite]]\nid = 'cat'\ncontract = 'cat.toml'\nrunner = 'sh'";
    let project = Project::empty()
        .file(
            "evals.toml",
            format!("schema = 1\n{}{local}", suite("stored")),
        )
        .file("stored.toml", contract)
        .file("stored.jsonl", r#"{"case": "a", "text": "right"}"#)
        .file("cat.toml", contract)
        .file("answer.txt", "right")
        .file("notes.txt", "");
    let (reader, writer) = std::io::pipe().unwrap();
    let log = File::create(project.path("log.txt")).unwrap();
    let child = project
        .command("run --watch --html r.html")
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn();
    let mut watching = Watching {
        child: child.unwrap(),
        output: BufReader::new(reader),
        log,
    };
    let mut after = |edit: &dyn Fn(), says: &[&str]| {
        edit();
        let text = watching.round();
        assert!(
            says.iter().all(|part| text.contains(part)),
            "{says:?} in\n{text}"
        );
    };
    after(&|| {}, &["(exit 0): 2 suites"]);
    after(
        &|| project.write("answer.txt", "wrong"),
        &["] answer.txt changed: running cat\n", "(exit 1): 1 suite"],
    );
    after(
        &|| project.replace("cat.toml", "right", "wrong"),
        &["] cat.toml changed: running cat\n", "(exit 0)"],
    );
    after(
        &|| project.replace("stored.jsonl", "right", "wrong"),
        &["] stored.jsonl changed: running stored\n", "(exit 1)"],
    );
    after(
        &|| project.write("notes.txt", "unread"),
        &["no suite is affected"],
    );
    after(
        &|| project.replace("cat.toml", "equals", "equal"),
        &["authoring defect"],
    );
    after(
        &|| project.replace("cat.toml", "equal = 'wrong'", "equals = 'other'"),
        &["running cat\n", "(exit 1)"],
    );
    assert_eq!(project.runs().len(), 5);
    kill(Pid::from_raw(watching.child.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(watching.child.wait().unwrap().code(), Some(130));
}
