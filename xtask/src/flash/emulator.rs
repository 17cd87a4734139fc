//! A board in QEMU, with its flash in a file and its relay if it needs one.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    net::{Ipv4Addr, Shutdown, TcpStream},
    ops::Range,
    os::unix::{fs::FileExt, net::UnixStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use skosh_core::{crc, wire::DEFAULT_PORT};
use skosh_host::{address::MasterAddress, durable, instance};
use skosh_record::{COPIES, UNIT};
use tempfile::TempDir;

use super::{
    board::{Board, Link, Machine},
    debugger::Debugger,
    firmware::Firmware,
    image::Image,
    options::{Emulation, Settings},
    provision::{self, Identity},
};
use crate::{
    shell::{Child, command, own_program},
    tools,
};

const FLASH_FILE: &str = "flash.bin";
/// What unused stack is filled with.
const PAINT: u8 = 0xA5;
const POLL: Duration = Duration::from_millis(20);

/// A board's flash, which one run at a time may use.
pub struct Emulated {
    board: &'static Board,
    machine: &'static Machine,
    dir: PathBuf,
    _lock: instance::Lock,
}

/// A board that is switched on.
pub struct Running {
    pub qemu: Child,
    relay: Option<Child>,
    debugger: Debugger,
    /// The range of the stack that was filled with [`PAINT`].
    stack: Option<Range<u32>>,
    pub serial_port: Option<String>,
    _scratch: TempDir,
}

impl Emulated {
    pub fn open(board: &'static Board, dir: &Path) -> Result<Self> {
        let machine = board.machine.as_ref().context("QEMU has no such board")?;
        let dir = std::path::absolute(dir)?;
        let lock = durable::make_private_dir(&dir).and_then(|()| instance::lock(&dir));
        let lock = lock.with_context(|| format!("cannot use {}", dir.display()))?;
        let _lock = lock.with_context(|| format!("the board in {} is running", dir.display()))?;
        let emulated = Self { board, machine, dir, _lock };
        if let Ok(found) = fs::metadata(emulated.file()) {
            let is_ours = found.len() == board.flash.len() as u64;
            ensure!(is_ours, "{} is not the flash of a {}", emulated.file().display(), board.name);
        }
        Ok(emulated)
    }

    fn file(&self) -> PathBuf {
        self.dir.join(FLASH_FILE)
    }

    pub fn flash(
        &self,
        firmware: &Firmware,
        id: &str,
        settings: &Settings,
        emulation: &Emulation,
    ) -> Result<Identity> {
        let board = self.board;
        let mut settings = settings.clone();
        if emulation.tap.is_none() {
            settings.addresses = Some(Vec::new());
            settings.masters = (0..settings.masters.len()).map(stand_in).collect::<Result<_>>()?;
        }
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.file())?;
        file.set_len(board.flash.len() as u64)?;
        let read = |address: u32, len| {
            let mut bytes = vec![0; len];
            file.read_exact_at(&mut bytes, (address - board.flash.start).into()).map(|()| bytes)
        };
        let [first, second] =
            COPIES.map(|copy| read(board.unit_address(copy.start), UNIT as usize));
        let identity =
            Identity::provision(board, provision::load([&first?, &second?]), Some(id), &settings)?;
        let image = Image::new(board, &firmware.program, &identity.bytes, identity.is_new);
        for (address, bytes) in &image.segments {
            file.write_all_at(bytes, (address - board.flash.start).into())?;
            ensure!(read(*address, bytes.len())? == *bytes, "the flash file did not verify");
        }
        Ok(identity)
    }

    /// Starts the board. If `stack` is given, [`Self::switch_off`] reports how much of that range
    /// was used.
    pub fn switch_on(
        &self,
        masters: &[MasterAddress],
        emulation: &Emulation,
        stack: Option<Range<u32>>,
        console: fn() -> Stdio,
    ) -> Result<Running> {
        ensure!(self.file().exists(), "{} holds no board to switch on", self.dir.display());
        let scratch = tempfile::tempdir()?;
        let socket = scratch.path().join("debugger");
        let mut qemu = tools::qemu::command(self.machine.program)?;
        qemu.current_dir(&self.dir).args(self.machine.arguments.split(' '));
        qemu.args(["-nodefaults", "-display", "none", "-S", "-gdb"]);
        qemu.arg(format!("unix:{},server=on,wait=off", escaped(&socket.to_string_lossy())));
        if self.machine.flash_is_a_file {
            qemu.args(["-drive", &format!("if=pflash,unit=0,format=raw,file={FLASH_FILE}")]);
        }
        match self.board.link {
            Link::Serial => qemu.args(["-serial", "pty"]).stdout(Stdio::piped()),
            Link::Ethernet => self.plug_in(&mut qemu, masters, emulation)?.stdout(console()),
        };
        let mut qemu = Child::start(&mut qemu)?;
        let mut debugger = loop {
            ensure!(qemu.is_running(), "QEMU did not start");
            match UnixStream::connect(&socket) {
                Ok(socket) => break Debugger::new(socket)?,
                Err(_) => thread::sleep(POLL),
            }
        };
        if !self.machine.flash_is_a_file {
            let flash = fs::read(self.file())?;
            debugger.write(self.board.flash.start, &flash)?;
            ensure!(debugger.read(self.board.flash.clone())? == flash, "the flash did not verify");
        }
        if let Some(stack) = &stack {
            debugger.write(stack.start, &vec![PAINT; stack.len()])?;
        }
        let serial_port = qemu.output().map(port_name).transpose()?;
        let relay = serial_port.as_ref().filter(|_| !emulation.no_relay);
        let relay = relay.map(|port| self.start_relay(port, masters, console)).transpose()?;
        debugger.start()?;
        Ok(Running { qemu, relay, debugger, stack, serial_port, _scratch: scratch })
    }

    /// Saves the flash, and returns the peak use of the stack.
    pub fn switch_off(&self, mut running: Running) -> Result<Option<u32>> {
        running.debugger.halt()?;
        if !self.machine.flash_is_a_file {
            durable::write(self.file(), running.debugger.read(self.board.flash.clone())?)?;
        }
        let Some(stack) = running.stack else { return Ok(None) };
        let unused =
            running.debugger.read(stack.clone())?.iter().take_while(|&&b| b == PAINT).count();
        Ok(Some((stack.len() - unused) as u32))
    }

    fn plug_in<'a>(
        &self,
        qemu: &'a mut Command,
        masters: &[MasterAddress],
        emulation: &Emulation,
    ) -> Result<&'a mut Command> {
        let mut network = "user,id=net,restrict=on,ipv6=off".to_owned();
        let forwarder = quoted(&own_program("xtask")?.to_string_lossy());
        for (index, master) in masters.iter().enumerate() {
            let forward = format!("{forwarder} flash --forward {}", quoted(&master.to_string()));
            network += &format!(",guestfwd=tcp:{}-cmd:{}", stand_in(index)?, escaped(&forward));
        }
        if let Some(tap) = &emulation.tap {
            network = format!("tap,id=net,script=no,downscript=no,ifname={}", escaped(tap));
        }
        // Boards that share a network bridge need different MAC addresses.
        let [a, b, c, _] = crc::checksum(&[self.dir.as_os_str().as_encoded_bytes()]).to_le_bytes();
        let card = format!("virtio-net-device,netdev=net,mac=52:54:00:{a:02x}:{b:02x}:{c:02x}");
        let noise = if emulation.dead_rng { "zero" } else { "urandom" };
        Ok(qemu
            .args(["-serial", "stdio", "-netdev", &network, "-device", &card])
            .args(["-object", &format!("rng-random,id=noise,filename=/dev/{noise}")])
            .args(["-device", "virtio-rng-device,rng=noise"]))
    }

    fn start_relay(
        &self,
        port: &str,
        masters: &[MasterAddress],
        console: fn() -> Stdio,
    ) -> Result<Child> {
        let dir = self.dir.join("relay");
        let masters: Vec<_> = masters.iter().map(MasterAddress::to_string).collect();
        let settings = format!("root_dir: {dir:?}\nmaster: {masters:?}\nrelay_ports: {port:?}\n");
        fs::create_dir_all(&dir).and_then(|()| fs::write(dir.join("minion"), settings))?;
        let mut relay = command(own_program("skosh-minion")?);
        Child::start(relay.arg("-c").arg(dir).arg("relay").stderr(console()))
    }
}

