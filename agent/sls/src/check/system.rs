//! The system that a tree is checked for.

use std::fmt;

use skosh_api::catalogue::Systems;
use skosh_data::os_family;

#[derive(Clone, Debug)]
pub struct System {
    os: Option<String>,
    pub(super) family: String,
}

impl System {
    /// Takes the values of the grains `os` and `os_family`, in any case of letters. The family
    /// follows from `os` if it is not given.
    pub fn new(os: Option<&str>, family: Option<&str>) -> Option<Self> {
        let os = os.map(os_family::spelling);
        let family = family.map(os_family::spelling).or(os.map(os_family::of))?;
        Some(Self { os: os.map(Into::into), family: family.into() })
    }

    pub(super) fn is_windows(&self) -> bool {
        self.family == "Windows"
    }

    pub(super) fn is_among(&self, systems: Systems) -> bool {
        match systems {
            Systems::All => true,
            Systems::Unix => !self.is_windows(),
            Systems::Windows => self.is_windows(),
        }
    }

    /// Whether a grain's value is among `others`. It is `None` if the system does not settle that.
    pub(super) fn is_one_of(&self, grain: &str, is_lowered: bool, others: &[&str]) -> Option<bool> {
        let is_one_of = |own: &str| {
            let own = if is_lowered { own.to_lowercase() } else { own.to_owned() };
            others.contains(&&*own)
        };
        Some(match (grain, &self.os) {
            ("os_family", _) => is_one_of(&self.family),
            ("kernel", _) => is_one_of(self.kernel()),
            ("os", Some(os)) => is_one_of(os),
            ("os", None) if self.is_windows() => is_one_of(&self.family),
            // The family is enough to rule out the systems of other families.
            ("os", None) => {
                let is_kin = |os: &&str| os_family::of(os_family::spelling(os)) == self.family;
                (!others.iter().any(is_kin)).then_some(false)?
            }
            _ => return None,
        })
    }

    fn kernel(&self) -> &str {
        match &*self.family {
            "MacOS" => "Darwin",
            "Windows" | "FreeBSD" | "OpenBSD" | "NetBSD" => &self.family,
            _ => "Linux",
        }
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.os.as_ref().unwrap_or(&self.family))
    }
}
