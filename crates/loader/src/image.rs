//! Checking an image, and making an instance of it.

use crate::Capabilities;
use crate::format::{self, BASE_IMAGE, BASE_RAM, Field, HEADER_BYTES};

/// Why an image was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes do not start as an image does.
    #[error("this is not a looplift image")]
    NotAnImage,
    /// The image has this other version of the format.
    #[error("the image has format version {0}, and this loader reads version {own}", own = format::VERSION)]
    Version(u32),
    /// It is cut short, its checksum is wrong, or an offset in it leads nowhere.
    #[error("the image is damaged")]
    Damaged,
    /// It needs these capabilities that the processor lacks, or the other float ABI.
    #[error("the image and this processor differ in {0}")]
    Mismatch(Capabilities),
    /// It must lie at a multiple of this many bytes.
    #[error("the image is not at a multiple of {0} bytes")]
    Misaligned(u32),
    /// Its RAM is smaller or less aligned than [`Image::ram_size`] and [`Image::ram_align`] say.
    #[error("the RAM is too small or misaligned")]
    BadRam,
    /// The resolver did not know the last name that it was asked for.
    #[error("an import is missing")]
    MissingImport,
}

/// An image that is whole, and that suits the processor.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    bytes: &'a [u8],
}

/// An image with its RAM set up.
#[derive(Clone, Copy, Debug)]
pub struct Instance<'a> {
    image: Image<'a>,
    image_address: u32,
    ram_address: u32,
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes.get(offset..)?.first_chunk().copied().map(u32::from_le_bytes)
}

impl<'a> Image<'a> {
    /// Checks the image at the start of `bytes`. The checksum finds damage, not forgery.
    pub fn open(bytes: &'a [u8], processor: Capabilities) -> Result<Image<'a>, Error> {
        let field = |field: Field| word(bytes, field.offset()).ok_or(Error::Damaged);
        if field(Field::Magic) != Ok(format::MAGIC) {
            return Err(Error::NotAnImage);
        }
        let version = field(Field::Version)?;
        if version != format::VERSION {
            return Err(Error::Version(version));
        }
        let bytes = bytes.get(..field(Field::Size)? as usize).filter(|bytes| bytes.len() >= HEADER_BYTES);
        let image = Image { bytes: bytes.ok_or(Error::Damaged)? };
        let is_sound = format::checksum(&image.bytes[Field::Size.offset()..]) == image.field(Field::Checksum)
            && image.align().is_power_of_two()
            && image.ram_align().is_power_of_two();
        if !is_sound {
            return Err(Error::Damaged);
        }
        let mismatch = processor.mismatch(Capabilities::from_bits_retain(image.field(Field::Needs)));
        if mismatch.is_empty() { Ok(image) } else { Err(Error::Mismatch(mismatch)) }
    }

    /// The target that it was compiled for, such as `cortex-m55`.
    pub fn target(&self) -> Option<&'a str> {
        self.name(self.field(Field::Target))
    }

    /// The alignment that its first byte needs.
    pub fn align(&self) -> u32 {
        self.field(Field::Align)
    }

    /// The bytes of RAM that an instance needs.
    pub fn ram_size(&self) -> u32 {
        self.field(Field::RamSize)
    }

    /// The alignment of that RAM.
    pub fn ram_align(&self) -> u32 {
        self.field(Field::RamAlign)
    }

    /// Sets up `ram` for running the image where it is. `resolve` gives the address of each import.
    pub fn load(self, ram: &mut [u8], resolve: impl FnMut(&str) -> Option<u32>) -> Result<Instance<'a>, Error> {
        let [image_address, ram_address] = [self.bytes, ram].map(|bytes| bytes.as_ptr().expose_provenance() as u32);
        self.load_at(image_address, ram_address, ram, resolve)
    }

    /// As [`load`](Self::load), for a processor that sees the image and `ram` at these addresses.
    pub fn load_at(
        self,
        image_address: u32,
        ram_address: u32,
        ram: &mut [u8],
        mut resolve: impl FnMut(&str) -> Option<u32>,
    ) -> Result<Instance<'a>, Error> {
        if !image_address.is_multiple_of(self.align()) {
            return Err(Error::Misaligned(self.align()));
        }
        let ram = ram.get_mut(..self.ram_size() as usize).filter(|_| ram_address.is_multiple_of(self.ram_align()));
        let ram = ram.ok_or(Error::BadRam)?;
        let copy = self.range(Field::RamCopy, Field::RamCopySize)?;
        let (copied, zeros) = ram.split_at_mut_checked(copy.len()).ok_or(Error::Damaged)?;
        copied.copy_from_slice(copy);
        zeros.fill(0);

        let instance = Instance { image: self, image_address, ram_address };
        for [offset, base] in rows(self.range(Field::FixUps, Field::FixUpsSize)?) {
            let base = match instance.own_base(base) {
                Some(address) => address,
                None => resolve(self.name(base).ok_or(Error::Damaged)?).ok_or(Error::MissingImport)?,
            };
            let place = ram.get_mut(offset as usize..).and_then(<[u8]>::first_chunk_mut).ok_or(Error::Damaged)?;
            *place = u32::from_le_bytes(*place).wrapping_add(base).to_le_bytes();
        }
        Ok(instance)
    }

    fn field(&self, field: Field) -> u32 {
        word(self.bytes, field.offset()).unwrap_or(0)
    }

    fn range(&self, offset: Field, size: Field) -> Result<&'a [u8], Error> {
        let rest = self.bytes.get(self.field(offset) as usize..);
        rest.and_then(|rest| rest.get(..self.field(size) as usize)).ok_or(Error::Damaged)
    }

    fn name(&self, offset: u32) -> Option<&'a str> {
        let (length, rest) = self.bytes.get(offset as usize..)?.split_first_chunk()?;
        str::from_utf8(rest.get(..u32::from_le_bytes(*length) as usize)?).ok()
    }
}

fn rows<const WORDS: usize>(table: &[u8]) -> impl Iterator<Item = [u32; WORDS]> {
    table.as_chunks::<4>().0.as_chunks::<WORDS>().0.iter().map(|row| row.map(u32::from_le_bytes))
}

impl Instance<'_> {
    /// What every exported function takes as an extra first argument. It points to the instance's
    /// RAM, which starts with looplift's runtime state.
    pub fn context(&self) -> u32 {
        self.ram_address
    }

    /// What a C pointer to an exported function or variable would hold.
    pub fn address(&self, name: &str) -> Option<u32> {
        let mut exports = rows::<3>(self.image.range(Field::Exports, Field::ExportsSize).ok()?);
        let [_, base, offset] = exports.find(|&[own_name, ..]| self.image.name(own_name) == Some(name))?;
        Some(self.own_base(base)?.wrapping_add(offset))
    }

    fn own_base(&self, base: u32) -> Option<u32> {
        match base {
            BASE_RAM => Some(self.ram_address),
            BASE_IMAGE => Some(self.image_address),
            _ => None,
        }
    }
}
