use skosh_data::output::Format;

use super::*;
use crate::testing::settings;

fn report(words: &[&str], passthrough: bool) -> Report {
    let (_dir, settings) = settings("");
    let arguments: Vec<String> = words[1..].iter().map(|&word| word.into()).collect();
    let options = Options { retcode_passthrough: passthrough, ..Options::default() };
    let outcome = smol::block_on(call(settings, "till7", words[0], &arguments, &options));
    let style = Style { format: Format::Json, colour: false, indent: Some(-1) };
    Report::new(words[0], outcome, &style, &options)
}

fn printed(stdout: &str, stderr: &str, code: u8) -> Report {
    Report { stdout: stdout.into(), stderr: stderr.into(), code }
}

#[test]
fn a_result_is_printed_under_the_key_local() {
    assert_eq!(
        report(&["test.echo", "[1, a]"], false),
        printed("{\"local\": [1, \"a\"]}\n", "", 0)
    );
}

#[test]
fn a_failed_command_exits_with_one_unless_its_code_is_passed_through() {
    assert_eq!(report(&["cmd.retcode", "exit 3"], false), printed("{\"local\": 3}\n", "", 1));
    assert_eq!(report(&["cmd.retcode", "exit 3"], true).code, 3);
}

#[test]
fn mistakes_go_to_standard_error_with_salts_exit_codes() {
    let lacking = "'no.such' is not available. Use cmd.run, or a program in modules.d, for what Skosh lacks.\n";
    assert_eq!(report(&["no.such"], false), printed("", lacking, 255));
    let unknown = "The following keyword arguments are not valid: x=1\n";
    assert_eq!(report(&["test.ping", "x=1"], false), printed("", unknown, 1));
    let cwd = "Error running 'cmd.run': Specified cwd 'x' either not absolute or does not exist\n";
    assert_eq!(report(&["cmd.run", "exit", "cwd=x"], false), printed("", cwd, 1));
    let usage = report(&["test.echo"], false);
    assert!(usage.stderr.starts_with("\nPassed invalid arguments: echo() missing"), "{usage:?}");
    assert!(usage.stdout.contains("test.echo(text)") && usage.code == 1);
}

#[test]
fn a_closed_standard_output_is_harmless_but_a_full_one_is_reported() {
    let (_, mut closed) = io::pipe().unwrap();
    let mut stderr = Vec::new();
    // More than a pipe holds, since a child that another test is starting may hold it open a moment.
    assert_eq!(printed(&"x".repeat(1 << 21), "", 0).deliver(&mut closed, &mut stderr), 0);
    assert_eq!(stderr, b"");
    assert_eq!(printed("result", "", 0).deliver(&mut [0_u8; 2].as_mut_slice(), &mut stderr), 1);
    assert!(stderr.starts_with(b"The function ran, but its result was not printed"));
}
