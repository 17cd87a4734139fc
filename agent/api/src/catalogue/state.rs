//! The entry of a state, and the arguments that all states share.

use skosh_data::{output::is_truthy, value::Value};

use self::Arguments::*;
use super::Systems;

/// What is known about one state function, apart from its body.
#[derive(Clone, Copy, Debug)]
pub struct State {
    /// The full name, such as `file.managed`.
    pub name: &'static str,
    /// The sentence that the manual shows.
    pub summary: &'static str,
    /// It also takes [`COMMON_ARGUMENTS`], `name`, `names`, `order` and the requisites.
    pub arguments: &'static [Arguments],
    /// The master renders its sources as templates, and so it also takes [`TEMPLATE_ARGUMENTS`].
    pub templated: bool,
    pub systems: Systems,
}

/// Some of a state's arguments, grouped by what Skosh does with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arguments {
    /// The minion does with these what Salt does.
    Honoured(&'static [&'static str]),
    /// The master does with these what Salt does, while it compiles the state.
    HonouredByMaster(&'static [&'static str]),
    /// These are accepted and change nothing, for the reason given.
    NoEffect(&'static [&'static str], &'static str),
    /// These are not implemented. The state fails if one has a true value.
    Refused(&'static [&'static str]),
    /// These are on by default in Salt and cannot be turned off. The state fails if one is false.
    RefusedIfOff(&'static [&'static str]),
    /// The state takes any argument that is not listed, without a warning.
    AnyOther,
}

/// The arguments of a [templated](State::templated) state that the master uses and then removes.
pub const TEMPLATE_ARGUMENTS: [&str; 6] =
    ["template", "context", "defaults", "contents_pillar", "contents_grains", "contents_delimiter"];

/// The arguments that every state takes. A state may accept one that is refused here.
pub const COMMON_ARGUMENTS: &[Arguments] = &[
    Honoured(&[
        "onlyif",
        "unless",
        "creates",
        "check_cmd",
        "retry",
        "failhard",
        "saltenv",
        "cwd",
        "env",
        "shell",
        "prepend_path",
        "timeout",
        "success_retcodes",
        "cmd_opts_exclude",
        "reload_grains",
        "reload_pillar",
        "parallel",
        "fire_event",
        "no_log",
        "onfail_stop",
    ]),
    NoEffect(&["reload_modules", "force_reload_modules"], "there are no Python modules to load"),
    NoEffect(&["aggregate"], "each state runs on its own, with the same end result"),
    Refused(&["runas", "runas_password", "umask", "provider"]),
];

/// The access lists of Windows, which several states take in Salt.
pub(super) const WINDOWS_PERMISSIONS: Arguments =
    Refused(&["win_owner", "win_perms", "win_deny_perms", "win_perms_reset"]);
pub(super) const WINDOWS_INHERITANCE: Arguments = RefusedIfOff(&["win_inheritance"]);

impl Arguments {
    pub fn names(&self) -> &'static [&'static str] {
        match *self {
            Honoured(names)
            | HonouredByMaster(names)
            | NoEffect(names, _)
            | Refused(names)
            | RefusedIfOff(names) => names,
            AnyOther => &[],
        }
    }

    pub fn is_refused(&self) -> bool {
        matches!(self, Refused(_) | RefusedIfOff(_))
    }

    /// Whether the state must fail when its argument `name`, of this group, has this value. A value
    /// that asks for nothing passes. So does a `win_` argument on other systems, as in Salt.
    pub fn refuses(&self, name: &str, value: &Value) -> bool {
        self.refuses_on(cfg!(windows), name, value)
    }

    /// As [`refuses`](Self::refuses), on a system that need not be this one.
    pub fn refuses_on(&self, is_windows: bool, name: &str, value: &Value) -> bool {
        let asks = match self {
            Refused(_) => is_truthy(value),
            RefusedIfOff(_) => *value != Value::Nil && !is_truthy(value),
            _ => false,
        };
        asks && (is_windows || !name.starts_with("win_"))
    }
}

impl State {
    /// The fields that an entry leaves out.
    pub const DEFAULT: Self =
        Self { name: "", summary: "", arguments: &[], templated: false, systems: Systems::All };

    /// The text that `sys.state_doc` returns: the summary, and the arguments that are not refused.
    pub fn help(&self) -> String {
        let accepted = self.arguments.iter().filter(|group| !group.is_refused());
        let mut names = vec!["name"];
        accepted.for_each(|group| names.extend(group.names()));
        format!("\n    {}\n\n    {}({})\n    ", self.summary, self.name, names.join(", "))
    }

    /// The group that an argument belongs to. `None` means that Salt does not know the argument
    /// either, so that it is probably misspelt.
    pub fn argument(&self, name: &str) -> Option<Arguments> {
        let groups = || self.arguments.iter().chain(COMMON_ARGUMENTS).copied();
        let listing = groups().filter(|group| group.names().contains(&name));
        listing.min_by_key(Arguments::is_refused).or_else(|| groups().find(|it| *it == AnyOther))
    }
}
