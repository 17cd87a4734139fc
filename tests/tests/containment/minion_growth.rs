//! A minion's time and memory grow in line with its work.

use std::fs;

use skosh_tests::{fleet::Minion, process::mebibytes};

use crate::minion_jobs::{pair, result, single};

fn peak_memory(minion: &mut Minion) -> f64 {
    mebibytes(minion.running().id(), "status", "VmHWM:").unwrap()
}

#[test]
fn editing_a_file_of_short_lines_takes_a_small_multiple_of_its_size() {
    const SIZE: usize = 1 << 20;
    let (master, mut minion) = pair();
    let path = minion.path("file");
    let name = format!("name={}", path.display());
    let edits: [&[&str]; 6] = [
        &["file.replace", "pattern=key", "repl=door"],
        &["file.line", "mode=insert", "content=new", "after=key"],
        &["file.append", "text=last"],
        &["file.blockreplace", "content=new", "append_if_not_found=True"],
        &["file.keyvalue", "key=key", "value=2"],
        &["file.comment", "regex=^key"],
    ];
    let mut edit_all = |lines| {
        for edit in edits {
            fs::write(&path, "key=1\n".to_owned() + &"a\n".repeat(lines)).unwrap();
            let returned = single(&master, &[edit, &[&name]].concat());
            assert!(result(&returned)["changes"]["diff"].is_string(), "{returned}");
        }
        peak_memory(&mut minion)
    };
    let (before, after) = (edit_all(1), edit_all(SIZE / 2));
    assert!(after - before < 10.0, "it grew by {} MiB", after - before);
}

/// Comparing each file with every other would pass the minion's cap on processor time.
#[test]
fn a_tree_of_20_000_files_that_has_not_changed_is_cleaned_within_the_caps() {
    let (master, minion) = pair();
    for file in 0..20_000 {
        master.write(&format!("srv/salt/tree/{file}"), "x");
        minion.write(&format!("tree/{file}"), "x");
    }
    let name = format!("name={}", minion.path("tree").display());
    let returned = single(&master, &["file.recurse", &name, "source=salt://tree", "clean=True"]);
    assert!(result(&returned)["comment"].to_string().contains("correct state"), "{returned}");
}
