//! Pieces of classic BPF, from which a seccomp filter is put together.
//!
//! A filter has one register and jumps only forwards. Each piece here either returns a verdict or
//! falls through to what follows it, so pieces can be joined by concatenation.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W,
    sock_filter,
};

pub type BpfCode = Vec<sock_filter>;

// These are the offsets in the kernel's `seccomp_data`.
const NUMBER_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;
const ARGUMENTS_OFFSET: u32 = 16;

fn statement(code: u32, k: u32) -> BpfCode {
    vec![sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }]
}

fn jump(test: u32, value: u32, skip_if_true: usize, skip_if_false: usize) -> BpfCode {
    vec![sock_filter {
        code: (BPF_JMP | test) as u16,
        jt: u8::try_from(skip_if_true).expect("a short jump"),
        jf: u8::try_from(skip_if_false).expect("a short jump"),
        k: value,
    }]
}

fn load(offset: u32) -> BpfCode {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

pub fn load_call_number() -> BpfCode {
    load(NUMBER_OFFSET)
}

pub fn load_architecture() -> BpfCode {
    load(ARCHITECTURE_OFFSET)
}

/// Loads the lower 32 bits of an argument.
pub fn load_argument(position: u32) -> BpfCode {
    load(ARGUMENTS_OFFSET + 8 * position)
}

/// Keeps only these bits of the loaded value.
pub fn mask(bits: u32) -> BpfCode {
    statement(BPF_ALU | BPF_AND, bits)
}

pub fn allow() -> BpfCode {
    statement(BPF_RET, libc::SECCOMP_RET_ALLOW)
}

/// Pauses the call and hands it over to the audit.
pub fn audit() -> BpfCode {
    statement(BPF_RET, libc::SECCOMP_RET_USER_NOTIF)
}

/// Skips the call, which returns this error number.
pub fn fail(errno: i32) -> BpfCode {
    statement(BPF_RET, libc::SECCOMP_RET_ERRNO | errno as u32)
}

/// Skips the call, which seems to succeed.
pub fn pretend_success() -> BpfCode {
    fail(0)
}

pub fn skip_if_equal(value: u32, instructions: usize) -> BpfCode {
    jump(BPF_JEQ, value, instructions, 0)
}

fn when(test: u32, value: u32, then: BpfCode) -> BpfCode {
    [jump(test, value, 0, then.len()), then].concat()
}

pub fn if_equal(value: u32, then: BpfCode) -> BpfCode {
    when(BPF_JEQ, value, then)
}

pub fn if_at_least(value: u32, then: BpfCode) -> BpfCode {
    when(BPF_JGE, value, then)
}

pub fn if_any_bit(bits: u32, then: BpfCode) -> BpfCode {
    when(BPF_JSET, bits, then)
}

/// `then` is repeated for each value, and must end in a verdict.
pub fn if_one_of<T: Copy + Into<i64>>(values: &[T], then: BpfCode) -> BpfCode {
    let mut code = BpfCode::new();
    for &value in values {
        code.extend(if_equal(value.into() as u32, then.clone()));
    }
    code
}

/// Compares all 64 bits of an argument.
pub fn if_argument_is(position: u32, value: u64, then: BpfCode) -> BpfCode {
    let upper_half = [
        load(ARGUMENTS_OFFSET + 8 * position + 4),
        if_equal((value >> 32) as u32, then),
    ];
    [
        load_argument(position),
        if_equal(value as u32, upper_half.concat()),
    ]
    .concat()
}
