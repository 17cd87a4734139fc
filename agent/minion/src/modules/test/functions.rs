//! The functions of `test`.

use skosh_data::{
    map,
    output::type_name,
    value::{Map, Value},
};

use crate::{
    build_info,
    job::{
        FunctionResult, Invocation, Pending, Return, arguments, arguments::JOB_FACT_PREFIX, ok,
        running, workers,
    },
    modules::registry::{
        FunctionBodies,
        FunctionBody::{Later, Now},
    },
    system::files::hash,
};

pub(super) const BODIES: FunctionBodies = &[
    ("test.arg", Now(arg)),
    ("test.arg_clean", Now(|invocation| arguments_as(invocation, Value::clone))),
    (
        "test.arg_type",
        Now(|invocation| {
            arguments_as(invocation, |it| format!("<class '{}'>", type_name(it)).into())
        }),
    ),
    ("test.echo", Now(echo)),
    (
        "test.exception",
        Now(|invocation| Err(arguments::text(invocation.arguments.get("message")).into())),
    ),
    ("test.false", Now(|_| Ok(Value::Bool(false).into()))),
    ("test.kwarg", Now(|invocation| ok(with_facts(invocation)))),
    ("test.outputter", Now(|invocation| ok(invocation.arguments.get("data").clone()))),
    ("test.ping", Now(|_| Ok(Value::Bool(true).into()))),
    ("test.random_hash", Now(random_hash)),
    ("test.retcode", Now(retcode)),
    ("test.sleep", Later(sleep)),
    ("test.true", Now(|_| Ok(Value::Bool(true).into()))),
    ("test.version", Now(|_| Ok(Value::from(build_info::version()).into()))),
    ("test.versions", Now(versions_report)),
    ("test.versions_information", Now(|invocation| ok(versions(invocation)))),
    ("test.versions_report", Now(versions_report)),
];

fn arg(invocation: &Invocation<'_>) -> FunctionResult {
    ok(map! { "args" => invocation.arguments.rest.clone(), "kwargs" => with_facts(invocation) })
}

/// The named arguments, and the facts about the job that Salt adds to them.
fn with_facts(invocation: &Invocation<'_>) -> Map {
    let mut named = invocation.arguments.extra.clone();
    for (name, fact) in invocation.job.describe().0 {
        named.insert(format!("{JOB_FACT_PREFIX}{}", arguments::text(&name)), fact);
    }
    named
}

fn arguments_as(invocation: &Invocation<'_>, shown: fn(&Value) -> Value) -> FunctionResult {
    let given = &invocation.arguments;
    let named = Map(given.extra.iter().map(|(name, it)| (name.clone(), shown(it))).collect());
    ok(map! { "args" => given.rest.iter().map(shown).collect::<Value>(), "kwargs" => named })
}

fn random_hash(invocation: &Invocation<'_>) -> FunctionResult {
    const DEFAULT_SIZE: u64 = 9_999_999_999;
    let size = match invocation.arguments.get("size") {
        Value::Nil => Some(DEFAULT_SIZE),
        given => arguments::integer(given).and_then(|size| size.try_into().ok()),
    };
    let size =
        size.ok_or_else(|| arguments::invalid("size", "must be a whole number, 0 or more"))?;
    let random = getrandom::u64().map_err(|error| format!("No random numbers: {error}"))?;
    let kind = invocation.arguments.text("hash_type").unwrap_or("sha256".into());
    ok(hex::encode(hash::digest(&kind, (random % (size + 1)).to_string().as_bytes())?))
}

fn retcode(invocation: &Invocation<'_>) -> FunctionResult {
    let code =
        arguments::integer(invocation.arguments.get("code")).and_then(|it| it.try_into().ok());
    let retcode = code.ok_or_else(|| arguments::invalid("code", "must be a whole number"))?;
    Ok(Return { value: true.into(), retcode })
}

fn versions(invocation: &Invocation<'_>) -> Map {
    let grains = invocation.shared.grains();
    let grain = |name| grains.get(name).cloned();
    let own = map! {
        "Skosh" => build_info::version(), "Follows Salt" => grain("saltversion"),
        "target" => build_info::target(),
    };
    let system = map! {
        "dist" => grain("osfinger"), "machine" => grain("cpuarch"),
        "release" => grain("kernelrelease"), "system" => grain("kernel"),
    };
    Map(vec![("Skosh Version".into(), own), ("System Versions".into(), system)])
}

fn versions_report(invocation: &Invocation<'_>) -> FunctionResult {
    let mut report = String::new();
    for (heading, rows) in versions(invocation).iter() {
        report += &format!("{}:\n", arguments::text(heading));
        for (name, version) in rows.as_map().into_iter().flat_map(Map::iter) {
            report += &format!("{:>14}: {}\n", arguments::text(name), arguments::text(version));
        }
        report.push('\n');
    }
    ok(report.trim_end())
}

fn echo(invocation: &Invocation<'_>) -> FunctionResult {
    Ok(invocation.arguments.get("text").clone().into())
}

fn sleep<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let length = invocation.arguments.seconds("length")?.unwrap_or_default();
        match workers::within(length, invocation.job.signalled()).await {
            Some(signal) => Err(running::ended(signal, "")),
            None => Ok(Value::Bool(true).into()),
        }
    })
}
