//! Runs `iptables` or `ip6tables` on one table.

use std::path::PathBuf;

use skosh_data::value::Value;

use super::listing;
use crate::{
    job::{
        Failure, JobContext,
        arguments::{integer, invalid, text},
        context::ToolOutput,
        plain_word,
    },
    system::files::{self, Attributes},
};

/// Where each family of systems keeps the rules for IPv4 and for IPv6.
const SAVED: [(&str, [&str; 2]); 6] = [
    ("Debian", ["/etc/iptables/rules.v4", "/etc/iptables/rules.v6"]),
    ("RedHat", ["/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"]),
    ("Alpine", ["/etc/iptables/rules-save", "/etc/iptables/rules6-save"]),
    ("Arch", ["/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"]),
    ("Void", ["/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"]),
    ("Gentoo", ["/var/lib/iptables/rules-save", "/var/lib/ip6tables/rules-save"]),
];

pub(super) struct Tool<'a> {
    job: &'a JobContext,
    pub family: &'static str,
    pub table: String,
    program: String,
    /// Whether it knows `--wait`, without which it fails while another program holds the rules.
    waits: bool,
}

/// The name of a table, a chain or a policy.
pub(super) fn word(what: &str, value: &Value) -> Result<String, Failure> {
    let word = if *value == Value::Nil { String::new() } else { text(value) };
    if word.is_empty() || word.contains(' ') {
        return Err(invalid(what, "must be given, as one word"));
    }
    Ok(plain_word(what, &word)?.into())
}

impl<'a> Tool<'a> {
    pub(super) fn new(job: &'a JobContext, table: &Value, family: &Value) -> Result<Self, Failure> {
        let (family, name) = match (family, family.as_str()) {
            (Value::Nil, _) | (_, Some("ipv4")) => ("ipv4", "iptables"),
            (_, Some("ipv6")) => ("ipv6", "ip6tables"),
            _ => return Err(invalid("family", "must be ipv4 or ipv6")),
        };
        let table = if *table == Value::Nil { "filter".into() } else { word("table", table)? };
        let program = job.which(name)?.ok_or_else(|| format!("{name} is not installed"))?;
        let waits = job.try_tool(&[&program, "--help"])?.stdout.contains("--wait");
        Ok(Self { job, family, table, program, waits })
    }

    pub(super) fn version(&self) -> Result<Option<String>, Failure> {
        let printed = self.job.tool(&[&self.program, "--version"])?;
        Ok(printed.split_whitespace().nth(1).map(Into::into))
    }

    /// The whole command, as Salt shows it.
    pub(super) fn line(&self, verb: &str, chain: &str, position: &str, rule: &str) -> String {
        let wait = if self.waits { "--wait" } else { "" };
        format!("{} {wait} -t {} {verb} {chain} {position} {rule}", self.program, self.table)
    }

    /// Runs a command such as `-A INPUT`, with the words of a rule after it.
    pub(super) fn run(&self, command: &[&str], rule: &str) -> Result<ToolOutput, Failure> {
        let rule = skosh_os::words::split(rule).map_err(|error| error.to_string())?;
        let mut words = vec![&self.program[..], "-t", &self.table];
        words.extend(self.waits.then_some("--wait"));
        words.extend(command.iter().filter(|word| !word.is_empty()));
        words.extend(rule.iter().map(String::as_str));
        self.job.try_tool(&words)
    }

    pub(super) fn has_rule(&self, chain: &str, rule: &str) -> Result<bool, Failure> {
        let checked = self.run(&["-C", chain], rule)?;
        // The code is 1 for a missing rule or chain, and 2 for a target that is not there yet.
        // Higher ones mean that the rules could not be read.
        match checked.code {
            0..=2 => Ok(checked.code == 0),
            _ => checked.success("iptables").map(|_| false),
        }
    }

    fn dump(&self, options: &[&str]) -> Result<String, Failure> {
        let program = format!("{}-save", self.program);
        Ok(self.job.tool(&[&[&program[..]], options].concat())?.trim_end().into())
    }

    pub(super) fn all_tables(&self) -> Result<String, Failure> {
        self.dump(&[])
    }

    pub(super) fn policy(&self, chain: &str) -> Result<Option<String>, Failure> {
        // `iptables-save` leaves out a table that nothing has used yet, and `-S` does not.
        let listed = self.run(&["-S"], "")?.success("iptables")?;
        let policy = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            ["-P", name, policy] if name == chain => Some(policy.into()),
            ["-N", name] if name == chain => Some("-".into()),
            _ => None,
        };
        Ok(listed.lines().find_map(policy))
    }

    /// The number that a rule gets at `position`, where -1 is the end of the chain.
    pub(super) fn position(&self, chain: &str, position: &Value) -> Result<String, Failure> {
        let mut number = rule_number(position)?;
        if number < 0 {
            let count = listing::rules(&self.dump(&["-t", &self.table])?, chain).len();
            number = (count as i64 + number + 1).max(1);
        }
        Ok(number.to_string())
    }

    /// The given file, or else the one that the system loads.
    pub(super) fn file(&self, given: &Value) -> Result<PathBuf, Failure> {
        if let Some(path) = given.as_str().filter(|path| !path.is_empty()) {
            return Ok(files::absolute(path)?);
        }
        let system = self.job.call("grains.get", vec!["os_family".into()], Default::default())?;
        let system = text(&system.value);
        let (_, paths) = SAVED.iter().find(|(name, _)| *name == system).ok_or_else(|| {
            let why = format!("Saving rules is not supported on {system} unless a file is named");
            Failure::from(why).unsupported()
        })?;
        Ok(paths[usize::from(self.family == "ipv6")].into())
    }

    pub(super) fn save(&self, path: &std::path::Path) -> Result<String, Failure> {
        let rules = self.all_tables()? + "\n";
        files::make_folders(files::parent(path), &Attributes::default())?;
        files::write(path, rules.as_bytes())?;
        Ok(format!("Wrote 1 lines to \"{}\"", path.display()))
    }
}

pub(super) fn rule_number(position: &Value) -> Result<i64, Failure> {
    let number = integer(position).filter(|number| *number != 0);
    number.ok_or_else(|| invalid("position", "must be a rule's number, which counts from 1"))
}
