//! The keeper process itself.
//!
//! It shares trialrun's memory but is none of its threads, so nothing here may allocate, lock, panic or touch
//! thread-local storage.

use std::{mem::zeroed, ptr};

use libc::c_long;

use super::{raw, script::Call};

/// The keeper's own descriptors. They fill the lowest numbers, so those sent with a program follow in order.
const CONTROL: usize = 3;
const REPORTS: usize = 4;
const CHILDREN: usize = 5;
pub const FIRST_GIFT: usize = 6;
const MOST_GIFTS: usize = 6;

#[derive(Clone, Copy)]
pub struct Setup {
    pub control: usize,
    pub reports: usize,
    /// Whether it is the first process of a PID namespace.
    pub is_init: bool,
    /// Passed as a sixth argument, it lets the keeper's calls through the filter that programs inherit from it.
    pub pass: usize,
    pub program_stack: usize,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(usize)]
pub enum Order {
    /// Run the calls, and reply.
    Run,
    /// As `Run`, and send the descriptor that the last call gave.
    Fetch,
    /// Run the calls in a new process, and report when it and all that it started are gone.
    Launch,
    Kill,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Request {
    pub order: Order,
    pub calls: usize,
    pub count: usize,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Reply {
    /// Negative if the call at `call` failed. For a program that ran, its wait status.
    pub result: isize,
    pub call: usize,
    pub peak_kilobytes: usize,
}

/// Room for one `SCM_RIGHTS` message.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    descriptors: [i32; MOST_GIFTS],
}

struct Start {
    setup: Setup,
    request: Request,
    failure: Reply,
}

fn address<T>(value: &mut T) -> usize {
    ptr::from_mut(value) as usize
}

pub extern "C" fn main(setup: usize) -> ! {
    // SAFETY: the creator keeps it alive until the first reply.
    let setup = unsafe { *(setup as *const Setup) };
    setup.settle();
    let mut program = 0;
    loop {
        let mut watched = [CONTROL, CHILDREN].map(|fd| libc::pollfd {
            fd: fd as i32,
            events: libc::POLLIN,
            revents: 0,
        });
        setup.call(libc::SYS_ppoll, [address(&mut watched), 2, 0, 0, 0]);
        if watched[1].revents != 0 {
            setup.call(
                libc::SYS_read,
                [CHILDREN, address(&mut [0u8; 256]), 256, 0, 0],
            );
            setup.reap(&mut program);
        }
        if watched[0].revents != 0 {
            let Some(request) = setup.receive() else {
                // trialrun has dropped this keeper, or is dead.
                setup.sweep();
                setup.exit(0)
            };
            match request.order {
                Order::Run | Order::Fetch => {
                    setup.reply(setup.run(request), request.order == Order::Fetch)
                }
                Order::Launch => program = setup.launch(request),
                Order::Kill if program > 0 => {
                    setup.call(
                        libc::SYS_kill,
                        [program as usize, libc::SIGKILL as usize, 0, 0, 0],
                    );
                }
                Order::Kill => {}
            }
        }
    }
}

extern "C" fn become_program(start: usize) -> ! {
    // SAFETY: the keeper is suspended until this process ends or calls `execve`.
    let start = unsafe { &mut *(start as *mut Start) };
    let failure = start.setup.run(start.request);
    unsafe { ptr::write_volatile(&raw mut start.failure, failure) };
    start.setup.exit(127)
}

impl Setup {
    fn call(&self, number: c_long, [a, b, c, d, e]: [usize; 5]) -> isize {
        // SAFETY: pointers lead to this stack, or into a script that its owner keeps until the reply.
        unsafe { raw::syscall(number, [a, b, c, d, e, self.pass]) }
    }

    fn exit(&self, code: usize) -> ! {
        loop {
            self.call(libc::SYS_exit_group, [code, 0, 0, 0, 0]);
        }
    }

