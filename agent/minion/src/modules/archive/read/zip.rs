//! Reads zip files, by their central directory.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use lzma_rust2::LzmaReader;
use rawzip::{
    CompressionMethod, CreatorSystem, MAX_CENTRAL_DIRECTORY_RECORD_SIZE, ZipArchive,
    ZipFileHeaderRecord,
    extra_fields::ExtraFieldId,
    time::{UtcDateTime, ZipDateTimeKind},
    zipcrypto::Decryptor,
};

use super::{Visitor, Watched, compression::MAX_DECODER_MEMORY, drain};
use crate::{
    job::JobContext,
    modules::archive::{
        entry::{Entry, Kind, Layout},
        error::{Error, Result},
        name,
        options::{Options, Tool},
    },
};

/// The most bytes in the target of a link. It is Linux's own figure.
const MAX_LINK_TARGET: usize = 4096;

/// The parts of a Unix mode that give the kind of file.
const KIND_BITS: u32 = 0o170_000;
const LINK: u32 = 0o120_000;
/// The attribute of DOS for a file that cannot be written.
const READ_ONLY: u32 = 1;

/// The upper half of code page 437, in which a name is unless it is marked as UTF-8.
const CODE_PAGE_437: &str = "\
    ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
    └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";

type Record<'a> = ZipFileHeaderRecord<'a>;

pub(super) fn each_entry(
    job: &JobContext,
    file: &File,
    options: &Options,
    visit: &mut Visitor<'_>,
) -> Result<()> {
    let mut buffer = vec![0; MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
    let file = file.try_clone().map_err(Error::Damaged)?;
    let archive = ZipArchive::from_file(file, &mut buffer).map_err(Error::damaged)?;
    let (mut records, mut count) = (archive.entries(&mut buffer), 0);
    while let Some(record) = records.next_entry().map_err(Error::damaged)? {
        count += 1;
        let member = archive.get_entry(record.wayfinder()).map_err(Error::damaged)?;
        let stored = decrypted(&record, Box::new(member.reader()), options)?;
        let mut data = Watched(job, member.verifying_reader(decoded(&record, stored)?));
        visit(describe(&record, &mut data, options)?, &mut data)?;
        drain(&mut data)?;
    }
    match count < archive.entries_hint() {
        true => Err(Error::damaged("some of its entries are missing")),
        false => Ok(()),
    }
}

fn decrypted<'a>(
    record: &Record<'_>,
    stored: Box<dyn Read + 'a>,
    options: &Options,
) -> Result<Box<dyn Read + 'a>> {
    let flags = record.flags();
    if !flags.is_encrypted() {
        return Ok(stored);
    } else if flags.has_strong_encryption() || record.compression_method() == CompressionMethod::AES
    {
        return Err(Error::Unsupported("A zip file with AES or other strong encryption".into()));
    }
    let password = options.password.as_ref().ok_or(Error::NoPassword)?;
    let decryptor = Decryptor::new(stored, password.as_bytes()).map_err(Error::Damaged)?;
    let check_byte = match flags.has_data_descriptor() {
        true => record.last_modified_dos().packed_time().to_be_bytes()[0],
        false => record.crc32().to_be_bytes()[0],
    };
    if decryptor.check_byte() != check_byte {
        return Err(Error::WrongPassword(name::shown(record.file_path().as_bytes())));
    }
    Ok(Box::new(decryptor))
}

fn decoded<'a>(record: &Record<'_>, stored: Box<dyn Read + 'a>) -> Result<Box<dyn Read + 'a>> {
    let (input, size) = (BufReader::new(stored), record.uncompressed_size_hint());
    Ok(match record.compression_method() {
        // Some programs store nothing at all for an empty entry, whatever its method.
        _ if record.compressed_size_hint() == 0 => Box::new(input),
        CompressionMethod::STORE => Box::new(input),
        CompressionMethod::DEFLATE => Box::new(flate2::bufread::DeflateDecoder::new(input)),
        CompressionMethod::DEFLATE64 => Box::new(deflate64::Deflate64Decoder::with_buffer(input)),
        CompressionMethod::BZIP2 => Box::new(bzip2::bufread::BzDecoder::new(input)),
        CompressionMethod::LZMA => Box::new(lzma(input, size).map_err(Error::Damaged)?),
        other => return Err(Error::Unsupported(format!("The zip compression method {other}"))),
    })
}

