//! Serves `agent.update` from the release archives in `update_dir`.
//!
//! The master checks and unpacks an archive, so that the minion needs no decompressor. Files are
//! named by `SHA256SUMS` alone; what a minion sends only selects among them.

pub(super) mod firmware;

use std::{
    cell::RefCell,
    fs::File,
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
    rc::Rc,
};

use semver::Version;
use skosh_api::{
    deflate::Effort,
    firmware::ENDING,
    release,
    release::{MAX_PROGRAM, Offer},
    requests::MAX_PIECE,
    stream::{MAX_RECORD, Record, Stream},
};
use skosh_data::{encoding, text::quoted, units::format_size, value::Value};

use super::{
    Error, Services,
    disk::{self, Disk},
    streams::patiently,
};
use crate::hub::MinionRequest;

const AREA: &str = "update_dir";
const AGENT: &str = "skosh-minion";
const SUMS: &str = "SHA256SUMS";
/// The longest `SHA256SUMS`: about a thousand releases.
const MAX_SUMS: u64 = 1 << 20;
/// How many bytes of unpacked programs stay in memory, besides the latest one.
const MAX_CACHED: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Updates {
    /// Unpacked programs, oldest first.
    cache: RefCell<Vec<Rc<Program>>>,
    /// This is locked while one is unpacked, so that this happens once even if a whole fleet asks.
    unpacking: smol::lock::Mutex<()>,
}

/// Which files a minion wants one of.
#[derive(Clone)]
struct Wanted {
    /// The name of a firmware, or `None` for the agent.
    firmware: Option<String>,
    target: String,
    /// With `None` the newest is taken.
    version: Option<String>,
}

impl Wanted {
    fn by_agent(body: &Value) -> Self {
        let target = text(body, "target").unwrap_or_default();
        Self { firmware: None, target, version: text(body, "version") }
    }
}

/// A line of `SHA256SUMS` that names an archive of the minion, or a board's update file.
#[derive(Clone, Debug, PartialEq)]
struct Archive {
    path: PathBuf,
    sha256: String,
    version: Version,
    target: String,
    firmware: Option<String>,
}

struct Program {
    from: Archive,
    bytes: Vec<u8>,
    /// An agent's bytes as a stream carries them. They are deflated once for the whole fleet.
    records: Vec<Record>,
    sha256: String,
    /// Where a firmware was linked to run.
    address: Option<u32>,
}

pub(super) async fn offer(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let dir = &services.setup().settings.update_dir;
    let program =
        services.updates.program(&services.disk, dir, Wanted::by_agent(&asked.body)).await?;
    let running = text(&asked.body, "running").and_then(|text| Version::parse(&text).ok());
    let offer = Offer {
        version: program.from.version.to_string(),
        is_older: running.is_some_and(|running| program.from.version < running),
        size: program.bytes.len() as u64,
        sha256: program.sha256.clone(),
    };
    Ok(offer.to_value())
}

pub(super) async fn read(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let dir = &services.setup().settings.update_dir;
    services.updates.piece(&services.disk, dir, &asked.body).await
}

/// Sends all of a program from an offset on.
pub(super) async fn send(
    services: &Rc<Services>,
    asked: &MinionRequest,
    stream: &Stream,
) -> Result<(), Error> {
    let dir = &services.setup().settings.update_dir;
    let (program, offset) = services.updates.wanted(&services.disk, dir, &asked.body).await?;
    // A download that resumes may begin in the middle of a piece.
    let (whole, first) = (offset.div_ceil(MAX_RECORD), offset.next_multiple_of(MAX_RECORD));
    let start = &program.bytes[offset..first.min(program.bytes.len())];
    if !start.is_empty() {
        stream.write_record(0, start);
    }
    for Record { kind, bytes } in program.records.iter().skip(whole) {
        patiently(stream.room()).await?;
        stream.write_record(*kind, bytes);
    }
    patiently(stream.finish()).await
}

