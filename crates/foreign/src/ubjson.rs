//! Universal Binary JSON, for serde.

use std::fmt::Display;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::{Error, Result};

/// Bounds the recursion. XGBoost's files nest 9 deep.
const MAX_NESTING: usize = 32;

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::damaged(format!("{:.200}", message.to_string()))
    }
}

pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut reader = Reader { rest: bytes, nesting: 0, implied: None };
    let value = T::deserialize(&mut reader)?;
    if reader.rest.is_empty() { Ok(value) } else { Err(Error::damaged("it goes on after its end")) }
}

struct Reader<'a> {
    rest: &'a [u8],
    nesting: usize,
    /// The next value's marker, if its container gave one for all its values.
    implied: Option<u8>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or_else(|| Error::damaged("it is cut off"))
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
    }

    fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    fn accept(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn integer(&mut self, marker: u8) -> Result<i64> {
        Ok(match marker {
            b'i' => i8::from_be_bytes(self.bytes()?).into(),
            b'U' | b'C' => self.byte()?.into(),
            b'I' => i16::from_be_bytes(self.bytes()?).into(),
            b'l' => i32::from_be_bytes(self.bytes()?).into(),
            b'L' => i64::from_be_bytes(self.bytes()?),
            _ => return Err(Error::damaged(format!("it has the marker {:?}", char::from(marker)))),
        })
    }

    /// A length, which cannot exceed the bytes that are left.
    fn length(&mut self) -> Result<usize> {
        let marker = self.byte()?;
        let length = usize::try_from(self.integer(marker)?).ok();
        length.filter(|&it| it <= self.rest.len()).ok_or_else(|| Error::damaged("it is cut off"))
    }

    fn text(&mut self) -> Result<&'a str> {
        let length = self.length()?;
        str::from_utf8(self.take(length)?).map_err(Error::damaged)
    }

    fn container<T>(
        &mut self,
        end: u8,
        visit: impl FnOnce(&mut Items<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        let marker = self.accept(b'$').then(|| self.byte()).transpose()?;
        let left = self.accept(b'#').then(|| self.length()).transpose()?;
        // Values that take no bytes would let a short file describe an enormous one.
        if self.nesting == MAX_NESTING || matches!(marker, Some(b'Z' | b'T' | b'F')) {
            return Err(Error::damaged("it has a list or object that no model has"));
        }
        self.nesting += 1;
        let mut items = Items { reader: self, marker, left, end };
        let value = visit(&mut items)?;
        if items.has_next() {
            return Err(Error::damaged("it has a list that is too long"));
        }
        self.nesting -= 1;
        Ok(value)
    }
}

impl<'a> de::Deserializer<'a> for &mut Reader<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.implied.take().map_or_else(|| self.byte(), Ok)? {
            b'Z' => visitor.visit_unit(),
            b'T' => visitor.visit_bool(true),
            b'F' => visitor.visit_bool(false),
            b'd' => visitor.visit_f32(f32::from_be_bytes(self.bytes()?)),
            b'D' => visitor.visit_f64(f64::from_be_bytes(self.bytes()?)),
            b'S' => visitor.visit_borrowed_str(self.text()?),
            b'[' => self.container(b']', |items| visitor.visit_seq(items)),
            b'{' => self.container(b'}', |items| visitor.visit_map(items)),
            marker => visitor.visit_i64(self.integer(marker)?),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let is_null = self.implied.is_none() && self.accept(b'Z');
        if is_null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// The unread part of a list or an object.
struct Items<'r, 'a> {
    reader: &'r mut Reader<'a>,
    marker: Option<u8>,
    /// `None` until the `end` of a container without a count.
    left: Option<usize>,
    end: u8,
}

impl Items<'_, '_> {
    fn has_next(&mut self) -> bool {
        if self.left.is_none() && self.reader.accept(self.end) {
            self.left = Some(0);
        }
        let has_next = self.left != Some(0);
        self.left = self.left.map(|left| left.saturating_sub(1));
        has_next
    }
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.has_next().then(|| self.next_value_seed(seed)).transpose()
    }
}

impl<'a> MapAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if !self.has_next() {
            return Ok(None);
        }
        seed.deserialize(BorrowedStrDeserializer::new(self.reader.text()?)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        self.reader.implied = self.marker;
        seed.deserialize(&mut *self.reader)
    }
}
