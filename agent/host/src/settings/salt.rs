//! The master's settings for the bridge to Salt.

use std::path::{Path, PathBuf};

use skosh_core::key::Fingerprint;

use super::{Error, loader::Loader, minion::add, read, read::Invalid};
use crate::address::MasterAddress;

/// How many Salt masters one bridge can join.
pub const MAX_SALT_MASTERS: usize = 8;
/// Salt's `ret_port`.
const DEFAULT_PORT: u16 = 4506;

#[derive(Clone, Debug, PartialEq)]
pub struct SaltSettings {
    /// The bridge is off if this is empty.
    pub masters: Vec<MasterAddress>,
    pub fingers: Vec<Fingerprint>,
    pub secret_file: PathBuf,
}

impl SaltSettings {
    pub(super) fn read(from: &mut Loader, state_dir: &Path) -> Result<Self, Error> {
        let port = from.one("salt_master_port", &read::port)?.unwrap_or(DEFAULT_PORT);
        let (mut masters, mut fingers) = (Vec::new(), Vec::new());
        from.each("salt_master", &mut |node| {
            let address = MasterAddress::from_text(read::text(node)?, port)?;
            add(&mut masters, address, MAX_SALT_MASTERS).map(|()| None)
        })?;
        from.each("salt_master_finger", &mut |node| {
            let text = read::text(node)?;
            let finger = text.parse().map_err(|_| {
                let expected = "the SHA-256 fingerprint that `salt-key -F` prints for master.pub";
                Invalid::expected(expected, text)
            })?;
            add(&mut fingers, finger, MAX_SALT_MASTERS).map(|()| None)
        })?;
        let secret_file = from.path("salt_bridge_secret_file", &state_dir.join("bridge.secret"))?;
        Ok(Self { masters, fingers, secret_file })
    }

    pub fn is_on(&self) -> bool {
        !self.masters.is_empty()
    }
}
