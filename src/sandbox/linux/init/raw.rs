//! System calls without libc, whose wrappers write `errno` into a thread that the init process does not own.

use std::arch::asm;

/// Returns the result, or a negated error number.
///
/// # Safety
/// The arguments must be valid for that call.
pub unsafe fn syscall(number: libc::c_long, args: [usize; 6]) -> isize {
    let result;
    // SAFETY: this is the kernel's calling convention, and the caller vouches for the call.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") args[0],
            in("rsi") args[1],
            in("rdx") args[2],
            in("r10") args[3],
            in("r8") args[4],
            in("r9") args[5],
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack),
        );
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") args[0] as isize => result,
            in("x1") args[1],
            in("x2") args[2],
            in("x3") args[3],
            in("x4") args[4],
            in("x5") args[5],
            options(nostack),
        );
    }
    result
}

/// Starts a process that shares this memory and calls `entry(argument)` on the stack that ends at
/// `stack_top`. Returns its id, or a negated error number.
///
/// The child starts on an empty stack, so it cannot return from here. It clears the frame pointer
/// and calls `entry` from within the assembly.
///
/// # Safety
/// The stack, aligned to 16 bytes, and all that `entry` reads must outlive that process or its `execve`.
pub unsafe fn clone<T>(
    flags: libc::c_int,
    stack_top: *mut u8,
    entry: unsafe extern "C" fn(*mut T) -> !,
    argument: *mut T,
) -> isize {
    let flags = (flags | libc::CLONE_VM) as u32 as usize;
    let result;
    // SAFETY: in the parent this is a plain system call, and the child never leaves the block.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!(
            "syscall",
            "test rax, rax",
            "jnz 2f",
            "xor ebp, ebp",
            "mov rdi, r13",
            "call r12",
            "2:",
            inlateout("rax") libc::SYS_clone as isize => result,
            in("rdi") flags,
            in("rsi") stack_top,
            in("rdx") 0,
            in("r10") 0,
            in("r8") 0,
            in("r12") entry,
            in("r13") argument,
            out("rcx") _,
            out("r11") _,
        );
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!(
            "svc 0",
            "cbnz x0, 2f",
            "mov x29, xzr",
            "mov x0, x10",
            "blr x9",
            "2:",
            in("x8") libc::SYS_clone,
            inlateout("x0") flags as isize => result,
            in("x1") stack_top,
            in("x2") 0usize,
            in("x3") 0usize,
            in("x4") 0usize,
            in("x9") entry,
            in("x10") argument,
        );
    }
    result
}
