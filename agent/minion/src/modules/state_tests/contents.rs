//! The states that write a file's contents. Each expected value is what Salt 3008 gives.

use std::{fs, os::unix::fs::symlink};

use super::Pair;

const ABC_MD5: &str = "900150983cd24fb0d6963f7d28e17f72";

#[test]
fn contents_are_laid_out_and_encoded() {
    let pair = Pair::new("");
    let cases: [(_, &[u8]); 8] = [
        (r#"contents: "a\rb\fc""#, b"a\nb\nc\n"),
        ("contents: [a, '', null, true]", b"a\nNone\nTrue\n"),
        ("contents: !!binary YQ0KYg==", b"a\nb\n"),
        ("contents: !!binary /w==", b"\xff"),
        ("contents: '€ж', encoding: cp1252, encoding_errors: replace", b"\x80?\n"),
        ("contents: '{{ \"{{ [] | join }}\" }}', template: jinja", b"\n"),
        ("contents: '{{ \"{{ user is defined }}\" }}', template: jinja", b"False\n"),
        ("contents: ä, template: jinja, encoding: latin1, contents_newline: false", b"\xe4"),
    ];
    for (arguments, bytes) in cases {
        pair.succeeds(&format!("file.managed: [name: '@/file', {arguments}]"));
        assert_eq!(pair.read("file"), bytes, "{arguments}");
    }
    pair.succeeds("file.managed: [name: '@/file', contents: b, replace: null]");
    assert_eq!(pair.read("file"), b"\xe4");
    pair.fails("file.managed: [name: '@/file', contents: {a: 1}]", "A map is not supported");
    pair.fails("file.append: [name: '@/file', text: [a: 1]]", "A map is not supported");
    pair.fails("file.managed: [name: '@/file', contents: []]", "is not a string or list");
    pair.fails("file.managed: [name: '@/file', contents: a, mode: keep]", "Mode preservation");
}

#[test]
fn a_template_keeps_its_encoding_and_takes_extra_arguments_without_a_warning() {
    let savers: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let pair = Pair::new("");
    let sls = "it: {file.managed: [name: '@/file', source: 'salt://t', template: jinja, mode: 640, \
        port: 22]}";
    for save in savers {
        pair.write("t", save("ä {{ port }} {{ mode }}\n"), 0o644);
        assert!(pair.apply(sls, &[])["it"].get("warnings").is_none());
        assert_eq!(pair.read("file"), save("ä 22 0640\n"));
    }
    pair.write("t", b"\xff\0{{", 0o644);
    pair.apply(sls, &[]);
    assert_eq!(pair.read("file"), b"\xff\0{{");
}

#[test]
fn a_local_source_must_have_its_hash() {
    let pair = Pair::new("");
    pair.write("sums", format!("{}  other\n{ABC_MD5}  source\n", "0".repeat(32)), 0o644);
    let state = |hash| {
        format!(
            "file.managed: [name: '@/a/file', source: '@/source', makedirs: true, source_hash: '{hash}']"
        )
    };
    for hash in [ABC_MD5, "@/sums"] {
        pair.write("source", "damaged", 0o644);
        pair.fails(&state(hash), "does not match actual checksum");
        assert!(!pair.path("a").exists());
        pair.write("source", "abc", 0o644);
        pair.succeeds(&state(hash));
        // A file that has the hash is right, whatever has become of the source.
        pair.write("source", "damaged", 0o644);
        assert!(pair.succeeds(&state(hash)).ends_with("is in the correct state"));
        fs::remove_dir_all(pair.path("a")).unwrap();
    }
    pair.write("web", "abc", 0o644);
    pair.succeeds("file.managed: [name: '@/file', source: 'https://web', use_etag: true]");
}

#[test]
fn a_link_is_followed_only_if_asked() {
    let pair = Pair::new("");
    pair.write("target", "old", 0o4750);
    symlink("target", pair.path("link")).unwrap();
    pair.succeeds("file.managed: [name: '@/link', contents: a]");
    pair.succeeds("file.managed: [name: '@/link', follow_symlinks: false, mode: 600]");
    assert!(pair.path("link").is_symlink());
    pair.succeeds("file.managed: [name: '@/link', follow_symlinks: false, contents: b]");
    assert_eq!((pair.read("target"), pair.mode("target")), (b"a\n".into(), 0o4750));
    assert_eq!((pair.read("link"), pair.mode("link")), (b"b\n".into(), 0o750));
}

#[test]
fn a_write_is_not_redirected_when_its_folder_or_its_file_is_swapped_for_a_link() {
    let pair = Pair::new("");
    pair.write("folder/file", "old", 0o644);
    pair.write("outside/file", "kept", 0o600);
    let place = crate::system::files::Place::behind(&pair.path("folder/file")).unwrap();
    fs::rename(pair.path("folder"), pair.path("moved")).unwrap();
    symlink("outside", pair.path("folder")).unwrap();
    place.rewrite(b"new").unwrap();
    assert_eq!(pair.read("moved/file"), b"new");
    fs::remove_file(pair.path("moved/file")).unwrap();
    symlink("../outside/file", pair.path("moved/file")).unwrap();
    assert!(place.read().is_err() && place.append(b"more").is_err());
    place.rewrite(b"newer").unwrap();
    assert_eq!((pair.read("outside/file"), pair.mode("outside/file")), (b"kept".into(), 0o600));
}

#[test]
fn an_edit_reaches_the_files_other_names() {
    let pair = Pair::new("");
    pair.write("file", "a long line", 0o644);
    fs::hard_link(pair.path("file"), pair.path("twin")).unwrap();
    symlink("file", pair.path("link")).unwrap();
    pair.succeeds("file.replace: [name: '@/link', pattern: ' l.*', repl: '']");
    pair.succeeds("file.append: [name: '@/link', text: b]");
    for _ in 0..2 {
        pair.succeeds("file.prepend: [name: '@/link', text: b, header: true]");
    }
    assert_eq!((pair.read("twin"), pair.cleanup()), (b"b\na\nb\n".into(), 0));
    assert_eq!(pair.path("link.bak").read_link().unwrap().to_str(), Some("file.bak"));
    pair.succeeds("file.append: [name: '@/empty', text: []]");
    assert_eq!(pair.read("empty"), b"");
}

#[test]
fn a_pattern_matches_bytes_unless_the_encoding_is_given() {
    let pair = Pair::new("");
    for (arguments, after) in [
        ("pattern: 'e$', repl: E, flags: [IGNORECASE]", "x\ngrößE\n"),
        (r"pattern: '^(?!x)(\w+)', repl: '<\1>'", "x\n<gr>öße\n"),
        (r"pattern: '^(?!x)(\w+)', repl: '<\1>', encoding: utf-8", "x\n<größe>\n"),
        ("pattern: none, repl: X, flags: 10, append_if_not_found: true", "x\ngröße\n"),
    ] {
        pair.write("file", "x\ngröße\n", 0o644);
        pair.succeeds(&format!("file.replace: [name: '@/file', {arguments}]"));
        assert_eq!(pair.read("file"), after.as_bytes(), "{arguments}");
    }
    pair.fails("file.replace: [name: '@/file', pattern: 'gr.', repl: a]", "part of a character");
}
