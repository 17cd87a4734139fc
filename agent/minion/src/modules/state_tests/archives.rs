//! `archive.extracted`, on archives that the system's own tools made.

use std::{fs, os::unix::fs::MetadataExt, process::Command};

use super::Pair;

const PRESENT: &str = "All files in archive are already present";

impl Pair {
    /// Runs a script in the minion's folder, and returns what it printed.
    #[track_caller]
    fn shell(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        let done = shell.args(["-ec", script]).current_dir(self.path("")).output().unwrap();
        assert!(done.status.success(), "{script}: {}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8_lossy(&done.stdout).trim().into()
    }

    /// The paths in the destination, in order, with spaces between them.
    fn unpacked(&self) -> String {
        self.shell("cd opt; find . ! -type d | cut -c 3- | LC_ALL=C sort | xargs")
    }
}

/// A minion whose folder holds `app`, ready to be packed.
fn with_app() -> Pair {
    let pair = Pair::new("");
    pair.write("app/bin/tool", "tool ".repeat(1000), 0o755);
    pair.write("app/conf", "new", 0o640);
    pair.write("app/README.md", "", 0o644);
    pair.shell("touch -d @1300000000 app/conf");
    pair
}

fn state(source: &str, more: &str) -> String {
    format!("archive.extracted: [name: '@/opt', source: 'salt://{source}', {more}]")
}

/// A tar file with these names, which no packer would write. Each has a type and a link's target.
fn crafted(entries: &[(&str, tar::EntryType, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, kind, target) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(*kind);
        header.set_mode(0o755);
        header.set_size(0);
        header.set_cksum();
        builder.append(&header, &[][..]).unwrap();
    }
    builder.into_inner().unwrap()
}

const PACKERS: [(&str, &str); 7] = [
    ("a.tar", "tar cf a.tar app"),
    ("a.tgz", "tar czf a.tgz app"),
    ("a.tar.bz2", "tar cjf a.tar.bz2 app"),
    ("a.tar.xz", "tar cJf a.tar.xz app"),
    ("a.tar.lzma", "tar c app | xz --format=lzma > a.tar.lzma"),
    ("a.zip", "zip -qry a.zip app"),
    ("b.zip", "zip -qry -Z bzip2 b.zip app"),
];

#[test]
fn each_format_keeps_contents_modes_and_links_and_is_fetched_once() {
    let pair = with_app();
    pair.shell("ln -s bin/tool app/link; chmod 750 app/bin");
    for (name, packer) in PACKERS {
        pair.shell(&format!("rm -rf opt; {packer}"));
        pair.succeeds(&state(name, ""));
        assert_eq!(pair.succeeds(&state(name, "")), PRESENT);
        pair.shell("diff -r --no-dereference app opt/app");
        assert_eq!(["opt/app/bin", "opt/app/conf"].map(|it| pair.mode(it)), [0o750, 0o640]);
        assert_eq!((pair.reads.take(), pair.cleanup()), (vec![0], 0), "{name}");
    }
}

#[test]
fn a_damaged_archive_changes_nothing_and_fails_each_time() {
    let pair = with_app();
    for (name, packer) in PACKERS {
        pair.shell(packer);
        let whole = pair.read(name);
        let mut flipped = whole.clone();
        // Plain tar has a checksum only for its headers, and lzma has none.
        let at = if name.ends_with("zip") { whole.len() - 5 } else { whole.len() / 2 };
        flipped[if name == "a.tar" { 0 } else { at }] ^= 0x55;
        let cuts = [0, whole.len() / 3, whole.len().min(520) - 8].map(|it| whole[..it].to_vec());
        for damaged in cuts.into_iter().chain((name != "a.tar.lzma").then_some(flipped)) {
            pair.write(name, damaged, 0o644);
            (0..2).for_each(|_| pair.fails(&state(name, ""), "The archive is damaged"));
            assert!(!pair.path("opt").exists() && pair.cleanup() == 0, "{name}");
        }
    }
}

#[test]
fn joined_and_padded_streams_are_read_to_their_end() {
    let pair = with_app();
    pair.shell(
        "tar cf a app; (head -c 999 a | gzip; tail -c +1000 a | gzip; head -c 9 /dev/zero) > a.tgz",
    );
    pair.succeeds(&state("a.tgz", ""));
    pair.shell("diff -r app opt/app; rm -r opt; (tar c app/conf; tar c app/bin) > a.tar");
    pair.succeeds(&state("a.tar", "options: i"));
    assert_eq!(pair.unpacked(), "app/bin/tool app/conf");
}

#[test]
fn other_compressions_go_through_their_program() {
    let pair = with_app();
    pair.shell("tar c app | base64 > a.tar.b64");
    pair.succeeds(&state("a.tar.b64", "options: -I base64"));
    pair.shell("diff -r app opt/app");
    pair.fails(&state("a.tar.b64", "options: -I no-such"), "Without the program no-such");
    pair.fails(&state("a.tar.b64", "options: z"), "not compressed in the way");
}

#[test]
fn tar_keeps_times_hard_links_holes_pipes_and_names_as_bytes() {
    let pair = with_app();
    pair.shell("ln app/conf app/same; mkfifo app/pipe; touch app/$(printf 'caf\\351')");
    pair.shell("truncate -s 8M app/disk; echo data >> app/disk; truncate -s 16M app/disk");
    pair.shell("touch -d @1200000000 app");
    let pax = "posix --sparse-version";
    for format in ["gnu".into(), format!("{pax}=0.0"), format!("{pax}=0.1"), format!("{pax}=1.0")] {
        pair.shell(&format!("rm -rf opt; tar cSf a.tar --format={format} app"));
        pair.succeeds(&state("a.tar", ""));
        pair.shell("diff -r -x pipe app opt/app; test -p opt/app/pipe");
        let [app, conf, disk] =
            ["", "conf", "disk"].map(|it| pair.path("opt/app").join(it).metadata().unwrap());
        assert_eq!((app.mtime(), conf.mtime(), conf.nlink()), (1_200_000_000, 1_300_000_000, 2));
        assert!(disk.blocks() < 1024, "{format}: {} blocks", disk.blocks());
    }
}

#[test]
fn a_zip_files_names_are_code_page_437_and_its_password_is_checked() {
    let pair = with_app();
    pair.shell("touch app/$(printf 'caf\\202'); LC_ALL=C zip -qr -P 1234 a.zip app");
    pair.fails(&state("a.zip", ""), "no password was specified");
    pair.fails(&state("a.zip", "password: wrong"), "Bad password");
    pair.succeeds(&state("a.zip", "password: 1234"));
    assert_eq!(pair.unpacked(), "app/README.md app/bin/tool app/café app/conf");
}

#[test]
fn options_choose_and_rename_entries() {
    let pair = with_app();
    pair.shell("tar cf a.tar app; zip -qr a.zip app");
    let cases = [
        ("a.tar", "--exclude='*.md' --strip 1", "bin/tool conf"),
        ("a.tar", "xvf --exclude bin", "app/README.md app/conf"),
        ("a.tar", "--no-same-owner app/bin/", "app/bin/tool"),
        ("a.tar", "--wildcards '*/c[^a]nf'", "app/conf"),
        ("a.tar", "--transform=s/^app/x/ --anchored --exclude=conf app/conf", "x/conf"),
        ("a.tar", "--one-top-level app/conf", "a/app/conf"),
        ("a.zip", "-qj", "README.md conf tool"),
        ("a.zip", "-C -x '*.MD' '*/tool'", "app/conf"),
    ];
    for (name, options, wanted) in cases {
        pair.shell("rm -rf opt");
        pair.succeeds(&state(name, &format!("enforce_toplevel: false, options: \"{options}\"")));
        assert_eq!(pair.unpacked(), wanted, "{options}");
    }
    pair.fails(&state("a.tar", "options: -v absent"), "absent: Not found in archive");
    pair.fails(&state("a.tar", "options: --to-command=x"), "'--to-command' is not supported");
    pair.fails(&state("a.tar", "options: -P"), "'-P' is not supported");
    pair.fails(&state("a.zip", "options: -a"), "'-a' is not supported");
}

#[test]
fn options_decide_what_happens_to_a_file_that_exists() {
    let pair = with_app();
    pair.shell("tar cf a.tar app; zip -qr a.zip app");
    let cases = [
        ("a.tar", "--overwrite", true, "new"),
        ("a.tar", "--skip-old-files", true, "own"),
        ("a.tar", "--keep-newer-files", true, "own"),
        ("a.tar", "--keep-old-files", false, "own"),
        ("a.zip", "-o", true, "new"),
        ("a.zip", "-n", true, "own"),
        ("a.zip", "-uo", true, "own"),
    ];
    for (name, options, result, contents) in cases {
        pair.shell("rm -rf opt; mkdir -p opt/app; printf own > opt/app/conf");
        assert_eq!(pair.one(&state(name, &format!("options: {options}"))).0, result, "{options}");
        assert_eq!(pair.read("opt/app/conf"), contents.as_bytes(), "{options}");
        assert!(pair.path("opt/app/bin/tool").exists());
    }
}

#[test]
fn no_entry_leaves_the_destination() {
    use tar::EntryType::{Link, Regular, Symlink};
    let pair = Pair::new("");
    pair.write("outside/file", "kept", 0o600);
    let outside = pair.fill("@/outside");
    let cases: [&[_]; 6] = [
        &[("../outside/file", Regular, "")],
        &[("a", Symlink, "../outside"), ("a/file", Regular, "")],
        &[("a", Symlink, &outside), ("a/new/file", Regular, "")],
        &[("a", Link, "../outside/file")],
        &[("a", Symlink, "../outside"), ("b", Link, "a/file")],
        &[("old/file", Regular, "")],
    ];
    let state = state("a.tar", "enforce_toplevel: false, overwrite: true, options: -o");
    for entries in cases {
        pair.shell("rm -rf opt; mkdir opt; ln -s ../outside opt/old");
        pair.write("a.tar", crafted(entries), 0o644);
        pair.fails(&state, "outside extraction directory");
    }
    pair.shell("rm -r opt; mkdir opt; ln outside/file opt/hard");
    let entries = [("a", Symlink, "../outside/file"), ("a", Regular, ""), ("/hard", Regular, "")];
    pair.write("a.tar", crafted(&entries), 0o644);
    pair.succeeds(&state);
    assert_eq!(pair.shell("ls outside; cat outside/file opt/a opt/hard"), "file\nkept");
    assert_eq!(pair.mode("outside/file"), 0o600);
}

#[test]
fn only_a_new_source_hash_updates_and_each_kind_of_cleaning_goes_so_far() {
    let pair = with_app();
    let extract = |version: &str, more: &str| {
        let pack = format!("printf {version} > app/conf; tar cf a.tar app; md5sum a.tar > sums");
        pair.shell(&format!("{pack}; mkdir -p opt/app; touch opt/own opt/app/own"));
        pair.succeeds(&state("a.tar", more));
        pair.shell("cat opt/app/conf; echo; find opt -name own | sort | xargs")
    };
    let tracked = "source_hash_update: true, source_hash: 'salt://sums'";
    assert_eq!(extract("1", tracked), "1\nopt/app/own opt/own");
    assert_eq!(extract("2", "source_hash_update: true"), "1\nopt/app/own opt/own");
    assert_eq!(extract("2", &format!("{tracked}, clean: true")), "2\nopt/own");
    assert_eq!(extract("3", "overwrite: true, clean_parent: true"), "3");
}

#[test]
fn a_path_of_the_wrong_type_needs_force_and_a_dry_run_leaves_it() {
    let pair = with_app();
    pair.shell("tar cf a.tar app; mkdir -p opt/app/conf");
    pair.fails(&state("a.tar", ""), "set 'force' to True");
    let forced = "archive.extracted: [name: '@/opt', source: '@/a.tar', force: true]";
    assert!(pair.apply(&format!("it: {{{forced}}}"), &["test=True"])["it"]["result"].is_null());
    assert!(pair.path("opt/app/conf").is_dir());
    pair.succeeds(forced);
    assert_eq!(pair.read("opt/app/conf"), b"new");
}

#[test]
fn an_extraction_that_stopped_is_done_again() {
    let pair = with_app();
    pair.shell("tar cf a.tar app/conf app/bin/tool; mkdir -p opt/app; ln -s ../../app/bin opt/app");
    pair.fails(&state("a.tar", ""), "outside extraction directory");
    pair.shell("rm opt/app/bin; mkdir opt/app/bin; touch opt/app/bin/tool");
    assert_ne!(pair.succeeds(&state("a.tar", "")), PRESENT);
    assert_eq!(pair.read("opt/app/bin/tool"), pair.read("app/bin/tool"));
    assert_eq!(pair.succeeds(&state("a.tar", "")), PRESENT);
}

#[test]
fn a_result_lists_a_thousand_names_and_headers_may_take_4_mib() {
    let pair = Pair::new("");
    let names: Vec<_> = (0..1001).map(|number| format!("app/{number}")).collect();
    let entries: Vec<_> = names.iter().map(|it| (&**it, tar::EntryType::Regular, "")).collect();
    for (count, is_cut) in [(1000, false), (1001, true)] {
        pair.write("a.tar", crafted(&entries[..count]), 0o644);
        let comment = pair.succeeds(&state("a.tar", "options: -o"));
        assert_eq!(comment.ends_with("trimmed to 1000 number of lines"), is_cut, "{comment}");
    }
    // A record of attributes lies between two headers of 512 bytes.
    for (length, fits) in [((4 << 20) - 1100, true), ((4 << 20) - 1000, false)] {
        let mut builder = tar::Builder::new(Vec::new());
        builder.append_pax_extensions([("comment", &vec![b'x'; length][..])]).unwrap();
        builder.get_mut().extend(crafted(&entries[..1]));
        fs::write(pair.path("a.tar"), builder.into_inner().unwrap()).unwrap();
        let (result, comment) = pair.one(&state("a.tar", ""));
        assert!(result == fits && (fits || comment.contains("bytes of headers")), "{comment}");
    }
}
