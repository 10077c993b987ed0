//! One slip gives one diagnostic, at its line and with a way to mend it.

use super::support::*;

#[test]
fn slips_in_the_manifest_s_top_level() {
    check_table(
        |top| with_manifest(top, "", CASE),
        r#"
        subject = ["x"] => evals.toml:1: unknown key `subject`…did you mean `subjects`?
        repetitions = 2 => belongs in [[suite]]
        confinement = "namespace" => did you mean `namespaces`?
        root = "absent" => the root `absent` is not a folder
        root = 1 => `root` must be a string, not a number
        workspace.exclude = ["a["] => is not a glob
        workspace.provision = ["../node_modules"] => leaves the root
        workspace.mode = "link" => `mode` must be `auto` or `overlay` or `copy`
        schema = 1 => evals.toml:2: invalid TOML: duplicate key
        "#,
    );
    check_table(
        |whole| echoing(CASE).file("evals.toml", whole),
        r#"
        schema = 1 => the manifest has no suite
        schema = 2 ; future = true => schema 2 is newer than schema 1…upgrade trialrun
        schema = 1 ; [[suites]] ; id = "s" => did you mean `suite`?
        schema = 1 ; [suite] ; id = "s" => `suite` must be a list of tables
        runner.r.command = ["cat"] ; suite = [{ id = "s", contract = "suite.toml", runner = "r" }] => has no `schema`
        schema = 1 ; runners.r.command = ["cat"] ; suite = [{ id = "s", contract = "suite.toml", runner = "r" }] => did you mean `runner`?
        schema = 1 ; runner.r.command = ["cat"] ; suite = [{ id = "../s", contract = "suite.toml", runner = "r" }] => cannot be the name of a suite
        schema = 1 ; runner."a b".command = ["cat"] ; suite = [{ id = "s", contract = "suite.toml", runner = "a b" }] => cannot be the name of a runner
        schema = 1 ; runner.local.command = ["cat"] ; suite = [{ id = "s", contract = "suite.toml", runner = "locl" }] => unknown runner `locl`…`local`?
        schema = 1 ; runner.r.command = ["cat"] ; suite = [{ id = "s", contract = "suite.toml", runner = [] }] => `runner` is an empty list
        schema = 1 ; runner.r.command = ["cat"] ; suite = [{ id = "s", contract = "absent.toml", runner = "r" }] => cannot read `absent.toml`
        schema = 1 ; runner.r.command = ["cat"] ; suite = [{ id = "s", contrat = "suite.toml", runner = "r" }] => did you mean `contract`?
        "#,
    );
}

#[test]
fn slips_in_a_runner() {
    check_table(
        |runner| {
            ProjectFolder::with_runner(runner, "thresholds = { pass_rate = \">= 1\" }", CASE)
                .file("r.jsonl", "")
        },
        r#"
        label = "x" => runner `local` has no `command`
        comand = ["cat"] => evals.toml:3…did you mean `command`?
        command = "sh agent.sh" => `command` must be a list, not a string…no shell
        command = [] => names no program
        command = ["sleep", 1] => each of `command` must be a string
        command = ["echo", "{{ input }}"] => Warning…every other process
        command = ["echo", "{{ data.answer }}"] => Error…never sent
        adapter = "cluade" => did you mean `claude`?
        adapter = "chat" ; model = "m" => has no `url`
        adapter = "chat" ; model = "m" ; url = "localhost:80" => not an http or https address
        adapter = "chat" ; model = "m" ; url = "https://u:p@example.invalid" => holds a password
        adapter = "chat" ; model = "m" ; url = "https://example.invalid" ; command = ["x"] => does not take `command`
        adapter = "http" ; url = "http://example.invalid" ; command = ["x"] => cannot be used together
        adapter = "http" ; url = "http://example.invalid" ; headers = { A = "${KEY}" } => add the name to `secrets`
        adapter = "mcp" ; command = ["x"] => has no `tools`
        path = "r.jsonl" => the `command` adapter does not take `path`
        adapter = "records" ; path = "absent.jsonl" => cannot read `absent.jsonl`
        adapter = "records" ; path = "r.jsonl" ; map = { txt = "row.a" } => did you mean `text`?
        adapter = "records" ; path = "r.jsonl" ; map = { text = "rows.a" } => did you mean `row`?
        command = ["cat"] ; egress = ["https://example.invalid"] => not a host and a port
        command = ["cat"] ; egress = ["*:443"] => not a host and a port
        command = ["cat"] ; secrets = ["KEY=value"] => not the name of an environment variable
        command = ["cat"] ; secrets = ["KEY"] ; env = { KEY = "v" } => both set in `env` and passed through
        command = ["cat"] ; env = { N = 1 } => `N` must be a string
        command = ["cat"] ; home = { "../x" = "y" } => leaves the root
        command = ["cat"] ; fault_exit_codes = [0] => from 1 to 255
        command = ["cat"] ; fault_exit_codes = { x = "auth" } => not an exit code
        command = ["cat"] ; prices = { input = -1, output = 1 } => cannot be negative
        command = ["cat", "suite.toml"] => Warning…withheld from trials
        "#,
    );
}

