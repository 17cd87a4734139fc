//! The functions for files, pillar and grains.

use serde_json::json;
use skosh_api::requests::MAX_PIECE;

use super::Pair;

const PIECE: u64 = MAX_PIECE as u64;

fn pieces(seed: u8) -> Vec<u8> {
    (0..3 * MAX_PIECE + 1).map(|index| (index % 251) as u8 ^ seed).collect()
}

#[test]
fn a_download_that_was_cut_resumes_and_the_old_file_stands_until_then() {
    let pair = Pair::new("");
    pair.write("dest", "old", 0o640);
    let get = |cut| {
        pair.cut.set(cut);
        (pair.call(&["cp.get_file", "salt://big", "@/dest"]).retcode, pair.reads.take())
    };
    pair.write("big", pieces(0), 0o644);
    assert_eq!(get(2 * PIECE), (1, vec![0, PIECE]));
    assert_eq!(pair.read("dest"), b"old");
    assert_eq!(get(u64::MAX), (0, vec![2 * PIECE, 3 * PIECE]));
    assert_eq!(get(u64::MAX), (0, vec![]));
    assert!(pair.read("dest") == pieces(0) && pair.mode("dest") == 0o640);

    // The hash reveals that the partial download is of other contents.
    pair.write("big", pieces(1), 0o644);
    get(3 * PIECE);
    pair.write("big", pieces(2), 0o644);
    assert_eq!(get(u64::MAX), (0, vec![3 * PIECE, 0, PIECE, 2 * PIECE, 3 * PIECE]));
    assert!(pair.read("dest") == pieces(2) && pair.cleanup() == 0);
}

#[test]
fn a_link_in_a_drafts_place_is_not_written_through_and_a_draft_has_one_writer() {
    let pair = Pair::new("");
    pair.write("other", "kept", 0o600);
    let draft = crate::system::files::Draft::holding(
        &crate::system::files::Place::of(&pair.path("dest")).unwrap(),
        b"",
    )
    .unwrap();
    let busy = pair.json(&["file.write", "@/dest", "new"]);
    assert!(busy.as_str().unwrap().ends_with("another job is writing it"), "{busy}");
    let names = std::fs::read_dir(pair.path("")).unwrap().map(|entry| entry.unwrap().path());
    let path = names.filter(|path| path.extension() == Some("part".as_ref())).last().unwrap();
    drop(draft);
    std::os::unix::fs::symlink(pair.path("other"), path).unwrap();
    pair.call(&["file.write", "@/dest", "new"]);
    assert_eq!([pair.read("dest"), pair.read("other")], [&b"new\n"[..], b"kept"]);
}

#[test]
fn folders_and_urls_are_fetched_and_a_listing_cannot_lead_outside() {
    let pair = Pair::new("");
    pair.write("site/sub/a", "text", 0o644);
    pair.write("site/listing", "sub/a\nempty/", 0o644);
    let made = ["@/out/site/empty", "@/out/site/sub/a"].map(|path| pair.fill(path));
    assert_eq!(pair.json(&["cp.get_dir", "salt://site", "@/out"]), json!(made));
    assert_eq!(pair.json(&["cp.get_url", "https://site/sub/a", "None"]), "text");
    assert_eq!(pair.json(&["cp.get_url", "https://site/sub/a", "@/out/"]), pair.fill("@/out/a"));
    assert_eq!(pair.json(&["cp.get_url", "https://none", "@/none"]), false);
    assert_eq!(pair.json(&["cp.get_file", "salt://none", "@/none"]), "");
    pair.write("site/listing", "../a", 0o644);
    assert!(
        pair.json(&["cp.get_dir", "salt://site", "@/out"]).as_str().unwrap().contains("outside")
    );
}

#[test]
fn a_push_goes_on_from_what_the_master_holds() {
    let pair = Pair::new("");
    pair.write("log", pieces(0), 0o644);
    pair.pushed.replace(pieces(0)[..1000].to_vec());
    assert_eq!(pair.json(&["cp.push", "@/log", "remove_source=True"]), true);
    assert!(pair.pushed.take() == pieces(0) && !pair.path("log").exists());
}

