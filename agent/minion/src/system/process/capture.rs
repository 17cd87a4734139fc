//! Keeps the head and the tail of a stream of any length.

use std::collections::VecDeque;

use skosh_data::encoding::Encoding;
use skosh_os::decode_output;

/// Holds at most `limit` bytes: the first half of that, and the latest.
pub(crate) struct Capture {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    encoding: Option<Encoding>,
}

impl Capture {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: VecDeque::new(), total: 0, encoding: None }
    }

    /// What is not valid in this encoding is read as if none were given.
    pub(crate) fn in_encoding(self, encoding: Option<Encoding>) -> Self {
        Self { encoding, ..self }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head_size, tail_size) = self.halves();
        let (for_head, rest) = bytes.split_at(bytes.len().min(head_size - self.head.len()));
        self.head.extend_from_slice(for_head);
        let for_tail = last(rest, tail_size);
        self.tail.drain(..(self.tail.len() + for_tail.len()).saturating_sub(tail_size));
        self.tail.extend(for_tail);
    }

    fn halves(&self) -> (usize, usize) {
        (self.limit / 2, self.limit - self.limit / 2)
    }

    /// At most `limit` bytes of text, and a line that says how much was left out if any was.
    pub(crate) fn into_text(mut self) -> String {
        let (head_size, tail_size) = self.halves();
        let mut bytes = std::mem::take(&mut self.head);
        bytes.extend_from_slice(self.tail.make_contiguous());
        let is_whole = bytes.len() as u64 == self.total;
        if is_whole {
            let text = decode(&bytes, self.encoding);
            if text.len() <= self.limit {
                return text;
            }
        }
        let (head, tail) = bytes.split_at(if is_whole { bytes.len() / 2 } else { head_size });
        let (head, head_used) = fit(head, head_size, self.encoding, first_characters);
        let (tail, tail_used) = fit(tail, tail_size, self.encoding, last_characters);
        let cut = self.total - (head_used + tail_used) as u64;
        format!("{head}\n[... {cut} bytes cut: more than max_output ...]\n{tail}")
    }
}

pub(super) fn decode(bytes: &[u8], encoding: Option<Encoding>) -> String {
    encoding.and_then(|encoding| encoding.decode(bytes)).unwrap_or_else(|| decode_output(bytes))
}

/// At most `room` bytes of text from the part of `bytes` that `take` picks, and that part's length.
/// Bytes that are not UTF-8 grow as they are decoded, by a factor of three at most.
fn fit(
    bytes: &[u8],
    room: usize,
    encoding: Option<Encoding>,
    take: fn(&[u8], usize) -> &[u8],
) -> (String, usize) {
    let mut count = bytes.len();
    loop {
        let part = take(bytes, count);
        let text = decode(part, encoding);
        match text.len().checked_sub(room) {
            None | Some(0) => return (text, part.len()),
            Some(excess) => {
                count = part.len().saturating_sub(excess).max((room / 3).min(part.len() - 1))
            }
        }
    }
}

fn last(bytes: &[u8], count: usize) -> &[u8] {
    bytes.split_at(bytes.len().saturating_sub(count)).1
}

/// The first `count` bytes, less a character that they end in the middle of.
fn first_characters(bytes: &[u8], count: usize) -> &[u8] {
    let bytes = bytes.split_at(count.min(bytes.len())).0;
    let unfinished = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    bytes.split_at(bytes.len() - unfinished).0
}

/// The last `count` bytes, less a character that they start in the middle of.
fn last_characters(bytes: &[u8], count: usize) -> &[u8] {
    let bytes = last(bytes, count);
    bytes.split_at(bytes.iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count()).1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(limit: usize, bytes: &[u8], piece: usize) -> String {
        let mut capture = Capture::new(limit);
        bytes.chunks(piece).for_each(|piece| capture.push(piece));
        capture.into_text()
    }

    #[test]
    fn output_at_the_limit_is_whole_and_one_byte_more_is_cut() {
        for piece in [1, 3, 100] {
            assert_eq!(captured(9, "abcé5678".as_bytes(), piece), "abcé5678");
            let cut = "abcd\n[... 1 bytes cut: more than max_output ...]\nfghij";
            assert_eq!(captured(9, b"abcdefghij", piece), cut);
        }
    }

    #[test]
    fn a_cut_never_splits_a_character() {
        let cut = "€\n[... 24 bytes cut: more than max_output ...]\n€";
        assert_eq!(captured(10, "€".repeat(10).as_bytes(), 7), cut);
    }

    #[test]
    fn bytes_that_grow_in_decoding_stay_within_the_limit() {
        for length in [400, 1000, 5000] {
            let text = captured(1000, &vec![0xb0; length], 64);
            let lines: Vec<_> = text.lines().collect();
            let kept = [lines[0], lines[2]].concat();
            assert!((500..=1000).contains(&kept.len()), "{} of {length}", kept.len());
            let cut = length - kept.chars().count();
            assert_eq!(lines[1], format!("[... {cut} bytes cut: more than max_output ...]"));
        }
    }

    #[test]
    fn memory_stays_flat_under_a_flood() {
        let mut capture = Capture::new(4096);
        (0..100_000).for_each(|_| capture.push(&[b'x'; 1000]));
        assert!(capture.head.capacity() + capture.tail.capacity() <= 2 * 4096);
        assert!(capture.into_text().contains(&format!(" {} bytes cut", 100_000_000 - 4096)));
    }
}