impl Running {
    /// Fails if QEMU or the relay has ended.
    pub fn check(&mut self) -> Result<()> {
        if !self.qemu.is_running() {
            bail!("QEMU has ended");
        }
        ensure!(self.relay.as_mut().is_none_or(Child::is_running), "the relay has ended");
        Ok(())
    }
}

/// The address in QEMU's closed network that leads to the master of that number.
fn stand_in(index: usize) -> Result<MasterAddress> {
    let ip = Ipv4Addr::new(10, 0, 2, 100 + index as u8);
    MasterAddress::from_text(&ip.to_string(), DEFAULT_PORT).map_err(|why| anyhow!(why))
}

/// What QEMU runs for each connection to a stand-in. Its input and both outputs are that
/// connection, so it has nowhere to report a failure: the board sees the connection close.
pub fn forward(master: &str) {
    let addresses =
        MasterAddress::from_text(master, DEFAULT_PORT).ok().and_then(|at| at.resolve().ok());
    let Some(stream) = addresses.and_then(|found| TcpStream::connect(&found[..]).ok()) else {
        return;
    };
    let Ok(mut outward) = stream.set_nodelay(true).and_then(|()| stream.try_clone()) else {
        return;
    };
    let Ok(mut board) =
        std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map(File::from)
    else {
        return;
    };
    thread::spawn(move || {
        let _ended = pass(&mut io::stdin(), &mut outward);
        outward.shutdown(Shutdown::Both)
    });
    let _ended = pass(&mut &stream, &mut board);
}

/// Copies through `dyn`, so that the bytes are passed on as they arrive and are not spliced.
fn pass(from: &mut dyn io::Read, to: &mut dyn io::Write) -> io::Result<u64> {
    io::copy(from, to)
}

fn port_name(output: impl io::Read) -> Result<String> {
    let mut line = String::new();
    BufReader::new(output).read_line(&mut line)?;
    let port = line.split(' ').find(|word| word.starts_with("/dev/"));
    Ok(port.with_context(|| format!("QEMU names no serial port: {line}"))?.to_owned())
}

/// Escapes a value in one of QEMU's options.
fn escaped(text: &str) -> String {
    text.replace(',', ",,")
}

/// Quotes the text as one word of a command.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
