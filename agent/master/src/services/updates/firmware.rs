//! Serves `agent.update` to boards. A board has little room for code, so the job's arguments are
//! judged here, and the board checks only what keeps it safe: the size and the hash.

use std::{io, rc::Rc};

use semver::Version;
use skosh_api::firmware::UpdateFile;
use skosh_core::crc;
use skosh_data::{output::python_str, value::Value};

use super::{Archive, Error, Program, Services, Wanted};
use crate::hub::MinionRequest;

/// What a board says about itself and its job. See [`skosh_core::board`].
struct Wish {
    wanted: Wanted,
    /// The version that it runs, unless it wants another firmware than the one that it has.
    running: Option<Version>,
    address: u32,
    room: usize,
    piece: usize,
    downgrade: bool,
    force: bool,
}

fn number<T: TryFrom<i64>>(value: &Value) -> Result<T, Error> {
    value.as_int().and_then(|number| number.try_into().ok()).ok_or(Error::Malformed)
}

impl Wish {
    fn read(wish: &Value) -> Result<Self, Error> {
        let Some(
            [board, name, running, address, room, piece, version, downgrade, force, other, ..],
        ) = wish.as_list()
        else {
            return Err(Error::Malformed);
        };
        let given = |value: &Value| (*value != Value::Nil).then(|| python_str(value));
        let flag = |name, value: &Value| match value {
            Value::Nil | Value::Bool(false) => Ok(false),
            Value::Bool(true) => Ok(true),
            _ => Err(Error::Invalid(format!("{name} must be True or False"))),
        };
        let firmware = given(other).unwrap_or_else(|| python_str(name));
        let running = running.as_str().filter(|_| name.as_str() == Some(&firmware));
        Ok(Self {
            running: running.and_then(|text| text.parse().ok()),
            wanted: Wanted {
                firmware: Some(firmware),
                target: python_str(board),
                version: given(version),
            },
            address: number(address)?,
            room: number(room)?,
            piece: number(piece)?,
            downgrade: flag("downgrade", downgrade)?,
            force: flag("force", force)?,
        })
    }

    fn offer(&self, program: &Program) -> Result<Value, Error> {
        let (version, size) = (&program.from.version, program.bytes.len());
        let refusal = match &self.running {
            Some(running) if running == version && !self.force => return Ok(Value::Nil),
            Some(running) if version < running && !self.downgrade => format!(
                "{version} is older than {running}, which runs now; add downgrade=True to go back"
            ),
            _ if program.address != Some(self.address) => {
                format!("{version} was not linked for this board's slot at {:#x}", self.address)
            }
            _ if size > self.room => {
                format!("{version} takes {size} bytes, and this board's slot holds {}", self.room)
            }
            _ => {
                let sha256 = hex::decode(&program.sha256).map_err(|_| Error::Malformed)?;
                let offer =
                    [Value::Bytes(sha256), (size as i64).into(), version.to_string().into()];
                return Ok(Value::from_iter(offer));
            }
        };
        Err(Error::Invalid(refusal))
    }
}

pub(in crate::services) async fn offer(
    services: Rc<Services>,
    asked: MinionRequest,
) -> Result<Value, Error> {
    let (wish, dir) = (Wish::read(&asked.body)?, &services.setup().settings.update_dir);
    wish.offer(&*services.updates.program(&services.disk, dir, wish.wanted.clone()).await?)
}

pub(in crate::services) async fn read(
    services: Rc<Services>,
    asked: MinionRequest,
) -> Result<Value, Error> {
    let Some([wish, offer, offset, len, held, ..]) = asked.body.as_list() else {
        return Err(Error::Malformed);
    };
    let (wish, dir) = (Wish::read(wish)?, &services.setup().settings.update_dir);
    let sha256 = offer.as_list().and_then(|offer| offer.first()?.as_bytes());
    let sha256 = hex::encode(sha256.ok_or(Error::Malformed)?);
    let program = services.updates.offered(&services.disk, dir, wish.wanted, &sha256).await?;
    let (offset, len) = (number(offset)?, number(len)?);
    let span = program.bytes.get(offset..).and_then(|rest| rest.get(..len));
    let span = span.ok_or(Error::Malformed)?;
    if held.as_int().is_some_and(|held| held == i64::from(crc::checksum(&[span]))) {
        return Ok(Value::Nil);
    }
    Ok(Value::Bytes(span[..span.len().min(wish.piece)].into()))
}

/// The program in an update file, and its address.
pub(super) fn unpack(from: &Archive, file: &[u8]) -> io::Result<(Vec<u8>, u32)> {
    let UpdateFile { board, name, version, address, program } =
        UpdateFile::decode(file).map_err(io::Error::other)?;
    let is_as_named = board == from.target
        && from.firmware.as_deref() == Some(name)
        && version == from.version.to_string();
    match is_as_named {
        true => Ok((program.into(), address)),
        false => Err(io::Error::other(format!("it holds {name} {version} for {board}"))),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use skosh_data::args::typed;

    use super::{super::parse_line, *};

    /// What a board that runs `gate` is told of `gate` 2.0.0, which takes 8 bytes at 0x800.
    fn answer(wish: &str) -> String {
        let line = "aa gate-2.0.0-microbit.update";
        let from = parse_line(Path::new(""), line, Some("gate"), "microbit").unwrap();
        let program = Program {
            from,
            bytes: vec![0; 8],
            records: vec![],
            sha256: "00".into(),
            address: Some(0x800),
        };
        let offer = Wish::read(&typed(&format!("[microbit, {wish}]")));
        match offer.and_then(|wish| wish.offer(&program)) {
            Ok(offer) => python_str(offer.as_list().map_or(&offer, |offer| &offer[2])),
            Err(why) => why.to_string(),
        }
    }

    #[test]
    fn only_a_program_that_suits_the_board_and_the_job_is_offered() {
        for (wish, wanted) in [
            ("gate, 1.0.0, 2048, 8, 4, null, null, null, null", "2.0.0"),
            ("gate, 2.0.0, 2048, 8, 4, null, null, null, null", "None"),
            ("gate, 2.0.0, 2048, 8, 4, null, null, true, null", "2.0.0"),
            ("gate, 3.0.0, 2048, 8, 4, null, true, null, null", "2.0.0"),
            ("door, 3.0.0, 2048, 8, 4, null, null, null, gate", "2.0.0"),
        ] {
            assert_eq!(answer(wish), wanted, "{wish}");
        }
        for (wish, hint) in [
            ("gate, 3.0.0, 2048, 8, 4, null, null, null, null", "add downgrade=True"),
            ("gate, 1.0.0, 4096, 8, 4, null, null, null, null", "slot at 0x1000"),
            ("gate, 1.0.0, 2048, 7, 4, null, null, null, null", "slot holds 7"),
            ("gate, 1.0.0, 2048, 8, 4, null, null, 7, null", "force must be True or False"),
        ] {
            assert!(answer(wish).contains(hint), "{wish}: {}", answer(wish));
        }
    }
}
