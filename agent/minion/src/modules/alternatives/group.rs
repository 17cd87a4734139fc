//! One group of alternatives, through `update-alternatives`, which Red Hat has too.

use std::path::Path;

use crate::{
    job::{JobContext, plain_word},
    system::{Result, files},
};

const TOOL: &str = "update-alternatives";

pub(super) struct Group<'a> {
    job: &'a JobContext,
    name: &'a str,
}

/// The tool takes only absolute paths, and would write a line end in one into its records.
pub(super) fn valid_path(path: String) -> Result<String> {
    match plain_word("path", &path)?.starts_with('/') {
        true => Ok(path),
        false => Err(format!("The path '{path}' is not absolute").into()),
    }
}

impl<'a> Group<'a> {
    pub(super) fn new(job: &'a JobContext, name: &'a str) -> Result<Self> {
        match plain_word("name of alternatives", name)?.contains(['/', ' ']) {
            true => Err(format!("'{name}' is not a valid name of alternatives").into()),
            false => Ok(Self { job, name }),
        }
    }

    /// Runs the tool with an option, the group's name, and any path.
    pub(super) fn run(&self, option: &str, path: Option<&str>) -> Result<String> {
        let words = Vec::from_iter([TOOL, option, self.name].into_iter().chain(path));
        Ok(self.job.tool(&words)?.trim_end().into())
    }

    pub(super) fn install(&self, link: &str, path: &str, priority: &str) -> Result<String> {
        priority
            .parse::<i32>()
            .map_err(|_| format!("The priority '{priority}' is not a whole number"))?;
        Ok(self.job.tool(&[TOOL, "--install", link, self.name, path, priority])?.trim_end().into())
    }

    /// What the tool says of the group, which is nothing if there is no such group.
    pub(super) fn display(&self) -> Result<String> {
        Ok(self.job.try_tool(&[TOOL, "--display", self.name])?.stdout)
    }

    pub(super) fn has(&self, path: &str) -> Result<bool> {
        let is_it =
            |line: &str| line.strip_prefix(path).is_some_and(|rest| rest.starts_with(" - "));
        Ok(self.display()?.lines().any(is_it))
    }

    pub(super) fn current(&self) -> Option<String> {
        Some(files::shown(&Path::new("/etc/alternatives").join(self.name).read_link().ok()?))
    }

    /// The link by which the program is called, which is the second line of the tool's record.
    pub(super) fn link(&self) -> Option<String> {
        let read = |folder| {
            std::fs::read_to_string(format!("/var/lib/{folder}alternatives/{}", self.name))
        };
        let record = ["dpkg/", "", "rpm/"].into_iter().find_map(|folder| read(folder).ok())?;
        record.lines().nth(1).map(Into::into)
    }
}
