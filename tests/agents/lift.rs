//! `--against none` with a skill installed in a real CLI.

use crate::{
    model::{Move, Vendor},
    server::Server,
    setup::project,
};

/// Left to itself the model gets `easy` right and `hard` wrong. It does as a skill says, if it is offered one.
fn model(vendor: Vendor) -> Server {
    Server::start(move |seen| {
        let knows = |text| seen.body.contains(text);
        let next = if vendor.results(&seen.body) == 0 && knows("Settles questions of arithmetic") {
            Move::Skill("sums")
        } else if knows("Take great care") || (knows("An easy sum") && !knows("Just guess")) {
            Move::Say("right".into())
        } else {
            Move::Say("wrong".into())
        };
        vendor.reply(seen.number, next)
    })
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn skills_that_help_do_nothing_and_harm_are_told_apart() {
    let vendor = Vendor::Claude;
    let server = model(vendor);
    let mut contract = String::from(
        "expect = [{ equals = \"right\" }, { that = \"tools\", contains = [{ kind = \"skill\" }] }]\n",
    );
    for number in 0..4 {
        let kind = if number < 2 { "An easy" } else { "A hard" };
        contract += &format!("[[case]]\nid = \"c{number}\"\ninput = \"{kind} sum, {number}.\"\n");
    }
    let project = project(vendor, &server, "", "subject = \"skills/sums\"", &contract);
    project.replace("evals.toml", ">= 1", ">= 0.5");
    project.replace("evals.toml", "repetitions = 1", "");
    for (body, exit, outcome, lift) in [
        ("Take great care.", 0, "better", 0.5),
        ("Be polite.", 0, "same", 0.0),
        ("Just guess.", 1, "worse", -0.5),
    ] {
        let skill =
            format!("---\nname: sums\ndescription: Settles questions of arithmetic\n---\n{body}\n");
        project.write("skills/sums/SKILL.md", skill);
        let result = project.result("run --against none -j 2", exit);
        let against = &result["suites"][0]["against"];
        assert_eq!(against["outcome"], outcome, "{against}");
        assert_eq!(against["lift"]["value"], lift);
    }
}
