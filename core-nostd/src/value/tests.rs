use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn encoded(token: Token<'_>) -> Vec<u8> {
    let mut buffer = [0; 512];
    let mut rest = &mut buffer[..];
    write(&mut rest, token).unwrap();
    let len = 512 - rest.len();
    buffer[..len].to_vec()
}

#[test]
fn scalars_have_the_bytes_that_the_specification_gives() {
    let cases: &[(Token<'_>, &[u8])] = &[
        (Token::Nil, b"\xc0"),
        (Token::Bool(true), b"\xc3"),
        (Token::Int(127), b"\x7f"),
        (Token::Int(128), b"\xcc\x80"),
        (Token::Int(65536), b"\xce\0\x01\0\0"),
        (Token::Int(-32), b"\xe0"),
        (Token::Int(-128), b"\xd0\x80"),
        (Token::Int(-129), b"\xd1\xff\x7f"),
        (Token::Int(i64::MIN), b"\xd3\x80\0\0\0\0\0\0\0"),
        (Token::BigInt(u64::MAX), b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff"),
        (Token::Float(1.5), b"\xcb\x3f\xf8\0\0\0\0\0\0"),
        (Token::Str("hi"), b"\xa2hi"),
        (Token::Bytes(b"\xff"), b"\xc4\x01\xff"),
        (Token::Ext(78, b"abc"), b"\xc7\x03\x4eabc"),
    ];
    for &(token, bytes) in cases {
        assert_eq!(encoded(token), bytes);
        assert_eq!(Reader::new(bytes).token(), Ok(token));
    }
    assert_eq!(encoded(Token::List(16)), b"\xdc\0\x10");
    assert_eq!(encoded(Token::Map(65536)), b"\xdf\0\x01\0\0");
}

#[test]
fn forms_that_only_others_write_are_read() {
    assert_eq!(Reader::new(b"\xca\x3f\xc0\0\0").token(), Ok(Token::Float(1.5)));
    assert_eq!(Reader::new(b"\xd5\x01ab").token(), Ok(Token::Ext(1, b"ab")));
    assert_eq!(Reader::new(b"\xa1\xff").token(), Ok(Token::Bytes(b"\xff")));
}

#[test]
fn nesting_is_refused_one_past_the_limit() {
    let nested = |depth| [vec![0x91; depth], vec![0xc0]].concat();
    assert_eq!(check(&nested(MAX_DEPTH)), Ok(()));
    assert_eq!(check(&nested(MAX_DEPTH + 1)), Err(Error::TooDeep));
}

#[test]
fn a_count_beyond_the_input_is_refused_at_once() {
    assert_eq!(Reader::new(b"\xdd\xff\xff\xff\xff\xc0").token(), Err(Error::Truncated));
    assert_eq!(check(b"\xc0\xc0"), Err(Error::Trailing));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn scalars_survive_a_round_trip(number: i64, shift in 0..64, text in ".{0,100}") {
        for token in [Token::Int(number >> shift), Token::Str(&text), Token::Bytes(text.as_bytes())] {
            let bytes = encoded(token);
            prop_assert_eq!(Reader::new(&bytes).token(), Ok(token));
        }
    }

    #[test]
    fn no_prefix_of_a_value_is_a_value(bytes: Vec<u8>) {
        if let Ok(value) = Reader::new(&bytes).value() {
            prop_assert_eq!(check(value), Ok(()));
            prop_assert_eq!(check(&value[..value.len() - 1]), Err(Error::Truncated));
        }
    }
}
