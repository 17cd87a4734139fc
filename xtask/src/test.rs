//! `cargo xtask test`: the table of suites, and the summary of a run.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use crate::{
    flash::{board::BOARDS, firmware::MANIFEST},
    release_suites,
    shell::{DENY_WARNINGS, Execute, cargo, command},
    sizes,
    tools::{Unavailable, debian, oracle, powershell, roots, rust, salt},
};

struct Suite {
    name: &'static str,
    about: &'static str,
    /// A long suite runs only when it is named.
    long: bool,
    run: fn(&Options) -> Result<()>,
}

const SUITES: &[Suite] = &[
    Suite {
        name: "lint",
        about: "rustfmt, clippy, Ruff, ESLint and TypeScript's checker",
        long: false,
        run: lint,
    },
    Suite { name: "unit", about: "Every test that needs only Rust", long: false, run: unit },
    Suite { name: "cross", about: "The minion compiles for Windows 7", long: false, run: cross },
    Suite {
        name: "simulation",
        about: "2,000 seeds of faults on virtual time",
        long: false,
        run: simulation,
    },
    Suite {
        name: "containment",
        about: "One bad template, mount, job or link hurts only itself",
        long: false,
        run: containment,
    },
    Suite {
        name: "proxy",
        about: "Links, relays and downloads through a real proxy",
        long: false,
        run: |_| {
            debian::require(&["iproute2", "socat"])?;
            let mut test = cargo("test --locked --workspace --test proxy");
            test.env("SKOSH_TEST_TINYPROXY", crate::tools::tinyproxy::program()?).run()
        },
    },
    Suite {
        name: "remote",
        about: "Live output, shells, forwarded ports, and URLs at another site",
        long: false,
        run: |_| {
            debian::require(&["curl", "iproute2", "openssl", "python3", "socat"])?;
            cargo("test --locked --workspace --test remote").run()
        },
    },
    Suite {
        name: "minimal",
        about: "The minion without its optional modules builds and answers",
        long: false,
        run: |_| crate::minimal::run(),
    },
    Suite { name: "demo", about: "The README's demo", long: false, run: |_| crate::demo::run(&[]) },
    Suite {
        name: "boards",
        about: "The firmware: its lints, unit tests and sizes, and the emulated boards",
        long: false,
        run: boards,
    },
    Suite {
        name: "salt",
        about: "Against a real Salt",
        long: false,
        run: |options| against_salt(options.salt_version, "salt_*"),
    },
    Suite {
        name: "salt-tests",
        about: "Salt's own tests, run on Skosh",
        long: false,
        run: |_| crate::oracle::salt_tests(&[]),
    },
    Suite {
        name: "differential",
        about: "Generated states and templates, on Salt and on Skosh",
        long: false,
        run: |_| crate::oracle::differential(&[]),
    },
    Suite {
        name: "trees",
        about: "`cargo xtask trees`, on a tree whose verdicts are known",
        long: false,
        run: |_| crate::oracle::sample_tree(),
    },
    Suite {
        name: "compat",
        about: "The programs and stored files of each release, beside today's",
        long: false,
        run: |options| crate::compat::run(options.salt_version),
    },
    Suite {
        name: "transfer",
        about: "A file of 1 GiB, cut at 90%, between the released programs",
        long: true,
        run: |_| {
            let mut test = cargo("test --locked --workspace --test long_transfer -- --nocapture");
            test.env("SKOSH_TEST_PROGRAMS", crate::bench::shipped_programs()?).run()
        },
    },
    Suite {
        name: "wine",
        about: "The Windows releases: their imports, and the service under Wine",
        long: false,
        run: |_| release_suites::wine(),
    },
    Suite {
        name: "linux",
        about: "The static and mipsel releases, and systemd's units",
        long: false,
        run: |_| release_suites::linux(),
    },
    Suite {
        name: "systems",
        about: "Under a real systemd, BusyBox, OpenRC and dnf, booted in namespaces",
        long: false,
        run: systems,
    },
    Suite {
        name: "powershell",
        about: "The lines that the minion makes for PowerShell, in a real one",
        long: false,
        run: |_| {
            let mut test = cargo("test --locked --workspace --test powershell");
            test.env("SKOSH_TEST_POWERSHELL", powershell::program()?).run()
        },
    },
    Suite {
        name: "archives",
        about: "Every release archive, under an emulator where it needs one",
        long: true,
        run: |_| release_suites::archives(),
    },
    Suite {
        name: "install",
        about: "`cargo install` from this repository's last commit",
        long: true,
        run: |_| release_suites::install(),
    },
    Suite {
        name: "repeat",
        about: "A second build, from another folder, gives the same bytes",
        long: true,
        run: |_| release_suites::repeat(),
    },
    Suite {
        name: "salt-long",
        about: "What takes minutes against a real Salt",
        long: true,
        run: |options| against_salt(options.salt_version, "long_salt_*"),
    },
    Suite {
        name: "differential-long",
        about: "Ten times as many generated cases",
        long: true,
        run: |_| crate::oracle::differential(&["--times", "10"]),
    },
    Suite {
        name: "simulation-long",
        about: "A million seeds, or those that `SKOSH_SEEDS` names",
        long: true,
        run: |_| {
            let seeds = std::env::var("SKOSH_SEEDS").unwrap_or("1000000".into());
            let mut test = cargo("test --locked --profile simulation --package skosh-tests");
            test.args(["--features", "memo", "--test", "simulation", "seeded"]);
            test.env("SKOSH_SEEDS", seeds).run()
        },
    },
    Suite {
        name: "salt-older",
        about: "The salt suite against each older Salt that is supported",
        long: true,
        run: |_| salt::OLDER_VERSIONS.iter().try_for_each(|old| against_salt(old, "salt_*")),
    },
    Suite {
        name: "fuzz",
        about: "Each parser under `cargo fuzz`, for two minutes",
        long: true,
        run: |_| crate::fuzz::run(),
    },
];

