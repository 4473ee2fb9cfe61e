//! All that virtual time needs from the platform: seeing how a process sleeps, and moving its clock.
//! It works on Linux on x86-64, through `/proc`, and needs no privilege for the harness's own children.
//!
//! The *vDSO* is a small library that the kernel maps into every process, and through which Go reads the time. The
//! *patch* is machine code written into a process's vDSO, which adds an offset to the monotonic clock.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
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

/// The kinds of CPU-time clock.
const PROCESS_CLOCK: i32 = 2;
const THREAD_CLOCK: i32 = 6;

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
/// A relative jump is this byte, and then a distance of four bytes from the end of the jump.
const JUMP: u8 = 0xe9;
const JUMP_BYTES: usize = 5;

/// Checks that virtual time can work on this machine, by inspecting an idle shell and patching its clock. The error
/// says why not.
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
    // The child's first byte shows that the kernel has finished setting it up.
    if let Some(mut output) = child.stdout.take() {
        output.read_exact(&mut [0])?;
    }
    let pid = Pid::from_raw(child.id().cast_signed());
    let tried = fs::read(format!("/proc/{pid}/syscall")).and_then(|_| ProcessClock::open(pid));
    child.wait()?;
    tried?;
    Ok(())
}

/// The path of the executable that a process runs. `None` if the process has gone.
pub fn program(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// Whether the process runs a program that was written in Go.
pub fn is_go(pid: Pid) -> bool {
    let Ok(file) = File::open(format!("/proc/{pid}/exe")) else {
        return false;
    };
    let Ok(mut program) = ElfStream::<LittleEndian, _>::open_stream(file) else {
        return false;
    };
    matches!(program.section_header_by_name(".go.buildinfo"), Ok(Some(_)))
}

/// A process none of whose threads can run.
#[derive(Default)]
pub struct Asleep {
    /// The threads that poll the network. In Go, one does so until the next timer.
    pollers: Vec<i32>,
    /// The time to that timer, as it was when the thread began to poll.
    pub timeout: Option<Duration>,
    /// More than one thread sleeps with a timeout. One is Go's monitor thread, and another may be waiting for a timer,
    /// as it did before Go 1.14.
    pub has_hidden_timers: bool,
    /// The process has ended, or only waits for a child to end, as a wrapper script does.
    pub has_no_timers: bool,
}

/// Says how a process sleeps: which threads poll the network, and what timers it may have. Returns `None` if the
/// process has gone, or if any of its threads can run, waits for the disk or cannot be inspected.
pub fn asleep(pid: Pid) -> Option<Asleep> {
    let mut asleep = Asleep {
        has_no_timers: true,
        ..Asleep::default()
    };
    let mut timed_sleeps = 0;
    for thread in threads(pid)? {
        let call = system_call(pid, thread)?;
        asleep.has_no_timers &= matches!(call[..], [] | [WAIT4, ..]);
        // `call` is the system call's number and then its arguments. In both kinds of call the fourth argument is the
        // timeout: a pointer for `futex`, and milliseconds for `epoll`.
        match call[..] {
            [FUTEX, _, _, _, timeout, ..] if timeout != 0 => timed_sleeps += 1,
            [EPOLL_WAIT | EPOLL_PWAIT, _, _, _, milliseconds, ..] => {
                // A negative timeout means that there is none.
                if let Ok(milliseconds) = u64::try_from(milliseconds as i32) {
                    let timeout = Duration::from_millis(milliseconds);
                    if asleep.timeout.is_none_or(|nearest| timeout < nearest) {
                        asleep.timeout = Some(timeout);
                    }
                }
                asleep.pollers.push(thread);
            }
            _ => {}
        }
    }
    asleep.has_hidden_timers = timed_sleeps > 1;
    Some(asleep)
}

impl Asleep {
    /// Makes a Go process check its timers again, by interrupting its polling threads with SIGURG. Go uses that signal
    /// itself, and ignores a stray one.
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

/// Whether all the harness's other threads were idle at the same moment. That is so if two passes over the threads find
/// each one idle, and none has used CPU time between the passes.
pub fn others_are_asleep() -> bool {
    let caller = fs::read_link("/proc/thread-self").unwrap_or_default();
    let Some(first_look) = cpu_times_if_idle(&caller) else {
        return false;
    };
    cpu_times_if_idle(&caller) == Some(first_look)
}

/// The CPU time of each thread of the harness but `caller`, which is a thread's path under `/proc`. Returns `None` if
/// any of those threads has work, or cannot be inspected.
fn cpu_times_if_idle(caller: &Path) -> Option<Vec<Duration>> {
    let mut times = Vec::new();
    for thread in threads(Pid::this())? {
        if caller.ends_with(thread.to_string()) {
            continue;
        }
        times.push(read_cpu_clock(thread, THREAD_CLOCK)?);
        if !has_no_work(thread) {
            return None;
        }
    }
    Some(times)
}

/// Whether a thread of the harness has ended, or sleeps in `futex` or `epoll` until it is given work. A thread in any
/// other system call, such as one that starts a child, counts as busy: it may be delaying another case's request.
fn has_no_work(thread: i32) -> bool {
    matches!(
        system_call(Pid::this(), thread).as_deref(),
        Some([] | [FUTEX | EPOLL_WAIT | EPOLL_PWAIT, ..])
    )
}

pub fn cpu_time(pid: Pid) -> Option<Duration> {
    read_cpu_clock(pid.as_raw(), PROCESS_CLOCK)
}

/// Reads the CPU time of a process or a thread. Linux names such a clock by the inverted id, and three bits for its
/// kind.
fn read_cpu_clock(id: i32, kind: i32) -> Option<Duration> {
    let clock = nix::time::ClockId::from_raw((!id << 3 | kind) as _);
    clock.now().ok().map(Duration::from)
}

/// The ids of a process's threads. `None` if the process has gone.
fn threads(pid: Pid) -> Option<Vec<i32>> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    Some(
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect(),
    )
}

/// The number and arguments of the system call that a thread sleeps in. The list is empty if the thread has ended but
/// is still listed. Returns `None` if the thread can run, waits for the disk, is stopped, or cannot be read.
fn system_call(pid: Pid, thread: i32) -> Option<Vec<u64>> {
    let read = |name| fs::read_to_string(format!("/proc/{pid}/task/{thread}/{name}")).ok();
    let call: Option<Vec<_>> =
        read("syscall").and_then(|text| text.split_whitespace().map(parse_number).collect());
    if let Some([FUTEX | EPOLL_WAIT | EPOLL_PWAIT, ..]) = call.as_deref() {
        return call;
    }
    // The thread's state is the letter after its name, which is in brackets.
    let stat = read("stat")?;
    let (_, after_name) = stat.rsplit_once(") ")?;
    // `S` is an interruptible sleep, and `Z` a thread that has ended.
    match after_name.chars().next()? {
        'S' => call,
        'Z' => Some(Vec::new()),
        _ => None,
    }
}

/// Reads a decimal number, or a hexadecimal one that starts with `0x`.
fn parse_number(word: &str) -> Option<u64> {
    match word.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => word.parse().ok(),
    }
}

