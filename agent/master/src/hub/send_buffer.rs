//! Bytes on their way to one peer, held back until the store has caught up with them.

#[derive(Default)]
pub(super) struct SendBuffer {
    bytes: Vec<u8>,
    written: usize,
    /// How many of the bytes may be written, because the commit that they rest on has succeeded.
    released: usize,
    /// Whether a writer is waiting for room.
    awaited: bool,
    ending: bool,
    ended: bool,
}

impl SendBuffer {
    /// The place to append new output.
    pub(super) fn tail(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len() - self.written
    }

    /// Whether it holds less than `limit`. If not, [`advance`](Self::advance) will say when it has
    /// drained.
    pub(super) fn has_room(&mut self, limit: usize) -> bool {
        self.awaited |= self.len() >= limit;
        self.len() < limit
    }

    pub(super) fn release(&mut self) {
        (self.released, self.ended) = (self.bytes.len(), self.ending);
    }

    /// Discards all that has not been released.
    pub(super) fn retract(&mut self) {
        self.bytes.truncate(self.released);
    }

    pub(super) fn released(&self) -> &[u8] {
        &self.bytes[self.written..self.released]
    }

    /// Drops bytes that have been written. Returns whether a writer was waiting for that room.
    pub(super) fn advance(&mut self, len: usize) -> bool {
        self.written += len;
        // The rest moves to a new buffer, so that an idle peer holds no memory and a slow one
        // holds no bytes that have been written.
        if self.written >= self.len() {
            self.bytes = self.bytes[self.written..].to_vec();
            (self.released, self.written) = (self.released - self.written, 0);
        }
        self.released().is_empty() && std::mem::take(&mut self.awaited)
    }

    /// Marks that nothing more will be added. The driver sees the end after the next release.
    pub(super) fn end(&mut self) {
        self.ending = true;
    }

    pub(super) fn is_ending(&self) -> bool {
        self.ending
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }
}
