//! The monitor under QEMU.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use looplift::{Error, Executor, Jit, Settings, Target};
use tempfile::TempDir;

use crate::board::{Board, SLOT_BYTES, SLOT_COUNT, System};
use crate::{Remote, firmware};

const FIRMWARE: &str = "monitor.elf";
const LOG: &str = "errors.txt";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The executor for an emulated processor. QEMU ends when this is dropped.
pub type Emulator = Remote<Qemu>;

/// Starts an emulator, and gives an empty module that runs on it.
pub fn emulate(target: &Target, settings: Settings) -> Result<Jit<Emulator>, Error> {
    Ok(Jit::new(Emulator::start(target)?, settings))
}

/// Empties a module for use with other settings, and starts its emulator again if that has stopped.
pub fn reuse(jit: &mut Jit<Emulator>, settings: Settings) -> Result<(), Error> {
    jit.reset(settings);
    if jit.executor().is_alive() { Ok(()) } else { jit.executor().restart() }
}

/// Which end of a buffer touches memory that faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guarded {
    /// The byte before its first faults.
    Before,
    /// The byte after its last faults.
    After,
}

impl Emulator {
    /// Starts QEMU with the machine that suits `target`.
    pub fn start(target: &Target) -> Result<Emulator, Error> {
        Emulator::start_with(target, &[])
    }

    /// As [`start`](Self::start), giving QEMU more options, such as those that load a plugin.
    pub fn start_with(target: &Target, qemu_options: &[String]) -> Result<Emulator, Error> {
        let board = Board::of(target);
        let launch = Launch { board, firmware: firmware::build(target, &board)?, options: qemu_options.into() };
        let qemu = Qemu::start(launch)?;
        let mut emulator = Remote::new(target.clone(), qemu, board.code(), board.data());
        emulator.wait_for_monitor()?;
        Ok(emulator)
    }

    /// Starts QEMU afresh. What was allocated stays so, but its contents are lost.
    pub fn restart(&mut self) -> Result<(), Error> {
        let timeout = self.stream.timeout;
        self.reconnect(Qemu::start(self.stream.launch.clone())?);
        self.wait_for_monitor()?;
        self.set_timeout(timeout)
    }

    /// Sets how long a call may take before the processor counts as hung. At first it is 30 seconds.
    pub fn set_timeout(&mut self, timeout: Duration) -> Result<(), Error> {
        self.stream.set_timeout(timeout).map_err(|error| Error::Execution(format!("cannot set a timeout: {error}")))
    }

    /// One of the pieces of memory that have a guard on both sides, for tests of what code touches.
    pub fn slot(&self, index: u32) -> Option<Range<u32>> {
        (index < SLOT_COUNT).then(|| self.stream.launch.board.slot(index))
    }

    /// Copies `bytes` to one end of a [`slot`](Self::slot), and gives their address.
    pub fn write_guarded(&mut self, index: u32, end: Guarded, bytes: &[u8]) -> Result<u32, Error> {
        let size = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        let slot = self.slot(index).filter(|_| size <= SLOT_BYTES).ok_or(Error::OutOfMemory(size))?;
        let address = if end == Guarded::Before { slot.start } else { slot.end - size };
        self.write(address, bytes)?;
        Ok(address)
    }

    fn wait_for_monitor(&mut self) -> Result<(), Error> {
        let answer = self.read_word(self.stream.launch.board.data().start);
        answer.map(drop).map_err(|error| Error::Execution(format!("the monitor did not start: {error}")))
    }
}

/// All that it takes to start QEMU.
#[derive(Clone)]
struct Launch {
    board: Board,
    firmware: Vec<u8>,
    options: Vec<String>,
}

/// A QEMU process, as the stream to the monitor that it runs.
pub struct Qemu {
    launch: Launch,
    child: Child,
    /// Ends QEMU if this process dies first, which a guest in an endless loop would not notice.
    watchdog: Option<Child>,
    socket: UnixStream,
    timeout: Duration,
    /// Its working directory, which also catches any core file.
    folder: TempDir,
}

