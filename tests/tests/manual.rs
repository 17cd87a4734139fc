//! The manual says what the programs say.

use skosh_core::cause::Cause;

#[test]
fn troubleshooting_has_every_cause_in_the_programs_words() {
    let page = include_str!("../../docs/guide/troubleshooting.md");
    for cause in &Cause::ALL[1..] {
        let row = format!("| {} | {cause} | {} | {} |", cause.0, cause.sentence(), cause.remedy());
        assert!(page.contains(&row), "docs/guide/troubleshooting.md lacks this row:\n{row}");
    }
}
