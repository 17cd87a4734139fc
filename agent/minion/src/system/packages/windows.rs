//! Windows' list of installed programs, and installers. There are no repositories.

use skosh_data::value::Value;
use skosh_os::{Line, registry::KeyPath};

use super::{Inventory, Manager, Offer, Options, PackageFile, Wanted};
use crate::{
    job::{JobContext, arguments::text},
    system::{Error, Result, process::quoted},
};

const UNINSTALL: &str = r"SOFTWARE\Microsoft\Windows\CurrentVersion\Uninstall";
/// An installer's codes for success. The last two add that a reboot is due, or has begun.
const SUCCESS: [i32; 3] = [0, 3010, 1641];
const NO_REPOSITORY: &str =
    "A package repository is not supported by Skosh on Windows: use 'sources'";

pub(super) struct Installers;

struct Program {
    name: String,
    version: String,
    /// The command that removes it and asks nothing, if it has one.
    uninstall: Option<String>,
}

fn programs() -> Vec<Program> {
    let mut programs = Vec::new();
    for view_32bit in [false, true] {
        let place = |path| KeyPath { hive: "HKLM".into(), path, view_32bit };
        for id in place(UNINSTALL.into()).subkeys().unwrap_or_default() {
            let Ok(key) = place(format!(r"{UNINSTALL}\{id}")).read() else { continue };
            let get = |name| {
                key.get(name).ok().map(|data| text(&data.into_value())).filter(|it| !it.is_empty())
            };
            let is_part = get("SystemComponent").is_some_and(|it| it == "1")
                || get("ParentKeyName").is_some();
            let Some(name) = get("DisplayName").filter(|_| !is_part) else { continue };
            let by_msi = get("WindowsInstaller").filter(|it| it == "1");
            let by_msi = by_msi.map(|_| format!("msiexec.exe /x {id} /qn /norestart"));
            let version = get("DisplayVersion").unwrap_or_else(|| "Not Found".into());
            programs.push(Program {
                name,
                version,
                uninstall: by_msi.or(get("QuietUninstallString")),
            });
        }
    }
    programs
}

/// Installers read their command line in their own ways, so it goes as text, with no shell.
fn run(job: &JobContext, line: String) -> Result<()> {
    let printed = job.launch(Line::Text(line), &[], &[])?;
    if SUCCESS.contains(&printed.code) {
        Ok(())
    } else {
        Ok(printed.success("The installer").map(drop)?)
    }
}

impl Manager for Installers {
    fn name(&self) -> &'static str {
        "Windows' installers"
    }

    fn inventory(&self, _: &JobContext) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        for program in programs() {
            inventory.installed.add(&program.name, &program.version);
        }
        Ok(inventory)
    }

    fn refresh(&self, _: &JobContext, _: &Options) -> Result<Value> {
        Ok(true.into())
    }

    fn offer(&self, _: &JobContext, _: &str, _: &str, _: &Options) -> Result<Offer> {
        Err(Error::unsupported(NO_REPOSITORY.into()))
    }

    fn install(&self, _: &JobContext, _: &[Wanted], _: &Options) -> Result<()> {
        Err(Error::unsupported(NO_REPOSITORY.into()))
    }

    fn install_files(
        &self,
        job: &JobContext,
        files: &[PackageFile],
        options: &Options,
    ) -> Result<()> {
        files.iter().try_for_each(|file| {
            let path = file.path(job)?;
            let (file, flags) = (quoted(&path), options.flags.as_deref());
            if path.to_ascii_lowercase().ends_with(".msi") {
                return run(
                    job,
                    format!("msiexec.exe /i {file} /qn /norestart {}", flags.unwrap_or_default()),
                );
            }
            // Without flags the installer would open a window that nobody can see, and wait for
            // ever.
            let flags =
                flags.ok_or("Set install_flags to what makes this installer silent, such as /S")?;
            run(job, format!("{file} {flags}"))
        })
    }

    fn remove(&self, job: &JobContext, names: &[String], _: bool) -> Result<()> {
        for Program { name, uninstall, .. } in
            programs().into_iter().filter(|it| names.contains(&it.name))
        {
            // A 32-bit program is listed in both views of a 32-bit Windows.
            if programs().iter().any(|it| it.name == name && it.uninstall == uninstall) {
                run(job, uninstall.ok_or_else(|| format!("{name} has no silent uninstaller"))?)?;
            }
        }
        Ok(())
    }
}