#[test]
fn slips_in_a_suite() {
    check_table(
        |suite| ProjectFolder::with_runner(ECHO, suite, CASE),
        r#"
        repetitions = 0 => evals.toml:8: `repetitions` must be a whole number from 1
        repetitions = 2.5 => must be a whole number
        timeout = 30 => such as "30s"
        timeout = "0s" => must be a duration
        memory = "4" => must be a size
        output = "json" => belongs in the contract
        fixtures = ["/etc/*"] => is an absolute path
        subject = "skills/gone" => cannot read `skills/gone`
        fail_on = ["auth"] => each of `fail_on` must be
        require = ["whole_body"] => did you mean `whole-body`?
        capabilities = { write = ["../out"] } => leaves the root
        capabilities = { network = true } => use one of `write`, `exec`
        floors = { defect = 80 } => a number from 0 to 1
        floors = { zero_action = 1 } => did you mean `zero-action`?
        gate = { owner = "qa", rollback = "revert" } => has no `flake_policy`
        thresholds = { pass_rate = 0.8 } => as in ">= 0.8"
        thresholds = { pass_rate = ">= 80" } => can never be met
        thresholds = { pass_rate = "> 1" } => can never be met
        thresholds = { pass_rate = "<= 1" } => can never be missed
        thresholds = { pass_rate = ">= NaN" } => must be a comparison
        thresholds = { passrate = ">= 1" } => did you mean `pass_rate`?
        thresholds = { "pass@0" = ">= 1" } => unknown measure
        thresholds = { "pass@5" = ">= 1" } => Warning…set `repetitions` to 5
        thresholds = { recall = ">= 1" } => add [findings]
        [[suite]] ; id = "s" ; contract = "./suite.toml" ; runner = "local" => evals.toml:9: duplicate suite id `s`…evals.toml:5
        "#,
    );
}

#[test]
fn a_live_suite_declares_its_own_standards() {
    let probed = format!("{CASE}[[probe]]\nid = \"p\"\nanswer = \"\"");
    check_table(
        |suite| ProjectFolder::with_runner("adapter = \"claude\"", suite, &probed),
        r#"
        floors.gameability = 1 => is live…declares no `thresholds`
        floors.gameability = 1 ; thresholds = {} => declares no `thresholds`
        thresholds.pass_rate = ">= 1" => declares no `floors`…{ gameability = 0.8 }
        floors.gameability = 1 ; thresholds.pass_rate = ">= 1" ; tier = "deterministic" => cannot be on the deterministic tier
        "#,
    );
    let judged = format!("judge.runner = \"j\"\n{CASE}");
    has_only(
        &ProjectFolder::with_runner(ECHO, "[runner.j]\nadapter = \"codex\"", &judged),
        "live, through runner `j`",
    );
}

