//! The states of `iptables`.

use std::path::PathBuf;

use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

use super::{
    listing, rule,
    tool::{Tool, rule_number, word},
};
use crate::{
    apply::{Done, State, StateError, Verdict, Would, each},
    job::{Failure, arguments::text},
    modules::registry::StateBodies,
    system::files::Text,
};

pub(super) const BODIES: StateBodies = &[
    ("iptables.append", |state| keep_rules(state, Verb::Append)),
    ("iptables.chain_absent", chain_absent),
    ("iptables.chain_present", chain_present),
    ("iptables.delete", |state| keep_rules(state, Verb::Delete)),
    ("iptables.flush", flush),
    ("iptables.insert", |state| keep_rules(state, Verb::Insert)),
    ("iptables.set_policy", set_policy),
];

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Append,
    Insert,
    Delete,
}

fn tool<'a>(state: &State<'a>) -> Result<Tool<'a>, Failure> {
    Tool::new(state.job, state.get("table"), state.get("family"))
}

/// Runs a command that must succeed. `what` begins the comment if it does not.
fn change(tool: &Tool<'_>, command: &[&str], rule: &str, what: &str) -> Result<(), StateError> {
    let ran = tool.run(command, rule)?;
    if ran.code == 0 { Ok(()) } else { Err(format!("{what}: {}", ran.stderr.trim()).into()) }
}

/// Salt's states of iptables all report their name under this key.
fn changed(state: &mut State<'_>, comment: String) -> Verdict {
    state.change("locale", state.name);
    Ok(Done(comment))
}

/// The file that the argument `save` asks for.
fn save_file(tool: &Tool<'_>, save: &Value) -> Result<Option<PathBuf>, Failure> {
    let word = save.as_str().map(str::to_ascii_lowercase);
    match word.as_deref() {
        Some("true") => tool.file(&Value::Nil).map(Some),
        Some("false") => Ok(None),
        _ => is_truthy(save).then(|| tool.file(save)).transpose(),
    }
}

fn chain_present(state: &mut State<'_>) -> Verdict {
    let (tool, name) = (tool(state)?, word("name", &state.name.into())?);
    let Tool { table, family, .. } = &tool;
    if tool.policy(&name)?.is_some() {
        return Ok(Done(format!(
            "iptables {name} chain is already exist in {table} table for {family}"
        )));
    } else if state.test {
        return Ok(Would(format!(
            "iptables {name} chain in {table} table needs to be set for {family}"
        )));
    }
    change(&tool, &["-N", &name], "", &format!("Failed to create {name} chain in {table} table"))?;
    changed(state, format!("iptables {name} chain in {table} table create success for {family}"))
}

fn chain_absent(state: &mut State<'_>) -> Verdict {
    let (tool, name) = (tool(state)?, word("name", &state.name.into())?);
    let Tool { table, family, .. } = &tool;
    let Some(policy) = tool.policy(&name)? else {
        return Ok(Done(format!(
            "iptables {name} chain is already absent in {table} table for {family}"
        )));
    };
    if state.test {
        return Ok(Would(format!(
            "iptables {name} chain in {table} table needs to be removed {family}"
        )));
    }
    // A chain that cannot be removed must not be emptied first.
    let failed = format!("Failed to delete {name} chain in {table} table");
    let all = tool.run(&["-S"], "")?.stdout.replace('\n', " ");
    if policy != "-" || ["j", "g"].iter().any(|verb| all.contains(&format!(" -{verb} {name} "))) {
        return Err(format!("{failed}: it is built in, or a rule leads to it").into());
    }
    change(&tool, &["-F", &name], "", &failed)?;
    change(&tool, &["-X", &name], "", &failed)?;
    changed(state, format!("iptables {name} chain in {table} table delete success for {family}"))
}

fn flush(state: &mut State<'_>) -> Verdict {
    let (tool, name) = (tool(state)?, state.name);
    let Tool { table, family, .. } = &tool;
    let chain = is_truthy(state.get("chain")).then(|| word("chain", state.get("chain")));
    let chain = chain.transpose()?.unwrap_or_default();
    if state.test {
        return Ok(Would(format!(
            "iptables rules in {name} table {table} chain {family} family needs to be flushed"
        )));
    }
    change(&tool, &["-F", &chain], "", "Failed to flush iptables rules")?;
    changed(state, format!("Flush iptables rules in {table} table {chain} chain {family} family"))
}

fn set_policy(state: &mut State<'_>) -> Verdict {
    let (chain, policy) =
        (word("chain", state.get("chain"))?, word("policy", state.get("policy"))?);
    let tool = tool(state)?;
    let (Tool { table, family, .. }, file) = (&tool, save_file(&tool, state.get("save"))?);
    let subject =
        format!("iptables default policy for chain {chain} on table {table} for {family}");
    if tool.policy(&chain)?.as_ref() == Some(&policy) {
        return Ok(Done(format!("{subject} already set to {policy}")));
    } else if state.test {
        return Ok(Would(format!("{subject} needs to be set to {policy}")));
    }
    change(&tool, &["-P", &chain, &policy], "", "Failed to set iptables default policy")?;
    let saved = file.map(|file| tool.save(&file)).transpose()?.map_or("", |_| " and saved");
    changed(state, format!("Set{saved} default policy for {chain} to {policy} family {family}"))
}

