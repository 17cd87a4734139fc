//! The functions of `cmd`. This file reads Salt's arguments and shapes Salt's returns.

mod code;
#[cfg(unix)]
mod login;
#[cfg(windows)]
mod powershell;
mod programs;
pub(super) mod script;
mod template;

#[cfg(test)]
#[cfg(unix)]
mod tests;
#[cfg(test)]
#[cfg(windows)]
mod tests_windows;

use std::time::Duration;

use skosh_data::{encoding::Encoding, output::is_truthy, value::Value};
use skosh_host::logger;
use skosh_os::{Launch, Line, Output};

use crate::{
    job::{
        Failure, Invocation, Pending, Return, arguments,
        arguments::{Bound, invalid},
    },
    modules::{
        blocking,
        registry::{
            FunctionBodies,
            FunctionBody::{Blocking, Later},
        },
    },
    system::{
        self,
        process::{self, CommandOutput},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("cmd.exec_code", Blocking(|job| code::part(code::exec_code_all(job)?, "stdout"))),
    ("cmd.exec_code_all", Blocking(code::exec_code_all)),
    ("cmd.has_exec", Blocking(programs::has_exec)),
    #[cfg(windows)]
    ("cmd.powershell", Later(powershell::run)),
    #[cfg(windows)]
    ("cmd.powershell_all", Later(powershell::run_all)),
    ("cmd.retcode", Later(|it| run(it, "cmd.retcode", |ran| ran.retcode.into()))),
    ("cmd.run", Later(|it| run(it, "cmd.run", stdout))),
    ("cmd.run_all", Later(|it| run(it, "cmd.run_all", CommandOutput::into_map))),
    ("cmd.run_bg", Blocking(code::run_bg)),
    ("cmd.run_stderr", Later(|it| run(it, "cmd.run_stderr", |ran| ran.stderr.into()))),
    ("cmd.run_stdout", Later(|it| run(it, "cmd.run_stdout", stdout))),
    ("cmd.script", Blocking(script::script)),
    ("cmd.script_retcode", Blocking(|job| code::part(script::script(job)?, "retcode"))),
    ("cmd.shell", Later(|it| run(it, "cmd.shell", stdout))),
    ("cmd.shells", Blocking(programs::shells)),
    ("cmd.which", Blocking(programs::which)),
    ("cmd.which_bin", Blocking(programs::which_bin)),
];

/// The most characters of one stream that are copied to the log.
const MAX_LOGGED: usize = 1024;

fn stdout(ran: CommandOutput) -> Value {
    ran.stdout.into()
}

/// Runs the command of `function`, and returns the part of the result that `pick` takes.
fn run<'a>(
    invocation: &'a Invocation<'a>,
    function: &'a str,
    pick: fn(CommandOutput) -> Value,
) -> Pending<'a> {
    if is_truthy(invocation.arguments.get("template")) {
        return blocking::perform(invocation, function, template::call_rendered);
    }
    Box::pin(async move { execute(invocation, launch(&invocation.arguments)?, pick).await })
}

async fn execute(
    invocation: &Invocation<'_>,
    launch: Launch,
    pick: fn(CommandOutput) -> Value,
) -> crate::job::FunctionResult {
    let arguments = &invocation.arguments;
    // Every argument is checked before anything runs.
    let options = ResultOptions::new(arguments)?;
    let timeout = arguments.seconds("timeout")?.filter(|timeout| *timeout != Duration::ZERO);
    let input = input(arguments)?;
    let name = launch.name().to_owned();
    #[cfg(unix)]
    let launch = login::with_environment(launch, invocation.job).await?;

    let mut ran = if launch.output == Output::Nowhere {
        process::background(launch, invocation.job).await?
    } else {
        let max_output = invocation.shared.settings().max_output;
        // A state's commands are not shown, since its result may hide them.
        let job = invocation.job;
        let is_shown = job.is_watched() && job.fun.starts_with("cmd.") && !options.hide_output;
        process::foreground_shown(launch, Some(job), timeout, &input, max_output, is_shown).await?
    };
    options.tidy(&mut ran);
    let retcode = ran.retcode.filter(|_| !options.ignore_retcode).unwrap_or(0);
    options.log(&name, &ran, retcode);
    if options.hide_output {
        (ran.stdout, ran.stderr) = Default::default();
    }
    if retcode != 0 && options.raise_err {
        return Err(Failure::from(ran.stdout));
    }
    Ok(Return { value: pick(ran), retcode })
}

fn launch(arguments: &Bound) -> Result<Launch, Failure> {
    let output = match (arguments.flag("bg")?, arguments.flag("redirect_stderr")?) {
        (true, _) => Output::Nowhere,
        (false, true) => Output::Together,
        (false, false) => Output::Apart,
    };
    let has_input = *arguments.get("stdin") != Value::Nil;
    Ok(Launch {
        line: match arguments.get("cmd") {
            Value::List(words) => Line::Words(words.iter().map(arguments::text).collect()),
            line => Line::Text(arguments::text(line)),
        },
        through_shell: arguments.choice("python_shell")?.unwrap_or(true),
        shell: arguments.text("shell"),
        cwd: arguments.text("cwd"),
        env: environment(arguments.get("env"))?,
        clean_env: arguments.flag("clean_env")?,
        prepend_path: arguments.text("prepend_path"),
        reset_locale: arguments.flag("reset_system_locale")?,
        user: arguments.text("runas"),
        group: arguments.text("group"),
        umask: arguments.text("umask").as_deref().map(umask).transpose()?,
        has_input: has_input && output != Output::Nowhere,
        output,
        is_encoded: arguments.flag("encoded_cmd")?,
        encoding: arguments.text("output_encoding").as_deref().map(encoding).transpose()?,
        ..Launch::default()
    })
}