fn lint(_: &Options) -> Result<()> {
    let ruff = oracle::ruff()?;
    command(&ruff).args(["format", "--check", "tests"]).run()?;
    command(&ruff).args(["check", "tests"]).run()?;
    #[cfg(unix)]
    crate::tools::pico::lint()?;
    rust::linters()?;
    cargo("fmt --all --check").run()?;
    cargo("fmt --check --manifest-path tests/fuzz/Cargo.toml").run()?;
    cargo("clippy --locked --workspace --all-targets").args(DENY_WARNINGS).run()?;
    // "All targets" leaves out those with `test = false`.
    cargo("clippy --locked --workspace --test *").args(DENY_WARNINGS).run()
}

fn unit(_: &Options) -> Result<()> {
    cargo("test --locked --workspace --no-fail-fast").run()
}

fn simulation(_: &Options) -> Result<()> {
    cargo("test --locked --workspace --test simulation seeded").env("SKOSH_SEEDS", "2000").run()
}

fn containment(_: &Options) -> Result<()> {
    debian::require(&["bindfs", "iproute2", "util-linux"])?;
    cargo("test --locked --workspace --test containment").run()
}

fn systems(options: &Options) -> Result<()> {
    cargo("test --locked --workspace --test systems")
        .env("SKOSH_TEST_ROOTS", roots::folder()?)
        .env("SKOSH_TEST_SALT", salt::programs(options.salt_version)?)
        .run()
}

fn cross(_: &Options) -> Result<()> {
    let cross = rust::Cross::new()?;
    let windows = "--target x86_64-win7-windows-gnu -Zbuild-std=std,panic_abort";
    cross
        .cargo(&format!("clippy --locked -p skosh-minion -p skosh-os {windows}"))?
        .args(DENY_WARNINGS)
        .run()
}

fn boards(options: &Options) -> Result<()> {
    let cross = rust::Cross::new()?;
    cargo(&format!("fmt --all --check {MANIFEST}")).run()?;
    let manifest = format!("{MANIFEST} --locked");
    cross.cargo(&format!("clippy {manifest} --all-targets"))?.args(DENY_WARNINGS).run()?;
    cross.cargo(&format!("test {manifest} --no-fail-fast"))?.run()?;
    for board in BOARDS {
        // The loader is apart, since it must not get the features of the board's dependencies.
        let (name, gateway) =
            (board.name, if board.name == "microbit" { "-p gateway" } else { "" });
        for packages in [format!("-p skosh-{name} {gateway}"), format!("-p skosh-{name}-loader")] {
            let targets = format!("--target {} --bins --examples -Zbuild-std=core", board.target);
            cross
                .cargo(&format!("clippy {manifest} {packages} {targets}"))?
                .args(DENY_WARNINGS)
                .run()?;
        }
    }
    // Each build takes the lock for itself.
    drop(cross);
    sizes::run(&BOARDS.iter().map(|board| board.name.into()).collect::<Vec<_>>())?;
    debian::require(&["dnsmasq-base", "iproute2", "iputils-ping"])?;
    against_salt(options.salt_version, "firmware")
}

/// Runs the targets in `tests/tests/` whose names match `pattern`.
fn against_salt(version: &str, pattern: &str) -> Result<()> {
    let programs = salt::programs(version)?;
    debian::require(&["cron", "curl", "dpkg-dev", "procps", "unzip", "zip"])?;
    cargo("test --locked --workspace --no-fail-fast --test")
        .arg(pattern)
        .env("SKOSH_TEST_SALT", programs)
        .run()
}

