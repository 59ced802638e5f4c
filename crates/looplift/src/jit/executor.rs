//! Where code runs.

use core::ops::Range;

use crate::{Error, Target};

/// What a piece of memory is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// Instructions, which are written by [`Executor::write_code`] alone.
    Code,
    /// Anything else.
    Data,
}

/// A 32-bit address space and a processor that runs code in it: this one, or another.
pub trait Executor {
    /// What the processor runs.
    fn target(&self) -> &Target;

    /// Finds room for `size` bytes, which is not 0, at a multiple of `align`. Their values are unspecified.
    fn allocate(&mut self, kind: MemoryKind, size: u32, align: u32) -> Result<u32, Error>;

    /// Gives back exactly what one call of [`allocate`](Self::allocate) found.
    fn release(&mut self, kind: MemoryKind, addresses: Range<u32>);

    /// Writes data.
    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error>;

    /// Writes instructions, and makes them ready to run.
    fn write_code(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error>;

    /// Reads data or instructions.
    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Error>;

    /// Calls a C function that takes up to four words, and gives the word that it returns, if any.
    fn call(&mut self, function: u32, arguments: [u32; 4]) -> Result<u32, Error>;

    /// Sets a range of data to zero.
    fn clear(&mut self, addresses: Range<u32>) -> Result<(), Error> {
        static ZEROS: [u8; 256] = [0; 256];
        let end = addresses.end;
        addresses.step_by(ZEROS.len()).try_for_each(|at| self.write(at, &ZEROS[..ZEROS.len().min((end - at) as usize)]))
    }

    /// Reads a little-endian word.
    fn read_word(&mut self, address: u32) -> Result<u32, Error> {
        let mut bytes = [0; 4];
        self.read(address, &mut bytes)?;
        Ok(u32::from_le_bytes(bytes))
    }

    /// Copies `bytes` to new data memory, aligned for any vector, and gives its address.
    fn upload(&mut self, bytes: &[u8]) -> Result<u32, Error> {
        let address = self.allocate(MemoryKind::Data, u32::try_from(bytes.len()).unwrap_or(u32::MAX).max(1), 128)?;
        self.write(address, bytes)?;
        Ok(address)
    }
}
