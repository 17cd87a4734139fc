use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use super::{read, write};
use crate::job::Origin;

/// One of everything that the format supports.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Sample<'a> {
    Unit,
    Numbers((u8, u16, u32, u64, i32)),
    Fields { flag: bool, text: &'a str, origin: Option<Origin> },
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn values_are_written_as_postcard_writes_them(
        numbers: (u8, u16, u32, u64, i32), shift in 0..16, flag: bool, text: String,
        origin: Option<[u8; 8]>, room in 0..64_usize,
    ) {
        let (a, b, c, d, e) = numbers;
        let numbers = Sample::Numbers((a, b >> shift, c >> (2 * shift), d >> (4 * shift), e >> (2 * shift)));
        let fields = Sample::Fields { flag, text: &text, origin: origin.map(Origin) };
        for sample in [Sample::Unit, numbers, fields] {
            let (mut ours, mut theirs) = (vec![0; room], vec![0; room]);
            let wanted = postcard::to_slice(&sample, &mut theirs).ok();
            let written = write(&sample, &mut ours).map(|len| &ours[..len]);
            prop_assert_eq!(written, wanted.as_deref());
            if let Some(bytes) = written {
                prop_assert_eq!(read(bytes), Some((sample, &[][..])));
            }
        }
    }

    #[test]
    fn any_bytes_are_read_or_refused_as_postcard_does(
        bytes in prop::collection::vec(
            prop_oneof![0..5_u8, Just(0x0f), Just(0x10), Just(0x80), Just(0xff), any::<u8>()], 0..40),
    ) {
        prop_assert_eq!(read::<Sample>(&bytes), postcard::take_from_bytes(&bytes).ok());
        let padded = [&[0xff; 9][..], &bytes].concat();
        prop_assert_eq!(read::<u64>(&padded), postcard::take_from_bytes(&padded).ok());
    }
}
