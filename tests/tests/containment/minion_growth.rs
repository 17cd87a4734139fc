//! A minion's time and memory grow in line with its work.

use std::fs;

use skosh_tests::fleet::Minion;

use crate::minion_jobs::{pair, result, single};

fn process_file(minion: &mut Minion, name: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{name}", minion.running().id())).unwrap()
}

fn peak_memory(minion: &mut Minion) -> usize {
    let status = process_file(minion, "status");
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    kibibytes.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

/// The processor time that the minion has used, in ticks. Other load adds little to it.
fn ticks(minion: &mut Minion) -> u64 {
    let stat = process_file(minion, "stat");
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    fields.skip(11).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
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
    assert!(after - before < 10 * SIZE, "it grew by {}", after - before);
}

#[test]
fn cleaning_a_tree_that_has_not_changed_takes_time_in_line_with_its_files() {
    let (master, mut minion) = pair();
    let [few, many] = [500, 5000].map(|count| {
        let target = minion.path(&format!("tree{count}"));
        for file in 0..count {
            master.write(&format!("srv/salt/tree{count}/{file}"), "x");
            minion.write(&format!("tree{count}/{file}"), "x");
        }
        let (name, source) =
            (format!("name={}", target.display()), format!("source=salt://tree{count}"));
        let before = ticks(&mut minion);
        let returned = single(&master, &["file.recurse", &name, &source, "clean=True"]);
        assert!(result(&returned)["comment"].to_string().contains("correct state"), "{returned}");
        ticks(&mut minion) - before
    });
    assert!(many <= 25 * (few + 2), "{few} and {many} ticks");
}