impl Qemu {
    fn start(launch: Launch) -> Result<Qemu, Error> {
        let board = launch.board;
        let (program, package) = match board.system {
            System::HexagonLinux => ("qemu-hexagon", "qemu-user"),
            System::ArmLinux => ("qemu-arm", "qemu-user"),
            System::Armv7M | System::Armv8M => ("qemu-system-arm", "qemu-system-arm"),
        };
        let mut command = Command::new(program);
        command.args(&launch.options);
        match board.system {
            System::HexagonLinux => &mut command,
            System::ArmLinux => command.args(["-cpu", board.model]),
            System::Armv7M | System::Armv8M => {
                let unused = ["-display", "-serial", "-monitor"].into_iter().flat_map(|option| [option, "none"]);
                command.args(["-M", board.model]).args(unused).args(["-semihosting", "-kernel"])
            }
        };
        Qemu::spawn(command, launch).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Error::Execution(format!("`{program}` is not installed; Debian has it in {package}"))
            }
            _ => Error::Execution(format!("cannot start `{program}`: {error}")),
        })
    }

    fn spawn(mut command: Command, launch: Launch) -> io::Result<Qemu> {
        let folder = tempfile::Builder::new().prefix("looplift-").tempdir().map_err(io::Error::other)?;
        let path = folder.path().join(FIRMWARE);
        fs::write(&path, &launch.firmware)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        let (socket, theirs) = UnixStream::pair()?;
        command.arg(path).current_dir(&folder).stderr(File::create(folder.path().join(LOG))?);
        let child = command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).spawn()?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", &format!("read never; kill -KILL {}", child.id())]);
        let mut qemu = Qemu { launch, child, watchdog: None, socket, timeout: DEFAULT_TIMEOUT, folder };
        qemu.watchdog = Some(watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        qemu.set_timeout(DEFAULT_TIMEOUT)?;
        Ok(qemu)
    }

    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        self.socket.set_read_timeout(Some(timeout))?;
        self.timeout = timeout;
        self.socket.set_write_timeout(Some(timeout))
    }

    /// Ends the process, and gives the signal that had already ended it, if any.
    fn stop(&mut self) -> Option<i32> {
        const SIGKILL: i32 = 9;
        // These fail only for a process that has already ended.
        self.child.kill().ok();
        if let Some(mut watchdog) = self.watchdog.take() {
            watchdog.kill().and_then(|()| watchdog.wait()).ok();
        }
        self.child.wait().ok()?.signal().filter(|&signal| signal != SIGKILL)
    }

    /// Passes on progress, and otherwise finds out what became of the process.
    fn check(&mut self, result: io::Result<usize>) -> io::Result<usize> {
        match result.as_ref().map_err(io::Error::kind) {
            Ok(1..) | Err(ErrorKind::Interrupted) => result,
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                self.stop();
                Err(io::Error::other(Error::Execution(format!("the code hung: no answer came in {:?}", self.timeout))))
            }
            _ => Err(io::Error::other(self.cause_of_death())),
        }
    }

    fn cause_of_death(&mut self) -> Error {
        let signal = self.stop();
        let log = fs::read_to_string(self.folder.path().join(LOG)).unwrap_or_default();
        let last_words = log.lines().find(|line| !line.is_empty() && !line.contains("warning")).unwrap_or("no message");
        let cause = match signal {
            Some(4 | 5) => "an undefined instruction, or a trap".into(),
            Some(7 | 11) => "a bad memory access".into(),
            Some(signal) => format!("signal {signal} ({last_words})"),
            None => return Error::Execution(format!("QEMU ended ({last_words})")),
        };
        Error::Fault { cause, address: None, trap: None }
    }
}

impl Read for Qemu {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let result = self.socket.read(bytes);
        if bytes.is_empty() { result } else { self.check(result) }
    }
}

impl Write for Qemu {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = self.socket.write(bytes);
        if bytes.is_empty() { result } else { self.check(result) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        self.stop();
    }
}