fn text(body: &Value, key: &str) -> Option<String> {
    body.get(key)?.as_str().map(String::from)
}

impl Updates {
    async fn piece(&self, disk: &Disk, dir: &Path, body: &Value) -> Result<Value, Error> {
        let (program, offset) = self.wanted(disk, dir, body).await?;
        Ok(Value::Bytes(program.bytes[offset..].iter().take(MAX_PIECE).copied().collect()))
    }

    /// The program that an agent reads, and the offset that it has got to.
    async fn wanted(
        &self,
        disk: &Disk,
        dir: &Path,
        body: &Value,
    ) -> Result<(Rc<Program>, usize), Error> {
        let sha256 = text(body, "sha256").unwrap_or_default();
        let program = self.offered(disk, dir, Wanted::by_agent(body), &sha256).await?;
        let offset = body.get("offset").and_then(Value::as_int).and_then(|it| it.try_into().ok());
        let offset = offset.filter(|&offset| offset <= program.bytes.len());
        let outside = || Error::Invalid("the offset lies outside the program".into());
        Ok((program, offset.ok_or_else(outside)?))
    }

    /// The folder is read only if the program that was offered has left the cache.
    async fn offered(
        &self,
        disk: &Disk,
        dir: &Path,
        wanted: Wanted,
        sha256: &str,
    ) -> Result<Rc<Program>, Error> {
        let program = match self.find(|program| program.sha256 == sha256) {
            Some(program) => program,
            None => self.program(disk, dir, wanted).await?,
        };
        if program.sha256 == sha256 { Ok(program) } else { Err(Error::ArchiveReplaced) }
    }

    async fn program(&self, disk: &Disk, dir: &Path, wanted: Wanted) -> Result<Rc<Program>, Error> {
        let dir = dir.to_owned();
        let archive = disk.run(AREA, SUMS, move || choose(&dir, &wanted)).await?;
        let cached = || self.find(|program| program.from == archive);
        if let Some(program) = cached() {
            return Ok(program);
        }
        let _only_one = self.unpacking.lock().await;
        if let Some(program) = cached() {
            return Ok(program);
        }
        let path = archive.path.clone();
        let read =
            move || read_file(&path, MAX_PROGRAM).map_err(|error| Error::BadArchive(path, error));
        let packed = disk.run(AREA, &archive.sha256, read).await?;
        let program = Rc::new(smol::unblock(move || unpack(archive, &packed)).await?);
        keep(&mut self.cache.borrow_mut(), program.clone());
        Ok(program)
    }

    fn find(&self, is_wanted: impl Fn(&Program) -> bool) -> Option<Rc<Program>> {
        self.cache.borrow().iter().find(|program| is_wanted(program)).cloned()
    }
}

fn keep(cache: &mut Vec<Rc<Program>>, latest: Rc<Program>) {
    while cache.iter().map(|program| program.bytes.len()).sum::<usize>() > MAX_CACHED {
        cache.remove(0);
    }
    cache.push(latest);
}

fn choose(dir: &Path, wanted: &Wanted) -> Result<Archive, Error> {
    let (firmware, target) = (wanted.firmware.as_deref(), &wanted.target);
    let version = wanted.version.as_deref();
    let path = dir.join(SUMS);
    let sums =
        read_file(&path, MAX_SUMS).map_err(|error| Error::SumsUnreadable(path.clone(), error))?;
    let sums = String::from_utf8_lossy(&sums);
    let listed = |target: &str| {
        let archives = sums.lines().filter_map(|line| parse_line(dir, line, firmware, target));
        archives
            .filter(|archive| version.is_none_or(|wanted| archive.version.to_string() == wanted))
            .max_by(|a, b| a.version.cmp(&b.version))
    };
    listed(target).or_else(|| listed(&released_equivalent(target))).ok_or_else(|| {
        let version = version.map(|version| format!(" of version {}", quoted(version)));
        let (path, version) = (path.display(), version.unwrap_or_default());
        let what = firmware.map_or("archive".into(), |name| format!("firmware {}", quoted(name)));
        Error::Invalid(format!(
            "the master's {path} lists no {what}{version} for {}",
            quoted(target)
        ))
    })
}

