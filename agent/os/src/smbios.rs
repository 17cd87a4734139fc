//! The firmware's description of the machine, from which Windows' WMI takes its own.
//!
//! The table is a row of structures. Each has a type, a length, fields, and then texts, which its
//! fields refer to by number. See the DMTF's SMBIOS specification, DSP0134.

use skosh_data::{map, value::Map};

const BIOS: u8 = 0;
const SYSTEM: u8 = 1;
const BOARD: u8 = 2;

struct Structure<'a> {
    fields: &'a [u8],
    /// Each text ends with a zero byte.
    texts: &'a [u8],
}

impl Structure<'_> {
    fn text(&self, offset: usize) -> Option<String> {
        let index = usize::from(*self.fields.get(offset)?).checked_sub(1)?;
        let bytes = self.texts.split(|byte| *byte == 0).nth(index)?;
        Some(String::from_utf8_lossy(bytes).trim().into())
    }

    /// The first three groups are stored with their low byte first.
    fn uuid(&self) -> Option<String> {
        let bytes = self.fields.get(8..24)?;
        let groups: [&[usize]; 5] =
            [&[3, 2, 1, 0], &[5, 4], &[7, 6], &[8, 9], &[10, 11, 12, 13, 14, 15]];
        let group = |at: &[usize]| hex::encode(at.iter().map(|at| bytes[*at]).collect::<Vec<_>>());
        Some(groups.map(group).join("-"))
    }
}

fn find(mut table: &[u8], kind: u8) -> Option<Structure<'_>> {
    loop {
        let (fields, rest) = table.split_at_checked(usize::from(*table.get(1)?))?;
        let end = rest.windows(2).position(|pair| pair == [0, 0])?;
        if fields.first() == Some(&kind) {
            return Some(Structure { fields, texts: &rest[..end] });
        }
        table = &rest[end + 2..];
    }
}

/// Gives the grains of the hardware that Salt has on Windows. One that the table lacks is `None`.
pub(crate) fn describe(grains: &mut Map, table: &[u8]) {
    let text = |kind, offset| find(table, kind).and_then(|it| it.text(offset));
    let (maker, product) = (text(SYSTEM, 4), text(SYSTEM, 5));
    let kind = hypervisor(&maker.clone().unwrap_or_default(), &product.clone().unwrap_or_default());
    grains.insert("virtual", kind);
    grains.insert("manufacturer", maker);
    grains.insert("productname", product);
    grains.insert("serialnumber", text(SYSTEM, 7));
    grains.insert("uuid", find(table, SYSTEM).and_then(|it| it.uuid()));
    grains.insert("biosversion", text(BIOS, 5));
    let board = map! { "productname" => text(BOARD, 5), "serialnumber" => text(BOARD, 7) };
    grains.insert("motherboard", board);
}

/// Salt has other names for these on Windows than on Linux.
fn hypervisor(maker: &str, product: &str) -> &'static str {
    const MARKS: [(&str, &str); 13] = [
        ("QEMU", "kvm"),
        ("Bochs", "kvm"),
        ("oVirt", "kvm"),
        ("RHEV Hypervisor", "kvm"),
        ("Nutanix", "kvm"),
        ("CloudStack KVM", "kvm"),
        ("Virtual Machine", "HyperV"),
        ("HVM domU", "Xen"),
        ("Amazon EC2", "EC2"),
        ("VirtualBox", "VirtualBox"),
        ("VMware", "VMware"),
        ("OpenStack", "OpenStack"),
        ("Parallels", "Parallels"),
    ];
    let found = MARKS.iter().find(|(mark, _)| maker.contains(mark) || product.contains(mark));
    found.map_or("physical", |(_, name)| name)
}

#[cfg(test)]
mod tests {
    use skosh_data::output::python_str;

    use super::*;

    const TABLE: &[u8] = b"\x00\x06\x00\x00\x01\x02Phoenix\x006.00\x00\x00\
        \x7e\x04\x00\x00\x00\x00\
        \x01\x18\x01\x00\x01\x02\x00\x03\
        \x33\x22\x11\x00\x55\x44\x77\x66\x88\x99\xaa\xbb\xcc\xdd\xee\xff\
        VMware, Inc.\x00Platform \x0054-1234\x00\x00";

    fn described(table: &[u8]) -> String {
        let mut grains = Map::new();
        describe(&mut grains, table);
        grains.iter().map(|(_, value)| python_str(value)).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn a_table_gives_the_grains_that_it_has() {
        assert_eq!(
            described(TABLE),
            "VMware|VMware, Inc.|Platform|54-1234|00112233-4455-6677-8899-aabbccddeeff|6.00|\
             {'productname': None, 'serialnumber': None}"
        );
    }

    #[test]
    fn a_table_that_is_cut_short_gives_nothing_of_its_last_structure() {
        for length in 0..TABLE.len() {
            assert!(described(&TABLE[..length]).starts_with("physical|None|None|None|None|"));
        }
    }
}