    fn close_from(&self, first: usize) {
        self.call(libc::SYS_close_range, [first, u32::MAX as usize, 0, 0, 0]);
    }

    /// Sheds all that came from trialrun: descriptors, signal handlers, terminal and name.
    fn settle(&self) {
        let above = self.control.max(self.reports).max(FIRST_GIFT) + 1;
        self.close_from(above);
        let lift =
            |fd| self.call(libc::SYS_fcntl, [fd, libc::F_DUPFD as usize, above, 0, 0]) as usize;
        let (control, reports) = (lift(self.control), lift(self.reports));
        let mut children = 1u64 << (libc::SIGCHLD - 1);
        for fd in 0..=CHILDREN {
            let result = if fd == CHILDREN {
                self.close_from(CHILDREN);
                let flags = (libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) as usize;
                self.call(
                    libc::SYS_signalfd4,
                    [usize::MAX, address(&mut children), 8, flags, 0],
                )
            } else {
                let source = if fd == CONTROL { control } else { reports };
                self.call(libc::SYS_dup3, [source, fd, libc::O_CLOEXEC as usize, 0, 0])
            };
            if result != fd as isize {
                self.exit(1);
            }
        }
        for signal in 1..=64 {
            self.call(
                libc::SYS_rt_sigaction,
                [signal, address(&mut [0usize; 4]), 0, 8, 0],
            );
        }
        self.call(libc::SYS_setsid, [0; 5]);
        self.call(libc::SYS_umask, [0o022, 0, 0, 0, 0]);
        self.call(
            libc::SYS_prctl,
            [
                libc::PR_SET_NAME as usize,
                c"keeper".as_ptr() as usize,
                0,
                0,
                0,
            ],
        );
        self.reply(
            Reply {
                result: self.call(
                    libc::SYS_prctl,
                    [libc::PR_SET_CHILD_SUBREAPER as usize, 1, 0, 0, 0],
                ),
                ..Reply::default()
            },
            false,
        );
    }

    fn message<T>(
        &self,
        number: c_long,
        body: &mut T,
        rights: Option<&mut Rights>,
        flags: i32,
    ) -> bool {
        let mut part = libc::iovec {
            iov_base: ptr::from_mut(body).cast(),
            iov_len: size_of::<T>(),
        };
        // SAFETY: zero is valid for plain C structures.
        let mut message: libc::msghdr = unsafe { zeroed() };
        (message.msg_iov, message.msg_iovlen) = (&raw mut part, 1);
        if let Some(rights) = rights {
            message.msg_controllen = if rights.header.cmsg_len == 0 {
                size_of::<Rights>() as _
            } else {
                rights.header.cmsg_len
            };
            message.msg_control = ptr::from_mut(rights).cast();
        }
        self.call(
            number,
            [CONTROL, address(&mut message), flags as usize, 0, 0],
        ) == size_of::<T>() as isize
    }

    fn receive(&self) -> Option<Request> {
        let mut request = Request {
            order: Order::Kill,
            calls: 0,
            count: 0,
        };
        let mut rights: Rights = unsafe { zeroed() };
        self.message(
            libc::SYS_recvmsg,
            &mut request,
            Some(&mut rights),
            libc::MSG_CMSG_CLOEXEC,
        )
        .then_some(request)
    }

    fn reply(&self, mut reply: Reply, with_descriptor: bool) {
        let mut rights: Rights = unsafe { zeroed() };
        (rights.header.cmsg_level, rights.header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        rights.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<i32>()) as _;
        rights.descriptors[0] = reply.result as i32;
        let rights = (with_descriptor && reply.result >= 0).then_some(&mut rights);
        if !self.message(libc::SYS_sendmsg, &mut reply, rights, libc::MSG_NOSIGNAL) {
            self.sweep();
            self.exit(1);
        }
        self.close_from(FIRST_GIFT);
    }

