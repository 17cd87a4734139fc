//! What this crate's unit tests share: peers that misbehave on demand, as a real Salt will not.
//! The suite `salt_client` shows that the client suits the real one.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, LazyLock, Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use base64ct::{Base64, Encoding};
use proptest::test_runner::{Config, RngSeed};
use rsa::pkcs8::DecodePublicKey;
use sha2::Sha224;
use skosh_data::{
    map,
    value::{Map, Value},
};

use crate::{
    Identity, Master, Resolver, Settings,
    seal::{SealKey, bytes_at},
};

pub(crate) static MASTER: LazyLock<Identity> = LazyLock::new(|| identity("master"));
pub(crate) static MINION: LazyLock<Identity> = LazyLock::new(|| identity("minion"));
pub(crate) static IMPOSTOR: LazyLock<Identity> = LazyLock::new(|| identity("impostor"));

fn identity(id: &str) -> Identity {
    Identity::derive(&[0; 32], id, &[0; 32]).unwrap()
}

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(4506), failure_persistence: None, ..Config::with_cases(500) }
}

fn key_text(number: u8) -> String {
    Base64::encode_string(&[number; 56])
}

pub(crate) fn seal_key(number: u8) -> SealKey {
    SealKey::parse(key_text(number).as_bytes()).unwrap()
}

fn wrap_key(number: u8, pem: &str) -> Value {
    let key = rsa::PublicKey::from_public_key_pem(pem).unwrap();
    Value::Bytes(key.oaep_encrypt::<Sha224>(key_text(number).as_bytes()).unwrap())
}

pub(crate) fn sign(signer: &Identity, message: &[u8]) -> Value {
    Value::Bytes(signer.private().pkcs1v15_sign::<Sha224>(message).unwrap())
}

pub(crate) fn signed_answer(signer: &Identity, load: &Value) -> Vec<u8> {
    let load = load.encode();
    map! { "enc" => "clear", "sig" => sign(signer, &load), "load" => Value::Bytes(load) }.encode()
}

pub(crate) fn pillar_answer(signer: &Identity, nonce: &str) -> Value {
    let key = wrap_key(9, &MINION.public().pem);
    let data = map! { "key" => key.clone(), "nonce" => nonce, "pillar" => map! { "site" => 7 } };
    let signed =
        map! { "sig" => sign(signer, &data.encode()), "data" => Value::Bytes(data.encode()) };
    map! { "key" => key, "pillar" => Value::Bytes(seal_key(9).seal("", &signed).unwrap()) }
}

pub(crate) fn job_load(jid: &str, serial: Option<i64>) -> Map {
    let arg = Value::List(Vec::new());
    let load =
        map! { "jid" => jid, "fun" => "test.ping", "arg" => arg, "tgt" => "*", "serial" => serial };
    load.as_map().unwrap().clone()
}

pub(crate) fn resolving_to(addresses: Vec<SocketAddr>) -> Resolver {
    Arc::new(move || Ok(addresses.clone()))
}

/// The greeting and READY of a ZeroMQ socket of that type.
pub(crate) fn peer_handshake(socket_type: &str) -> Vec<u8> {
    let mut bytes = b"\xff\0\0\0\0\0\0\0\x01\x7f\x03\x01NULL".to_vec();
    bytes.resize(64, 0);
    let length = char::from(socket_type.len() as u8);
    let ready = format!("\x05READY\x0bSocket-Type\0\0\0{length}{socket_type}");
    [bytes, vec![4, ready.len() as u8], ready.into()].concat()
}

/// A request port on loopback, which answers by a function or, for `None`, not at all.
pub(crate) struct Router {
    pub(crate) address: SocketAddr,
    connections: Arc<AtomicUsize>,
}

impl Router {
    pub(crate) fn start(
        answer: impl Fn(&[u8]) -> Option<Vec<u8>> + Clone + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let router = Self { address: listener.local_addr().unwrap(), connections: Arc::default() };
        let connections = router.connections.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                connections.fetch_add(1, Ordering::SeqCst);
                let answer = answer.clone();
                thread::spawn(move || Self::serve(stream, answer));
            }
        });
        router
    }

    fn serve(mut stream: TcpStream, answer: impl Fn(&[u8]) -> Option<Vec<u8>>) -> io::Result<()> {
        stream.write_all(&peer_handshake("ROUTER"))?;
        stream.read_exact(&mut [0; 64])?;
        loop {
            let (mut flags, mut length) = ([0], [0; 8]);
            stream.read_exact(&mut flags)?;
            stream.read_exact(&mut length[if flags[0] & 2 == 0 { 7 } else { 0 }..])?;
            let mut body = vec![0; u64::from_be_bytes(length) as usize];
            stream.read_exact(&mut body)?;
            let is_last_of_a_message = flags[0] & !2 == 0;
            if is_last_of_a_message && let Some(reply) = answer(&body) {
                let length = (reply.len() as u64).to_be_bytes();
                stream.write_all(&[&[1, 0, 2], &length[..], &reply].concat())?;
            }
        }
    }

    pub(crate) fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) cluster_key: u8,
    pub(crate) session_key: u8,
    pub(crate) deleted: Option<&'static str>,
    pub(crate) declines: bool,
    pub(crate) declines_sign_ins: bool,
    pub(crate) sign_ins: u32,
    pub(crate) requests: u32,
}

impl State {
    fn answer(&mut self, request: &Value) -> Option<Vec<u8>> {
        if let Some(sealed) = bytes_at(request, "load") {
            self.requests += 1;
            let key = seal_key(self.session_key);
            let load = key.open("", sealed).ok().filter(|_| !self.declines)?;
            let reply = key.seal(load.get("nonce")?.as_str()?, &Value::Nil).unwrap();
            return Some(Value::Bytes(reply).encode());
        }
        self.sign_ins += 1;
        let load = request.get("load").filter(|_| !self.declines_sign_ins)?;
        let field = |name| load.get(name).and_then(Value::as_str).unwrap();
        let verdict = if self.deleted == Some(field("id")) {
            map! { "ret" => true, "nonce" => field("nonce") }
        } else {
            map! {
                "pub_key" => MASTER.public().pem.as_str(),
                "publish_port" => 0,
                "aes" => wrap_key(self.cluster_key, field("pub")),
                "session" => wrap_key(self.session_key, field("pub")),
                "nonce" => field("nonce"),
            }
        };
        Some(signed_answer(&MASTER, &verdict))
    }
}

pub(crate) struct FakeSalt {
    router: Router,
    state: Arc<Mutex<State>>,
}

impl FakeSalt {
    pub(crate) fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let router = Router::start(move |request| {
            let answer = shared.lock().unwrap().answer(&Value::decode(request).unwrap());
            answer.or_else(|| Some(Value::from("bad load").encode()))
        });
        Self { router, state }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn client(&self) -> Master {
        let resolver = resolving_to(vec![self.router.address]);
        Master::new(Settings { resolver, fingerprints: Vec::new(), pin: None }).unwrap()
    }
}
