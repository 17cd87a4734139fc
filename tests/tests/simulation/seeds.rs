//! Runs a test for many seeds, on every core.
//!
//! `SKOSH_SEEDS` sets how many seeds run, or which as in `500..1000`, and `SKOSH_SEED` replays one.

use std::{
    collections::BTreeSet,
    env,
    fmt::Debug,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::{AtomicU64, Ordering},
    thread,
};

/// This many seeds keep an ordinary test run short. `cargo xtask test` asks for more.
pub const DEFAULT_SEEDS: u64 = 100;

/// `test` returns what its seed led to. Between them the seeds must lead to all that is `wanted`,
/// or the test's checks prove little.
pub fn run<T: Debug + Ord + Send>(wanted: &[T], test: impl Fn(u64) -> Vec<T> + Sync) {
    let number = |text: &str| text.parse::<u64>().expect("a seed is a number");
    let seeds = match [env::var("SKOSH_SEED"), env::var("SKOSH_SEEDS")] {
        [Ok(seed), _] => number(&seed)..number(&seed) + 1,
        [_, Ok(seeds)] => {
            let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
            number(first)..number(end)
        }
        _ => 0..DEFAULT_SEEDS,
    };
    let next = AtomicU64::new(seeds.start);
    let run_seeds = || {
        let mut seen = BTreeSet::new();
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| seeds.contains(seed))
        {
            seen.extend(complaint(|| test(seed)).unwrap_or_else(|why| {
                next.store(seeds.end, Ordering::Relaxed);
                panic!("{why}\nreplay with: SKOSH_SEED={seed} cargo test --test simulation seeded")
            }));
        }
        seen
    };
    let seen: BTreeSet<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..thread::available_parallelism().map_or(1, usize::from))
            .map(|_| scope.spawn(run_seeds))
            .collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    for effect in wanted.iter().filter(|_| seeds.end - seeds.start >= DEFAULT_SEEDS) {
        assert!(seen.contains(effect), "no seed led to {effect:?}");
    }
}

/// What `test` returns, or the words of the check in it that failed.
pub fn complaint<T>(test: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(test)).map_err(|panic| {
        let text = panic.downcast_ref::<&str>().map(|&text| text.into());
        panic.downcast_ref::<String>().cloned().or(text).unwrap_or_default()
    })
}