fn encoding(name: &str) -> Result<Encoding, system::Error> {
    Ok(Encoding::named(name)?.0)
}

/// Reads `env`, which is a map, or a list of maps as state files write it. A bare name in the list
/// is set to nothing.
fn environment(env: &Value) -> Result<Vec<(String, String)>, Failure> {
    let variable = |name: &Value, value: &Value| {
        let name = arguments::text(name);
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(invalid("env", &format!("cannot set a variable named '{name}'")));
        }
        Ok((name, if *value == Value::Nil { String::new() } else { arguments::text(value) }))
    };
    let mut variables = Vec::new();
    let items = env.as_list().unwrap_or(std::slice::from_ref(env));
    for item in items.iter().filter(|item| is_truthy(item)) {
        match item {
            Value::Map(map) => variables.extend(map.iter().map(|(name, it)| variable(name, it))),
            Value::Str(_) if env.as_list().is_some() => variables.push(variable(item, &Value::Nil)),
            _ => return Err(invalid("env", "must be a map, such as {A: b}")),
        }
    }
    variables.into_iter().collect()
}

/// The digits are octal even when they came as a number.
fn umask(digits: &str) -> Result<u16, Failure> {
    match u16::from_str_radix(digits, 8) {
        Ok(0) => Err(Failure::from("Zero umask is not allowed.")),
        Ok(mask @ ..=0o777) => Ok(mask),
        _ => Err(Failure::from(format!("Invalid umask: '{digits}'"))),
    }
}

fn input(arguments: &Bound) -> Result<Vec<u8>, Failure> {
    let raw = arguments.flag("stdin_raw_newlines")?;
    Ok(match arguments.get("stdin") {
        Value::Nil => Vec::new(),
        Value::Bytes(bytes) => bytes.clone(),
        text if raw => arguments::text(text).into(),
        // A newline is hard to type on a command line, so `\n` stands for one.
        text => arguments::text(text).replace("\\n", "\n").into(),
    })
}

/// The arguments that say how a command's result is judged, trimmed and logged.
struct ResultOptions {
    rstrip: bool,
    success_retcodes: Vec<i32>,
    success_stdout: Vec<String>,
    success_stderr: Vec<String>,
    ignore_retcode: bool,
    raise_err: bool,
    hide_output: bool,
    /// `None` keeps the command out of the log.
    log_level: Option<log::Level>,
    timeout_notice: String,
}

impl ResultOptions {
    fn new(arguments: &Bound) -> Result<Self, Failure> {
        let codes = arguments.list("success_retcodes").into_iter().map(|code| code.parse());
        let not_codes =
            |_| Failure::invocation("success_retcodes must be a list of integers".into());
        let level = arguments.text("output_loglevel").unwrap_or_else(|| "debug".into());
        let level = logger::parse_level(&level)
            .map_err(|problem| invalid("output_loglevel", &format!("is wrong: {problem}")))?;
        let [line, seconds] = ["cmd", "timeout"].map(|name| arguments::text(arguments.get(name)));
        Ok(Self {
            rstrip: arguments.flag("rstrip")?,
            success_retcodes: codes.collect::<Result<_, _>>().map_err(not_codes)?,
            success_stdout: arguments.list("success_stdout"),
            success_stderr: arguments.list("success_stderr"),
            ignore_retcode: arguments.flag("ignore_retcode")?,
            raise_err: arguments.flag("raise_err")?,
            hide_output: arguments.flag("hide_output")?,
            log_level: level.to_level(),
            timeout_notice: format!("{line} : Timed out after {seconds} seconds"),
        })
    }

    fn tidy(&self, ran: &mut CommandOutput) {
        if self.rstrip {
            for text in [&mut ran.stdout, &mut ran.stderr] {
                text.truncate(text.trim_end().len());
            }
        }
        let shows =
            |text: &str, signs: &[String]| signs.iter().any(|sign| text.contains(sign.as_str()));
        if ran.timed_out {
            if !ran.stdout.is_empty() && !ran.stdout.ends_with('\n') {
                ran.stdout.push('\n');
            }
            ran.stdout.push_str(&self.timeout_notice);
            ran.retcode = Some(1);
        } else if ran.retcode.is_some_and(|code| self.success_retcodes.contains(&code))
            || shows(&ran.stdout, &self.success_stdout)
            || shows(&ran.stderr, &self.success_stderr)
        {
            ran.retcode = Some(0);
        }
    }

    fn log(&self, name: &str, ran: &CommandOutput, retcode: i32) {
        let Some(level) = self.log_level else { return };
        if retcode != 0 {
            log::warn!("command '{name}' failed with return code {retcode}");
        }
        for (stream, text) in [("stdout", &ran.stdout), ("stderr", &ran.stderr)] {
            if !text.is_empty() {
                log::log!(level, "{stream} of '{name}': {text:.MAX_LOGGED$}");
            }
        }
    }
}