#[test]
fn slips_in_an_oracle() {
    check_table(
        |oracle| {
            echoing(&format!("[[case]]\nid = \"a\"\nexpect = [{{ {oracle} }}]"))
                .file("bad.json", "{\n,")
        },
        r#"
        equal = "x" => suite.toml:4: case `a`: unknown key `equal`…did you mean `equals`?
        id = "x" => this oracle checks nothing
        equals = "x", contains = "y" => cannot be used together
        that = "json.a ==" => not a valid expression
        that = "jsn.a == 1" => did you mean `json`?
        that = "item == 1" => only in an oracle that has `each`
        that = "true", when = "text == 'x'" => unknown variable `text`
        that = "http.status == 200" => cannot supply `http`
        that = "size(misses) == 0" => comes from [findings]
        that = "verify.t.exit == 0" => comes from [[verify]]
        matches = "(" => regular expression
        one_of = [] => can never hold
        equals = 4 => Warning…`text` is a string
        near = { value = 1, within = -1 } => cannot be negative
        near = { value = 1 } => has no `within`
        schema = { type = "objec" } => JSON Schema
        schema = "absent.json" => cannot read `absent.json`
        schema = "bad.json" => bad.json:2…invalid JSON
        judge = "polite" => has no [judge]
        id = "pass_rate", gate = false, equals = "x" => built-in measure
        equals = nan => out of range
        "#,
    );
}

