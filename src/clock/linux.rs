//! All that virtual time needs from the platform: seeing how a process sleeps, and moving its clock.
//! It works on Linux on x86-64, through `/proc`, and needs no privilege for the harness's own children.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use elf::endian::LittleEndian;
use elf::{ElfBytes, ElfStream};
use nix::unistd::Pid;

/// The numbers of system calls on x86-64.
const WAIT4: u64 = 61;
const FUTEX: u64 = 202;
const EPOLL_WAIT: u64 = 232;
const EPOLL_PWAIT: u64 = 281;

/// Go reads its clock by calling this function of the vDSO, a small library that the kernel maps into every process.
const CLOCK_GETTIME: &str = "__vdso_clock_gettime";
/// The replacement for that function, followed by the offset in nanoseconds, fills this much of the vDSO's padding.
const PATCH_BYTES: usize = 64;
const OFFSET_AT: usize = 56;
const REPLACEMENT: [&[u8]; 14] = [
    &[0xb8, 0xe4, 0, 0, 0],           // mov eax, 228 (clock_gettime)
    &[0x0f, 0x05],                    // syscall
    &[0x85, 0xc0],                    // test eax, eax
    &[0x75, 0x23],                    // jnz to the ret
    &[0x83, 0xff, 0x01],              // cmp edi, 1 (CLOCK_MONOTONIC)
    &[0x75, 0x1e],                    // jne to the ret
    &[0x48, 0x8b, 0x46, 0x08],        // mov rax, [rsi + 8] (the nanoseconds)
    &[0x48, 0x03, 0x05, 29, 0, 0, 0], // add rax, [the offset]
    &[0x31, 0xd2],                    // xor edx, edx
    &[0xb9, 0x00, 0xca, 0x9a, 0x3b],  // mov ecx, 1000000000
    &[0x48, 0xf7, 0xf1],              // div rcx
    &[0x48, 0x01, 0x06],              // add [rsi], rax (the seconds)
    &[0x48, 0x89, 0x56, 0x08],        // mov [rsi + 8], rdx
    &[0x31, 0xc0, 0xc3],              // xor eax, eax; ret
];
const JUMP: u8 = 0xe9;

/// Tries the whole method on a child that does nothing else.
pub fn probe() -> io::Result<()> {
    if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        return Err(io::Error::other("it needs Linux on x86-64"));
    }
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", "echo; read line"])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn()?;
    // Its first byte shows that the kernel has finished setting it up.
    child
        .stdout
        .take()
        .map(|mut output| output.read_exact(&mut [0]))
        .transpose()?;
    let pid = Pid::from_raw(child.id().cast_signed());
    let tried = fs::read(format!("/proc/{pid}/syscall")).and_then(|_| ProcessClock::open(pid));
    child.wait().and(tried).map(drop)
}

pub fn program(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

pub fn is_go(pid: Pid) -> bool {
    let program = File::open(format!("/proc/{pid}/exe")).ok();
    let program = program.and_then(|file| ElfStream::<LittleEndian, _>::open_stream(file).ok());
    program.is_some_and(|mut program| {
        matches!(program.section_header_by_name(".go.buildinfo"), Ok(Some(_)))
    })
}

/// A process none of whose threads can run.
#[derive(Default)]
pub struct Asleep {
    /// The threads that poll the network. In Go, one does so until the next timer.
    pollers: Vec<i32>,
    /// The time to that timer, as it was when the thread began to poll.
    pub timeout: Option<Duration>,
    /// Besides Go's monitor thread, another sleeps for a set time, as timers did before Go 1.14.
    pub has_hidden_timers: bool,
    /// It has ended, or only waits for a child to end, as a wrapper script does.
    pub has_no_timers: bool,
}

pub fn asleep(pid: Pid) -> Option<Asleep> {
    let (mut asleep, mut timed_sleeps) = (
        Asleep {
            has_no_timers: true,
            ..Asleep::default()
        },
        0,
    );
    for thread in threads(pid)? {
        let call = system_call(pid, thread)?;
        asleep.has_no_timers &= matches!(call[..], [] | [WAIT4, ..]);
        match call[..] {
            [FUTEX, _, _, _, timeout, ..] => timed_sleeps += u32::from(timeout != 0),
            [EPOLL_WAIT | EPOLL_PWAIT, _, _, _, milliseconds, ..] => {
                let timeout = u64::try_from(milliseconds as i32)
                    .ok()
                    .map(Duration::from_millis);
                asleep.timeout = asleep.timeout.into_iter().chain(timeout).min();
                asleep.pollers.push(thread);
            }
            _ => {}
        }
    }
    Some(Asleep {
        has_hidden_timers: timed_sleeps > 1,
        ..asleep
    })
}

impl Asleep {
    /// Makes a Go process look at its timers again. Go uses SIGURG itself, and takes a stray one for nothing.
    pub fn wake(&self, pid: Pid) {
        for thread in &self.pollers {
            // SAFETY: the call takes no pointers, and fails harmlessly if the thread is no longer that process's.
            #[cfg(target_os = "linux")]
            unsafe {
                nix::libc::syscall(
                    nix::libc::SYS_tgkill,
                    pid.as_raw(),
                    *thread,
                    nix::libc::SIGURG,
                )
            };
        }
    }
}

/// Whether there is a moment at which no thread of the harness but the caller can run.
pub fn others_are_asleep() -> bool {
    let pid = Pid::this();
    let caller = fs::read_link("/proc/thread-self").unwrap_or_default();
    let look = || {
        let others = threads(pid)?
            .into_iter()
            .filter(|thread| !caller.ends_with(thread.to_string()));
        others
            .map(|thread| read_clock(!thread << 3 | 6).filter(|_| has_no_work(thread)))
            .collect::<Option<Vec<_>>>()
    };
    look().is_some_and(|first| look() == Some(first))
}

/// Whether a thread of the harness is waiting to be given work. One that sleeps in any other call, as it does
/// while it starts a child, may be keeping another case's request from being read.
fn has_no_work(thread: i32) -> bool {
    matches!(
        system_call(Pid::this(), thread).as_deref(),
        Some([] | [FUTEX | EPOLL_WAIT | EPOLL_PWAIT, ..])
    )
}

pub fn cpu_time(pid: Pid) -> Option<Duration> {
    read_clock(!pid.as_raw() << 3 | 2)
}

/// Linux names a CPU-time clock by an inverted id and three bits: 2 for a process, and 6 for a thread.
fn read_clock(id: i32) -> Option<Duration> {
    nix::time::ClockId::from_raw(id as _)
        .now()
        .ok()
        .map(Duration::from)
}

fn threads(pid: Pid) -> Option<Vec<i32>> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    Some(
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect(),
    )
}