struct Options {
    named: Vec<&'static Suite>,
    salt_version: &'static str,
}

impl Options {
    fn parse(words: &[String]) -> Result<Self> {
        let mut options = Self { named: Vec::new(), salt_version: salt::DEFAULT_VERSION };
        let mut words = words.iter().flat_map(|word| word.splitn(2, '='));
        while let Some(word) = words.next() {
            if word == "--salt" {
                let wanted = words.next();
                let mut known = salt::OLDER_VERSIONS.into_iter().chain([salt::DEFAULT_VERSION]);
                options.salt_version = known
                    .find(|version| Some(*version) == wanted)
                    .with_context(|| format!("--salt takes {}", salt_versions()))?;
            } else if let Some(suite) = SUITES.iter().find(|suite| suite.name == word) {
                options.named.push(suite);
            } else {
                bail!("there is no suite or option `{word}`\n\n{}", usage());
            }
        }
        Ok(options)
    }

    fn suites(&self) -> Vec<&'static Suite> {
        if self.named.is_empty() {
            return SUITES.iter().filter(|suite| !suite.long).collect();
        }
        self.named.clone()
    }
}

fn salt_versions() -> String {
    format!("{} (the default), {}", salt::DEFAULT_VERSION, salt::OLDER_VERSIONS.join(" or "))
}

fn usage() -> String {
    let line = |suite: &Suite| {
        let note = if suite.long { " (only when named)" } else { "" };
        format!("  {:<19}{}{note}\n", suite.name, suite.about)
    };
    let suites: String = SUITES.iter().map(line).collect();
    let versions = salt_versions();
    format!(
        "Usage: cargo xtask test [SUITE...] [--salt VERSION]\n\n{suites}\nVERSION is {versions}."
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SuiteResult {
    Passed,
    Skipped,
    Failed,
}

impl SuiteResult {
    fn of(result: &Result<()>, may_skip: bool) -> Self {
        match result {
            Ok(()) => Self::Passed,
            Err(error) if may_skip && error.is::<Unavailable>() => Self::Skipped,
            Err(_) => Self::Failed,
        }
    }
}

pub fn run(words: &[String]) -> Result<()> {
    if words.iter().any(|word| word == "--help" || word == "-h") {
        println!("{}", usage());
        return Ok(());
    }
    let options = Options::parse(words)?;
    let may_skip = options.named.is_empty() && std::env::var_os("CI").is_none();
    let mut summary = String::new();
    let mut failed = Vec::new();
    for suite in options.suites() {
        eprintln!("\n== {}: {}", suite.name, suite.about);
        let start = Instant::now();
        let result = (suite.run)(&options);
        let verdict = match SuiteResult::of(&result, may_skip) {
            SuiteResult::Passed => "passed",
            SuiteResult::Skipped => "skipped",
            SuiteResult::Failed => {
                failed.push(suite.name);
                "FAILED"
            }
        };
        let why = result.err().map(|error| format!("  {error:#}")).unwrap_or_default();
        let seconds = start.elapsed().as_secs();
        summary += &format!("\n{:<19}{verdict:<8}{seconds:>5} s{why}", suite.name);
    }
    println!("{summary}");
    ensure!(failed.is_empty(), "these suites failed: {}", failed.join(", "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    fn parse(line: &str) -> Result<Options> {
        Options::parse(&line.split_whitespace().map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn a_long_suite_runs_only_when_named() {
        let runs = |line| parse(line).unwrap().suites().iter().any(|s| s.name == "salt-older");
        assert!(!runs("") && runs("unit salt-older"));
    }

    #[test]
    fn a_wrong_suite_or_version_is_answered_with_the_choices() {
        assert_eq!(parse("salt --salt=3007.17").unwrap().salt_version, "3007.17");
        for (line, hint) in [("--salt 1", "3006.30"), ("--salt", "3006.30"), ("lnit", "lint")] {
            let error = parse(line).err().unwrap().to_string();
            assert!(error.contains(hint), "{error}");
        }
    }

    #[test]
    fn only_a_missing_tool_can_be_skipped() {
        let missing = Err(anyhow!("no network").context(Unavailable("no Salt".into())));
        assert_eq!(SuiteResult::of(&missing, true), SuiteResult::Skipped);
        assert_eq!(SuiteResult::of(&missing, false), SuiteResult::Failed);
        assert_eq!(SuiteResult::of(&Err(anyhow!("a test failed")), true), SuiteResult::Failed);
    }
}
