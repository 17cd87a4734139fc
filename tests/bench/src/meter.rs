//! Counts the TCP packets on the loopback of a network namespace that the bench has to itself.

use std::{
    collections::HashMap,
    io::Read,
    ops::Sub,
    sync::{Arc, Mutex},
    thread,
};

use socket2::{Domain, Protocol, Socket, Type};

const ETH_P_IP: u16 = 0x0800;
const TCP: u8 = 6;

/// Bytes, both ways together.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub ip: f64,
    pub payload: f64,
}

impl Sub for Traffic {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self { ip: self.ip - earlier.ip, payload: self.payload - earlier.payload }
    }
}

pub struct Meter(Arc<Mutex<HashMap<u16, Traffic>>>);

impl Meter {
    pub fn start() -> Self {
        let protocol = Protocol::from(i32::from(ETH_P_IP.to_be()));
        let mut socket = Socket::new(Domain::PACKET, Type::DGRAM, Some(protocol)).unwrap();
        socket.set_recv_buffer_size(16 << 20).unwrap();
        let by_port = Arc::<Mutex<HashMap<u16, Traffic>>>::default();
        let meter = Self(by_port.clone());
        thread::spawn(move || {
            let mut headers = [0; 128];
            while socket.read(&mut headers).is_ok() {
                if headers[9] != TCP {
                    continue;
                }
                let word = |at: usize| u16::from_be_bytes([headers[at], headers[at + 1]]);
                let tcp = usize::from(headers[0] & 15) * 4;
                let payload = usize::from(word(2)) - tcp - usize::from(headers[tcp + 12] >> 4) * 4;
                let mut by_port = by_port.lock().unwrap();
                for port in [word(tcp), word(tcp + 2)] {
                    let traffic = by_port.entry(port).or_default();
                    traffic.ip += f64::from(word(2));
                    traffic.payload += payload as f64;
                }
            }
        });
        meter
    }

    /// All that has gone to or from these ports so far.
    pub fn read(&self, ports: &[u16]) -> Traffic {
        let by_port = self.0.lock().unwrap();
        let each = || ports.iter().filter_map(|port| by_port.get(port));
        Traffic { ip: each().map(|it| it.ip).sum(), payload: each().map(|it| it.payload).sum() }
    }
}