/// The released target that runs wherever one from `cargo install` does.
fn released_equivalent(target: &str) -> String {
    match target.split_once("-pc-windows-") {
        Some((processor, _)) => format!("{processor}-win7-windows-gnu"),
        None => target.replace("-linux-gnu", "-linux-musl"),
    }
}

fn parse_line(dir: &Path, line: &str, firmware: Option<&str>, target: &str) -> Option<Archive> {
    let (sha256, name) = line.trim_start_matches(encoding::MARK).trim().split_once([' ', '\t'])?;
    let name = name.trim_start_matches([' ', '*']).trim_start_matches("./");
    let rest = match firmware {
        Some(firmware) => name.strip_suffix(ENDING)?.strip_prefix(firmware),
        None => name.strip_suffix(".tar.gz").or(name.strip_suffix(".zip"))?.strip_prefix(AGENT),
    };
    let version = rest?.strip_prefix('-')?.strip_suffix(target)?.strip_suffix('-')?;
    (!name.contains('/')).then_some(Archive {
        path: dir.join(name),
        sha256: sha256.to_ascii_lowercase(),
        version: version.parse().ok()?,
        target: target.into(),
        firmware: firmware.map(String::from),
    })
}

fn unpack(from: Archive, packed: &[u8]) -> Result<Program, Error> {
    let open = || {
        if release::sha256(&mut &packed[..])? != from.sha256 {
            return Err(io::Error::other("it is cut or altered: its hash is not SHA256SUMS's"));
        }
        let (bytes, address) = match from.firmware {
            Some(_) => firmware::unpack(&from, packed).map(|(bytes, at)| (bytes, Some(at)))?,
            None => (unpack_agent(&from, packed)?, None),
        };
        Ok((release::sha256(&mut &bytes[..])?, bytes, address))
    };
    match open() {
        Ok((sha256, bytes, address)) => {
            let pieces = bytes.chunks(MAX_RECORD).filter(|_| address.is_none());
            let records = pieces.map(|it| Record::of_file(it.into(), Effort::Usual)).collect();
            Ok(Program { from, bytes, records, sha256, address })
        }
        Err(error) => Err(Error::BadArchive(from.path, error)),
    }
}

fn unpack_agent(from: &Archive, packed: &[u8]) -> io::Result<Vec<u8>> {
    let is_zip = from.path.extension().is_some_and(|ending| ending == "zip");
    let bytes = if is_zip { from_zip(packed) } else { from_tar(packed) }?
        .ok_or_else(|| io::Error::other("it holds no skosh-minion"))?;
    match release::build_info_of(&bytes) {
        Some(built) if built == (&from.version.to_string()[..], &from.target[..]) => Ok(bytes),
        Some((version, target)) => {
            Err(io::Error::other(format!("it holds version {version} for {target}")))
        }
        None => Err(io::Error::other("its program is not a build of skosh-minion")),
    }
}

fn is_the_program(name: &[u8]) -> bool {
    let last = name.rsplit(|&byte| byte == b'/').next();
    matches!(last, Some(b"skosh-minion" | b"skosh-minion.exe"))
}

fn from_tar(packed: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(packed).take(2 * MAX_PROGRAM));
    for entry in tar.entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() && is_the_program(&entry.path_bytes()) {
            return read_at_most(entry, MAX_PROGRAM).map(Some);
        }
    }
    Ok(None)
}

fn from_zip(packed: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let mut zip = zip::ZipArchive::new(Cursor::new(packed))?;
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        if is_the_program(entry.name_raw()) {
            return read_at_most(entry, MAX_PROGRAM).map(Some);
        }
    }
    Ok(None)
}

fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    disk::touch(path);
    read_at_most(disk::Watched(File::open(path)?, path), limit)
}

fn read_at_most(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {}", format_size(limit))));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MUSL: &str = "x86_64-unknown-linux-musl";

    fn chosen(sums: &str, target: &str, version: Option<&str>) -> Result<String, Error> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(SUMS), sums).unwrap();
        let (target, version) = (target.into(), version.map(String::from));
        choose(dir.path(), &Wanted { firmware: None, target, version })
            .map(|archive| archive.sha256)
    }

    #[test]
    fn the_newest_archive_for_the_target_or_its_equivalent_is_chosen() {
        let sums = format!(
            "\u{feff}AA *./skosh-minion-0.10.0-{MUSL}.tar.gz\r\n\
             bb  skosh-minion-0.9.0-{MUSL}.tar.gz\r\n\
             cc  skosh-minion-0.10.0-rc.1-{MUSL}.tar.gz\n\
             dd  skosh-master-1.0.0-{MUSL}.tar.gz\n\
             ee  skosh-minion-2.0.0-i686-win7-windows-gnu.zip\n\
             ff  skosh-minion-3.0.0-../up.zip\n"
        );
        assert_eq!(chosen(&sums, MUSL, None).unwrap(), "aa");
        assert_eq!(chosen(&sums, MUSL, Some("0.9.0")).unwrap(), "bb");
        assert_eq!(chosen(&sums, "x86_64-unknown-linux-gnu", None).unwrap(), "aa");
        assert_eq!(chosen(&sums, "i686-pc-windows-msvc", None).unwrap(), "ee");
        for (target, version) in [("../up", None), ("", None), (MUSL, Some("1.0.0"))] {
            assert!(
                chosen(&sums, target, version)
                    .unwrap_err()
                    .to_string()
                    .contains("lists no archive")
            );
        }
    }

    #[test]
    fn a_list_past_its_limit_is_refused() {
        let blank = " ".repeat(MAX_SUMS as usize);
        assert!(chosen(&blank, MUSL, None).unwrap_err().to_string().contains("lists no archive"));
        assert!(
            chosen(&(blank + " "), MUSL, None)
                .unwrap_err()
                .to_string()
                .contains("larger than 1 MiB")
        );
    }

    #[test]
    fn a_piece_of_a_program_that_was_offered_needs_no_file() {
        let (dir, updates) = (tempfile::tempdir().unwrap(), Updates::default());
        let from = parse_line(dir.path(), "aa skosh-minion-1.0.0-t.zip", None, "t").unwrap();
        let program = Program {
            from,
            bytes: vec![1, 2],
            records: vec![],
            sha256: "held".into(),
            address: None,
        };
        updates.cache.borrow_mut().push(program.into());
        let piece = |sha256: &str| {
            let body = skosh_data::map! { "target" => "t", "sha256" => sha256, "offset" => 1 };
            smol::block_on(updates.piece(&Disk::default(), dir.path(), &body))
        };
        assert_eq!(piece("held").unwrap(), Value::Bytes(vec![2]));
        assert!(matches!(piece("evicted"), Err(Error::SumsUnreadable(..))));
    }

    #[test]
    fn the_oldest_programs_leave_the_cache_at_its_limit() {
        let from = parse_line(Path::new(""), "aa skosh-minion-1.0.0-t.zip", None, "t").unwrap();
        let mut cache = Vec::new();
        for name in ["a", "b", "c", "d"] {
            let bytes = vec![0; MAX_CACHED / 2];
            let program = Program {
                from: from.clone(),
                bytes,
                records: vec![],
                sha256: name.into(),
                address: None,
            };
            keep(&mut cache, Rc::new(program));
        }
        assert_eq!(cache.iter().map(|program| &program.sha256[..]).collect::<String>(), "bcd");
    }
}
