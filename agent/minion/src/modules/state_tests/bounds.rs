//! What happens at the bounds of a minion's dealings with its master.

use super::Pair;
use crate::testing::eventually;

#[test]
fn a_push_outlasts_eight_setbacks_and_at_the_ninth_keeps_its_file() {
    let pair = Pair::new("");
    pair.write("log", "text", 0o644);
    let push = |losses| {
        pair.losses.set(losses);
        pair.json(&["cp.push", "@/log", "remove_source=True"])
    };
    assert!(push(9).as_str().unwrap().ends_with("or the master lost it"));
    assert!(pair.path("log").exists() && pair.pushed.borrow().is_empty());
    assert_eq!(push(8), true);
    assert_eq!(pair.pushed.take(), b"text");
}

#[test]
fn a_plan_of_256_kib_is_held_and_a_larger_one_is_sent_again() {
    const LIMIT: usize = 256 * 1024;
    let pair = Pair::new("");
    let run_twice = |padding| {
        let state = format!("test.configurable_test_state: [comment: {}]", "x".repeat(padding));
        (0..2).for_each(|_| assert_eq!(pair.succeeds(&state).len(), padding));
        pair.plan.get()
    };
    let padding = 100_000 + LIMIT - run_twice(100_000).0;
    assert_eq!(run_twice(padding + 1), (LIMIT + 1, false));
    // A process caches one plan, and another test may replace it between the two runs.
    eventually(|| run_twice(padding) == (LIMIT, true));
}
