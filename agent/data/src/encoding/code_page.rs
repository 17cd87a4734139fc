//! The code pages that `encoding_rs` writes as Python does.

use encoding_rs::{self as web, EncoderResult};

use self::Likeness::*;

/// How the web's table for a page, which `encoding_rs` has, compares with Python's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Likeness {
    Equal,
    /// The web gives the unassigned bytes a meaning, nearly always as control characters.
    GapsFilled,
    /// Each side has a few characters that the other lacks.
    Near,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodePage {
    /// Python's names, in lower case and without `-` and `_`.
    names: &'static str,
    table: &'static web::Encoding,
    likeness: Likeness,
}

const fn page(names: &'static str, table: &'static web::Encoding, likeness: Likeness) -> CodePage {
    CodePage { names, table, likeness }
}

static PAGES: [CodePage; 31] = [
    page("cp874", &web::WINDOWS_874_INIT, GapsFilled),
    page("cp1250 windows1250 1250", &web::WINDOWS_1250_INIT, GapsFilled),
    page("cp1251 windows1251 1251", &web::WINDOWS_1251_INIT, GapsFilled),
    page("cp1252 windows1252 1252", &web::WINDOWS_1252_INIT, GapsFilled),
    page("cp1253 windows1253 1253", &web::WINDOWS_1253_INIT, GapsFilled),
    page("cp1254 windows1254 1254", &web::WINDOWS_1254_INIT, GapsFilled),
    page("cp1255 windows1255 1255", &web::WINDOWS_1255_INIT, GapsFilled),
    page("cp1256 windows1256 1256", &web::WINDOWS_1256_INIT, GapsFilled),
    page("cp1257 windows1257 1257", &web::WINDOWS_1257_INIT, GapsFilled),
    page("cp1258 windows1258 1258", &web::WINDOWS_1258_INIT, GapsFilled),
    page("iso88592 latin2 l2", &web::ISO_8859_2_INIT, Equal),
    page("iso88593 latin3 l3", &web::ISO_8859_3_INIT, Equal),
    page("iso88594 latin4 l4", &web::ISO_8859_4_INIT, Equal),
    page("iso88595 cyrillic", &web::ISO_8859_5_INIT, Equal),
    page("iso88596 arabic", &web::ISO_8859_6_INIT, Equal),
    page("iso88597 greek", &web::ISO_8859_7_INIT, Equal),
    page("iso88598 hebrew", &web::ISO_8859_8_INIT, Equal),
    page("iso885910 latin6 l6", &web::ISO_8859_10_INIT, Equal),
    page("iso885913 latin7 l7", &web::ISO_8859_13_INIT, Equal),
    page("iso885914 latin8 l8", &web::ISO_8859_14_INIT, Equal),
    page("iso885915 latin9 l9", &web::ISO_8859_15_INIT, Equal),
    page("iso885916 latin10 l10", &web::ISO_8859_16_INIT, Equal),
    page("cp866 ibm866 866", &web::IBM866_INIT, Equal),
    page("koi8r", &web::KOI8_R_INIT, Equal),
    page("koi8u", &web::KOI8_U_INIT, Near),
    page("macroman macintosh", &web::MACINTOSH_INIT, Equal),
    page("maccyrillic", &web::X_MAC_CYRILLIC_INIT, Equal),
    page("cp932 ms932 932", &web::SHIFT_JIS_INIT, Near),
    page("shiftjis sjis", &web::SHIFT_JIS_INIT, Near),
    page("gbk cp936 ms936 936", &web::GBK_INIT, Near),
    page("cp949 ms949 uhc 949", &web::EUC_KR_INIT, Equal),
];

impl CodePage {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        let pages = if cfg!(feature = "code-pages") { &PAGES[..] } else { &[] };
        pages.iter().find(|page| page.names.split(' ').any(|known| known == name))
    }

    pub(super) fn table(&self) -> &'static web::Encoding {
        self.table
    }

    /// Whether a character that [`Self::push`] refuses is sure to be missing in Python too.
    pub(super) fn is_exact(&self) -> bool {
        self.likeness != Near
    }

    /// Adds the character's bytes to `out`, or returns false if the page lacks it.
    pub(super) fn push(&self, character: char, out: &mut Vec<u8>) -> bool {
        let (mut text, mut bytes) = ([0; 4], [0; 8]);
        let (result, _, len) = self.table.new_encoder().encode_from_utf8_without_replacement(
            character.encode_utf8(&mut text),
            &mut bytes,
            true,
        );
        let fills_gap =
            self.likeness == GapsFilled && matches!(character, '\u{80}'..='\u{9f}' | '\u{5ba}');
        // IBM's kanji have two codes each, and Python writes the other one.
        let has_twin = self.table == web::SHIFT_JIS && bytes[0] >= 0xfa;
        let is_held = result == EncoderResult::InputEmpty && !fills_gap && !has_twin;
        if is_held {
            out.extend(&bytes[..len]);
        }
        is_held
    }
}
