//! The registry. A 32-bit agent sees the machine's own view of it unless it asks for the other.

use std::{
    io::{self, ErrorKind},
    ptr::{null, null_mut},
};

use skosh_data::value::Value;
use windows_sys::Win32::{
    Foundation::ERROR_MORE_DATA,
    System::Registry::{
        HKEY, HKEY_CLASSES_ROOT, HKEY_CURRENT_CONFIG, HKEY_CURRENT_USER, HKEY_LOCAL_MACHINE,
        HKEY_USERS, KEY_ENUMERATE_SUB_KEYS, KEY_QUERY_VALUE, KEY_SET_VALUE, KEY_WOW64_32KEY,
        KEY_WOW64_64KEY, REG_BINARY, REG_DWORD, REG_EXPAND_SZ, REG_MULTI_SZ, REG_NONE,
        REG_OPTION_NON_VOLATILE, REG_OPTION_VOLATILE, REG_QWORD, REG_SZ, RegCloseKey,
        RegCreateKeyExW, RegDeleteValueW, RegEnumKeyExW, RegFlushKey, RegOpenKeyExW,
        RegQueryValueExW, RegSetValueExW,
    },
};

use super::{check_code, units, wide_text};

/// The largest value that is read.
const MAX_VALUE_SIZE: usize = 1024 * 1024;

const TYPES: [(&str, u32); 7] = [
    ("REG_NONE", REG_NONE),
    ("REG_SZ", REG_SZ),
    ("REG_EXPAND_SZ", REG_EXPAND_SZ),
    ("REG_MULTI_SZ", REG_MULTI_SZ),
    ("REG_BINARY", REG_BINARY),
    ("REG_DWORD", REG_DWORD),
    ("REG_QWORD", REG_QWORD),
];

/// Where a key is.
pub struct KeyPath {
    /// The hive's long name, or a short one such as `HKLM`.
    pub hive: String,
    pub path: String,
    pub view_32bit: bool,
}

/// What a value holds.
pub struct Data {
    kind: u32,
    bytes: Vec<u8>,
}

pub struct Key(HKEY);

impl KeyPath {
    /// A key of `HKLM`.
    pub fn machine(path: &str) -> Self {
        Self { hive: "HKLM".into(), path: path.into(), view_32bit: false }
    }

    /// The text of one of its values, which is empty if the value has another type.
    pub fn text(&self, name: &str) -> io::Result<String> {
        Ok(self.read()?.get(name)?.into_value().as_str().unwrap_or_default().into())
    }

    pub fn read(&self) -> io::Result<Key> {
        self.open(KEY_QUERY_VALUE)
    }

    /// The names of the keys in it.
    pub fn subkeys(&self) -> io::Result<Vec<String>> {
        let key = self.open(KEY_ENUMERATE_SUB_KEYS)?;
        let name_at = |index| {
            // No key has a longer name.
            let (mut name, mut size) = ([0; 256], 256);
            let (buffer, none) = (name.as_mut_ptr(), null_mut());
            // SAFETY: `buffer` has room for `size` units, and the null arguments are optional.
            let code = unsafe {
                RegEnumKeyExW(key.0, index, buffer, &mut size, null(), none, null_mut(), null_mut())
            };
            (code == 0).then(|| wide_text(&name))
        };
        Ok((0..).map_while(name_at).collect())
    }

    pub fn change(&self) -> io::Result<Key> {
        self.open(KEY_SET_VALUE)
    }

    /// Opens it for a change, and first makes it and its parents if need be.
    pub fn create(&self, volatile: bool) -> io::Result<Key> {
        let (hive, path, mut key) = (self.hive()?, wide(&self.path)?, null_mut());
        let life = if volatile { REG_OPTION_VOLATILE } else { REG_OPTION_NON_VOLATILE };
        let rights = KEY_SET_VALUE | self.view();
        // SAFETY: `path` ends in a NUL, and the null arguments are optional.
        check_code(unsafe {
            RegCreateKeyExW(
                hive,
                path.as_ptr(),
                0,
                null(),
                life,
                rights,
                null(),
                &mut key,
                null_mut(),
            )
        })?;
        Ok(Key(key))
    }

    fn open(&self, rights: u32) -> io::Result<Key> {
        let (hive, path, mut key) = (self.hive()?, wide(&self.path)?, null_mut());
        // SAFETY: `path` ends in a NUL.
        check_code(unsafe {
            RegOpenKeyExW(hive, path.as_ptr(), 0, rights | self.view(), &mut key)
        })?;
        Ok(Key(key))
    }

    /// A 32-bit Windows has one view, and passes over either flag.
    fn view(&self) -> u32 {
        if self.view_32bit { KEY_WOW64_32KEY } else { KEY_WOW64_64KEY }
    }

    fn hive(&self) -> io::Result<HKEY> {
        Ok(match self.hive.as_str() {
            "HKEY_LOCAL_MACHINE" | "HKLM" => HKEY_LOCAL_MACHINE,
            "HKEY_CURRENT_USER" | "HKCU" => HKEY_CURRENT_USER,
            "HKEY_USERS" | "HKU" => HKEY_USERS,
            "HKEY_CLASSES_ROOT" | "HKCR" => HKEY_CLASSES_ROOT,
            "HKEY_CURRENT_CONFIG" | "HKCC" => HKEY_CURRENT_CONFIG,
            other => return Err(io::Error::other(format!("Invalid Hive: {other}"))),
        })
    }
}

