//! A worker's own `main`. Its standard input is a socket to the process that started it, and it
//! exits when that process has gone.

use std::{
    fs,
    io::{self, Read, Write},
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::parent_id},
    },
    process::{self, ExitCode},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};
use serde::de::DeserializeOwned;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use skosh_api::mine::Query;
use skosh_data::{args::Arguments, value::Value};
use skosh_host::settings::TemplateLimits;
use skosh_sls::{CallbackError, Files, Keyring, Link, Machine, Mine, Stat};

use super::{
    Answer, Call, Error, FLAG, MAX_MESSAGE, Output, Sharing, Task,
    messages::{Message, Order},
    shared::Shared,
    tasks,
};
use crate::control::{self, Packed};

/// How often a worker that is busy looks whether its parent has gone.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

/// Serves as a worker, if this process was started as one.
pub(crate) fn main_if_asked() -> Option<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    words.next().filter(|first| first == FLAG)?;
    let mut number = || words.next()?.to_str()?.parse().ok();
    let limits = TemplateLimits { memory: number()?, stack: number()?, cpu_seconds: number()? };
    if let Err(error) = run(limits) {
        drop(writeln!(io::stderr(), "{error}"));
    }
    Some(ExitCode::FAILURE)
}

fn run(limits: TemplateLimits) -> io::Result<()> {
    let parent = parent_id();
    // These make `ps` name it, and Linux choose it first when memory runs out. Neither is needed.
    drop(fs::write("/proc/self/comm", "skosh-template"));
    drop(fs::write("/proc/self/oom_score_adj", "1000"));
    // A signal for the master may go to its whole group or service. To die of it would put the
    // blame on a template, and a worker ends with the master anyway.
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    // A core file would hold pillar, and each bad template would leave one.
    limit(Resource::RLIMIT_CORE, 0)?;
    limit(Resource::RLIMIT_DATA, limits.memory + limits.stack)?;
    let socket = Socket(Arc::new(io::stdin().as_fd().try_clone_to_owned()?.into()));
    log::set_boxed_logger(Box::new(socket.clone())).map_err(io::Error::other)?;

    let (thread, watcher) = (thread::Builder::new(), thread::current());
    let tasks = thread.stack_size(limits.stack as usize).spawn(move || {
        let ended = serve(&socket, limits.cpu_seconds);
        watcher.unpark();
        ended
    })?;
    while parent_id() == parent {
        if tasks.is_finished() {
            return tasks.join().unwrap_or(Ok(()));
        }
        thread::park_timeout(WATCH_INTERVAL);
    }
    Ok(())
}

/// A lower hard limit that the master itself runs under stays in force.
fn limit(resource: Resource, wanted: u64) -> io::Result<()> {
    let (_, hard) = getrlimit(resource)?;
    Ok(setrlimit(resource, wanted.min(hard), hard)?)
}

fn serve(socket: &Socket, cpu_seconds: u64) -> io::Result<()> {
    let shared = Arc::<Mutex<Shared>>::default();
    loop {
        let Order::<Task> { task, sharing, fatal, log_level } = socket.receive();
        log::set_max_level(log::LevelFilter::iter().nth(log_level).unwrap_or(log::max_level()));
        // The system counts whole seconds since the process began, so what is used is rounded up.
        let usage = getrusage(UsageWho::RUSAGE_SELF)?;
        let micros = [usage.user_time(), usage.system_time()]
            .map(|time| time.tv_sec() as u64 * 1_000_000 + time.tv_usec() as u64);
        limit(Resource::RLIMIT_CPU, (micros[0] + micros[1]).div_ceil(1_000_000) + cpu_seconds)?;

        let parent = Parent { socket: socket.clone(), fatal, sharing, shared: shared.clone() };
        let output = tasks::perform(task, parent.into());
        if let Err(error) = socket.send(&Message::Done(output)) {
            socket.tell(&Message::Done(Output::Errors(vec![error.to_string()])));
        }
    }
}

/// A failure to read or write ends the worker, since nobody is left to work for.
#[derive(Clone)]
struct Socket(Arc<UnixStream>);

impl Socket {
    fn send(&self, message: &Message) -> Result<(), Error> {
        let mut frame = Vec::new();
        control::encode(message, &mut frame);
        if frame.len() > MAX_MESSAGE {
            return Err(Error::TooLarge);
        }
        (&*self.0).write_all(&frame).or_else(|_| process::exit(0))
    }

    /// Sends a message that is sure to be short.
    fn tell(&self, message: &Message) {
        drop(self.send(message));
    }

    fn receive<T: DeserializeOwned>(&self) -> T {
        let read = || {
            let mut len = [0; 4];
            (&*self.0).read_exact(&mut len).ok()?;
            let mut frame = vec![0; len.len() + u32::from_be_bytes(len) as usize];
            frame[..len.len()].copy_from_slice(&len);
            (&*self.0).read_exact(&mut frame[len.len()..]).ok()?;
            control::decode(&mut &frame[..], MAX_MESSAGE).ok()?
        };
        read().unwrap_or_else(|| process::exit(0))
    }
}