    fn report(&self, mut reply: Reply) {
        self.call(
            libc::SYS_write,
            [REPORTS, address(&mut reply), size_of::<Reply>(), 0, 0],
        );
    }

    fn run(&self, request: Request) -> Reply {
        // SAFETY: the script's owner keeps it until the reply or report.
        let calls =
            unsafe { std::slice::from_raw_parts(request.calls as *const Call, request.count) };
        let mut reply = Reply::default();
        for (index, call) in calls.iter().enumerate() {
            (reply.call, reply.result) = (index, self.call(call.number, call.args));
            if reply.result < 0 {
                if call.purpose.is_some() {
                    break;
                }
                reply.result = 0;
            }
        }
        reply
    }

    /// Gives the program's process id, or zero if it did not start.
    fn launch(&self, request: Request) -> isize {
        let mut start = Start {
            setup: *self,
            request,
            failure: Reply::default(),
        };
        let flags = libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: with CLONE_VFORK this frame outlives the child's use of it.
        let program = unsafe {
            raw::clone(
                flags,
                self.program_stack,
                become_program,
                address(&mut start),
            )
        };
        self.close_from(FIRST_GIFT);
        let failure = match program {
            ..0 => Reply {
                result: program,
                call: usize::MAX,
                peak_kilobytes: 0,
            },
            _ => unsafe { ptr::read_volatile(&raw const start.failure) },
        };
        if failure.result >= 0 {
            return program;
        }
        self.sweep();
        self.report(failure);
        0
    }

    fn wait(&self, flags: i32) -> (isize, Reply) {
        let (mut status, mut usage): (i32, libc::rusage) = (0, unsafe { zeroed() });
        let args = [
            usize::MAX,
            address(&mut status),
            (flags | libc::__WALL) as usize,
            address(&mut usage),
            0,
        ];
        let child = self.call(libc::SYS_wait4, args);
        (
            child,
            Reply {
                result: status as isize,
                call: 0,
                peak_kilobytes: usage.ru_maxrss as usize,
            },
        )
    }

    fn reap(&self, program: &mut isize) {
        while let (child @ 1.., ending) = self.wait(libc::WNOHANG) {
            if child == *program {
                *program = 0;
                self.sweep();
                return self.report(ending);
            }
        }
    }

    /// Kills every descendant and waits for it. Orphans come to the keeper, so no child means no descendant.
    fn sweep(&self) {
        loop {
            match self.wait(libc::WNOHANG).0 {
                1.. => {}
                0 if self.kill_children() => drop(self.wait(0)),
                _ => return,
            }
        }
    }

    fn kill_children(&self) -> bool {
        let kill = |id: isize| {
            self.call(
                libc::SYS_kill,
                [id as usize, libc::SIGKILL as usize, 0, 0, 0],
            ) == 0
        };
        if self.is_init {
            return kill(-1);
        }
        let path = c"/proc/thread-self/children".as_ptr() as usize;
        let list = self.call(
            libc::SYS_openat,
            [libc::AT_FDCWD as usize, path, libc::O_RDONLY as usize, 0, 0],
        ) as usize;
        let mut text = [0u8; 4096];
        let length = self.call(libc::SYS_read, [list, address(&mut text), text.len(), 0, 0]);
        self.call(libc::SYS_close, [list, 0, 0, 0, 0]);
        let own_group = self.call(libc::SYS_getpgid, [0; 5]);
        let (mut child, mut killed) = (0isize, false);
        for &byte in text.iter().take(length.max(0) as usize) {
            if byte.is_ascii_digit() {
                child = child.wrapping_mul(10).wrapping_add(isize::from(byte & 15));
            } else if child > 1 {
                // A signal to a group also catches a fork in progress.
                let group = self.call(libc::SYS_getpgid, [child as usize, 0, 0, 0, 0]);
                if group > 1 && group != own_group {
                    kill(-group);
                }
                killed |= kill(child);
                child = 0;
            }
        }
        killed
    }
}
