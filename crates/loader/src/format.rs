//! The layout of an image, for the compiler that writes one.
//!
//! Everything is in little-endian words, and offsets count from the image's first byte. The header
//! has a word for each [`Field`]. A name is its length and then its UTF-8 bytes.
//!
//! The RAM of an instance starts as the image's copy, then zeros. Each *fix-up* is two words: the
//! offset in RAM of a word, and the *base* to add to it. Each *export* is three: the offset of its
//! name, a base, and an offset from that. A base is [`BASE_RAM`], [`BASE_IMAGE`], or the offset of
//! an import's name.

/// The words of the header, in order.
#[derive(Clone, Copy, Debug)]
pub enum Field {
    /// [`MAGIC`].
    Magic,
    /// [`VERSION`].
    Version,
    /// The [`checksum`] of all that follows this word.
    Checksum,
    /// The size of the image.
    Size,
    /// The [`Capabilities`](crate::Capabilities) that the code needs, with its ABI.
    Needs,
    /// The offset of the name of the target, which holds that of the CPU.
    Target,
    /// The alignment that the image needs.
    Align,
    /// The size of an instance's RAM.
    RamSize,
    /// The alignment that it needs.
    RamAlign,
    /// The offset of the first contents of RAM.
    RamCopy,
    /// Their size.
    RamCopySize,
    /// The offset of the fix-ups.
    FixUps,
    /// Their size in bytes.
    FixUpsSize,
    /// The offset of the exports.
    Exports,
    /// Their size in bytes.
    ExportsSize,
}

impl Field {
    /// Where it is in the image.
    pub const fn offset(self) -> usize {
        4 * self as usize
    }
}

/// The size of the header.
pub const HEADER_BYTES: usize = Field::ExportsSize.offset() + 4;
/// The first word.
pub const MAGIC: u32 = u32::from_le_bytes(*b"LLXI");
/// The version of this layout.
pub const VERSION: u32 = 1;
/// The address of the instance's RAM.
pub const BASE_RAM: u32 = 0;
/// The address of the image.
pub const BASE_IMAGE: u32 = 1;

/// The CRC-32 of zlib and Ethernet. It goes a bit at a time, since a table would be as large as the loader.
pub fn checksum(bytes: &[u8]) -> u32 {
    const POLYNOMIAL: u32 = 0xedb8_8320;
    let step = |crc: u32, _| if crc & 1 == 0 { crc >> 1 } else { crc >> 1 ^ POLYNOMIAL };
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step))
}

#[cfg(test)]
mod tests {
    #[test]
    fn checksum_is_the_standard_crc() {
        assert_eq!(super::checksum(b"123456789"), 0xcbf4_3926);
    }
}