/// Zip has a header of its own for lzma. This replaces it with that of a `.lzma` file.
fn lzma<'a>(mut input: impl Read + 'a, size: u64) -> io::Result<impl Read + 'a> {
    let mut header = [0; 9];
    input.read_exact(&mut header)?;
    let [_version, _, _length, _, properties @ ..] = header;
    let header = io::Cursor::new([&properties[..], &size.to_le_bytes()].concat());
    LzmaReader::new_mem_limit(header.chain(input), MAX_DECODER_MEMORY >> 10, None)
}

fn describe(record: &Record<'_>, data: &mut dyn Read, options: &Options) -> Result<Entry> {
    let (attributes, name) = (record.external_attributes(), name_of(record, options));
    let mode = attributes >> 16;
    let kind = if name.ends_with(b"/") || cfg!(windows) && name.ends_with(b"\\") {
        Kind::Folder
    } else if mode & KIND_BITS == LINK && cfg!(unix) {
        Kind::Link(link_target(data)?)
    } else {
        Kind::File(Layout::Dense(record.uncompressed_size_hint()))
    };
    let mut entry = Entry {
        mode: (mode != 0).then_some(mode & 0o7777),
        is_read_only: attributes & READ_ONLY != 0,
        modified: modified(record),
        ..Entry::new(name, kind)
    };
    (entry.user.id, entry.group.id) = owner(record).unzip();
    Ok(entry)
}

/// Python takes any name that is not marked for code page 437. unzip keeps the bytes of one that was
/// written on Unix.
fn name_of(record: &Record<'_>, options: &Options) -> Vec<u8> {
    let bytes = record.file_path().as_bytes();
    let is_from_unix = record.version_made_by().creator_system() == CreatorSystem::UNIX;
    if record.flags().is_utf8() || is_from_unix && options.tool == Tool::Command {
        return bytes.into();
    }
    let letter = |byte: &u8| {
        let upper = byte.checked_sub(0x80).and_then(|at| CODE_PAGE_437.chars().nth(at.into()));
        upper.unwrap_or(char::from(*byte))
    };
    bytes.iter().map(letter).collect::<String>().into()
}

fn link_target(data: &mut dyn Read) -> Result<Vec<u8>> {
    let mut target = Vec::new();
    data.take(MAX_LINK_TARGET as u64 + 1).read_to_end(&mut target).map_err(Error::Damaged)?;
    if target.len() > MAX_LINK_TARGET {
        return Err(Error::TooLarge { what: "bytes in a link's target", limit: MAX_LINK_TARGET });
    }
    Ok(target)
}

fn modified(record: &Record<'_>) -> Option<SystemTime> {
    let seconds = match record.last_modified() {
        ZipDateTimeKind::Utc(time) => time.to_unix(),
        ZipDateTimeKind::Local(time) => {
            let (year, month, day) = (time.year(), time.month(), time.day());
            let (hour, minute, second) = (time.hour(), time.minute(), time.second());
            let as_utc = UtcDateTime::from_components(year, month, day, hour, minute, second, 0)?;
            as_utc.to_unix() - skosh_os::machine::utc_offset()
        }
    };
    UNIX_EPOCH.checked_add(Duration::from_secs(seconds.try_into().ok()?))
}

/// The ids of the user and the group, from the field that Info-ZIP adds.
fn owner(record: &Record<'_>) -> Option<(u32, u32)> {
    let mut fields = record.extra_fields();
    match *fields.find(|(id, _)| *id == ExtraFieldId::INFO_ZIP_UNIX_UID_GID)?.1 {
        // A version comes first, and each id follows its length.
        [1, 4, u0, u1, u2, u3, 4, g0, g1, g2, g3] => {
            Some((u32::from_le_bytes([u0, u1, u2, u3]), u32::from_le_bytes([g0, g1, g2, g3])))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_links_target_is_read_up_to_the_limit() {
        let target = |length: usize| link_target(&mut io::repeat(b'a').take(length as u64));
        assert_eq!(target(MAX_LINK_TARGET).unwrap().len(), MAX_LINK_TARGET);
        assert!(matches!(target(MAX_LINK_TARGET + 1), Err(Error::TooLarge { .. })));
    }
}