#[test]
fn slips_in_a_contract() {
    check_table(
        |top| echoing(&format!("{top}\n{CASE}")).file("target.txt", "x"),
        r#"
        prompt = "{{ input" => suite.toml:2: invalid template
        prompt = "{{ data.answer }}" => never sent
        artifacts = ["../x"] => leaves the root
        witnesses = ["a", "b"] => unknown case `b`
        witnesses = ["a", "a"] => two different cases
        metric.m = { count = "1" } => no single formula
        metric.m = { value = "1", count = "1", of = "1" } => no single formula
        findings = { reported = "json", planted = "data" } => has no `match`
        judge.runner = "judge" => unknown runner `judge`
        judge.runner = "local" ; expect = [{ judge = { threshold = 0.5 } }] => not told what to look for
        judge.runner = "local" ; expect = [{ judge = { brief = true } }] => there are none
        judge.runner = "local" ; expect = [{ judge = { rubric = { 5 = "best" } } }] => `5` is not a score
        judge.runner = "local" ; expect = [{ judge = "{{ read('x') }}" }] => works only in prompts
        judge = { runner = "local", calibration = [{ answer = "x", pass = true }] } => no judge oracle applies
        judge = { runner = "local", calibration = [{ answer = "x", pass = true, case = "b" }] } => unknown case `b`
        expect = [{ judge = "ok" }] ; judge = { runner = "local", calibration = [{ answer = "x", pass = true, oracle = "o" }] } => unknown judge oracle `o`
        expect = [{ id = "x", that = "true" }, { id = "x", that = "true" }] => duplicate oracle id `x`
        verify = [{ id = "v", command = ["x"], exit = "non-zero" }] => did you mean `nonzero`?
        verify = [{ id = "v", command = ["x"], edit = { file = "f", replace = "a", with = "a" } }] => changes nothing
        [[case]] ; id = "a" ; expect = { equals = "x" } => suite.toml:5: duplicate case id `a`…suite.toml:2
        [[case]] ; expect = { equals = "x" } => has no `id`
        [[case]] ; id = "b" => case `b`: no oracle or metric reads
        [[case]] ; id = "b" ; expct = [{ equals = "x" }] => did you mean `expect`?
        [[case]] ; id = "b" ; equals = "x" => belongs in an oracle in `expect`
        [[case]] ; id = "b" ; expect = "x" => `expect` must be a list of tables
        [[case]] ; id = "b" ; expect = { equals = "x" } ; prompt = "p" => belongs in the contract's top level
        [[case]] ; id = "b" ; expect = { equals = "x" } ; covers = ["r"] => suite.toml:5: unknown requirement `r`
        [[case]] ; id = "b" ; expect = { equals = "x" } ; files = { "../x" = "target.txt" } => leaves the root
        [[case]] ; id = "b" ; expect = { equals = "x" } ; files = { x = "absent" } => cannot read `absent`
        [[case]] ; id = "b" ; expect = { equals = "x" } ; files = { x = "suite.toml" } => would show the target `suite.toml`
        [[case]] ; id = "b" ; step = [{ expect = { equals = "x" } }] => the step sends nothing
        [[case]] ; id = "b" ; step = [{ input = 1, from = "steps", expect = { equals = "x" } }] => cannot be used together
        [[probe]] ; id = "p" => the probe plants nothing
        [[probe]] ; id = "p" ; file = "f" ; replace = "a" => has no `with`
        [[probe]] ; id = "p" ; file = "f" ; replace = "" ; with = "a" => `replace` is empty
        [[probe]] ; id = "p" ; answer = "" ; fixed_by = "HEAD" => cannot be used together
        [[probe]] ; id = "p" ; fixed_by = "HEAD" ; naive = { contains = "x" } => belongs to a probe that has an `answer`
        [[probe]] ; id = "p" ; patch = "absent.diff" => cannot read `absent.diff`
        [[probe]] ; id = "p" ; answer = "" ; cases = ["b*"] => matches no case
        [[probe]] ; id = "p" ; answer = "" ; split = "held-out" => which has no cases
        [[probe]] ; id = "p" ; answer = "" ; split = "held-out" ; cases = ["a"] => no case in the probe's split
        probe = [{ id = "p", answer = "" }, { id = "p", answer = "" }] => duplicate probe id `p`
        "#,
    );
    check_table(
        echoing,
        r#"
        version = "1" => the contract has no cases
        [[cases]] ; path = "absent.jsonl" => cannot read `absent.jsonl`
        [case] ; id = "a" => `case` must be a list of tables
        version = "1 ; [[case]] ; id = "a" => suite.toml:2: invalid TOML
        version = """1 ; [[case]] ; id = "a" => invalid TOML
        version = [1 ; [[case]] ; id = "a" => invalid TOML
        prompt = "\d" => 'single quotes'
        "#,
    );
}

#[test]
fn an_adapter_is_not_asked_for_what_it_cannot_give() {
    let records = |top: &str| {
        ProjectFolder::with_runner(
            "adapter = \"records\"\npath = \"r.jsonl\"",
            "",
            &format!("{top}\n{CASE}"),
        )
        .file("r.jsonl", "")
    };
    check_table(
        records,
        r#"
        expect = [{ that = "!('x' in files)" }] => suite.toml:2…cannot supply `files`
        metric.time.value = "duration_ms" => cannot supply `duration_ms`
        artifacts = ["report.md"] => cannot leave `artifacts`
        judge.runner = "local" => cannot judge
        "#,
    );
    let call = "[[case]]\nid = \"a\"\ninput = { tool = \"serch\" }\nexpect = { equals = \"x\" }";
    let mcp = ProjectFolder::with_runner(
        "adapter = \"mcp\"\ncommand = [\"x\"]\ntools = [\"search\"]",
        "",
        call,
    );
    has_only(&mcp, "may not call the tool `serch`…did you mean `search`?");
}

#[test]
fn a_source_cannot_leave_the_root_through_a_link() {
    let outside = ProjectFolder::empty().file("private", "x");
    let project = echoing(&format!("{CASE}files = {{ x = \"link\" }}"));
    std::os::unix::fs::symlink(outside.path("private"), project.path("link")).unwrap();
    has_only(&project, "`link` leaves the root through a link");
}

#[test]
fn a_path_written_from_the_contract_s_folder_is_explained() {
    let project = echoing("")
        .file("suites/c.toml", "schema = 1\ncases = [\"rows.csv\"]")
        .file("suites/rows.csv", "");
    project.replace("evals.toml", "suite.toml", "suites/c.toml");
    has_only(&project, "did you mean `suites/rows.csv`?");
}
