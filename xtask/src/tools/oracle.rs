//! What the suites in `tests/oracle` need beside a real Salt: its tests, pytest, and a linter.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use skosh_api::release::sha256;

use super::{Unavailable, cache, install, salt};
use crate::shell::{Execute, command, root};

const RUFF: &str = "0.17.8";
const REQUIREMENTS: &str = "tests/oracle/requirements.txt";
const PIP: [&str; 4] = ["-m", "pip", "--quiet", "--disable-pip-version-check"];

/// Salt's Python, able to import `oracle` and pytest, and told where Salt's tests are.
pub fn python() -> Result<Command> {
    let python = salt::programs(salt::DEFAULT_VERSION)?.join("python");
    let requirements = sha256(&mut fs::File::open(root().join(REQUIREMENTS))?)?;
    let release = format!("salt-{}", salt::DEFAULT_VERSION);
    // Other requirements get another folder, so that a cache never holds old ones.
    let dir = cache()?.join(format!("{release}-tests-{requirements:.8}"));
    install(&dir, || {
        let pip = |words: &[&str]| {
            let mut pip = command(&python);
            pip.args(PIP).args(words).arg("--no-deps");
            pip
        };
        pip(&["install", "-r", REQUIREMENTS]).arg("--target").arg(dir.join("site")).run()?;
        let wanted = format!("salt=={}", salt::DEFAULT_VERSION);
        pip(&["download", "--no-binary=salt", &wanted]).arg("--dest").arg(&dir).run()?;
        let (archive, source) = (dir.join(format!("{release}.tar.gz")), dir.join("source"));
        fs::create_dir(&source)?;
        let mut unpack = command("tar");
        unpack.arg("-xzf").arg(&archive).arg("-C").arg(&source);
        unpack.args(["--strip-components=1", &format!("{release}/tests")]).run()?;
        Ok(fs::remove_file(archive)?)
    })
    .context(Unavailable("cannot fetch Salt's tests".into()))?;
    let mut python = command(python);
    python.env("PYTHONPATH", std::env::join_paths([root().join("tests"), dir.join("site")])?);
    python.env("PYTHONDONTWRITEBYTECODE", "1").env("SKOSH_TEST_ORACLE", dir);
    Ok(python)
}

/// A folder with the modules that Skosh has and Salt has dropped, from the last Salt that had them.
pub fn dropped_modules() -> Result<PathBuf> {
    const FILES: [&str; 2] = ["modules/alternatives.py", "states/alternatives.py"];
    let (python, version) =
        (salt::programs(salt::DEFAULT_VERSION)?.join("python"), salt::OLDER_VERSIONS[0]);
    let dir = cache()?.join(format!("salt-{version}-dropped"));
    install(&dir, || {
        let wanted = ["download", "--no-deps", "--no-binary=salt", &format!("salt=={version}")];
        command(&python).args(PIP).args(wanted).arg("--dest").arg(&dir).run()?;
        let archive = dir.join(format!("salt-{version}.tar.gz"));
        let mut unpack = command("tar");
        unpack.arg("-xzf").arg(&archive).arg("-C").arg(&dir).arg("--strip-components=2");
        unpack.args(FILES.map(|file| format!("salt-{version}/salt/{file}"))).run()?;
        Ok(fs::remove_file(archive)?)
    })
    .context(Unavailable(format!("cannot fetch Salt {version}")))?;
    Ok(dir)
}

pub fn ruff() -> Result<PathBuf> {
    let dir = cache()?.join(format!("ruff-{RUFF}"));
    install(&dir, || {
        command(salt::python()?).args(["-m", "venv"]).arg(&dir).run()?;
        command(dir.join("bin/python")).args(PIP).args(["install", &format!("ruff=={RUFF}")]).run()
    })
    .context(Unavailable("cannot install Ruff".into()))?;
    Ok(dir.join("bin/ruff"))
}
