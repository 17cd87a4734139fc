//! The filters that choose at random, with Python's generator, so that a seed gives the same result.

use base64ct::{Base64, Encoding};
use rand_mt::Mt;
use sha2::{Digest, Sha512};

use super::{
    Filter::{self, Aware, Bare, Plain},
    digests, sequences,
};
use crate::jinja::{
    budget,
    error::{Error, Result, fail},
    python::{Value, access, number, print},
};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "random" => Aware(|environment, value, arguments| {
            arguments.none()?;
            let chosen = sample(value, value.len()?.min(1), None)?.pop();
            sequences::or_undefined(environment, chosen, "random")
        }),
        "random_sample" => Plain(|value, arguments| {
            let [size, seed] = arguments.bind(["size", "seed"])?;
            Value::list(sample(value, size.int()?.try_into().unwrap_or(usize::MAX), seed.given())?)
        }),
        "random_shuffle" => Plain(|value, arguments| {
            let [seed] = arguments.bind(["seed"])?;
            Value::list(sample(value, value.len()?, seed.given())?)
        }),
        "random_str" => Bare(|size| {
            let size = number::count(size.expect_int()?);
            Ok(Base64::encode_string(&entropy(size)?)[..size].into())
        }),
        "random_hash" | "rand_str" => Plain(|size, arguments| {
            let [kind] = arguments.bind(["hash_type"])?;
            let number =
                Random::new(None)?.below(number::count(size.expect_int()?).saturating_add(1));
            digests::digest(kind.optional_text()?.unwrap_or("md5"), number.to_string().as_bytes())
        }),
        "gen_mac" => Bare(|prefix| {
            let suffix: String = entropy(3)?.iter().map(|byte| format!(":{byte:02X}")).collect();
            Ok(format!("{}{suffix}", print::str(prefix)?).into())
        }),
        _ => return None,
    })
}

fn entropy(len: usize) -> Result<Vec<u8>> {
    budget::check_text(len)?;
    let mut bytes = vec![0; len];
    getrandom::fill(&mut bytes).map_err(Error::new).map(|()| bytes)
}

pub(crate) struct Random(Mt);

impl Random {
    /// Salt's filters hash their seed before Python sees it.
    fn new(seed: Option<&Value>) -> Result<Self> {
        let hashed = seed.map(|it| it.expect_bytes().map(digests::hex_digest::<Sha512>));
        Self::seeded(hashed.transpose()?.map(Value::from).as_ref())
    }

    /// Python's `random.seed`.
    pub(crate) fn seeded(seed: Option<&Value>) -> Result<Self> {
        budget::scan(size_of::<Mt>() * 16)?;
        let mut bytes = match seed.map(|seed| (seed, seed.as_int())) {
            None => entropy(16)?,
            Some((_, Some(number))) => number.unsigned_abs().to_le_bytes().into(),
            // Python reads the text and its hash as one number.
            Some((text, None)) => {
                let text = text.expect_bytes()?;
                text.iter().copied().chain(Sha512::digest(text)).rev().collect()
            }
        };
        bytes.truncate(bytes.iter().rposition(|byte| *byte != 0).map_or(1, |last| last + 1));
        let word =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte));
        Ok(Self(Mt::new_with_key(bytes.chunks(4).map(word).collect::<Vec<_>>())))
    }

    /// `limit` must not be 0.
    pub(crate) fn below(&mut self, limit: usize) -> usize {
        let bits = usize::BITS - limit.leading_zeros();
        loop {
            let number = match bits {
                ..=32 => u64::from(self.0.next_u32() >> (32 - bits)),
                _ => self.0.next_u64() >> (64 - bits),
            };
            if number < limit as u64 {
                return number as usize;
            }
        }
    }
}

/// Python's `random.sample`, which has one way for a short list and another for a long one.
fn sample(value: &Value, size: usize, seed: Option<&Value>) -> Result<Vec<Value>> {
    if !access::is_indexed(value) {
        return Err(value.is_not("a sequence"));
    }
    let (mut pool, mut random) = (value.items()?, Random::new(seed)?);
    if size > pool.len() {
        return fail!("Sample larger than population or is negative");
    }
    let table = if size > 5 { 4usize.pow((size * 3 - 1).ilog(4) + 1) } else { 0 };
    if pool.len() <= 21 + table {
        return Ok((0..size).map(|_| pool.swap_remove(random.below(pool.len()))).collect());
    }
    let mut chosen = indexmap::IndexSet::new();
    while chosen.len() < size {
        chosen.insert(random.below(pool.len()));
    }
    Ok(chosen.into_iter().map(|index| pool[index].clone()).collect())
}
