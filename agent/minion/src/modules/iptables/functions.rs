//! The functions of `iptables`.

use skosh_data::{output::is_truthy, value::Value};

use super::{
    listing, rule,
    tool::{Tool, rule_number, word},
};
use crate::{
    job::{
        Failure, FunctionResult, JobContext, Return,
        arguments::{invalid, text},
        context::ToolOutput,
        ok,
    },
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::files::Text,
};

pub(super) const BODIES: FunctionBodies = &[
    ("iptables.append", Blocking(append)),
    ("iptables.build_rule", Blocking(build_rule)),
    ("iptables.check", Blocking(|job| ok(tool(job)?.has_rule(&chain(job)?, &rule(job)?)?))),
    ("iptables.check_chain", Blocking(|job| ok(tool(job)?.policy(&chain(job)?)?.is_some()))),
    ("iptables.delete", Blocking(delete)),
    ("iptables.delete_chain", Blocking(|job| change_chain(job, "-X"))),
    ("iptables.flush", Blocking(flush)),
    ("iptables.get_policy", Blocking(|job| ok(tool(job)?.policy(&chain(job)?)?))),
    ("iptables.get_rules", Blocking(|job| ok(listing::parse(&tool(job)?.all_tables()?)))),
    ("iptables.get_saved_policy", Blocking(get_saved_policy)),
    ("iptables.get_saved_rules", Blocking(|job| ok(listing::parse(&saved(job, &tool(job)?)?)))),
    ("iptables.insert", Blocking(insert)),
    ("iptables.new_chain", Blocking(|job| change_chain(job, "-N"))),
    ("iptables.save", Blocking(save)),
    ("iptables.set_policy", Blocking(set_policy)),
    ("iptables.version", Blocking(|job| ok(tool(job)?.version()?))),
];

fn tool(job: &JobContext) -> Result<Tool<'_>, Failure> {
    Tool::new(job, job.arguments.get("table"), job.arguments.get("family"))
}

fn chain(job: &JobContext) -> Result<String, Failure> {
    word("chain", job.arguments.get("chain"))
}

fn rule(job: &JobContext) -> Result<String, Failure> {
    let rule = job.arguments.text("rule").filter(|rule| !rule.trim().contains(char::is_control));
    rule.ok_or_else(|| invalid("rule", "must be given, as one line"))
}

/// Returns `success`, or else what iptables had to say.
fn outcome(ran: ToolOutput, success: Value) -> FunctionResult {
    let value = if ran.code == 0 { success } else { ran.stderr.trim_end().into() };
    Ok(Return { value, retcode: ran.code })
}

fn append(job: &JobContext) -> FunctionResult {
    let (tool, chain, rule) = (tool(job)?, chain(job)?, rule(job)?);
    if tool.has_rule(&chain, &rule)? {
        return ok(false);
    }
    let retcode = tool.run(&["-A", &chain], &rule)?.code;
    Ok(Return { value: (retcode == 0).into(), retcode })
}

fn insert(job: &JobContext) -> FunctionResult {
    let (tool, chain, rule) = (tool(job)?, chain(job)?, rule(job)?);
    let position = tool.position(&chain, job.arguments.get("position"))?;
    if tool.has_rule(&chain, &rule)? {
        return ok(false);
    }
    outcome(tool.run(&["-I", &chain, &position], &rule)?, "".into())
}

fn delete(job: &JobContext) -> FunctionResult {
    let which = match job.arguments.get("position") {
        Value::Nil => rule(job)?,
        position if job.arguments.text("rule").is_none() => rule_number(position)?.to_string(),
        _ => return Err(invalid("position", "cannot be given with a rule")),
    };
    outcome(tool(job)?.run(&["-D", &chain(job)?], &which)?, "".into())
}

fn change_chain(job: &JobContext, verb: &str) -> FunctionResult {
    outcome(tool(job)?.run(&[verb, &chain(job)?], "")?, true.into())
}

fn flush(job: &JobContext) -> FunctionResult {
    let chain = job.arguments.text("chain").map(|_| chain(job)).transpose()?;
    outcome(tool(job)?.run(&["-F", &chain.unwrap_or_default()], "")?, "".into())
}

fn set_policy(job: &JobContext) -> FunctionResult {
    let policy = word("policy", job.arguments.get("policy"))?;
    outcome(tool(job)?.run(&["-P", &chain(job)?, &policy], "")?, "".into())
}

fn save(job: &JobContext) -> FunctionResult {
    let tool = tool(job)?;
    ok(tool.save(&tool.file(job.arguments.get("filename"))?)?)
}

fn saved(job: &JobContext, tool: &Tool<'_>) -> Result<String, Failure> {
    let path = tool.file(job.arguments.get("conf_file"))?;
    if !path.exists() {
        return Err(format!("No rules are saved in {}", path.display()).into());
    }
    Ok(Text::read(&path, None)?.body)
}

fn get_saved_policy(job: &JobContext) -> FunctionResult {
    let (tool, chain) = (tool(job)?, chain(job)?);
    let tables = listing::parse(&saved(job, &tool)?);
    ok(tables.get(&tool.table).and_then(|chains| chains.get(&chain)?.get("policy")).cloned())
}

fn build_rule(job: &JobContext) -> FunctionResult {
    let (given, rule) = (&job.arguments, rule::build(job.arguments.extra.clone())?);
    if !is_truthy(given.get("full")) {
        return ok(rule);
    }
    let command = word("command", given.get("command"))?;
    let verb = format!("{}{command}", if command.len() == 1 { "-" } else { "--" });
    ok(tool(job)?.line(&verb, &chain(job)?, &text(given.get("position")), &rule))
}
