//! Carries an agent's questions from the relay's threads to its trial, and the user's answers back.

use std::{
    sync::{
        Mutex, MutexGuard, PoisonError,
        mpsc::{self, Sender},
    },
    thread,
};

use serde_json::Value;

/// Where a CLI posts its questions, below its ticket's URL.
pub const QUESTION_PATH: &str = "trialrun/question";

struct PostedQuestion {
    body: Value,
    reply: Sender<Option<Value>>,
}

/// It is open only during a turn of a trial that has a simulated user.
#[derive(Default)]
pub struct QuestionChannel(Mutex<Option<Sender<PostedQuestion>>>);

impl QuestionChannel {
    /// Waits for the reply to what a CLI posted. There is none if nobody answers.
    pub fn ask(&self, body: Value) -> Option<Value> {
        let (reply, replied) = mpsc::channel();
        self.sender()
            .as_ref()?
            .send(PostedQuestion { body, reply })
            .ok()?;
        replied.recv().ok()?
    }

    /// Runs `turn`, and meanwhile has `answer` reply to each question, on another thread.
    pub fn serve_during<T>(
        &self,
        mut answer: impl FnMut(&Value) -> Option<Value> + Send,
        turn: impl FnOnce() -> T,
    ) -> T {
        let (sender, questions) = mpsc::channel::<PostedQuestion>();
        *self.sender() = Some(sender);
        thread::scope(|scope| {
            scope.spawn(move || {
                for PostedQuestion { body, reply } in questions {
                    // The relay's thread waits for this, whatever became of the CLI.
                    let _ = reply.send(answer(&body));
                }
            });
            let outcome = turn();
            *self.sender() = None;
            outcome
        })
    }

    fn sender(&self) -> MutexGuard<'_, Option<Sender<PostedQuestion>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