#[test]
fn files_are_made_read_hashed_and_removed() {
    let pair = Pair::new("");
    assert_eq!(pair.json(&["file.mkdir", "@/a/b", "mode=750"]), true);
    assert_eq!(
        pair.json(&["file.write", "@/a/b/c", "x", "1"]),
        pair.fill("Wrote 2 lines to \"@/a/b/c\"")
    );
    assert_eq!(pair.json(&["file.read", "@/a/b/c"]), "x\n1\n");
    let stats = pair.json(&["file.stats", "@/a"]);
    assert_eq!((&stats["type"], &stats["mode"]), (&json!("dir"), &json!("0750")));
    pair.write("a/abc", "abc", 0o644);
    // The first digits of each standard's own example.
    let digests = "md5 90015098 sha1 a9993e36 sha224 23097d22 sha256 ba7816bf sha384 cb00753f sha512 ddaf35a1";
    for pair_of_words in digests.split(' ').collect::<Vec<_>>().chunks(2) {
        let digest = pair.json(&["file.get_hash", "@/a/abc", pair_of_words[0]]);
        assert!(digest.as_str().unwrap().starts_with(pair_of_words[1]), "{digest}");
    }
    assert_eq!([0, 1].map(|_| pair.json(&["file.remove", "@/a"])), [true, false]);
    assert_eq!(pair.json(&["file.remove", "a"]), "ERROR: Specified file a is not an absolute path");
}

#[test]
fn a_script_gets_its_words_whole_and_is_removed() {
    let pair = Pair::new("");
    pair.write("it's here/a b.sh", "#!/bin/sh\necho \"$#: $1\"; exit 3", 0o644);
    for arguments in ["args=['$(x) y', z]", "args=\\$\\(x\\)\\ y z"] {
        let ran =
            pair.json(&["cmd.script", "salt://it's here/a b.sh", arguments, "cwd=@/it's here"]);
        assert_eq!((&ran["stdout"], &ran["retcode"]), (&json!("2: $(x) y"), &json!(3)));
    }
    assert_eq!(pair.cleanup(), 0);
}

#[test]
fn no_shell_expands_a_scripts_arguments_and_it_runs_from_cwd() {
    let pair = Pair::new("");
    pair.write("work/keep", "", 0o644);
    let body = r#"printf '%s|' "$@" > "$(dirname "$0")/out""#;
    for first_line in ["#!/bin/sh", "# Only a shell can start this."] {
        pair.write("s.sh", format!("{first_line}\n{body}\n"), 0o644);
        let arguments = r#"args: "a 'b c' $HOME * ; `id` >x""#;
        pair.succeeds(&format!("cmd.script: [source: 'salt://s.sh', cwd: '@/work', {arguments}]"));
        assert_eq!(pair.read("work/out"), b"a|b c|$HOME|*|;|`id`|>x|");
    }
    pair.fails(r#"cmd.script: [source: 'salt://s.sh', args: "it's"]"#, "no closing quotation");
    pair.write("dos.sh", "#!/bin/sh\r\ntrue\r\n", 0o644);
    pair.fails("cmd.script: [source: 'salt://dos.sh']", "line of salt://dos.sh ends in CRLF");
    pair.fails("cmd.run: [name: 'true', env: 'A=b']", "Invalidly-formatted 'env'");
}

#[test]
fn pillar_is_read_by_path_and_config_looks_in_grains_first() {
    let pair = Pair::new("");
    assert_eq!(pair.call(&["pillar.items"]).retcode, 0);
    assert_eq!(pair.json(&["pillar.item", "site:rack", "x"]), json!({"site:rack": 4, "x": ""}));
    assert_eq!(
        pair.json(&["pillar.get", "site", "{row: 1}", "merge=True"]),
        json!({"row": 1, "rack": 4})
    );
    assert_eq!(
        [pair.json(&["config.get", "site:rack"]), pair.json(&["config.get", "x", "7"])],
        [4, 7]
    );

    pair.write("grains", "role: till\r\n", 0o640);
    assert_eq!(
        pair.json(&["grains.setval", "site", "{rack: '05'}"]),
        json!({"site": {"rack": "05"}})
    );
    assert_eq!(
        [pair.json(&["config.get", "site:rack"]), pair.json(&["grains.get", "role"])],
        ["05", "till"]
    );
    pair.call(&["grains.setval", "site", "None", "destructive=True"]);
    assert_eq!(pair.read("grains"), b"role: till\r\n");
}