/// The number and arguments of the call that a thread sleeps in, and nothing for one that has ended. `None` if
/// it can run, or waits for the disk.
fn system_call(pid: Pid, thread: i32) -> Option<Vec<u64>> {
    let read = |name| fs::read_to_string(format!("/proc/{pid}/task/{thread}/{name}")).ok();
    let number = |word: &str| {
        word.strip_prefix("0x")
            .map_or(word.parse(), |hex| u64::from_str_radix(hex, 16))
            .ok()
    };
    let call: Option<Vec<_>> =
        read("syscall").and_then(|text| text.split_whitespace().map(number).collect());
    if let Some([FUTEX | EPOLL_WAIT | EPOLL_PWAIT, ..]) = call.as_deref() {
        return call;
    }
    match read("stat")?.rsplit_once(") ")?.1.chars().next()? {
        'S' => call,
        'Z' => Some(Vec::new()),
        _ => None,
    }
}

/// The monotonic clock of one process. The wall clock is left alone, since signatures and certificates go by it.
pub struct ProcessClock {
    memory: File,
    offset_address: u64,
}

impl ProcessClock {
    /// Patches the process's own copy of the vDSO, unless that has been done. The process must be asleep.
    pub fn open(pid: Pid) -> io::Result<Self> {
        let memory = File::options()
            .read(true)
            .write(true)
            .open(format!("/proc/{pid}/mem"))?;
        let (start, end) =
            vdso_range(pid)?.ok_or_else(|| io::Error::other("the process has no vDSO"))?;
        let mut image = vec![0; (end - start) as usize];
        memory.read_exact_at(&mut image, start)?;
        let (patch_at, code) = (image.len() - PATCH_BYTES, REPLACEMENT.concat());
        if !image[patch_at..].starts_with(&code) {
            let entry = entry_point(&image).filter(|_| image[patch_at..] == [0; PATCH_BYTES]);
            let entry = entry
                .ok_or_else(|| io::Error::other("the kernel's vDSO has no room for the patch"))?;
            let jump = [&[JUMP][..], &((patch_at - entry - 5) as u32).to_le_bytes()].concat();
            memory.write_all_at(&code, start + patch_at as u64)?;
            memory.write_all_at(&jump, start + entry as u64)?;
        }
        Ok(Self {
            memory,
            offset_address: start + (patch_at + OFFSET_AT) as u64,
        })
    }

    pub fn advance(&self, by: Duration) -> io::Result<()> {
        let mut offset = [0; 8];
        self.memory
            .read_exact_at(&mut offset, self.offset_address)?;
        let offset = u64::from_le_bytes(offset) + by.as_nanos() as u64;
        self.memory
            .write_all_at(&offset.to_le_bytes(), self.offset_address)
    }
}

fn vdso_range(pid: Pid) -> io::Result<Option<(u64, u64)>> {
    let maps = fs::read_to_string(format!("/proc/{pid}/maps"))?;
    let mut bounds = maps
        .lines()
        .filter(|line| line.ends_with("[vdso]"))
        .flat_map(|line| line.split(['-', ' ']));
    let mut next = || u64::from_str_radix(bounds.next()?, 16).ok();
    Ok(next().zip(next()))
}

fn entry_point(image: &[u8]) -> Option<usize> {
    let (symbols, names) = ElfBytes::<LittleEndian>::minimal_parse(image)
        .ok()?
        .dynamic_symbol_table()
        .ok()??;
    let symbol = symbols.iter().find(|symbol| {
        names
            .get(symbol.st_name as usize)
            .is_ok_and(|it| it == CLOCK_GETTIME)
    })?;
    Some(symbol.st_value as usize).filter(|entry| entry + PATCH_BYTES + 5 < image.len())
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use std::sync::mpsc;

    use super::*;

    const READ: u64 = 0;

    /// Says whether a thread has no work once `sleep` has put it into the system call `number`.
    fn is_idle_in(number: u64, sleep: impl FnOnce() + Send + 'static) -> bool {
        let (send, id) = mpsc::channel();
        std::thread::spawn(move || {
            send.send(nix::unistd::gettid().as_raw()).unwrap();
            sleep();
        });
        let thread = id.recv().unwrap();
        while system_call(Pid::this(), thread).is_none_or(|call| call.first() != Some(&number)) {
            std::thread::yield_now();
        }
        has_no_work(thread)
    }

    #[test]
    fn a_thread_that_is_blocked_in_a_read_has_work_and_a_parked_one_has_none() {
        let (mut reader, _writer) = io::pipe().unwrap();
        assert!(!is_idle_in(READ, move || drop(reader.read(&mut [0]))));
        assert!(is_idle_in(FUTEX, || loop {
            std::thread::park()
        }));
    }
}
