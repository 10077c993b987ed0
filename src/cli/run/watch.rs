//! `run --watch`: waits for an edit, and reruns the suites that it could change.

use super::{
    Args,
    edits::{Edits, Watcher},
    impact::Known,
};
use crate::{
    cli::{Exit, Global, output},
    error::Error,
    text::brief,
};

const INTERRUPTED: u8 = 130;

pub fn watch(args: &Args, global: &Global) -> Exit {
    let project = args.load(global)?;
    let mut watcher = Watcher::new(&project, args.patch.as_deref());
    let (mut known, mut edits) = (Known::default(), Edits::default());
    let mut first = true;
    loop {
        let mut round = || {
            let (project, request) = (args.load(global)?, args.request()?);
            watcher.include(&project);
            let root = project.root.clone();
            let Some(request) = known.affected(&project, request, &edits)? else {
                return Ok(None);
            };
            if !first {
                let which = if request.suites.is_empty() {
                    "all suites".into()
                } else {
                    brief(&request.suites.join(", "), 200)
                };
                output::say(&format!(
                    "\n{} {} changed: running {which}\n",
                    watcher.mark,
                    edits.describe()
                ));
            }
            let result = args.measure(global, project, request)?;
            known.learn(&root, &result)?;
            Ok(Some(result))
        };
        let outcome = round().transpose();
        // After a refusal nothing was measured, so its edits are still owed a run.
        if !matches!(outcome, Some(Err(_))) {
            edits = Edits::default();
        }
        match outcome.map(|outcome| args.deliver(global, outcome)) {
            Some(Err(error @ Error::Usage(_))) if first => return Err(error),
            Some(Err(error)) => {
                output::complain(&error);
                output::say(&format!("{} nothing ran\n", watcher.mark));
            }
            None => output::say(&format!("{} no suite is affected\n", watcher.mark)),
            Some(Ok(_)) => {}
        }
        args.reports.show(&format!(
            "{} waiting for edits; Ctrl-C ends it\n",
            watcher.mark
        ))?;
        first = false;
        if !watcher.wait(&mut edits) {
            return Ok(INTERRUPTED);
        }
    }
}
