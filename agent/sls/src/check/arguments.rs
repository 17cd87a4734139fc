//! Checks one declaration of a state: the state itself, its arguments, and what they lead to.

use skosh_api::{
    catalogue::{CATALOGUE, State, TEMPLATE_ARGUMENTS},
    contents,
    plan::slots,
};
use skosh_data::{output::is_truthy, value::Value};

use super::{
    Checker, Severity,
    outline::COMPUTED,
    states::{Argument, Declaration},
};
use crate::{requisites, tree};

/// The families of systems whose package manager the minion can drive.
const WITH_PACKAGES: [&str; 6] = ["Alpine", "Debian", "OpenWrt", "RedHat", "Suse", "Windows"];
/// Those among them where it can also hold packages and manage repositories.
const WITH_REPOSITORIES: [&str; 3] = ["Debian", "RedHat", "Suse"];
const SCHEMES: [&str; 4] = ["salt", "http", "https", "file"];
/// The minion refuses these with opkg and apk, and the first on Windows too.
const NOT_FOR_SMALL_MANAGERS: [&str; 7] =
    ["hold", "fromrepo", "repo", "skip_verify", "only_upgrade", "force_conf_new", "reinstall"];
/// The minion refuses these on Windows, by module. Salt refuses `mode` there too.
const NOT_ON_WINDOWS: [(&str, &[&str]); 3] = [
    ("archive", &["user"]),
    ("cmd", &["runas", "group", "umask"]),
    ("file", &["user", "mode", "dir_mode", "file_mode", "attrs"]),
];

