//! The host's side of the monitor's protocol, which [`monitor`](crate::monitor) describes.

use std::io::{self, Read, Write};
use std::ops::Range;

use looplift::{Arena, Error, Executor, MemoryKind, Target};

#[derive(Clone, Copy)]
enum Request {
    Write = 0,
    Read = 1,
    Call = 2,
    Publish = 3,
}

/// The first word of the answer to a call.
pub(crate) const RETURNED: u32 = 0;
const FAULTED: u32 = 1;
pub(crate) const CLOBBERED: u32 = 2;

/// The executor for a processor that runs the monitor at the other end of a byte stream.
///
/// After a fault or a failure of the stream, every request gives that error again.
pub struct Remote<Stream> {
    target: Target,
    pub(crate) stream: Stream,
    code: Arena,
    data: Arena,
    /// Requests that need no answer wait here for one that does.
    unsent: Vec<u8>,
    failure: Option<Error>,
}

impl<Stream: Read + Write> Remote<Stream> {
    /// Takes a stream to the monitor, and the addresses that are free for code and for data.
    pub fn new(target: Target, stream: Stream, code: Range<u32>, data: Range<u32>) -> Remote<Stream> {
        Remote { target, stream, code: Arena::new(code), data: Arena::new(data), unsent: Vec::new(), failure: None }
    }

    /// Whether the monitor is still serving, as far as is known.
    pub fn is_alive(&self) -> bool {
        self.failure.is_none()
    }

    /// Sends the writes that are waiting for the next read or call.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.exchange(&mut [])
    }

    pub(crate) fn reconnect(&mut self, stream: Stream) {
        (self.stream, self.failure) = (stream, None);
        self.unsent.clear();
    }

    fn request(&mut self, request: Request, address: u32, [a, b, c, d]: [u32; 4]) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.unsent.extend([request as u32, address, a, b, c, d].map(u32::to_le_bytes).as_flattened());
        Ok(())
    }

    fn request_range(&mut self, request: Request, address: u32, size: usize) -> Result<(), Error> {
        let size = u32::try_from(size).map_err(|_| Error::OutOfMemory(u32::MAX))?;
        self.request(request, address, [size, 0, 0, 0])
    }

    fn exchange(&mut self, answer: &mut [u8]) -> Result<(), Error> {
        let Remote { stream, unsent, .. } = self;
        let sent = stream.write_all(unsent).and_then(|()| stream.flush());
        unsent.clear();
        sent.and_then(|()| stream.read_exact(answer)).map_err(|error| self.fail(describe(error)))
    }

    fn fail(&mut self, error: Error) -> Error {
        self.failure.get_or_insert(error).clone()
    }

    fn arena(&mut self, kind: MemoryKind) -> &mut Arena {
        match kind {
            MemoryKind::Code => &mut self.code,
            MemoryKind::Data => &mut self.data,
        }
    }
}

/// A stream that knows why it failed passes that on as an [`Error`].
fn describe(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| Error::Execution(format!("the monitor cannot be reached: {error}")))
}

impl<Stream: Read + Write> Executor for Remote<Stream> {
    fn target(&self) -> &Target {
        &self.target
    }

    fn allocate(&mut self, kind: MemoryKind, size: u32, align: u32) -> Result<u32, Error> {
        self.arena(kind).allocate(size, align)
    }

    fn release(&mut self, kind: MemoryKind, addresses: Range<u32>) {
        self.arena(kind).release(addresses);
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        const MOST_UNSENT: usize = 1 << 16;
        self.request_range(Request::Write, address, bytes.len())?;
        self.unsent.extend_from_slice(bytes);
        if self.unsent.len() > MOST_UNSENT { self.flush() } else { Ok(()) }
    }

    fn write_code(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        self.write(address, bytes)?;
        self.request_range(Request::Publish, address, bytes.len())
    }

    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Error> {
        self.request_range(Request::Read, address, bytes.len())?;
        self.exchange(bytes)
    }

    fn call(&mut self, function: u32, arguments: [u32; 4]) -> Result<u32, Error> {
        self.request(Request::Call, function, arguments)?;
        let mut answer = [[0; 4]; 2];
        self.exchange(answer.as_flattened_mut())?;
        let error = match answer.map(u32::from_le_bytes) {
            [RETURNED, result] => return Ok(result),
            [FAULTED, at] => Error::Fault { cause: format!("a fault at {at:#x}"), address: Some(at), trap: None },
            [CLOBBERED, _] => Error::Execution("the code changed a register that it must preserve".into()),
            _ => Error::Execution("the monitor's answer is garbled; the code may have overwritten it".into()),
        };
        Err(self.fail(error))
    }

    fn clear(&mut self, addresses: Range<u32>) -> Result<(), Error> {
        let (end, zeros) = (addresses.end, vec![0; addresses.len().min(1 << 16)]);
        let mut starts = addresses.step_by(zeros.len().max(1));
        starts.try_for_each(|start| self.write(start, &zeros[..zeros.len().min((end - start) as usize)]))
    }
}
