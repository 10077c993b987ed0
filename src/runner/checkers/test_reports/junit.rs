//! Counts the tests in a JUnit XML file. Tools disagree on its totals, so the test cases themselves are counted.

use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

use crate::format::TestCounts;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CaseState {
    Passed,
    Skipped,
    Unfinished,
    Failed,
}

/// Returns `None` for what is not whole XML.
pub fn count(bytes: &[u8]) -> Option<TestCounts> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let mut reader = Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    let mut counts = TestCounts::default();
    let mut open_case = None;
    let mut depth = 0;
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) => {
                depth += 1;
                match element.local_name().as_ref() {
                    b"testcase" => open_case = Some(state_by_attributes(&element)),
                    // A suite that could not even load has its error outside any case.
                    b"failure" | b"error" if open_case.is_none() => counts.failed += 1,
                    b"failure" | b"error" => open_case = Some(CaseState::Failed),
                    b"skipped" => open_case = open_case.map(|state| state.max(CaseState::Skipped)),
                    _ => {}
                }
            }
            Event::End(element) => {
                depth -= 1;
                if element.local_name().as_ref() == b"testcase" {
                    add(&mut counts, open_case.take()?);
                }
            }
            Event::Eof => return (depth == 0).then_some(counts),
            _ => {}
        }
    }
}

fn state_by_attributes(case: &BytesStart) -> CaseState {
    // pytest writes a case without a name for the test during which it was told to exit.
    if !matches!(case.try_get_attribute("name"), Ok(Some(_))) {
        return CaseState::Unfinished;
    }
    // GoogleTest and CTest.
    match case.try_get_attribute("status") {
        Ok(Some(status)) if matches!(&*status.value, b"notrun" | b"disabled" | b"skipped") => {
            CaseState::Skipped
        }
        _ => CaseState::Passed,
    }
}

fn add(counts: &mut TestCounts, state: CaseState) {
    match state {
        CaseState::Passed => counts.passed += 1,
        CaseState::Skipped => counts.skipped += 1,
        CaseState::Unfinished => counts.unfinished += 1,
        CaseState::Failed => counts.failed += 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = r#"<?xml version="1.0"?><testsuites><testsuite tests="99" failures="0">
        <testcase name="é"><system-out><![CDATA[<failure/>]]></system-out></testcase>
        <testcase name="b"><error message="a &lt; b"/><skipped/></testcase>
        <testcase name="c"><skipped/></testcase><testcase name="d" status="notrun"/>
        <testcase time="0"/><error/></testsuite></testsuites>"#;

    #[test]
    fn each_case_counts_once_however_the_file_is_encoded() {
        let expected = Some(TestCounts {
            passed: 1,
            failed: 2,
            skipped: 2,
            unfinished: 1,
        });
        let marked = format!("\u{feff}{REPORT}");
        let utf16: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let (latin1, _, _) = encoding_rs::WINDOWS_1252.encode(REPORT);
        for bytes in [REPORT.as_bytes(), marked.as_bytes(), &utf16, &latin1] {
            assert_eq!(count(bytes), expected);
        }
    }

    #[test]
    fn a_file_that_breaks_off_is_no_report() {
        assert_eq!(
            count(REPORT.trim_end_matches("</testsuites>").as_bytes()),
            None
        );
    }
}
