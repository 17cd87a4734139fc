use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer, Visitor},
};

use super::Refused;

/// The value at the front of `bytes`, and what follows it.
#[inline(always)]
pub(crate) fn read<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    let mut reader = Reader { rest: bytes, failed: false };
    let value = T::deserialize(&mut reader).ok()?;
    (!reader.failed).then_some((value, reader.rest))
}

/// After a fault it goes on with values that mean nothing.
struct Reader<'a> {
    rest: &'a [u8],
    failed: bool,
}

impl<'a> Reader<'a> {
    #[inline(never)]
    fn byte(&mut self) -> u8 {
        let byte = self.rest.split_off_first();
        self.failed |= byte.is_none();
        byte.copied().unwrap_or(0)
    }

    #[inline(never)]
    fn flag(&mut self) -> bool {
        let byte = self.byte();
        self.failed |= byte > 1;
        byte == 1
    }

    /// A number of at most `bits` bits, seven to a byte.
    #[inline(never)]
    fn long(&mut self, bits: u32) -> u64 {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = self.byte();
            number |= u64::from(byte & 0x7f) << shift;
            let left = bits - shift;
            self.failed |= left <= 7 && byte >> left != 0;
            if left <= 7 || byte < 0x80 {
                return number;
            }
            shift += 7;
        }
    }

    #[inline(never)]
    fn number(&mut self) -> u32 {
        self.long(u32::BITS) as u32
    }

    #[inline(never)]
    fn bytes(&mut self) -> &'a [u8] {
        let len = self.number() as usize;
        let bytes = self.rest.split_off(..len);
        self.failed |= bytes.is_none();
        bytes.unwrap_or_default()
    }

    #[inline(never)]
    fn text(&mut self) -> &'a str {
        let text = str::from_utf8(self.bytes());
        self.failed |= text.is_err();
        text.unwrap_or_default()
    }
}

type Name = &'static str;
type Names = &'static [Name];

macro_rules! methods {
    ($this:ident, $visitor:ident: $($name:ident($($kind:ty),*) $body:block)*) => {$(
        #[inline(always)]
        fn $name<V: Visitor<'a>>($this, $(_: $kind,)* $visitor: V) -> Result<V::Value, Refused> $body
    )*};
}

impl<'a> Deserializer<'a> for &mut Reader<'a> {
    type Error = Refused;

    methods! { self, visitor:
        deserialize_bool() { visitor.visit_bool(self.flag()) }
        deserialize_u8() { visitor.visit_u8(self.byte()) }
        deserialize_u16() { visitor.visit_u16(self.long(u16::BITS) as u16) }
        deserialize_u32() { visitor.visit_u32(self.number()) }
        deserialize_u64() { visitor.visit_u64(self.long(u64::BITS)) }
        deserialize_i32() {
            let zigzag = self.number();
            visitor.visit_i32((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
        }
        deserialize_str() { visitor.visit_borrowed_str(self.text()) }
        deserialize_bytes() { visitor.visit_borrowed_bytes(self.bytes()) }
        deserialize_option() {
            if self.flag() { visitor.visit_some(self) } else { visitor.visit_none() }
        }
        deserialize_newtype_struct(Name) { visitor.visit_newtype_struct(self) }
        deserialize_tuple(usize) { visitor.visit_seq(self) }
        deserialize_struct(Name, Names) { visitor.visit_seq(self) }
        deserialize_enum(Name, Names) { visitor.visit_enum(self) }
    }

    fn deserialize_any<V: Visitor<'a>>(self, _: V) -> Result<V::Value, Refused> {
        Err(Refused)
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i8 i16 i64 f32 f64 char string byte_buf unit unit_struct seq tuple_struct map identifier
        ignored_any
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// A tuple or a struct asks for no more fields than it has.
impl<'a> de::SeqAccess<'a> for &mut Reader<'a> {
    type Error = Refused;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Refused> {
        seed.deserialize(&mut **self).map(Some)
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'a>>(&mut self) -> Result<Option<T>, Refused> {
        T::deserialize(&mut **self).map(Some)
    }
}

impl<'a> de::EnumAccess<'a> for &mut Reader<'a> {
    type Error = Refused;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self), Refused> {
        Ok((seed.deserialize(self.number().into_deserializer())?, self))
    }
}

impl<'a> de::VariantAccess<'a> for &mut Reader<'a> {
    type Error = Refused;

    fn unit_variant(self) -> Result<(), Refused> {
        Ok(())
    }

    #[inline(always)]
    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, Refused> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, _: V) -> Result<V::Value, Refused> {
        Err(Refused)
    }

    methods! { self, visitor: struct_variant(Names) { visitor.visit_seq(self) } }
}