impl Key {
    /// The empty name is that of the key's default value.
    pub fn get(&self, name: &str) -> io::Result<Data> {
        let (name, mut kind, mut bytes) = (wide(name)?, 0, vec![0; 1024]);
        loop {
            let (buffer, mut size) = (bytes.as_mut_ptr(), bytes.len() as u32);
            // SAFETY: `name` ends in a NUL, and `buffer` has room for `size` bytes.
            match unsafe {
                RegQueryValueExW(self.0, name.as_ptr(), null(), &mut kind, buffer, &mut size)
            } {
                ERROR_MORE_DATA if bytes.len() < MAX_VALUE_SIZE => bytes.resize(bytes.len() * 4, 0),
                ERROR_MORE_DATA => return Err(io::Error::other("The value is larger than 1 MiB")),
                code => {
                    bytes.truncate(size as usize);
                    return check_code(code).map(|()| Data { kind, bytes });
                }
            }
        }
    }

    /// Sets a value, and flushes it to the disk, since the next job may well be a reboot.
    pub fn set(&self, name: &str, data: &Data) -> io::Result<()> {
        let (name, bytes, size) = (wide(name)?, data.bytes.as_ptr(), data.bytes.len() as u32);
        // SAFETY: `name` ends in a NUL, and there are `size` bytes.
        unsafe {
            check_code(RegSetValueExW(self.0, name.as_ptr(), 0, data.kind, bytes, size))?;
            RegFlushKey(self.0);
        }
        Ok(())
    }

    pub fn delete(&self, name: &str) -> io::Result<()> {
        // SAFETY: the name ends in a NUL, and lives until the end of the statement.
        check_code(unsafe { RegDeleteValueW(self.0, wide(name)?.as_ptr()) })
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        // SAFETY: the key is open, and is not used again.
        unsafe { RegCloseKey(self.0) };
    }
}

impl Data {
    /// `text` says how a value reads as text. The error says what the type needs.
    pub fn new(
        type_name: &str,
        value: &Value,
        text: fn(&Value) -> String,
    ) -> Result<Self, &'static str> {
        let kind = TYPES.iter().find(|(name, _)| *name == type_name).map(|&(_, kind)| kind);
        let kind = kind.ok_or("is not a registry type")?;
        let string = |value: &Value| {
            let text = if *value == Value::Nil { String::new() } else { text(value) };
            text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect::<Vec<_>>()
        };
        let number = text(value).parse::<i128>().ok();
        let integer = |size: usize| {
            let range = -(1 << (8 * size - 1))..1 << (8 * size);
            let number = number.filter(|number| range.contains(number));
            number.map(|number| number.to_le_bytes().into_iter().take(size).collect())
        };
        let bytes = match (kind, value) {
            (REG_SZ | REG_EXPAND_SZ, _) => string(value),
            (REG_MULTI_SZ, Value::List(items)) => {
                items.iter().flat_map(string).chain([0, 0]).collect()
            }
            (REG_MULTI_SZ, _) => return Err("needs a list"),
            (REG_DWORD, _) => integer(4).ok_or("needs a whole number that fits in 32 bits")?,
            (REG_QWORD, _) => integer(8).ok_or("needs a whole number that fits in 64 bits")?,
            (_, Value::Nil) => Vec::new(),
            _ => value.as_bytes().ok_or("needs bytes or text")?.into(),
        };
        Ok(Self { kind, bytes })
    }

    pub fn type_name(&self) -> Option<&'static str> {
        TYPES.iter().find(|(_, kind)| *kind == self.kind).map(|&(name, _)| name)
    }

    /// Any program may store any bytes under any type. Those that do not fit it stay bytes.
    pub fn into_value(self) -> Value {
        match (self.kind, self.bytes.as_slice()) {
            (REG_SZ | REG_EXPAND_SZ, bytes) => wide_text(&units(bytes)).into(),
            (REG_MULTI_SZ, bytes) => {
                let text = String::from_utf16_lossy(&units(bytes));
                text.trim_end_matches('\0').split_terminator('\0').collect()
            }
            (REG_DWORD, &[a, b, c, d]) => u32::from_le_bytes([a, b, c, d]).into(),
            (REG_QWORD, &[a, b, c, d, e, f, g, h]) => {
                let number = u64::from_le_bytes([a, b, c, d, e, f, g, h]);
                i64::try_from(number).map_or_else(|_| number.to_string().into(), Value::Int)
            }
            _ => Value::Bytes(self.bytes),
        }
    }
}

/// A NUL would cut the name short, and so name something else.
pub(super) fn wide(name: &str) -> io::Result<Vec<u16>> {
    if name.contains('\0') {
        return Err(io::Error::new(ErrorKind::InvalidInput, "A name cannot hold a NUL"));
    }
    Ok(name.encode_utf16().chain([0]).collect())
}
