//! What `cargo xtask test fuzz` runs on each input. The wrappers and seeds are in `tests/fuzz/`.
//!
//! Each function panics on a finding, and returns whether the input got past the parser.

mod boards;
mod frames;
mod last_good;
mod proxy;
mod ring;
mod serial;
mod settings;
mod streams;
mod targets;
mod templates;
mod values;
mod zmtp;

pub use boards::boards;
pub use frames::frames;
pub use last_good::last_good;
pub use proxy::proxy;
pub use ring::ring;
pub use serial::serial;
pub use settings::settings;
pub use skosh_core::wire::model::round_trip as messages;
pub use streams::streams;
pub use targets::targets;
pub use templates::templates;
pub use values::values;
pub use zmtp::zmtp;

/// An input that is read as a list of choices.
struct Script<'a>(&'a [u8]);

impl<'a> Script<'a> {
    fn next(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn byte(&mut self) -> u8 {
        self.next().unwrap_or(0)
    }

    /// Reads a length, and then that many bytes.
    fn piece(&mut self) -> &'a [u8] {
        let len = usize::from(self.byte()).min(self.0.len());
        self.0.split_off(..len).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use super::*;

    type Check = fn(&[u8]) -> bool;

    const TARGETS: [(&str, Check); 13] = [
        ("boards", boards),
        ("frames", frames),
        ("last_good", last_good),
        ("messages", messages),
        ("proxy", proxy),
        ("ring", ring),
        ("serial", serial),
        ("settings", settings),
        ("streams", streams),
        ("targets", targets),
        ("templates", templates),
        ("values", values),
        ("zmtp", zmtp),
    ];

    /// A seed in an outdated format would be refused at its first byte, and give the fuzzer no
    /// start.
    #[test]
    fn every_target_has_its_wrapper_and_seeds_that_its_parser_takes() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz");
        assert_eq!(folder.join("seeds").read_dir().unwrap().count(), TARGETS.len());
        for (name, check) in TARGETS {
            let wrapper = fs::read_to_string(folder.join(format!("targets/{name}.rs"))).unwrap();
            assert!(wrapper.contains(&format!("skosh_tests::fuzz::{name}(bytes)")));
            for seed in folder.join("seeds").join(name).read_dir().unwrap() {
                let path = seed.unwrap().path();
                let bytes = fs::read(&path).unwrap();
                assert!(check(&bytes), "{} is refused", path.display());
                check(&bytes[..bytes.len() / 2]);
            }
        }
    }
}
