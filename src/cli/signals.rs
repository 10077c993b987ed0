//! Turns SIGINT, SIGTERM and SIGHUP into the interruption of a run.

use std::{
    process,
    sync::{Arc, OnceLock},
    thread,
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ},
    flag,
    iterator::Signals,
};

use crate::{exit::Exit, run::Interrupt, sandbox};

/// The process's one interrupt. The first call starts to listen for signals.
pub fn interrupt() -> Interrupt {
    static INTERRUPT: OnceLock<Interrupt> = OnceLock::new();
    INTERRUPT.get_or_init(start_listening).clone()
}

fn start_listening() -> Interrupt {
    let interrupt = Interrupt::default();
    // Under `ulimit -f`, a write that is too large then fails with an error, where it would end the process.
    let _ = flag::register(SIGXFSZ, Arc::default());
    let mut handled = vec![SIGINT, SIGTERM];
    // Under `nohup`, the run is meant to outlive its terminal.
    if !sandbox::is_ignored(SIGHUP) {
        handled.push(SIGHUP);
    }
    if let Ok(signals) = Signals::new(handled) {
        let interrupt = interrupt.clone();
        // A host that is out of threads fails the run at its next step.
        let _ = thread::Builder::new().spawn(move || exit_on_signal(signals, &interrupt));
    }
    interrupt
}

/// The first signal stops a run that is launching in good order. Any other ends the process at once.
fn exit_on_signal(mut signals: Signals, interrupt: &Interrupt) {
    let mut received = signals.forever();
    received.next();
    let was_launching = interrupt.now();
    if was_launching {
        // A closing terminal can send SIGHUP twice, through the shell and through the kernel.
        received.find(|&signal| signal != SIGHUP);
    }
    process::exit(Exit::Interrupted.code().into());
}