/// The monotonic clock of one process. The wall clock is left alone, since signatures and certificates depend on it.
pub struct ProcessClock {
    memory: File,
    offset_address: u64,
}

impl ProcessClock {
    /// Opens a process's clock for `advance`. The first time, this patches the process's own copy of the vDSO, so that
    /// `clock_gettime` adds an offset to the monotonic clock. The process must be asleep.
    pub fn open(pid: Pid) -> io::Result<Self> {
        let memory = File::options()
            .read(true)
            .write(true)
            .open(format!("/proc/{pid}/mem"))?;
        let (start, end) =
            vdso_range(pid)?.ok_or_else(|| io::Error::other("the process has no vDSO"))?;
        let mut image = vec![0; (end - start) as usize];
        memory.read_exact_at(&mut image, start)?;
        let patch_at = image.len() - PATCH_BYTES;
        let code = REPLACEMENT.concat();
        // Unless the patch is already there, write it into the padding at the image's end, and then overwrite the start
        // of `clock_gettime` with a jump to it.
        if !image[patch_at..].starts_with(&code) {
            let has_room = image[patch_at..] == [0; PATCH_BYTES];
            let entry = match entry_point(&image) {
                Some(entry) if has_room => entry,
                _ => {
                    return Err(io::Error::other(
                        "the kernel's vDSO has no room for the patch",
                    ));
                }
            };
            let distance = (patch_at - entry - JUMP_BYTES) as u32;
            let mut jump = vec![JUMP];
            jump.extend(distance.to_le_bytes());
            memory.write_all_at(&code, start + patch_at as u64)?;
            memory.write_all_at(&jump, start + entry as u64)?;
        }
        Ok(Self {
            memory,
            offset_address: start + (patch_at + OFFSET_AT) as u64,
        })
    }

    /// Moves the clock on, by adding to the offset that the patch reads.
    pub fn advance(&self, by: Duration) -> io::Result<()> {
        let mut offset = [0; 8];
        self.memory
            .read_exact_at(&mut offset, self.offset_address)?;
        let offset = u64::from_le_bytes(offset) + by.as_nanos() as u64;
        self.memory
            .write_all_at(&offset.to_le_bytes(), self.offset_address)
    }
}

/// The addresses at which the process's vDSO starts and ends.
fn vdso_range(pid: Pid) -> io::Result<Option<(u64, u64)>> {
    let maps = fs::read_to_string(format!("/proc/{pid}/maps"))?;
    let line = maps.lines().find(|line| line.ends_with("[vdso]"));
    Ok(line.and_then(address_range))
}

/// Reads the `START-END` that a line of `/proc/PID/maps` begins with.
fn address_range(line: &str) -> Option<(u64, u64)> {
    let (range, _) = line.split_once(' ')?;
    let (start, end) = range.split_once('-')?;
    let start = u64::from_str_radix(start, 16).ok()?;
    let end = u64::from_str_radix(end, 16).ok()?;
    Some((start, end))
}

/// The offset of `CLOCK_GETTIME` in the vDSO's image. `None` if the symbol is missing, or if a jump written there would
/// run into the patch at the image's end.
fn entry_point(image: &[u8]) -> Option<usize> {
    let library = ElfBytes::<LittleEndian>::minimal_parse(image).ok()?;
    let (symbols, names) = library.dynamic_symbol_table().ok()??;
    let symbol = symbols.iter().find(|symbol| {
        let name = names.get(symbol.st_name as usize);
        name.is_ok_and(|name| name == CLOCK_GETTIME)
    })?;
    let entry = symbol.st_value as usize;
    if entry + JUMP_BYTES + PATCH_BYTES >= image.len() {
        return None;
    }
    Some(entry)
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
