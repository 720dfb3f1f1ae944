//! Cutting bytes at places that their content picks, so that an insertion moves no other cut.

#[derive(Clone, Copy)]
pub(crate) struct Cuts {
    pub(crate) min: usize,
    /// Past `min`, one place in 2 to this power is a cut.
    pub(crate) bits: u32,
    pub(crate) max: usize,
}

impl Cuts {
    pub(crate) fn split(self, mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || {
            rest.split_off(..self.first_cut(rest))
                .filter(|chunk| !chunk.is_empty())
        })
    }

    fn first_cut(self, bytes: &[u8]) -> usize {
        let end = bytes.len().min(self.max);
        let (mut length, mut hash) = (0, 0_u64);
        while length < end && (length <= self.min || hash >> (64 - self.bits) != 0) {
            // Each shift pushes an old byte out, so the hash depends on the last 64 alone.
            hash = (hash << 1).wrapping_add(SCRAMBLED[bytes[length] as usize]);
            length += 1;
        }
        length
    }
}

/// A random-looking number for each byte. Where cuts fall is no part of the format.
static SCRAMBLED: [u64; 256] = {
    let mut table = [0; 256];
    let (mut byte, mut number) = (0, 1_u64);
    while byte < table.len() {
        number = (number ^ number >> 29)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .wrapping_add(1);
        table[byte] = number ^ number >> 32;
        byte += 1;
    }
    table
};
