//! Whether a `verify` program's exit code is borne out by the reports of its tests.
//!
//! A skip or a missing report may be the target's doing, or just the way that the tests are. The same program's run on
//! the untouched project tells them apart.

use crate::format::{
    Fault, FaultClass, TestContext, TestCounts, TestReport, TestRunner, VerifyRun,
};

/// What speaks against the target, if anything does. A fault says that the tests show nothing either way.
pub fn objection(run: &VerifyRun) -> Result<Option<String>, Fault> {
    if run.exit != 0 {
        // pytest also exits with an error if it finds no test.
        let mut reports = run
            .tests
            .iter()
            .filter(|report| report.runner == TestRunner::Pytest);
        let ran_nothing = reports.any(|report| report.counts == Some(TestCounts::default()));
        return Ok(ran_nothing.then(|| "pytest ran no test".into()));
    }
    let Some(context) = &run.context else {
        return Ok(None);
    };
    for report in &run.tests {
        let inquiry = ReportInquiry {
            run,
            report,
            context,
        };
        if let Some(objection) = inquiry.objection()? {
            return Ok(Some(objection));
        }
    }
    Ok(None)
}

struct ReportInquiry<'a> {
    run: &'a VerifyRun,
    report: &'a TestReport,
    context: &'a TestContext,
}

impl ReportInquiry<'_> {
    fn objection(&self) -> Result<Option<String>, Fault> {
        let runner = self.report.runner;
        let counts = self.report.counts.unwrap_or_default();
        let before = self.counts_before();
        if counts.unfinished > before.unfinished || self.has_lost_a_run() {
            return Ok(Some(format!(
                "{runner} was stopped before its tests had ended"
            )));
        }
        if counts.total() == 0 {
            return self.without_report().map(Some);
        }
        if self.context.adds_report && self.context.adds_exit {
            return Ok(Some(format!(
                "the target's own code can write what {runner} reports, and exit"
            )));
        }
        if counts.failed > 0 {
            let objection = format!(
                "{runner} says that {} of {} tests failed",
                counts.failed,
                counts.total()
            );
            return Ok((!self.ignores_failures()).then_some(objection));
        }
        if counts.skipped > before.skipped && !self.tests_explain_skips(counts) {
            return Ok(Some(format!(
                "{runner} skipped {} of {} tests",
                counts.skipped,
                counts.total()
            )));
        }
        if self.context.adds_exit && counts.total() < before.total() {
            return Ok(Some(format!(
                "{runner} ran only {} of {} tests",
                counts.total(),
                before.total()
            )));
        }
        if counts.passed == 0 {
            let message = format!(
                "{runner} skipped every test, as it does on the untouched project: let them run, or fail"
            );
            return Err(Fault::new(FaultClass::Verify, message));
        }
        Ok(None)
    }

    /// A script may hide the output of one run among several, so it takes an exit in the target's code too.
    fn has_lost_a_run(&self) -> bool {
        self.report.is_partial
            && self.report.counts.is_some()
            && self.context.adds_exit
            && !self.report_before().is_some_and(|before| before.is_partial)
    }

    /// What the same runner reported on the untouched project.
    fn report_before(&self) -> Option<&TestReport> {
        let mut reports = self
            .context
            .untouched
            .iter()
            .flat_map(|untouched| &untouched.tests);
        reports.find(|report| report.runner == self.report.runner)
    }

    /// They are all zero if it reported nothing.
    fn counts_before(&self) -> TestCounts {
        self.report_before()
            .and_then(|report| report.counts)
            .unwrap_or_default()
    }

    /// The target is blamed for a missing report only if one is known to come through.
    fn without_report(&self) -> Result<String, Fault> {
        let runner = self.report.runner;
        let reported_before = match &self.context.untouched {
            Some(untouched) => {
                self.counts_before().total() > 0 || (self.run.is_silent() && !untouched.is_silent)
            }
            None => self.context.adds_exit,
        };
        // A script may show the tests' output only when they fail.
        if reported_before && (!self.report.is_relayed || self.context.adds_exit) {
            return Ok(format!("{runner} reported no test"));
        }
        let advice = match runner {
            TestRunner::Junit => "see that it writes them to the path in `junit`",
            _ => {
                "let its usual output through, or have it write JUnit XML and name that file in `junit`"
            }
        };
        Err(Fault::new(
            FaultClass::Verify,
            format!("nothing shows that {runner} ran any tests: {advice}"),
        ))
    }

    /// Whether the command exits with 0 however the tests end, as one does whose output an oracle scores.
    fn ignores_failures(&self) -> bool {
        let untouched = self.context.untouched.as_ref();
        untouched.is_some_and(|untouched| untouched.exit == 0) && self.counts_before().failed > 0
    }

    /// Tests that did not even load on the untouched project can be asked only by their text.
    fn tests_explain_skips(&self, counts: TestCounts) -> bool {
        self.counts_before().total() < counts.total()
            && self.context.tests_have_skips
            && !self.context.adds_skip
    }
}
