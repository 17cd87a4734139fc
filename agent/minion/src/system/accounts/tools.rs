//! The commands of shadow-utils for each change, and those of libuser for a local one.

use skosh_os::Line;

use super::{AGEING, Accounts, GroupChange, NewUser, UserChange};
use crate::system::{Error, Result, files::has_program};

pub(super) struct Command {
    words: Vec<String>,
    input: String,
}

impl Command {
    /// Empty words are left out, so that an option can be given by a condition.
    fn new(words: &[&str]) -> Self {
        let words = words.iter().filter(|word| !word.is_empty()).map(|&word| word.into());
        Self { words: words.collect(), input: String::new() }
    }

    /// Adds a word, even an empty one.
    fn with(mut self, word: &str) -> Self {
        self.words.push(word.into());
        self
    }

    /// Returns false if the machine lacks the tool.
    pub(super) fn run(mut self, accounts: &Accounts<'_>) -> Result<bool> {
        let tool = self.words[0].clone();
        // BusyBox has tools of these names, with other options and other ideas of a lock.
        let is_busybox = ["passwd", "chpasswd"].contains(&tool.as_str()) && !has_program("usermod");
        let is_missing = is_busybox || !has_program(&tool);
        match &accounts.root {
            Some(_) if is_missing || accounts.is_local => {
                return Err(Error::unsupported(
                    "The argument 'root' is not supported by Skosh with 'local', or without \
                     shadow-utils"
                        .into(),
                ));
            }
            Some(root) => {
                self.words.insert(1, "--root".into());
                self.words.insert(2, root.clone());
            }
            None if is_missing => return Ok(false),
            None => {}
        }
        let printed = accounts.job.launch(Line::Words(self.words), &[], self.input.as_bytes())?;
        // With this code `userdel` has removed the user, but found no mail to remove.
        if !(tool == "userdel" && printed.code == 12 && printed.stderr.contains("/mail")) {
            printed.success(&tool)?;
        }
        Ok(true)
    }
}

fn when(holds: bool, option: &str) -> &str {
    if holds { option } else { "" }
}

fn adding(user: &NewUser, is_local: bool) -> Command {
    let mut command = Command::new(&[
        if is_local { "luseradd" } else { "useradd" },
        if user.makes_home { when(!is_local, "-m") } else { "-M" },
        when(user.has_own_group == Some(true) && user.gid.is_none() && !is_local, "-U"),
        when(user.has_own_group == Some(false), if is_local { "-n" } else { "-N" }),
        when(user.uid.is_some() && user.may_share_uid, "-o"),
        when(user.is_system, "-r"),
        when(user.skips_lastlog && !is_local, "-l"),
    ]);
    let NewUser { gid, home, shell, comment, .. } = user;
    let uid = user.uid.map(|uid| uid.to_string());
    for (option, value) in [("-u", &uid), ("-g", gid), ("-d", home), ("-s", shell), ("-c", comment)]
    {
        if let Some(value) = value {
            command = command.with(option).with(value);
        }
    }
    command
}

pub(super) fn for_user(name: &str, change: &UserChange, is_local: bool) -> Command {
    let modify = |option, value: &str| Command::new(&["usermod", option]).with(value);
    let command = match change {
        UserChange::Add(user) => adding(user, is_local),
        UserChange::Remove { with_home, is_forced } => Command::new(&[
            if is_local { "luserdel" } else { "userdel" },
            when(*with_home, "-r"),
            when(*is_forced && !is_local, "-f"),
        ]),
        UserChange::Name(new) => modify("-l", new),
        UserChange::Uid { uid, may_share } => {
            modify(if *may_share { "-ou" } else { "-u" }, &uid.to_string())
        }
        UserChange::Gid(group) => modify("-g", group),
        UserChange::Home { path, moves } => modify(if *moves { "-md" } else { "-d" }, path),
        UserChange::Shell(shell) => modify("-s", shell),
        UserChange::Comment(comment) => modify("-c", comment),
        UserChange::Groups { names, appends } => {
            modify(if *appends { "-aG" } else { "-G" }, &names.join(","))
        }
        UserChange::Hash(hash) if hash.is_empty() => Command::new(&["passwd", "-d"]),
        // The hash goes on standard input, since any user can read a command's arguments.
        UserChange::Hash(hash) => {
            return Command {
                input: format!("{name}:{hash}\n"),
                ..Command::new(&["chpasswd", "-e"])
            };
        }
        UserChange::Lock(locks) => Command::new(&["passwd", if *locks { "-l" } else { "-u" }]),
        UserChange::Days(index, days) => {
            Command::new(&["chage", AGEING[*index].1, &days.to_string()])
        }
    };
    command.with(name)
}

pub(super) fn for_group(name: &str, change: &GroupChange, is_local: bool) -> Command {
    let command = match change {
        GroupChange::Add { gid, may_share, is_system } => Command::new(&[
            if is_local { "lgroupadd" } else { "groupadd" },
            when(*is_system, "-r"),
            when(gid.is_some(), if *may_share && !is_local { "-og" } else { "-g" }),
            &gid.map(|gid| gid.to_string()).unwrap_or_default(),
        ]),
        GroupChange::Remove => Command::new(&[if is_local { "lgroupdel" } else { "groupdel" }]),
        GroupChange::Gid { gid, may_share } => {
            Command::new(&["groupmod", if *may_share { "-og" } else { "-g" }, &gid.to_string()])
        }
        GroupChange::Members(users) => {
            Command::new(&["gpasswd", "--members"]).with(&users.join(","))
        }
        GroupChange::Join(user) => Command::new(&["gpasswd", "--add", user]),
        GroupChange::Leave(user) => Command::new(&["gpasswd", "--delete", user]),
    };
    command.with(name)
}
