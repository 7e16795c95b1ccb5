//! The target's side of the attach API, through which tools load agents and `jstack` and `jcmd` ask questions.
//!
//! A tool makes a file named for this process and sends `SIGQUIT`. The VM then opens a socket that only its own user
//! can use. A request is five texts that each end in NUL, and the reply is a status line and then the output.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{fs, process};

use cortado_runtime::gc;

use super::{AgentJar, Entry};
use crate::management::{JMX_AGENT, dump};
use crate::prelude::*;
use crate::threads;

const THREAD_NAME: &str = "Attach Listener";
const PROTOCOL: &str = "1";
const LONGEST_REQUEST: u64 = 1 << 16;
/// A tool that stalls must not keep the next one waiting.
const PATIENCE: Duration = Duration::from_secs(30);

/// The statuses that the JDK's side knows.
const FAILED: i32 = -1;
const BAD_JAR: i32 = 100;
const BAD_VERSION: i32 = 101;
const AGENT_FAILED: i32 = 102;

const COMMANDS: &str =
    "GC.run\nManagementAgent.start_local\nThread.print\nVM.system_properties\nVM.uptime\nVM.version\nhelp\n";

static SOCKET: OnceLock<PathBuf> = OnceLock::new();

/// The output, or a status and the reason.
type Reply = Result<Vec<u8>, (i32, String)>;

fn is_trusted(user: libc::uid_t) -> bool {
    // SAFETY: `geteuid` has no preconditions.
    user == 0 || user == unsafe { libc::geteuid() }
}

/// Opens the socket if a tool has asked for that. False if the signal means something else.
pub fn answer_signal() -> bool {
    let (request, socket) = (format!(".attach_pid{}", process::id()), format!("/tmp/.java_pid{}", process::id()));
    let is_asked = |folder| fs::metadata(Path::new(folder).join(&request)).is_ok_and(|file| is_trusted(file.uid()));
    if library().launch.switches.refuses_attach || ![".", "/tmp"].into_iter().any(is_asked) {
        return false;
    }
    // A cleaner of temporary files may have removed the socket.
    if SOCKET.get().is_none_or(|socket| !socket.exists()) {
        _ = listen(SOCKET.get_or_init(|| socket.into()))
            .inspect_err(|error| Stream::Error.line(format_args!("cortado: cannot let a tool attach: {error}")));
    }
    true
}

/// Removes the socket, as the process is ending.
pub fn close() {
    SOCKET.get().inspect(|socket| _ = fs::remove_file(socket));
}

fn listen(socket: &Path) -> io::Result<()> {
    // The tool connects as soon as it sees the name, so that appears last.
    let draft = socket.with_added_extension("tmp");
    _ = fs::remove_file(&draft);
    let listener = UnixListener::bind(&draft)?;
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o600))?;
    fs::rename(&draft, socket)?;
    let serve_all = move || listener.incoming().flatten().filter(has_trusted_peer).for_each(|tool| _ = serve(tool));
    cortado_runtime::threads::spawn(THREAD_NAME, 0, serve_all).map(drop)
}

fn has_trusted_peer(stream: &UnixStream) -> bool {
    let (mut peer, mut size) = (libc::ucred { pid: 0, uid: !0, gid: !0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: `peer` is a place of that size for the answer.
    unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    is_trusted(peer.uid)
}

fn serve(mut tool: UnixStream) -> io::Result<()> {
    tool.set_read_timeout(Some(PATIENCE))?;
    tool.set_write_timeout(Some(PATIENCE))?;
    let words = BufReader::new((&tool).take(LONGEST_REQUEST)).split(0).take(5);
    let words: Vec<String> = words.map(|word| Ok(String::from_utf8_lossy(&word?).into())).collect::<io::Result<_>>()?;
    let reply = match &words[..] {
        [version, command, first, _, third] if version == PROTOCOL => {
            let mut t = threads::attach();
            let reply = threads::adopt(&mut t, Some(THREAD_NAME), None, true)
                .and_then(|()| execute(&mut t, command, first, third));
            // Detaching reports what was thrown.
            threads::detach(t);
            reply.unwrap_or_else(|_| Err((FAILED, "The target VM threw an exception".into())))
        }
        _ => Err((BAD_VERSION, String::new())),
    };
    let (status, output) = reply.map_or_else(|(status, reason)| (status, reason.into()), |output| (0, output));
    tool.write_all(&[format!("{status}\n").as_bytes(), &output].concat())
}

fn execute(t: &mut Mutator, command: &str, first: &str, third: &str) -> Throws<Reply> {
    let command = if command == "jcmd" { first.split_whitespace().next().unwrap_or("help") } else { command };
    let text = match command {
        "load" => return Ok(load(t, first, third)),
        "properties" | "VM.system_properties" => return serialise(t, "serializePropertiesToByteArray"),
        "agentProperties" => return serialise(t, "serializeAgentPropertiesToByteArray"),
        "threaddump" | "Thread.print" => dump::thread_dump(t),
        "GC.run" => {
            gc::collect(t);
            String::new()
        }
        "ManagementAgent.start_local" => {
            super::load_module(t, "jdk.management.agent")?;
            t.call_named(JMX_AGENT, "startLocalManagementAgent", "()V", &[])?;
            String::new()
        }
        "VM.uptime" => format!("{:.3} s\n", library().started.elapsed().as_secs_f64()),
        "VM.version" => format!("Cortado version {}\nJDK {}\n", env!("CARGO_PKG_VERSION"), library().jdk.release),
        "help" => format!("The following commands are available:\n{COMMANDS}"),
        _ => return Ok(Err((FAILED, format!("Cortado does not support {command}")))),
    };
    Ok(Ok(text.into()))
}

fn serialise(t: &mut Mutator, method: &str) -> Throws<Reply> {
    let bytes = t.call_named("jdk/internal/vm/VMSupport", method, "()[B", &[])?.object();
    Ok(Ok(bytes.map(|bytes| bytes.obj(t).elements::<u8>().to_vec()).unwrap_or_default()))
}

/// A Java agent comes as the argument of the library that would serve it in HotSpot.
fn load(t: &mut Mutator, native_library: &str, argument: &str) -> Reply {
    if native_library != "instrument" {
        return Err((FAILED, format!("Cortado has no JVMTI, so it cannot load {native_library}")));
    }
    if library().launch.switches.allows_late_agents == Some(false) {
        return Err((FAILED, "Dynamic agent loading is not enabled. Use -XX:+EnableDynamicAgentLoading".into()));
    }
    let status = match AgentJar::of_argument(argument, Entry::Attached) {
        Ok(jar) => super::start(t, jar).map_or(AGENT_FAILED, |()| 0),
        Err(reason) => {
            Stream::Error.line(reason);
            BAD_JAR
        }
    };
    Ok(format!("return code: {status}\n").into())
}