impl log::Log for Socket {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.tell(&Message::Log(record.level() as usize - 1, record.args().to_string()));
    }

    fn flush(&self) {}
}

/// The process that gave the task, as the compiler sees it.
pub(super) struct Parent {
    socket: Socket,
    fatal: Vec<(String, String)>,
    sharing: Option<Sharing>,
    shared: Arc<Mutex<Shared>>,
}

const UNFITTING: &str = "the master's answer does not fit the template's call";

impl Parent {
    fn ask(&self, call: Call) -> Result<Answer, CallbackError> {
        if let Some(known) = self.sharing.and_then(|sharing| self.shared().get(sharing, &call)) {
            return Ok(known);
        }
        self.socket.send(&Message::Call(call.clone()))?;
        let answer = match self.socket.receive() {
            Answer::Failed(why) => return Err(why.into()),
            answer => answer,
        };
        self.sharing.and_then(|sharing| self.shared().put(sharing, &call, &answer));
        Ok(answer)
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn names(&self, call: Call) -> Result<Vec<String>, CallbackError> {
        if let Answer::Names(names) = self.ask(call)? { Ok(names) } else { Err(UNFITTING.into()) }
    }

    fn bytes(&self, call: Call) -> Result<Option<Vec<u8>>, CallbackError> {
        match self.ask(call)? {
            Answer::Bytes(bytes) => Ok(Some(bytes)),
            Answer::Missing => Ok(None),
            _ => Err(UNFITTING.into()),
        }
    }

    fn value(&self, call: Call) -> Result<Value, CallbackError> {
        let Answer::Value(packed) = self.ask(call)? else { return Err(UNFITTING.into()) };
        Ok(Value::decode(&packed.0)?)
    }
}

impl Files for Parent {
    fn environments(&self) -> Result<Vec<String>, CallbackError> {
        self.names(Call::Environments)
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallbackError> {
        self.names(Call::List { env: env.into() })
    }

    fn links(&self, env: &str, directory: &str) -> Result<Vec<Link>, CallbackError> {
        let answer = self.ask(Call::Links { env: env.into(), directory: directory.into() })?;
        if let Answer::Links(links) = answer { Ok(links) } else { Err(UNFITTING.into()) }
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallbackError> {
        self.bytes(Call::Read { env: env.into(), path: path.into() })
    }

    fn read_start(&self, env: &str, path: &str, len: usize) -> Result<Vec<u8>, CallbackError> {
        Ok(self
            .bytes(Call::ReadStart { env: env.into(), path: path.into(), len })?
            .unwrap_or_default())
    }

    fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, CallbackError> {
        match self.ask(Call::Hash { env: env.into(), path: path.into() })? {
            Answer::Stat(stat) => Ok(Some(stat)),
            Answer::Missing => Ok(None),
            _ => Err(UNFITTING.into()),
        }
    }

    fn download(&self, url: &str) -> Result<Vec<u8>, CallbackError> {
        Ok(self.bytes(Call::Download { url: url.into() })?.ok_or(UNFITTING)?)
    }

    fn begin(&self, path: &str) -> Result<(), CallbackError> {
        if let Some((_, why)) = self.fatal.iter().find(|(file, _)| file == path) {
            return Err(why.as_str().into());
        }
        Ok(self.socket.send(&Message::Begin(path.into()))?)
    }

    fn end(&self) {
        // A panic is to be laid to the file that it unwinds from.
        if !thread::panicking() {
            self.socket.tell(&Message::End);
        }
    }
}

impl Machine for Parent {
    fn call(&self, function: &str, arguments: &Arguments) -> Result<Value, CallbackError> {
        // A minion on the master's own machine may change the files.
        *self.shared() = Shared::default();
        let arguments = Packed::new(&arguments.to_salt());
        self.value(Call::Minion { function: function.into(), arguments })
    }
}

impl Mine for Parent {
    fn get(&self, query: Query) -> Result<Value, CallbackError> {
        self.value(Call::Mine { query: Packed::new(&query.into_value()) })
    }
}

impl Keyring for Parent {
    fn decrypt(&self, message: &str) -> Result<Vec<u8>, CallbackError> {
        Ok(self.bytes(Call::Decrypt { message: message.into() })?.ok_or(UNFITTING)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_past_the_limit_is_not_sent_and_text_is_never_taken_for_one() {
        let (ours, _theirs) = UnixStream::pair().unwrap();
        let long = Message::Begin("x".repeat(MAX_MESSAGE));
        assert!(matches!(Socket(ours.into()).send(&long), Err(Error::TooLarge)));
        assert!(control::decode::<Message>(&mut &b"\nthread"[..], MAX_MESSAGE).is_err());
    }
}
