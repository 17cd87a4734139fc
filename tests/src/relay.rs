//! A TCP relay on loopback that can swallow, delay or cut what it carries, as a poor link does.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

/// The smallest packet that every IPv4 link carries whole.
const PACKET: usize = 536;

#[derive(Default)]
struct Shared {
    swallowing: AtomicBool,
    dropped: AtomicBool,
    bytes: AtomicUsize,
    slow: Mutex<Option<Range<usize>>>,
    delay: Mutex<Duration>,
    holding_upstream: AtomicBool,
    /// For these three, zero means no limit.
    bytes_a_connection: AtomicUsize,
    bytes_a_second: AtomicUsize,
    line_rate: AtomicUsize,
    /// The ends of its connections that face the minion.
    near: Mutex<Vec<TcpStream>>,
}

pub struct Relay {
    port: u16,
    shared: Arc<Shared>,
}

impl Relay {
    /// Carries connections to `port` on 127.0.0.1.
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = relay.shared.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten().take_while(|_| !shared.dropped.load(SeqCst)) {
                let Ok(far) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                for (from, to, is_upstream) in [(&near, &far, true), (&far, &near, false)] {
                    let (from, to, shared) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                    thread::spawn(move || carry(from, to, is_upstream, &shared));
                }
                let mut open = shared.near.lock().unwrap();
                open.retain(|stream| stream.peer_addr().is_ok());
                open.push(near);
            }
        });
        relay
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// While set, connections stay open and nothing crosses them, not even their ends.
    pub fn swallow(&self, swallowing: bool) {
        self.shared.swallowing.store(swallowing, SeqCst);
    }

    /// While its count of [`bytes`](Self::bytes) is in this range it trickles, and past it it stands still.
    pub fn slow_down(&self, range: Option<Range<usize>>) {
        *self.shared.slow.lock().unwrap() = range;
    }

    /// Adds this much to the way in each direction.
    pub fn delay(&self, delay: Duration) {
        *self.shared.delay.lock().unwrap() = delay;
    }

    /// While set, what a minion sends waits here, and what it is sent arrives.
    pub fn hold_upstream(&self, holding: bool) {
        self.shared.holding_upstream.store(holding, SeqCst);
    }

    /// Closes each connection once it has carried this many bytes in either direction.
    pub fn cut_every(&self, bytes: usize) {
        self.shared.bytes_a_connection.store(bytes, SeqCst);
    }

    /// Carries no more than this many bytes a second in each direction, a packet at a time.
    pub fn limit_rate(&self, bytes: usize) {
        self.shared.bytes_a_second.store(bytes, SeqCst);
    }

    /// From the next connection on it is a line of this many bytes a second, with a buffer ahead of it
    /// that never fills, as in a poor router.
    pub fn set_line_rate(&self, bytes: usize) {
        self.shared.line_rate.store(bytes, SeqCst);
    }

    /// Closes the connections that it carries now.
    pub fn cut(&self) {
        for stream in self.shared.near.lock().unwrap().drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// How many bytes it has carried, both ways together.
    pub fn bytes(&self) -> usize {
        self.shared.bytes.load(SeqCst)
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, is_upstream: bool, shared: &Shared) {
    let _ = to.set_nodelay(true);
    let (line_rate, mut line_is_free) = (shared.line_rate.load(SeqCst) as u32, Instant::now());
    let (line, in_transit) =
        mpsc::sync_channel::<(Instant, Vec<u8>)>(if line_rate > 0 { 4096 } else { 16 });
    let delivery = thread::spawn(move || {
        for (due, bytes) in in_transit {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        to
    });
    let mut buffer = [0; 16 << 10];
    let mut carried = 0;
    let rate = || shared.bytes_a_second.load(SeqCst);
    // The rate is looked at only once there is something to read.
    let room = |_| if rate() > 0 { PACKET } else { 16 << 10 };
    while let Ok(len @ 1..) =
        from.peek(&mut [0]).map(room).and_then(|room| from.read(&mut buffer[..room]))
    {
        carried += len;
        if (1..carried).contains(&shared.bytes_a_connection.load(SeqCst)) {
            let _ = from.shutdown(Shutdown::Both);
            break;
        }
        thread::sleep(
            Duration::from_secs(len as u64).checked_div(rate() as u32).unwrap_or_default(),
        );
        while is_upstream && shared.holding_upstream.load(SeqCst) && !shared.dropped.load(SeqCst) {
            thread::sleep(Duration::from_millis(10));
        }
        let slow = || shared.slow.lock().unwrap().clone().unwrap_or(usize::MAX..usize::MAX);
        while shared.bytes.load(SeqCst) >= slow().start && !shared.dropped.load(SeqCst) {
            thread::sleep(Duration::from_millis(100));
            if shared.bytes.load(SeqCst) < slow().end {
                break;
            }
        }
        if !shared.swallowing.load(SeqCst) {
            shared.bytes.fetch_add(len, SeqCst);
            let on_line =
                Duration::from_secs(len as u64).checked_div(line_rate).unwrap_or_default();
            line_is_free = line_is_free.max(Instant::now()) + on_line;
            let due = line_is_free + *shared.delay.lock().unwrap();
            line.send((due, buffer[..len].to_vec())).unwrap();
        }
    }
    drop(line);
    let to = delivery.join().unwrap();
    if !shared.swallowing.load(SeqCst) {
        let _ = to.shutdown(Shutdown::Write);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.dropped.store(true, SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
