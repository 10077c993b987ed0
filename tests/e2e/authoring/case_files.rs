//! Case files in a real run.

use serde_json::json;

use crate::project::Project;

#[test]
fn a_mapped_sheet_runs_end_to_end() {
    let contract = "cases = [{ path = 'c.csv', input = 'row.code' }]\nexpect = [{ that = \"text == 'id ' + data.code\" }]";
    let project = Project::shell("printf 'id '; cat", contract).file(
        "c.csv",
        "\u{feff}Codes;\r\ncode;note\r\n007;a\r\n;\r\n1,50;b\r\n",
    );
    let suite = project.suite(0);
    assert_eq!(
        (&suite["cases"][1]["id"], &suite["trials"]["completed"]),
        (&json!("c/1"), &json!(2))
    );
}
