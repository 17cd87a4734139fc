//! dnf, and yum before it.

use skosh_data::{
    value::Value,
    version::{Order, without_epoch},
};

use super::{Inventory, Kind, Manager, Offer, Options, PackageFile, Wanted, command::Command, rpm};
use crate::{job::JobContext, system::Result};

/// The exit code by which `check-update` says that there are updates.
const HAS_UPDATES: i32 = 100;

/// It holds the name of the program.
pub(super) struct Dnf(pub &'static str);

/// Reads a table of packages, and gives each one's `NAME.ARCHITECTURE` and version. A long name puts
/// the rest of its row on the next line, so the table is read as words.
fn parse_table(table: &str) -> Vec<(String, String)> {
    let table = table.split("\nObsoleting ").next().unwrap_or(table);
    let words = Vec::from_iter(table.split_whitespace());
    let is_version =
        |word: &str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('-');
    let (mut rest, mut rows) = (&words[..], Vec::new());
    while let [name, version, after @ ..] = rest {
        if name.contains('.') && is_version(version) {
            rows.push((name.to_string(), version.to_string()));
            rest = after.get(1..).unwrap_or_default();
        } else {
            rest = &rest[1..];
        }
    }
    rows
}

fn versions_of(name: &str, rows: Vec<(String, String)>) -> Vec<String> {
    let is_its =
        |row: &str| row == name || row.rsplit_once('.').is_some_and(|(bare, _)| bare == name);
    rows.into_iter().filter(|(row, _)| is_its(row)).map(|(_, version)| version).collect()
}

/// The name in a line of versionlock, which dnf writes as `name-0:1-1.*` and yum as `0:name-1-1.*`.
fn locked_name(line: &str) -> Option<&str> {
    line.rsplitn(3, '-').nth(2).map(without_epoch)
}

/// `name`, or `name-version` with the architecture after that.
fn spelling(package: &Wanted) -> String {
    let label = package.label();
    let Some((name, version)) = label.split_once('=') else { return label };
    let (name, architecture) = name.strip_suffix(".i686").map_or((name, ""), |it| (it, ".i686"));
    format!("{name}-{}{architecture}", version.trim_start_matches('='))
}

impl Dnf {
    pub(super) fn command<'a>(&self, words: &[&str], options: &'a Options) -> Command<'a> {
        let only = options.release.iter().map(|repository| format!("--enablerepo={repository}"));
        Command::new(&[self.0, "-y"])
            .environment(options)
            .flag("--setopt=install_weak_deps=False", options.takes_recommended == Some(false))
            .flag("--nogpgcheck", options.skips_verification)
            .flag("--disablerepo=*", options.release.is_some())
            .words(only)
            .words(&options.words)
            .words(words)
    }

    fn change<'a>(&self, verb: &str, options: &'a Options) -> Command<'a> {
        self.command(&[verb], options)
            .flag("--allowerasing", self.0 == "dnf" && verb == "install")
            .flag("--downloadonly", options.only_downloads)
    }

    /// The rows of the packages that have an update, among `names` if there are any.
    pub(super) fn updates(
        &self,
        job: &JobContext,
        names: &[&str],
        options: &Options,
    ) -> Result<Vec<(String, String)>> {
        let command = self.command(&["-q", "check-update"], options).words(names);
        Ok(parse_table(&command.succeeding(&[HAS_UPDATES]).output(job)?))
    }
}

