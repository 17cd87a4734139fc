//! A board's grains, as one MessagePack map. Of two grains with one name, the one that is added
//! first wins.

use skosh_core::value::{self, Token};

use crate::{
    arguments,
    arguments::Items,
    board::Board,
    reply::{LONG_MAP, Reply},
};

/// A grain of a firmware's own. One given at flashing, under the same name, replaces it.
pub struct Grain<B> {
    name: &'static str,
    value: fn(&mut B, &mut Reply<'_>),
}

impl<B> Grain<B> {
    /// `value` writes the grain's value.
    pub const fn new(name: &'static str, value: fn(&mut B, &mut Reply<'_>)) -> Self {
        Self { name, value }
    }
}

pub(crate) struct Grains<'a> {
    map: Reply<'a>,
    /// The length and the count of the grains that last for the whole boot. The link's grains
    /// follow them.
    fixed: (usize, usize),
    /// The latest grain to be left out, because it did not fit or was not one value.
    pub left_out: Option<&'static str>,
}

impl<'a> Grains<'a> {
    /// `given` is the map from the identity record. The buffer has room for it and the id.
    pub(crate) fn gather<B: Board>(
        buffer: &'a mut [u8],
        id: &str,
        given: &[u8],
        own: &[Grain<B>],
        board: &mut B,
    ) -> Self {
        let mut grains = Self { map: Reply::new(buffer, 0), fixed: (0, 0), left_out: None };
        grains.map.raw(&LONG_MAP);
        grains.add("id", &mut |value| value.text(id));
        let mut given = Items::of(given);
        while let Some((name, found)) = given.pair() {
            grains
                .try_add(arguments::text(name).unwrap_or_default(), &mut |value| value.raw(found));
        }
        for grain in own {
            grains.add(grain.name, &mut |value| (grain.value)(board, value));
        }
        for (name, text) in [
            ("os", "Skosh"),
            ("os_family", "Firmware"),
            ("kernel", "none"),
            ("productname", B::NAME),
            ("cpuarch", B::CPU),
            ("skoshversion", skosh_core::VERSION),
        ] {
            grains.add(name, &mut |value| value.text(text));
        }
        grains.fixed = (grains.bytes().len(), grains.map.recount(0));
        grains
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.map.bytes().unwrap_or_default()
    }

    /// Drops the link's grains, so that it can add them afresh.
    pub(crate) fn rewind(&mut self) {
        let added = self.map.recount(0) - self.fixed.1;
        self.map.recount(-(added as i16));
        self.map.truncate(self.fixed.0);
    }

    pub(crate) fn add(&mut self, name: &'static str, write: &mut dyn FnMut(&mut Reply<'_>)) {
        if !self.try_add(name, write) {
            self.left_out = Some(name);
        }
    }

    fn try_add(&mut self, name: &str, write: &mut dyn FnMut(&mut Reply<'_>)) -> bool {
        if Items::of(self.bytes()).get(name).is_some() {
            return true;
        }
        let before = self.bytes().len();
        write(self.map.key(name));
        self.map.recount(1);
        let sound = value::check(self.bytes()).is_ok();
        if !sound {
            self.map.recount(-1);
            self.map.truncate(before);
        }
        sound
    }
}

/// The value at a path such as `site:rack`, or `ipv4:0` for an item of a list.
pub(crate) fn find<'a>(grains: &'a [u8], path: &str) -> Option<&'a [u8]> {
    path.split(':').try_fold(grains, |value, step| match arguments::token(value) {
        Token::List(_) => Items::of(value).nth(index(step)?.into()),
        _ => Items::of(value).get(step),
    })
}

fn index(text: &str) -> Option<u8> {
    // `parse` alone would also take a leading `+`.
    text.parse().ok().filter(|_| !text.starts_with('+'))
}
