//! A real Salt, in a Python environment of its own.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};

use super::{Unavailable, cache, debian, install};
use crate::shell::{Execute, command};

pub const DEFAULT_VERSION: &str = "3008.6";
pub const OLDER_VERSIONS: [&str; 2] = ["3007.17", "3006.30"];

/// The interpreters to try, best first. Every version of Salt above runs on 3.11.
const PYTHONS: [&str; 2] = ["python3.11", "python3"];

const LIST_REQUIREMENTS: &str =
    "import importlib.metadata as m; print(*m.requires('salt'), sep='\\n')";

/// The folder that holds `salt-master` and the other programs of `version`.
pub fn programs(version: &str) -> Result<PathBuf> {
    let dir = cache()?.join(format!("salt-{version}"));
    let own_python = dir.join("bin/python");
    let pip_install = || {
        let mut pip = command(&own_python);
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
        pip
    };
    install(&dir, || {
        command(python()?).args(["-m", "venv"]).arg(&dir).run()?;
        // The install takes two steps, because Salt asks for a newer certifi than some mirrors
        // hold, and its older versions do not ask for pyzmq at all.
        pip_install().args(["--no-deps", &format!("salt=={version}")]).run()?;
        let declared = command(&own_python).args(["-c", LIST_REQUIREMENTS]).read()?;
        let wanted: Vec<_> = declared.lines().filter(|line| !line.starts_with("certifi")).collect();
        let list = dir.join("requirements.txt");
        fs::write(&list, wanted.join("\n"))?;
        pip_install().args(["--no-warn-conflicts", "certifi", "pyzmq", "-r"]).arg(list).run()?;
        command(dir.join("bin/salt-master")).arg("--version").run()
    })
    .context(Unavailable(format!("cannot install Salt {version}")))?;
    Ok(dir.join("bin"))
}

pub(super) fn python() -> Result<&'static str> {
    let can_make_environments =
        |python: &&str| command(python).args(["-c", "import ensurepip, venv"]).read().is_ok();
    if let Some(python) = PYTHONS.into_iter().find(can_make_environments) {
        return Ok(python);
    }
    // One of Salt's requirements is compiled from C.
    debian::require(&["python3-venv", "python3-dev", "gcc"])?;
    Ok("python3")
}
