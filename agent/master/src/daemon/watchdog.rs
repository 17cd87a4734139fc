//! What the master still does while its own thread waits for a disk that hangs.
//!
//! That thread commits before it sends, so it can do nothing true without its store. Two other
//! threads, which touch no file of the master's, speak for it: one logs the hang and obeys a signal
//! to stop, and one tells commands.

use std::{
    io::{self, Write},
    os::unix::net::UnixListener,
    path::Path,
    process,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use signal_hook::consts::{SIGINT, SIGTERM};
use skosh_host::logger;
use socket2::{Domain, Socket, Type};

use super::Error;
use crate::{
    driver::ACCEPT_PAUSE,
    hub::MAX_OPERATORS,
    socket_path,
    waiting::{self, Call, HANGS_AFTER},
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// The stack of the master's thread, which is what a process's first thread usually has.
const STACK_SIZE: usize = 8 << 20;

/// The age of a hang at which to log it again, after it was logged at `age`.
pub(super) fn next_reminder(age: Duration) -> Duration {
    age + age.clamp(Duration::from_secs(55), Duration::from_secs(3600))
}

/// Runs `master` on a new thread, and watches it from this one, which must be the process's first.
/// Linux gives that thread the signals, and one that waits for a disk would not act on them.
pub(super) fn supervise<T: Send>(master: impl FnOnce() -> T + Send) -> Result<T, Error> {
    let is_stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_stopping.clone()).map_err(Error::Signals)?;
    }
    let (running, ended) = mpsc::channel();
    let master = move || {
        let _running = running;
        master()
    };
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("master".into()).stack_size(STACK_SIZE);
        let thread = builder.spawn_scoped(scope, master).map_err(Error::Thread)?;
        watch(&is_stopping, &ended);
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn watch(is_stopping: &AtomicBool, ended: &Receiver<()>) {
    let mut known: Option<(Call, Duration)> = None;
    while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
        let hang = waiting::hang();
        if let Some((over, _)) = known.take_if(|(call, _)| Some(&*call) != hang.as_ref()) {
            let (path, seconds) = (over.path.display(), over.began.elapsed().as_secs());
            log::warn!("{path} answers again after {seconds} s, and the master goes on");
        }
        let Some(hang) = hang else { continue };
        if is_stopping.load(Ordering::Relaxed) {
            // The store is made for this: it is as after a power cut.
            say(&format!("{hang}. It was told to stop, and does so without waiting"));
            logger::flush();
            process::exit(0);
        }
        let (_, due) = known.get_or_insert_with(|| (hang.clone(), HANGS_AFTER));
        if hang.began.elapsed() >= *due {
            say(&format!("{hang}. It sends and stores nothing until that answers"));
            *due = next_reminder(*due);
        }
    }
}

/// The log is not open yet while the settings or the state folder hang at the start.
fn say(text: &str) {
    if log::log_enabled!(log::Level::Error) {
        log::error!("{text}");
    } else {
        let _ = writeln!(io::stderr(), "skosh-master: {text}");
    }
}

/// From now on, whoever connects to the watchdog's socket is sent the hang, if there is one.
pub(super) fn answer_commands(state_dir: &Path) -> io::Result<()> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&socket_path::of_watchdog(state_dir)?)?;
    socket.listen(MAX_OPERATORS as i32)?;
    let listener = UnixListener::from(socket);
    let answer = move || {
        for stream in listener.incoming() {
            match (stream, waiting::hang()) {
                // One line fits the socket's buffer, so this never waits for the reader.
                (Ok(mut stream), Some(hang)) => drop(stream.write_all(hang.to_string().as_bytes())),
                (Ok(_), None) => {}
                (Err(_), _) => thread::sleep(ACCEPT_PAUSE),
            }
        }
    };
    thread::Builder::new().spawn(answer).map(drop)
}
