//! The states of `file` that keep, copy, move and clean folders and links.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, symlink},
    },
    path::Path,
};

use serde_json::json;

use super::Pair;
use crate::system::files;

impl Pair {
    fn touch(&self, names: &[&str]) {
        names.iter().for_each(|name| self.write(name, "", 0o644));
    }

    fn link(&self, name: &str, target: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        symlink(target, self.path(name)).unwrap();
    }

    /// All that is below a folder, with spaces between.
    fn listing(&self, name: &str) -> String {
        let root = self.path(name);
        let all = files::walk(&root, usize::MAX).unwrap();
        let names = all.iter().map(|path| path.strip_prefix(&root).unwrap().to_string_lossy());
        names.collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn a_links_target_keeps_its_mode_unless_links_are_followed() {
    let pair = Pair::new("");
    pair.touch(&["outside/file", "served/sub/new"]);
    pair.link("link", "outside");
    pair.link("tree/sub", "../outside");
    pair.link("tree/to-file", "../outside/file");
    let before = pair.mode("outside");
    pair.succeeds("file.directory: [name: '@/link', mode: 711]");
    pair.succeeds("file.directory: [name: '@/tree', mode: 711, recurse: [mode]]");
    pair.succeeds("file.recurse: [name: '@/tree', source: 'salt://served', dir_mode: 711]");
    for more in ["mode: 711, recurse: [mode]", "clean: true"] {
        pair.fails(&format!("file.directory: [name: '@/link', {more}]"), "follow_symlinks: True");
    }
    assert_eq!((pair.mode("outside"), pair.mode("outside/file")), (before, 0o644));

    pair.succeeds(
        "file.directory: [name: '@/link', mode: 711, recurse: [mode], follow_symlinks: true]",
    );
    assert_eq!((pair.mode("outside"), pair.mode("outside/file")), (0o711, 0o711));
}

#[test]
fn max_depth_counts_the_levels_below_the_folder() {
    let pair = Pair::new("");
    pair.touch(&["d/f", "d/sub/g"]);
    for (depth, modes) in [(0, [0o644, 0o644]), (1, [0o600, 0o644]), (2, [0o600, 0o600])] {
        pair.succeeds(&format!(
            "file.directory: [name: '@/d', dir_mode: 700, file_mode: 600, recurse: [mode], \
             max_depth: {depth}]"
        ));
        assert_eq!((pair.mode("d"), ["d/f", "d/sub/g"].map(|it| pair.mode(it))), (0o700, modes));
    }
}

#[test]
fn cleaning_keeps_what_a_requisite_ties_to_it() {
    let pair = Pair::new("");
    pair.touch(&["d/stray", "d/old/stray", "d/logs/a.log", "d/whole/any", "served/copied"]);
    pair.write("other.sls", pair.fill("'@/d/by-sls': {file.managed: [contents: x]}"), 0o644);
    let sls = "
        include: [other]
        a: {file.managed: [name: '@/d/watch-in', contents: x, watch_in: [file: dir]]}
        b: {file.managed: [name: '@/d/sub/watched', contents: x, makedirs: true]}
        glob-1: {file.managed: [name: '@/d/by-glob', contents: x]}
        c: {file.directory: [name: '@/d/whole', require_in: [file: dir]]}
        e: {file.recurse: [name: '@/d/old', source: 'salt://served', require_in: [file: dir]]}
        untied: {file.managed: [name: '@/d/untied', contents: x]}
        dir:
          file.directory:
            - name: '@/d'
            - clean: true
            - exclude_pat: '*.log'
            - watch: [file: b]
            - require: [sls: other, file: glob-*]";
    let removed = pair.apply(sls, &[])["dir"]["changes"]["removed"].take();
    assert_eq!(
        removed,
        json!(["@/d/old/stray", "@/d/stray", "@/d/untied"].map(|it| pair.fill(it)))
    );
    assert_eq!(
        pair.listing("d"),
        "by-glob by-sls logs logs/a.log old old/copied sub sub/watched watch-in whole whole/any"
    );
}

#[test]
fn cleaning_keeps_the_files_of_a_recurse_that_is_rendered_at_its_turn() {
    let pair = Pair::new("");
    pair.touch(&["d/stray"]);
    pair.write("served/late", "{{ 1 + 1 }}", 0o644);
    let sls = "
        first: {file.exists: [name: '@/d', reload_grains: true]}
        copy: {file.recurse: [name: '@/d', source: 'salt://served', template: jinja]}
        dir: {file.directory: [name: '@/d', clean: true, require: [file: copy]]}";
    pair.apply(sls, &[]);
    assert_eq!((pair.listing("d"), pair.read("d/late")), ("late".into(), b"2".into()));
}

#[test]
fn a_binary_file_of_any_size_among_templates_is_copied_as_it_is() {
    let pair = Pair::new("");
    let small = b"\x89PNG\0\xff{{".to_vec();
    let large = [&small[..], &vec![0; skosh_sls::MAX_TEXT]].concat();
    pair.write("served/small", &small, 0o644);
    pair.write("served/large", &large, 0o644);
    pair.write("served/text", "{{ 1 + 1 }}", 0o644);
    pair.succeeds("file.recurse: [name: '@/d', source: 'salt://served', template: jinja]");
    assert!(["d/small", "d/large", "d/text"].map(|it| pair.read(it)) == [small, large, "2".into()]);
}

// Other systems refuse a name that is not UTF-8.
#[cfg(target_os = "linux")]
#[test]
fn names_are_bytes() {
    let pair = Pair::new("");
    pair.touch(&["served/plain", "d/plain"]);
    let odd = [&b"caf\xe9"[..], b"back\\slash"].map(OsStr::from_bytes);
    odd.iter().for_each(|name| fs::write(pair.path("served").join(name), name.as_bytes()).unwrap());
    fs::create_dir(pair.path("d").join(OsStr::from_bytes(b"stray\xff"))).unwrap();
    pair.succeeds("file.recurse: [name: '@/d', source: 'salt://served', clean: true]");
    pair.succeeds("file.copy: [name: '@/copy', source: '@/d']");
    pair.succeeds("file.absent: [name: '@/d']");
    assert_eq!(pair.listing("copy"), "back\\slash caf\u{fffd} plain");
    for name in odd {
        assert_eq!(fs::read(pair.path("copy").join(name)).unwrap(), name.as_bytes());
    }
    assert!(!pair.path("d").exists());
}

#[test]
fn recurse_merges_its_sources_and_keeps_their_links() {
    let pair = Pair::new("");
    pair.write("first/both", "first", 0o644);
    pair.touch(&["second/both", "second/sub/file"]);
    pair.link("second/to-folder", "sub");
    pair.link("second/dangling", "nowhere");
    let state = |more: &str| {
        format!("file.recurse: [name: '@/d', source: ['salt://first', 'salt://second'], {more}]")
    };
    pair.fails(&state("merge: true"), "salt://second/dangling is a link that dangles");
    pair.succeeds(&state("merge: true, keep_symlinks: true, clean: true"));
    assert_eq!(pair.listing("d"), "both dangling sub sub/file to-folder");
    assert_eq!(fs::read_link(pair.path("d/to-folder")).unwrap(), Path::new("sub"));
    assert_eq!(pair.read("d/both"), b"first");
}

#[test]
fn a_link_replaces_what_is_in_its_way_only_when_told_to() {
    let pair = Pair::new("");
    pair.touch(&["a/file"]);
    let state = |more: &str| format!("file.symlink: [name: '@/a', target: x/y, {more}]");
    pair.fails(&state("atomic: true"), "Directory exists where the symlink");
    pair.fails(&state("backupname: up/one"), "must be an absolute path or a file name");
    pair.fails(&state("backupname: a, force: true"), "are the same file");
    pair.succeeds(&state("backupname: saved"));
    assert_eq!(pair.listing("saved"), "file");
    let comment = pair.succeeds("file.symlink: [name: '@/a', target: x/z/../y/]");
    assert!(comment.contains("is present and owned by"), "{comment}");
}

#[test]
fn a_copy_that_changes_hands_loses_its_set_id_bits() {
    let pair = Pair::new("");
    pair.write("from/program", "", 0o4755);
    pair.succeeds("file.copy: [name: '@/given', source: '@/from']");
    pair.succeeds("file.copy: [name: '@/kept', source: '@/from', preserve: true]");
    assert_eq!((pair.mode("given/program"), pair.mode("kept/program")), (0o755, 0o4755));
}

#[test]
fn a_rename_over_another_name_of_the_same_file_removes_the_source() {
    let pair = Pair::new("");
    pair.write("from", "kept", 0o644);
    fs::hard_link(pair.path("from"), pair.path("to")).unwrap();
    pair.succeeds("file.rename: [name: '@/to', source: '@/from', force: true]");
    assert_eq!((pair.path("from").exists(), pair.read("to")), (false, b"kept".into()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_move_to_another_file_system_keeps_modes_times_and_links() {
    let (pair, other) = (Pair::new(""), tempfile::tempdir_in("/dev/shm").unwrap());
    pair.write("from/sub/file", "kept", 0o640);
    pair.link("from/link", "sub/file");
    let (before, to) = (pair.path("from/sub/file").metadata().unwrap(), other.path().join("to"));
    fs::create_dir_all(to.join("old")).unwrap();
    pair.succeeds(&format!("file.rename: [name: {}, source: '@/from', force: true]", to.display()));

    let after = to.join("link").metadata().unwrap();
    assert_eq!((after.mode(), after.modified().ok()), (before.mode(), before.modified().ok()));
    assert!(to.join("link").is_symlink() && !pair.path("from").exists());
    let left = ["to", "to/link", "to/sub", "to/sub/file"].map(|name| other.path().join(name));
    assert_eq!(files::walk(other.path(), usize::MAX).unwrap(), left);
}