/// One rule whose arguments have been checked.
struct Rule<'a> {
    tool: Tool<'a>,
    verb: Verb,
    name: String,
    chain: String,
    position: Option<i64>,
    text: String,
    file: Option<PathBuf>,
}

impl<'a> Rule<'a> {
    fn new(state: &State<'a>, verb: Verb, arguments: Map) -> Result<Self, Failure> {
        let get = |name| arguments.get(name).unwrap_or(&Value::Nil);
        let tool = Tool::new(state.job, get("table"), get("family"))?;
        let has_position =
            verb == Verb::Insert || verb == Verb::Delete && *get("position") != Value::Nil;
        Ok(Self {
            verb,
            name: arguments.get("name").map_or(state.name.into(), text),
            chain: word("chain", get("chain"))?,
            position: has_position.then(|| rule_number(get("position"))).transpose()?,
            file: save_file(&tool, get("save"))?,
            text: rule::build(arguments)?,
            tool,
        })
    }

    fn option(&self) -> &'static str {
        ["-A", "-I", "-D"][self.verb as usize]
    }

    fn line(&self) -> String {
        let position = self.position.map(|number| number.to_string()).unwrap_or_default();
        self.tool.line(self.option(), &self.chain, &position, &self.text).trim().into()
    }

    fn is_in_order(&self) -> Result<bool, Failure> {
        Ok(match (self.verb, self.position) {
            (Verb::Delete, Some(_)) => false,
            (verb, _) => self.tool.has_rule(&self.chain, &self.text)? != (verb == Verb::Delete),
        })
    }

    /// Says how things stand, such as `already set`.
    fn status(&self, is_in_order: bool) -> String {
        let (name, family, line) = (&self.name, self.tool.family, self.line());
        let status = match (self.verb == Verb::Delete, is_in_order) {
            (false, true) => "already set",
            (false, false) => "needs to be set",
            (true, true) => "already absent",
            (true, false) => "needs to be deleted",
        };
        match self.verb {
            Verb::Append => format!("iptables rule for {name} {status} ({line}) for {family}"),
            _ => format!("iptables rule for {name} {status} for {family} ({line})"),
        }
    }

    /// Saves the rules if the file lacks some, and returns what the comment gains.
    fn catch_up(&self) -> Result<String, Failure> {
        let Some(file) = self.file.as_ref().filter(|_| self.verb != Verb::Delete) else {
            return Ok(String::new());
        };
        let (saved, current) = (Text::read(file, None)?.body, self.tool.all_tables()?);
        if listing::substance(&saved) == listing::substance(&current) {
            return Ok(String::new());
        }
        Ok(format!("\nSaved {}", self.save(file)?))
    }

    fn save(&self, file: &std::path::Path) -> Result<String, Failure> {
        let (name, family, line) = (&self.name, self.tool.family, self.line());
        Ok(format!("iptables rule {name} for {family}\n{line}\n{}", self.tool.save(file)?))
    }

    fn apply(&self) -> Result<String, StateError> {
        let Self { tool, name, chain, .. } = self;
        let (is_removal, line) = (self.verb == Verb::Delete, self.line());
        let (position, text) = match self.position {
            Some(number) if is_removal => (number.to_string(), ""),
            Some(number) => (tool.position(chain, &number.into())?, &self.text[..]),
            None => (String::new(), &self.text[..]),
        };
        let verb = if is_removal { "delete" } else { "set" };
        let failed =
            format!("Failed to {verb} iptables rule for {name}.\nAttempted rule was {line}");
        change(tool, &[self.option(), chain, &position], text, &failed)?;
        Ok(match (&self.file, is_removal) {
            (Some(file), true) => format!("Deleted and saved {}", self.save(file)?),
            (Some(file), false) => format!("Set and saved {}", self.save(file)?),
            (None, true) => format!("Delete iptables rule for {name} {line}"),
            (None, false) => format!("Set iptables rule for {name} to: {line} for {}", tool.family),
        })
    }
}

/// Keeps the state's own rule, or each of its `rules`. All are checked before any is applied.
fn keep_rules(state: &mut State<'_>, verb: Verb) -> Verdict {
    let (own, mut rules) = (state.own_arguments().into(), Vec::new());
    let has_list = state.has("rules");
    for arguments in each(if has_list { state.get("rules") } else { &own }) {
        let arguments = arguments.as_map().ok_or("Each of the 'rules' must be a map")?;
        rules.push(Rule::new(state, verb, arguments.clone())?);
    }
    let (mut comments, mut names, mut would_change) = (Vec::new(), Vec::new(), false);
    for rule in rules {
        let is_in_order = rule.is_in_order()?;
        would_change |= state.test && !is_in_order;
        comments.push(match is_in_order {
            _ if state.test => rule.status(is_in_order),
            true => rule.status(true) + &rule.catch_up()?,
            false => rule.apply()?,
        });
        if !is_in_order && !state.test {
            names.push(Value::from(rule.name));
            state.change(
                "locale",
                if has_list { names.clone().into() } else { Value::from(state.name) },
            );
        }
    }
    Ok(if would_change { Would } else { Done }(comments.join("\n")))
}
