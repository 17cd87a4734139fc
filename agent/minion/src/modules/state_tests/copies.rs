//! The copies that the minion keeps, in its backups and its cache, and the tidying of a folder.

use super::Pair;
use crate::modules::file::{backups::MAX_BACKUPS, states::tidied::MAX_LISTED};

#[test]
fn backups_are_kept_up_to_the_limit_and_can_be_restored() {
    let pair = Pair::new("backup_mode: minion");
    pair.write("file", "first\n", 0o640);
    let write =
        |number| format!("n{number}: {{file.managed: [name: '@/file', contents: v{number}]}}\n");
    pair.apply(&(0..=MAX_BACKUPS).map(write).collect::<String>(), &[]);
    let listed = pair.json(&["file.list_backups", "@/file"]);
    let kept =
        |id: usize| std::fs::read(listed[id.to_string()]["Location"].as_str().unwrap()).unwrap();
    assert_eq!(listed.as_object().unwrap().len(), MAX_BACKUPS);
    assert_eq!(kept(0), format!("v{}\n", MAX_BACKUPS - 1).as_bytes());
    assert_eq!(kept(MAX_BACKUPS - 1), b"v0\n");

    let oldest = (MAX_BACKUPS - 1).to_string();
    assert_eq!(pair.json(&["file.restore_backup", "@/file", &oldest])["result"], true);
    assert_eq!((pair.read("file"), pair.mode("file")), (b"v0\n".into(), 0o640));
    assert_eq!(pair.json(&["file.delete_backup", "@/file", &oldest])["result"], true);
    assert_eq!(pair.json(&["file.delete_backup", "@/file", &oldest])["result"], false);
}

#[test]
fn the_cache_follows_the_master_and_takes_nothing_from_outside_it() {
    let pair = Pair::new("");
    pair.write("dir/listing", "a\n", 0o644);
    for text in ["old", "new"] {
        pair.write("dir/a", text, 0o644);
        let path = pair.json(&["cp.cache_file", "salt://dir/a"]);
        assert!(path.as_str().unwrap().ends_with("/cache/files/base/dir/a"), "{path}");
        assert_eq!(pair.read(path.as_str().unwrap()), text.as_bytes());
        assert_eq!(pair.json(&["cp.is_cached", "salt://dir/a"]), path);
        assert_eq!(pair.json(&["cp.cache_dir", "salt://dir"])[0], path);
    }
    assert!(pair.succeeds("file.not_cached: [name: salt://dir/a]").ends_with("was deleted"));
    assert_eq!(pair.json(&["cp.is_cached", "salt://dir/a"]), "");
    pair.fails(
        &format!("file.cached: [name: salt://dir/a, source_hash: '{:032}']", 0),
        "does not match",
    );
    assert!(pair.succeeds("file.cached: [name: salt://dir/a]").starts_with("File is cached to"));
    pair.fails("file.not_cached: [name: 'salt://../../../dir/a']", "would lead outside");
}

#[test]
fn tidying_spares_young_files_and_lists_up_to_the_limit() {
    let pair = Pair::new("");
    std::fs::create_dir(pair.path("logs")).unwrap();
    for number in 0..=MAX_LISTED {
        std::fs::write(pair.path(&format!("logs/{number}")), "").unwrap();
    }
    for empty in ["matches: ''", "matches: null", "matches: [a, '']", "age: null", "size: null"] {
        pair.fails(&format!("file.tidied: [name: '@/logs', {empty}]"), "is empty");
    }
    pair.fails("file.tidied: [name: '@/logs', size: large]", "is not a size");
    pair.fails("file.tidied: [name: '@/logs', time_comparison: mtme]", "must be one of");
    assert!(pair.succeeds("file.tidied: [name: '@/logs', age: 2]").starts_with("Nothing"));
    let result = pair.apply("it: {file.tidied: [name: '@/logs']}", &[])["it"].take();
    assert_eq!(result["changes"]["removed"].as_array().unwrap().len(), MAX_LISTED);
    assert!(result["comment"].as_str().unwrap().contains(&(MAX_LISTED + 1).to_string()));
    assert_eq!(pair.path("logs").read_dir().unwrap().count(), 0);
}
