//! A package that is asked for, and the versions that will do.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use skosh_data::glob;

use super::Manager;
use crate::{
    job::{JobContext, plain_word},
    system::{Error, Result},
};

#[derive(Clone)]
pub(crate) struct Wanted {
    pub name: String,
    pub requirement: Option<Requirement>,
    /// The path or URL of its file.
    pub source: Option<String>,
}

/// Salt's `version`, such as `1.2-3`, `1.*` or `>=1.2,<2`.
#[derive(Clone)]
pub(crate) struct Requirement {
    text: String,
    conditions: Vec<Condition>,
}

#[derive(Clone)]
struct Condition {
    /// How a version may compare with this one.
    accepted: &'static [Ordering],
    version: String,
}

/// A longer sign comes before one that it starts with.
const SIGNS: [(&str, &[Ordering]); 6] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("!=", &[Less, Greater]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("=", &[Equal]),
];

/// How loosely a requirement is read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tolerance {
    /// With `None` an epoch counts only in a range, or where the requirement has one.
    pub ignores_epoch: Option<bool>,
    /// A version above an exact one will do too.
    pub allows_updates: bool,
}

impl Wanted {
    pub(crate) fn new(name: &str, version: Option<&str>) -> Result<Self> {
        // To apt a dash at the end means "remove".
        if plain_word("package name", name)?.ends_with('-') {
            return Err(format!("'{name}' is not a valid package name").into());
        }
        let version = version.map(str::trim).filter(|version| !version.is_empty());
        let requirement = version.map(Requirement::parse).transpose()?;
        Ok(Self { name: name.into(), requirement, source: None })
    }

    /// `name`, `name=version` or `name>=version`.
    pub(crate) fn label(&self) -> String {
        match &self.requirement {
            None => self.name.clone(),
            Some(Requirement { text, .. }) if text.starts_with(['<', '>', '=']) => {
                format!("{}{text}", self.name)
            }
            Some(Requirement { text, .. }) => format!("{}={text}", self.name),
        }
    }

    /// Whether one of these versions, which have commas between them, will do.
    pub(crate) fn accepts(
        &self,
        job: &JobContext,
        manager: &dyn Manager,
        versions: &str,
        tolerance: Tolerance,
    ) -> Result<bool> {
        let Some(requirement) = &self.requirement else { return Ok(!versions.is_empty()) };
        for version in versions.split_terminator(',') {
            if requirement.accepts(job, manager, version, tolerance)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The same package, with a range replaced by the newest version in it that can be had.
    pub(super) fn pinned(&self, job: &JobContext, manager: &dyn Manager) -> Result<Self> {
        if self.requirement.as_ref().is_none_or(|requirement| requirement.exact().is_some()) {
            return Ok(self.clone());
        }
        let available = manager.versions(job, &self.name)?;
        for version in &available {
            if self.accepts(job, manager, version, Tolerance::default())? {
                return Self::new(&self.name, Some(version));
            }
        }
        let (label, available) = (self.label(), available.join(", "));
        Err(format!("No version matching '{label}' could be found (available: {available})").into())
    }
}

impl Requirement {
    fn parse(text: &str) -> Result<Self> {
        let conditions = text.split(',').map(Condition::parse).collect::<Option<_>>();
        let conditions = conditions.ok_or_else(|| {
            Error::unsupported(format!(
                "The version '{text}' is not supported by Skosh: compare with <, <=, =, !=, >= or >"
            ))
        })?;
        Ok(Self { text: text.into(), conditions })
    }

    /// The version, unless this is a range. It may hold a wildcard.
    pub(crate) fn exact(&self) -> Option<&str> {
        match &self.conditions[..] {
            [Condition { accepted: [Equal], version }] => Some(version),
            _ => None,
        }
    }

    fn accepts(
        &self,
        job: &JobContext,
        manager: &dyn Manager,
        version: &str,
        tolerance: Tolerance,
    ) -> Result<bool> {
        let is_floor = tolerance.allows_updates && self.exact().is_some();
        for condition in &self.conditions {
            let accepted = if is_floor { &[Greater, Equal] } else { condition.accepted };
            let is_bound = accepted.contains(&Less) != accepted.contains(&Greater);
            let ignores_epoch =
                tolerance.ignores_epoch.unwrap_or(!is_bound && !condition.version.contains(':'));
            let [left, right] = [version, &condition.version].map(|version| {
                version.split_once(':').filter(|_| ignores_epoch).map_or(version, |(_, bare)| bare)
            });
            let holds = match accepted {
                [Equal] if glob::matches(&condition.version, version) => true,
                [Equal] => manager.is_version(job, left, right)?,
                _ => accepted.contains(&manager.compare(job, left, right)?),
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Condition {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let signed =
            SIGNS.iter().find_map(|(sign, accepted)| Some((*accepted, text.strip_prefix(sign)?)));
        let (accepted, version) = signed.unwrap_or((&[Equal], text));
        let is_valid = !version.is_empty() && !version.contains(['<', '>', '=']);
        is_valid.then(|| Self { accepted, version: version.trim().into() })
    }
}
