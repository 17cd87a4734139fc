use serde::{
    Serialize, Serializer,
    ser::{self, Impossible},
};

use super::Refused;

/// Writes `value` at the front of `out`, and returns its length if it fits.
pub(crate) fn write(value: &impl Serialize, out: &mut [u8]) -> Option<usize> {
    let mut writer = Writer { out, len: 0 };
    value.serialize(&mut writer).ok()?;
    (writer.len <= writer.out.len()).then_some(writer.len)
}

struct Writer<'a> {
    out: &'a mut [u8],
    /// Counts on past the end.
    len: usize,
}

impl Writer<'_> {
    #[inline(never)]
    fn byte(&mut self, byte: u8) {
        if let Some(place) = self.out.get_mut(self.len) {
            *place = byte;
        }
        self.len += 1;
    }

    #[inline(never)]
    fn long(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.byte(number as u8 | 0x80);
            number >>= 7;
        }
        self.byte(number as u8);
    }

    #[inline(never)]
    fn number(&mut self, number: u32) {
        self.long(number.into());
    }

    #[inline(never)]
    fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u32);
        bytes.iter().for_each(|&byte| self.byte(byte));
    }
}

type Done = Result<(), Refused>;
type Name = &'static str;
type Never = Impossible<(), Refused>;

/// Methods that do one thing to the writer, and then give `$then`.
macro_rules! methods {
    ($this:ident: $($name:ident $(<$generic:ident>)? ($($parameter:tt: $kind:ty),*) -> $result:ty
        { $($step:expr;)? => $then:expr })*) => {$(
        #[inline(always)]
        fn $name $(<$generic: Serialize + ?Sized>)? ($this, $($parameter: $kind),*) -> $result {
            $($step;)?
            $then
        }
    )*};
}

impl Serializer for &mut Writer<'_> {
    type Ok = ();
    type Error = Refused;
    type SerializeTuple = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeSeq = Never;
    type SerializeMap = Never;

    methods! { self:
        serialize_bool(truth: bool) -> Done { self.byte(truth.into()); => Ok(()) }
        serialize_u8(byte: u8) -> Done { self.byte(byte); => Ok(()) }
        serialize_u16(number: u16) -> Done { self.number(number.into()); => Ok(()) }
        serialize_u32(number: u32) -> Done { self.number(number); => Ok(()) }
        serialize_u64(number: u64) -> Done { self.long(number); => Ok(()) }
        serialize_i32(n: i32) -> Done { self.number((n << 1 ^ n >> 31) as u32); => Ok(()) }
        serialize_str(text: &str) -> Done { self.bytes(text.as_bytes()); => Ok(()) }
        serialize_bytes(bytes: &[u8]) -> Done { self.bytes(bytes); => Ok(()) }
        serialize_none() -> Done { self.byte(0); => Ok(()) }
        serialize_some<T>(value: &T) -> Done { self.byte(1); => value.serialize(self) }
        serialize_newtype_struct<T>(_: Name, value: &T) -> Done { => value.serialize(self) }
        serialize_tuple(_: usize) -> Result<Self, Refused> { => Ok(self) }
        serialize_struct(_: Name, _: usize) -> Result<Self, Refused> { => Ok(self) }
        serialize_unit_variant(_: Name, kind: u32, _: Name) -> Done { self.number(kind); => Ok(()) }
        serialize_newtype_variant<T>(_: Name, kind: u32, _: Name, value: &T) -> Done
            { self.number(kind); => value.serialize(self) }
        serialize_struct_variant(_: Name, kind: u32, _: Name, _: usize) -> Result<Self, Refused>
            { self.number(kind); => Ok(self) }

        serialize_i8(_: i8) -> Done { => Err(Refused) }
        serialize_i16(_: i16) -> Done { => Err(Refused) }
        serialize_i64(_: i64) -> Done { => Err(Refused) }
        serialize_f32(_: f32) -> Done { => Err(Refused) }
        serialize_f64(_: f64) -> Done { => Err(Refused) }
        serialize_char(_: char) -> Done { => Err(Refused) }
        serialize_unit() -> Done { => Err(Refused) }
        serialize_unit_struct(_: Name) -> Done { => Err(Refused) }
        serialize_seq(_: Option<usize>) -> Result<Never, Refused> { => Err(Refused) }
        serialize_map(_: Option<usize>) -> Result<Never, Refused> { => Err(Refused) }
        serialize_tuple_struct(_: Name, _: usize) -> Result<Never, Refused> { => Err(Refused) }
        serialize_tuple_variant(_: Name, _: u32, _: Name, _: usize) -> Result<Never, Refused>
            { => Err(Refused) }
    }

    fn collect_str<T: ?Sized>(self, _: &T) -> Done {
        Err(Refused)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// Fields follow each other with nothing between.
macro_rules! fields {
    ($($compound:ident $method:ident($($name:ty)?))*) => {$(
        impl ser::$compound for &mut Writer<'_> {
            type Ok = ();
            type Error = Refused;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Done {
                value.serialize(&mut **self)
            }

            fn end(self) -> Done {
                Ok(())
            }
        }
    )*};
}

fields! {
    SerializeTuple serialize_element()
    SerializeStruct serialize_field(Name)
    SerializeStructVariant serialize_field(Name)
}