impl Manager for Dnf {
    fn name(&self) -> &'static str {
        self.0
    }

    fn kind(&self) -> Kind {
        Kind::Dnf
    }

    /// The holds are read from their files, since `versionlock list` takes seconds.
    fn inventory(&self, job: &JobContext) -> Result<Inventory> {
        let held = [
            rpm::held("/etc/dnf/versionlock.toml", |it| {
                it.strip_prefix("name = \"")?.strip_suffix('"')
            }),
            match self.0 {
                "dnf" => rpm::held("/etc/dnf/plugins/versionlock.list", locked_name),
                _ => rpm::held("/etc/yum/pluginconf.d/versionlock.list", locked_name),
            },
        ];
        Ok(Inventory { held: held.concat(), ..rpm::inventory(job)? })
    }

    fn refresh(&self, job: &JobContext, options: &Options) -> Result<Value> {
        self.command(&["clean", "expire-cache"], options).run(job)?;
        Ok(true.into())
    }

    fn offer(
        &self,
        job: &JobContext,
        name: &str,
        installed: &str,
        options: &Options,
    ) -> Result<Offer> {
        let versions = match installed {
            "" => self.versions(job, name, options)?,
            _ => versions_of(name, self.updates(job, &[name], options)?),
        };
        let newest = versions.into_iter().max_by(|a, b| Order::Rpm.compare(a, b));
        Ok(newest.map_or(Offer::Nothing, Offer::Version))
    }

    fn install(&self, job: &JobContext, wanted: &[Wanted], options: &Options) -> Result<()> {
        // `reinstall` fails for a version that is not installed, and `install` passes over one that is.
        let verbs =
            [("install", true), ("upgrade", options.upgrades), ("reinstall", options.reinstalls)];
        let mut needed = verbs.iter().filter(|(_, is_needed)| *is_needed);
        needed.try_for_each(|(verb, _)| {
            self.change(verb, options).words(wanted.iter().map(spelling)).run(job)
        })
    }

    fn install_files(
        &self,
        job: &JobContext,
        files: &[PackageFile],
        options: &Options,
    ) -> Result<()> {
        let run = |verb| self.change(verb, options).files(job, files)?.run(job);
        run("install")?;
        if options.reinstalls { run("reinstall") } else { Ok(()) }
    }

    fn remove(&self, job: &JobContext, packages: &[Wanted], _: bool) -> Result<()> {
        Command::new(&[self.0, "-y", "remove"]).words(packages.iter().map(spelling)).run(job)
    }

    fn file_query(&self) -> Option<&'static [&'static str]> {
        Some(rpm::FILE_QUERY)
    }

    /// It exits with 1 for a name that it does not know, and also for a repository that it cannot read.
    fn versions(&self, job: &JobContext, name: &str, options: &Options) -> Result<Vec<String>> {
        match self.command(&["-q", "list", "--showduplicates", name], options).output(job) {
            Err(error) if error.to_string().contains("No matching") => Ok(Vec::new()),
            table => Ok(versions_of(name, parse_table(&table?))),
        }
    }

    fn set_held(&self, job: &JobContext, name: &str, holds: bool) -> Result<()> {
        let words = match (holds, self.0) {
            (true, _) => ["add".into(), name.to_owned()],
            (false, "dnf") => ["delete".into(), name.to_owned()],
            (false, _) => ["delete".into(), format!("*:{name}-[0-9]*")],
        };
        let done = Command::new(&[self.0, "-y", "versionlock"]).words(words).run(job);
        done.map_err(|error| format!("A hold needs the plugin versionlock. {error}").into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_read_across_wrapped_rows_and_without_what_is_obsoleted() {
        let table = "Available Packages\ntill.noarch 1:2.0-1 shop.x\na-long.name.i686\n   3-1  9-extras\n\
                     Obsoleting Packages\nnew.noarch 1-1 shop\n";
        let rows = parse_table(table);
        assert_eq!(rows.len(), 2);
        assert_eq!(versions_of("till", rows.clone()), ["1:2.0-1"]);
        assert_eq!(versions_of("a-long.name.i686", rows), ["3-1"]);
    }

    #[test]
    fn a_lock_is_read_as_dnf_and_yum_write_it() {
        for line in ["a-till-0:2.0-1.el9.*", "0:a-till-2.0-1.el7.*"] {
            assert_eq!(locked_name(line), Some("a-till"));
        }
    }
}