impl Checker<'_> {
    pub(super) fn declaration(&mut self, declaration: &Declaration) {
        let Declaration { line, state, .. } = declaration;
        let (before, subject) = (self.report.findings.len(), format!("the state '{state}'"));
        match CATALOGUE.state(state) {
            None => self.lacks(*line, &subject, CATALOGUE.advice_for_state(state)),
            Some(entry) if self.is_on_system(entry.systems, &subject, *line) => {
                self.arguments(declaration, entry);
                self.packages(declaration);
                self.module_call(declaration);
            }
            Some(_) => {}
        }
        let mut own = self.report.findings.iter().skip(before);
        self.report.working_states += usize::from(own.all(|it| it.severity != Severity::Error));
        self.report.states += 1;
    }

    pub(super) fn arguments(&mut self, declaration: &Declaration, entry: &State) {
        for argument in declaration.arguments.iter().filter(|it| !it.name.contains(COMPUTED)) {
            self.argument(declaration, entry, argument);
            argument.each().iter().filter_map(Value::as_str).for_each(|it| self.text(argument, it));
        }
    }

    /// Checks the text that is an argument's value, or an item of its list.
    fn text(&mut self, Argument { line, name, .. }: &Argument, text: &str) {
        let slot = text.strip_prefix(slots::PREFIX).and_then(|it| it.strip_prefix("salt:"));
        if let Some((function, _)) = slot.and_then(|call| call.split_once('(')) {
            return self.function(function.trim(), &[], *line);
        }
        match (&**name, text.split_once("://")) {
            _ if text.contains(COMPUTED) => {}
            ("source" | "source_hash", Some((scheme, _))) if !SCHEMES.contains(&scheme) => {
                self.error(*line, format!("a source at {scheme}:// is not supported"));
            }
            ("encoding", _) if contents::encoding(&text.into()).is_err() => {
                self.error(*line, format!("the encoding '{text}' is not supported"));
            }
            ("archive_format", _) if text == "rar" => {
                self.error(*line, "the archive_format 'rar' is not supported");
            }
            _ => {}
        }
    }

    fn argument(&mut self, declaration: &Declaration, entry: &State, argument: &Argument) {
        let (line, name, state) = (argument.line, &*argument.name, entry.name);
        let has_template = entry.templated && declaration.argument("template").is_some();
        match (name, argument.text()) {
            ("template", Some(engine))
                if entry.templated && !["jinja", "None"].contains(&engine) =>
            {
                self.error(line, format!("the template engine '{engine}' is not supported"));
            }
            ("source", _) if has_template => self.template_sources(state, argument),
            ("pattern", Some(pattern)) => self.pattern(pattern, line),
            ("onlyif" | "unless", _) => self.conditions(argument),
            _ => {}
        }
        let is_for_the_compiler = ["name", "names", "order"].contains(&name)
            || requisites::is_requisite(name)
            || entry.templated && TEMPLATE_ARGUMENTS.contains(&name);
        if is_for_the_compiler {
            return;
        }
        // With no system chosen, an argument that is only for Windows shows that Windows is meant.
        let on_windows = self.subject.system.is_none_or(|system| system.is_windows());
        let refusal = format!("the argument '{name}' of {state} is not supported");
        match entry.argument(name) {
            Some(group) => {
                let is_refused = match &argument.value {
                    Some(value) => group.refuses_on(on_windows, name, value),
                    None => group.is_refused() && (on_windows || !name.starts_with("win_")),
                };
                if is_refused {
                    self.error(line, refusal);
                } else if self.lacks_on_windows(state, argument) {
                    self.error(line, format!("{refusal} on Windows"));
                }
            }
            // A template gets every argument as a variable.
            None if has_template => {}
            None => self.warn(line, format!("{state} has no argument '{name}'")),
        }
    }

    fn lacks_on_windows(&self, state: &str, argument: &Argument) -> bool {
        let is_listed = |(module, names): &(&str, &[&str])| {
            state.split('.').next() == Some(module) && names.contains(&&*argument.name)
        };
        // These take `user` for `win_owner`, and the `mode` of `file.line` is no file's.
        let has_owner = ["file.directory", "file.managed", "file.serialize"].contains(&state);
        self.subject.system.is_some_and(|system| system.is_windows())
            && !(has_owner && argument.name == "user")
            && !(state == "file.line" && argument.name == "mode")
            && argument.value.as_ref().is_some_and(is_truthy)
            && NOT_ON_WINDOWS.iter().any(is_listed)
    }

    fn template_sources(&mut self, state: &str, argument: &Argument) {
        for url in argument.each().iter().filter_map(Value::as_str) {
            let Some(Ok((_, path))) = tree::parse_salt_url(url, "") else { continue };
            if state == "file.recurse" {
                // Such a folder may hold pictures too, which are copied as they are.
                let is_text =
                    |path: &&String| tree::read_decoded(self.files, self.subject.env, path).is_ok();
                let folder = format!("{}/", path.trim_end_matches('/'));
                let below = self.paths.iter().filter(|it| it.starts_with(&folder)).filter(is_text);
                self.templates.extend(below.cloned().collect::<Vec<_>>());
            } else if !path.contains(COMPUTED) {
                self.templates.insert(path);
            }
        }
    }

    fn conditions(&mut self, argument: &Argument) {
        for call in argument.each() {
            let function = call.get("fun").and_then(Value::as_str);
            if let Some(function) = function.filter(|name| !name.contains(COMPUTED)) {
                self.function(function, &keys_set(std::slice::from_ref(call)), argument.line);
            }
        }
    }

    /// The functions of `module.run` are its arguments' names, or in the older form its `name`.
    fn module_call(&mut self, declaration: &Declaration) {
        if !declaration.state.starts_with("module.") {
            return;
        }
        let arguments = declaration.arguments.iter().filter(|it| it.name.contains('.'));
        let mut calls: Vec<_> = arguments.map(|it| (Some(&*it.name), it.each(), it.line)).collect();
        if calls.is_empty() {
            calls.push(match declaration.argument("name") {
                Some(name) => (name.text(), &[], name.line),
                None => {
                    (Some(&*declaration.id).filter(|id| id.contains('.')), &[], declaration.line)
                }
            });
        }
        for (function, given, line) in calls {
            // A suffix after a colon lets one state call a function twice.
            let function = function.and_then(|it| it.split(':').next());
            function
                .filter(|it| !it.contains(COMPUTED))
                .inspect(|it| self.function(it, &keys_set(given), line));
        }
    }

    /// Checks what depends on the package manager.
    fn packages(&mut self, declaration: &Declaration) {
        let Declaration { line, state, .. } = declaration;
        let family = self.subject.system.map(|system| &*system.family);
        let lack = match (state.split_once('.'), family) {
            (_, Some(family)) if WITH_REPOSITORIES.contains(&family) => return,
            (Some(("pkg", _)), Some(family)) if !WITH_PACKAGES.contains(&family) => {
                format!("the package manager of {family}")
            }
            (Some(("pkg", "held" | "unheld")), Some(family)) => format!("a hold on {family}"),
            (Some(("pkg", _)), Some(family)) => {
                let refused = &NOT_FOR_SMALL_MANAGERS
                    [..if family == "Windows" { 1 } else { NOT_FOR_SMALL_MANAGERS.len() }];
                let asks = |it: &&Argument| it.value.as_ref().is_some_and(is_truthy);
                let mut asking = declaration.arguments.iter().filter(asks);
                let Some(argument) = asking.find(|it| refused.contains(&&*it.name)) else { return };
                format!("the argument '{}' on {family}", argument.name)
            }
            (Some(("pkgrepo", _)), Some(family)) => format!("a package repository on {family}"),
            _ => return,
        };
        self.error(*line, format!("{lack} is not supported"));
    }
}

/// The keys of these maps whose values ask for something.
fn keys_set(maps: &[Value]) -> Vec<&str> {
    let entries = maps.iter().filter_map(Value::as_map).flat_map(|map| map.iter());
    entries.filter(|(_, value)| is_truthy(value)).filter_map(|(key, _)| key.as_str()).collect()
}
