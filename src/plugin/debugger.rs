//! Holds a new provider process back until the user has attached a debugger to it.
//!
//! The harness starts the process as it starts any other, so the process has the proxy's address and made-up
//! credentials. A provider that the user had started would have the user's own, and would reach the real cloud.

use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use nix::unistd::Pid;
use tokio::process::Command;
use tokio::sync::{Mutex, mpsc};

const POLL: Duration = Duration::from_millis(100);

/// Yields once for each line of standard input. Reading has a thread of its own, since it cannot be cancelled.
static ENTER: LazyLock<Mutex<mpsc::UnboundedReceiver<()>>> = LazyLock::new(|| {
    let (pressed, presses) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        for _line in std::io::stdin().lines().map_while(Result::ok) {
            let _ = pressed.send(());
        }
    });
    Mutex::new(presses)
});

/// Lets any process of this user attach to the command's process. Many Linux systems let only its ancestors attach.
pub(super) fn allow_attaching(command: &mut Command) {
    #[cfg(target_os = "linux")]
    {
        use nix::libc::{PR_SET_PTRACER, PR_SET_PTRACER_ANY, prctl};
        let allow = || {
            // SAFETY: this request takes no pointer. It fails on a kernel with no such limit, where it is not needed.
            unsafe { prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0) };
            Ok(())
        };
        // SAFETY: the closure allocates nothing, and makes one system call.
        unsafe { command.pre_exec(allow) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = command;
}

/// Tells the user the process's id, and returns once a debugger has attached or the user has pressed Enter.
pub(super) async fn wait_for(binary: &Path, pid: Pid) {
    // The lock also keeps the prompts of two providers apart.
    let mut enter = ENTER.lock().await;
    let _ = writeln!(
        std::io::stderr(),
        "{} waits as process {pid}: attach a debugger, as with `dlv attach {pid}`, or press Enter to go on",
        binary.display()
    );
    let attached = async {
        while !is_traced(pid) {
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::select! {
        () = attached => {}
        Some(()) = enter.recv() => {}
    }
    let _ = writeln!(std::io::stderr(), "going on with process {pid}");
}

/// Whether a debugger is attached to the process. This is always false where there is no `/proc`.
fn is_traced(pid: Pid) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let mut lines = status.lines();
    let tracer = lines.find_map(|line| line.strip_prefix("TracerPid:"));
    tracer.is_some_and(|tracer| tracer.trim() != "0")
}
