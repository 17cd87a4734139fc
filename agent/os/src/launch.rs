//! Starting a command: the part that is the same everywhere.

use std::{
    env, io,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use skosh_data::encoding::Encoding;

use crate::{
    Error, os,
    os::{Pipe, Tree},
};

/// A command as the user gave it.
#[derive(Clone, Debug)]
pub enum Line {
    Text(String),
    Words(Vec<String>),
}

impl Line {
    pub fn of(words: &[&str]) -> Self {
        Self::Words(words.iter().map(|&word| word.into()).collect())
    }
}

impl Default for Line {
    fn default() -> Self {
        Self::Words(Vec::new())
    }
}

/// Where a command's two output streams go.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Output {
    #[default]
    Nowhere,
    Together,
    Apart,
}

/// A request to end, by the number that Salt reports for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Terminate = 15,
    Kill = 9,
}

/// What to run, and how.
#[derive(Debug, Default)]
pub struct Launch {
    pub line: Line,
    pub through_shell: bool,
    pub shell: Option<String>,
    /// The line is for PowerShell, as the Base64 of UTF-16.
    pub is_encoded: bool,
    /// The working folder. The default is the user's home.
    pub cwd: Option<String>,
    /// Changes to the environment that the command inherits. `None` removes a variable.
    pub inherited: Vec<(String, Option<String>)>,
    pub env: Vec<(String, String)>,
    pub clean_env: bool,
    pub prepend_path: Option<String>,
    pub reset_locale: bool,
    pub user: Option<String>,
    pub group: Option<String>,
    pub umask: Option<u16>,
    pub has_input: bool,
    pub output: Output,
    /// What the output is in, if that is not the system's own encoding.
    pub encoding: Option<Encoding>,
    /// Whether all its streams are one new terminal, in place of pipes.
    #[cfg(unix)]
    pub has_terminal: bool,
}

/// The agent's handles to a running command.
pub struct Started {
    pub pid: u32,
    pub tree: Tree,
    pub stdin: Option<Pipe>,
    pub stdout: Option<Pipe>,
    pub stderr: Option<Pipe>,
}

impl Launch {
    /// Starts the command. The caller must wait for the child.
    pub fn spawn(&self) -> Result<(Child, Started), Error> {
        #[cfg(windows)]
        let _native = os::View::enter(true);
        let (mut command, home) = os::command(self)?;
        command.current_dir(self.directory(home)?);
        for (name, value) in self.inherited.iter().filter(|_| !self.clean_env) {
            // What describes the user who runs the command stays.
            let is_fixed = name != "PATH" && command.get_envs().any(|(set, _)| set == &name[..]);
            match value {
                _ if is_fixed => continue,
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if self.reset_locale {
            command.envs(os::LOCALE_VARIABLES.split_whitespace().map(|name| (name, "C")));
        }
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        if let Some(first) = &self.prepend_path {
            let given = command.get_envs().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
            let rest = match given {
                Some((_, path)) => path.map(ToOwned::to_owned),
                None => env::var_os("PATH"),
            };
            let mut path = std::ffi::OsString::from(first);
            path.extend([os::PATH_SEPARATOR.into(), rest.unwrap_or_default()]);
            command.env("PATH", path);
        }
        self.spawn_with_pipes(command)
            .map_err(|error| Error::Spawn { program: self.name().into(), error })
    }

    /// The first word, which is all that is logged: the rest may hold a secret.
    pub fn name(&self) -> &str {
        let first = match &self.line {
            Line::Text(text) => text.split_whitespace().next(),
            Line::Words(words) => words.first().map(String::as_str),
        };
        first.unwrap_or_default()
    }

    fn directory(&self, home: Option<PathBuf>) -> Result<PathBuf, Error> {
        let usable = |path: &Path| path.is_absolute() && path.is_dir();
        match &self.cwd {
            Some(cwd) if usable(cwd.as_ref()) => Ok(cwd.into()),
            Some(cwd) => Err(Error::BadDirectory(cwd.clone())),
            None => {
                let home = home.filter(|home| usable(home) && home.read_dir().is_ok());
                Ok(home.unwrap_or_else(|| std::path::MAIN_SEPARATOR_STR.into()))
            }
        }
    }

    /// Consumes the command, because it keeps the child's ends of the pipes open until it is
    /// dropped.
    fn spawn_with_pipes(&self, mut command: Command) -> io::Result<(Child, Started)> {
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let (mut stdin, mut stdout, mut stderr) = (None, None, None);
        if self.has_input {
            let (ours, theirs) = Pipe::to_child()?;
            command.stdin(theirs);
            stdin = Some(ours);
        }
        if self.output != Output::Nowhere {
            let (ours, theirs) = Pipe::from_child()?;
            command.stderr(theirs.try_clone()?).stdout(theirs);
            stdout = Some(ours);
        }
        if self.output == Output::Apart {
            let (ours, theirs) = Pipe::from_child()?;
            command.stderr(theirs);
            stderr = Some(ours);
        }
        #[cfg(unix)]
        if self.has_terminal {
            (stdin, stdout) =
                Pipe::terminal_of(&mut command).map(|[to, from]| (Some(to), Some(from)))?;
        }
        let (child, tree) = Tree::spawn(command, self)?;
        let pid = child.id();
        Ok((child, Started { pid, tree, stdin, stdout, stderr }))
    }
}
