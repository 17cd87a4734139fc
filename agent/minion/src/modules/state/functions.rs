//! `state`: having the master compile states, and applying them one run at a time.

use std::{
    fs::{File, OpenOptions, TryLockError},
    io::{Read, Write},
    sync::Mutex,
    time::Duration,
};

use skosh_api::{
    plan::Plan,
    requests,
    requests::{Compile, Compiled, MAX_HELD},
};
use skosh_data::value::{Map, Value};

use crate::{
    apply as states,
    job::{
        Failure, FunctionResult, Invocation, JobContext, Return,
        arguments::{JOB_FACT_PREFIX, invalid, text},
    },
    system::{Error, files::hash},
};

/// How often a queued run looks whether its turn has come.
const QUEUE_PAUSE: Duration = Duration::from_millis(200);

static HELD: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// The locked file.
struct RunLock(File);

impl Drop for RunLock {
    /// Closing is not enough: a command that is just starting holds a copy of the descriptor.
    fn drop(&mut self) {
        drop(self.0.unlock());
    }
}

pub(crate) fn apply(work: &JobContext) -> FunctionResult {
    run(work, if work.arguments.text("mods").is_some() { "sls" } else { "highstate" })
}

/// `function` is one that [`Compile`] names.
pub(crate) fn run(work: &JobContext, function: &str) -> FunctionResult {
    let given = &work.arguments;
    let is_own = |(key, _): &&(Value, Value)| !text(key).starts_with(JOB_FACT_PREFIX);
    let mut compile = Compile {
        function: function.into(),
        mods: given.get("mods").clone(),
        state: given.text("fun").unwrap_or_default(),
        name: given.text("name").unwrap_or_default(),
        arguments: Map(given.extra.iter().filter(is_own).cloned().collect()),
        saltenv: given.text("saltenv"),
        pillarenv: given.text("pillarenv"),
        pillar: match given.get("pillar") {
            Value::Nil => Map::new(),
            pillar => pillar.as_map().cloned().ok_or_else(|| invalid("pillar", "must be a map"))?,
        },
        exclude: given.get("exclude").clone(),
        test: given.flag("test")?,
        grains: work.settings.grains.clone(),
        held: None,
    };
    let refusal =
        |sentences: Vec<String>| Ok(Return { value: Value::from_iter(sentences), retcode: 1 });
    let _turn = match function.starts_with("show_") || given.flag("concurrent")? {
        true => None,
        false => match take_turn(work)? {
            Ok(lock) => lock,
            Err(conflict) => return refusal(vec![conflict.to_string()]),
        },
    };

    let (held, test) = (HELD.lock().map(|held| held.clone()).unwrap_or_default(), compile.test);
    compile.held = (!held.is_empty()).then(|| hash::sha256(&held));
    let reply = work.ask_master(requests::COMPILE, compile.into_value())?;
    let bytes = match Compiled::from_value(reply).ok_or("The master's answer is malformed")? {
        Compiled::Plan(bytes) => bytes,
        Compiled::Held => held,
        Compiled::Shown(value) => return Ok(Return { value, retcode: 0 }),
        Compiled::Errors(sentences) => return refusal(sentences),
    };
    let plan = Plan::decode(&bytes).map_err(|error| error.to_string())?;
    if let Ok(mut held) = HELD.lock() {
        *held = Some(bytes).filter(|bytes| bytes.len() <= MAX_HELD).unwrap_or_default();
    }
    Ok(states::apply(work, &plan, test)?)
}

/// The lock that keeps other processes out, or the sentence that tells of the run in the way.
fn take_turn(work: &JobContext) -> Result<Result<Option<RunLock>, Error>, Failure> {
    let queues = crate::job::arguments::is_true(work.arguments.get("queue"));
    loop {
        // Earlier jobs go first. That holds on a disk where no lock can be made, too.
        let turn = match work.on_agent_thread(earlier_run, Value::Nil)? {
            Value::Str(conflict) => Err(conflict.into()),
            _ => lock(work),
        };
        if turn.is_ok() || !queues {
            return Ok(turn);
        }
        work.sleep(QUEUE_PAUSE)?;
    }
}

fn earlier_run(request: &Invocation<'_>, _: Value) -> Value {
    let earlier = request.job.earlier(&|job| {
        let is_concurrent = job.call.arguments.named.get("concurrent") == Some(&true.into());
        job.fun.starts_with("state.") && !job.fun.starts_with("state.show_") && !is_concurrent
    });
    earlier.map(|job| running(&job.fun, &job.jid)).into()
}

fn running(fun: &str, jid: &str) -> String {
    format!("The function \"{fun}\" is running as PID {} with jid {jid}", std::process::id())
}

/// `skosh-minion call` and the daemon share it. It holds the sentence that tells of its holder.
fn lock(work: &JobContext) -> Result<Option<RunLock>, Error> {
    let folder = &work.settings.state_dir;
    drop(skosh_host::durable::make_private_dir(folder));
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true);
    let Ok(mut file) = options.open(folder.join("states.lock")) else { return Ok(None) };
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        let mut holder = String::new();
        drop(file.take(1024).read_to_string(&mut holder));
        return Err(if holder.is_empty() {
            "Another state run is in progress".into()
        } else {
            holder.into()
        });
    }
    drop(file.set_len(0).and_then(|()| file.write_all(running(&work.fun, &work.jid).as_bytes())));
    Ok(Some(RunLock(file)))
}
