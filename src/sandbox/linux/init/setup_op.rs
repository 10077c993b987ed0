//! The steps that an init process takes itself, whose effects all its programs inherit.

use libc::{c_ulong, sock_filter};

use super::{
    mount_op::MountOp,
    operation::{BEST_EFFORT, InitOperation},
    protocol::FIRST_REQUEST_FD,
    syscalls::{Syscalls, input, output},
};

#[derive(Clone, Copy)]
pub enum SocketKind {
    TcpV4,
    TcpV6,
    UdpV4,
}

pub enum SetupOp {
    Mount(MountOp),
    /// Opens a socket in the init process's network.
    OpenSocket(SocketKind),
    /// Brings up loopback, by way of a socket that an earlier step of the same request has opened.
    BringUpLoopback,
    /// Only an init process that has capabilities can do this, and only that one needs to.
    DropBoundingCapabilities,
    ForbidNewPrivileges,
    /// Installs a seccomp filter. The result is the descriptor on which it hands over calls.
    InstallFilter {
        program: Vec<sock_filter>,
        flags: c_ulong,
    },
}

impl InitOperation for SetupOp {
    fn apply(&self, sys: Syscalls) -> isize {
        match self {
            Self::Mount(op) => op.apply(sys),
            Self::OpenSocket(kind) => open_socket(sys, *kind),
            Self::BringUpLoopback => bring_up_loopback(sys),
            Self::DropBoundingCapabilities => drop_bounding_capabilities(sys),
            Self::ForbidNewPrivileges => forbid_new_privileges(sys),
            Self::InstallFilter { program, flags } => install_filter(sys, program, *flags),
        }
    }

    fn purpose(&self) -> String {
        let purpose = match self {
            Self::Mount(op) => return op.purpose(),
            Self::OpenSocket(_) => "open a socket",
            Self::BringUpLoopback => "bring up loopback",
            Self::DropBoundingCapabilities => "drop capabilities",
            Self::ForbidNewPrivileges => "give up new privileges",
            Self::InstallFilter { .. } => "install a seccomp filter with notifications",
        };
        purpose.to_owned()
    }
}

fn open_socket(sys: Syscalls, kind: SocketKind) -> isize {
    let (family, socket_type) = match kind {
        SocketKind::TcpV4 => (libc::AF_INET, libc::SOCK_STREAM),
        SocketKind::TcpV6 => (libc::AF_INET6, libc::SOCK_STREAM),
        SocketKind::UdpV4 => (libc::AF_INET, libc::SOCK_DGRAM),
    };
    // SAFETY: it takes numbers.
    unsafe { sys.call(libc::SYS_socket, [family as usize, socket_type as usize]) }
}

fn bring_up_loopback(sys: Syscalls) -> isize {
    // SAFETY: zero is valid for plain C structures.
    let mut interface: libc::ifreq = unsafe { std::mem::zeroed() };
    interface.ifr_name[0] = b'l' as libc::c_char;
    interface.ifr_name[1] = b'o' as libc::c_char;
    interface.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    let socket = FIRST_REQUEST_FD as usize;
    let args = [socket, libc::SIOCSIFFLAGS as usize, output(&mut interface)];
    // SAFETY: this request takes an `ifreq`.
    unsafe { sys.call(libc::SYS_ioctl, args) }
}

fn drop_bounding_capabilities(sys: Syscalls) -> isize {
    for capability in 0..64 {
        let args = [libc::PR_CAPBSET_DROP as usize, capability];
        // SAFETY: this option takes a number.
        unsafe { sys.call(libc::SYS_prctl, args) };
    }
    BEST_EFFORT
}

fn forbid_new_privileges(sys: Syscalls) -> isize {
    // SAFETY: this option takes a number.
    unsafe { sys.call(libc::SYS_prctl, [libc::PR_SET_NO_NEW_PRIVS as usize, 1]) }
}

fn install_filter(sys: Syscalls, program: &[sock_filter], flags: c_ulong) -> isize {
    let header = libc::sock_fprog {
        len: program.len() as u16,
        filter: program.as_ptr().cast_mut(),
    };
    let mode = libc::SECCOMP_SET_MODE_FILTER as usize;
    // SAFETY: the header describes the program, which the kernel only reads.
    unsafe { sys.call(libc::SYS_seccomp, [mode, flags as usize, input(&header)]) }
}
