//! What states do to files where Salt is no guide: encodings, limits and failures.

use super::Pair;
use crate::system::files::{MAX_TEXT, diff};

#[test]
fn an_edit_keeps_the_encoding_the_line_ends_the_mode_and_a_link() {
    let savers: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.chars().map(|letter| letter as u8).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let sls = "a: {file.replace: [name: '@/link', pattern: '^size=.*$', repl: 'size=ä']}\n\
               b: {file.append: [name: '@/link', text: [Größe, last]]}\n\
               c: {file.prepend: [name: '@/link', text: first]}";
    let pair = Pair::new("");
    std::os::unix::fs::symlink("file", pair.path("link")).unwrap();
    for (save, end) in savers.into_iter().flat_map(|save| [(save, "\n"), (save, "\r\n")]) {
        let saved = |text: &str| save(&text.replace('\n', end));
        pair.write("file", saved("size=1\nGröße\n"), 0o604);
        for _ in 0..2 {
            pair.apply(sls, &[]);
            assert_eq!(pair.read("file"), saved("first\nsize=ä\nGröße\nlast\n"));
        }
        assert_eq!(pair.read("file.bak"), saved("size=1\nGröße\n"));
        assert_eq!((pair.mode("file"), pair.mode("file.bak")), (0o604, 0o604));
    }
    assert!(pair.path("link").is_symlink());
}

#[test]
fn an_edit_that_cannot_be_made_leaves_the_file_alone() {
    let pair = Pair::new("");
    let large = vec![b'a'; MAX_TEXT as usize + 1];
    let cases: [(&[u8], _, _); 7] = [
        (b"a\xe4", "pattern: a, repl: €", "cannot hold the character"),
        (b"a\0", "pattern: a, repl: b", "is not a text file"),
        (b"a", "pattern: 'a(', repl: b", "unterminated subpattern"),
        (b"a", r"pattern: a, repl: 'C:\Users'", "bad escape \\U"),
        (b"a", r"pattern: a, repl: '\2'", "invalid group reference 2"),
        (&large, "pattern: a, repl: b", "is larger than"),
        (&large[..9000], &format!("pattern: a, repl: {}", "b".repeat(4000)), "longer than"),
    ];
    for (before, arguments, reason) in cases {
        pair.write("file", before, 0o644);
        pair.fails(&format!("file.replace: [name: '@/file', {arguments}]"), reason);
        assert!(pair.read("file") == before);
    }
    pair.fails("file.managed: [name: '@/file', contents: bad, check_cmd: grep good]", "check_cmd");
    pair.fails("file.managed: [name: '@/file', mode: 999]", "Invalid mode");
    pair.fails("file.managed: [name: '@/file', user: no-such]", "User no-such is not available");
    pair.fails("file.rename: [name: '@/', source: '@/file', force: true]", "inside the other");
    assert_eq!((pair.read("file").len(), pair.cleanup()), (9000, 0));
}

#[test]
fn a_file_past_the_limit_is_replaced_without_a_diff() {
    let pair = Pair::new("");
    for (size, is_shown) in [(diff::MAX_FILE, true), (diff::MAX_FILE + 1, false)] {
        pair.write("file", "a".repeat(size as usize), 0o644);
        let results = pair.apply("it: {file.managed: [name: '@/file', contents: b]}", &[]);
        assert_eq!(results["it"]["changes"]["diff"] != "Replace large file", is_shown);
    }
}

#[test]
fn a_web_source_needs_its_hash_and_is_fetched_once() {
    let pair = Pair::new("");
    pair.write("web", "abc", 0o644);
    let state =
        |more: &str| format!("file.managed: [name: '@/file', source: 'https://web', {more}]");
    pair.fails(&state(""), "Unable to verify upstream hash");
    pair.fails(&state("source_hash: md5=abc"), "format is invalid");
    pair.fails(&state(&format!("source_hash: {}", "a".repeat(40))), "does not match actual");
    assert!(!pair.path("file").exists() && pair.cleanup() == 0);
    pair.reads.take();
    for _ in 0..2 {
        pair.succeeds(&state("source_hash: md5=900150983CD24FB0D6963F7D28E17F72"));
    }
    assert_eq!((pair.read("file"), pair.reads.take()), (b"abc".into(), vec![0]));
    assert_eq!(
        crate::system::files::redacted("https://ann:pw@host/a@b"),
        "https://<redacted>@host/a@b"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_kernel_setting_is_kept_in_its_file_and_one_that_is_refused_is_not() {
    let pair = Pair::new("");
    pair.write("sysctl.conf", "# note\nkernel.ostype=Other", 0o644);
    // The value is the kernel's already, so nothing is written to it.
    let state =
        |name| format!("sysctl.present: [name: {name}, value: Linux, config: '@/sysctl.conf']");
    assert!(pair.succeeds(&state("kernel.ostype")).starts_with("Updated"));
    assert!(pair.succeeds(&state("kernel.ostype")).ends_with("already set"));
    pair.fails(&state("no.such"), "Failed to set no.such");
    assert_eq!(pair.read("sysctl.conf"), b"# note\nkernel.ostype = Linux\n");
}

#[test]
fn a_name_cannot_become_an_option_a_path_or_a_second_line() {
    let pair = Pair::new("");
    pair.fails("service.running: [name: ../x]", "not a valid service name");
    pair.fails("service.running: [name: --x]", "not a valid service name");
    pair.fails("user.present: [name: '-x']", "not a valid user name");
    pair.fails("group.present: [name: 'a:b']", "not a valid group name");
    pair.fails(r#"cron.present: [name: "a\nb"]"#, "one line");
    pair.fails("sysctl.present: [name: a/../../b, value: 1]", "would lead outside");
    for name in ["--x", "x-"] {
        let wanted = crate::system::packages::Wanted::new(name, None);
        assert!(
            wanted.is_err_and(|problem| problem.to_string().ends_with("not a valid package name"))
        );
    }
}

#[test]
fn a_keyboard_layout_is_one_plain_word() {
    Pair::new("").fails("keyboard.system: [name: 'us; id']", "is not a valid keyboard layout");
}
