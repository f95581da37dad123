//! What must hold for any file of reports. The fuzz target `reports` calls this.

use hc_report::Usd;
use hc_sync::RunReport;
use serde_json::Value;

use super::output::MAX_OUTPUT_BYTES;
use super::{Batch, MAX_LINE_OF_TEXT_CHARS, MAX_SESSION_BYTES, WARNINGS_PER_READ};
use crate::config::Secrets;

/// With a quote mark, which JSON spells in another way.
const SECRET: &str = "hunter\"2";

/// Reads `lines` as a command's reports, and panics if the result is over a limit or shows a secret.
pub fn check_reports(lines: &[u8]) {
    let mut report = RunReport::default();
    let batch = Batch { lines: lines.to_vec(), end: lines.len() as u64 };
    let warnings = batch.add_to(&mut report, &Secrets::only(SECRET));

    assert!(warnings.len() <= WARNINGS_PER_READ);
    for line in report.progress.iter().chain(&report.error) {
        assert!(line.chars().count() <= MAX_LINE_OF_TEXT_CHARS + 1);
    }
    for line in warnings.iter().chain(&report.progress).chain(&report.error) {
        assert!(!line.contains(char::is_control) && !line.contains(SECRET), "{line:?}");
    }
    assert!(report.summary.is_none_or(|summary| !summary.contains('\0') && !summary.contains(SECRET)));
    assert!(report.session.is_none_or(|session| session.len() <= MAX_SESSION_BYTES));
    assert!(report.cost_usd.is_none_or(|cost| (Usd::ZERO..=Usd::MAX).contains(&cost)));
    let output = Value::from(report.output);
    assert!(output.to_string().len() <= MAX_OUTPUT_BYTES);
    assert!(!shows_secret(&output), "{output}");
}

fn shows_secret(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(SECRET),
        Value::Array(items) => items.iter().any(shows_secret),
        Value::Object(entries) => entries.iter().any(|(key, entry)| key.contains(SECRET) || shows_secret(entry)),
        _ => false,
    }
}

#[test]
fn a_secret_is_masked_wherever_a_report_has_it() {
    check_reports(br#"{"progress": "hunter\"2", "error": "hunter\"2", "summary": "hunter\u0000\"2"}"#);
    check_reports(br#"{"output": {"hunter\"2": [{"deep": "hunter\"2"}]}}"#);
    check_reports(br#"{"hunter\"2": 1}"#);
    check_reports(br#"hunter"2"#);
}
