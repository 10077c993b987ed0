//! Runs a DAG in parallel, longest remaining path first. It knows nothing of evaluations.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Condvar, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, Scope},
};

use petgraph::{
    Direction,
    algo::toposort,
    graph::{DiGraph, NodeIndex},
};

#[derive(Clone, Copy, Debug)]
pub struct Task<J> {
    pub job: J,
    pub lane: u32,
    /// Its expected length, in any unit that all tasks share.
    pub cost: u32,
    /// It runs even after an ancestor failed.
    pub always: bool,
}

pub enum Step<J> {
    Done,
    /// Blocks the descendants.
    Failed,
    /// Run these first, then this task again. It lets a task decide as it goes without holding a slot.
    After(Vec<Task<J>>),
}

#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub limit: usize,
    /// Its tasks also count towards `Limits::shared`.
    pub shared: bool,
}

#[derive(Clone, Debug)]
pub struct Limits {
    pub shared: usize,
    pub lanes: Vec<Lane>,
}

/// Returns when every task has ended or is blocked, or soon after `cancelled` is set.
pub fn run<J: Copy + Send + Sync>(
    graph: &DiGraph<Task<J>, ()>,
    limits: &Limits,
    cancelled: &AtomicBool,
    perform: impl Fn(J) -> Step<J> + Sync,
) {
    let pool = Pool {
        state: Mutex::new(State::new(graph, limits)),
        wake: Condvar::new(),
        cancelled,
        perform,
    };
    thread::scope(|scope| pool.work(scope));
}

struct Pool<'a, J, F> {
    state: Mutex<State<'a, J>>,
    wake: Condvar,
    cancelled: &'a AtomicBool,
    perform: F,
}

impl<'a, J: Copy + Send + Sync, F: Fn(J) -> Step<J> + Sync> Pool<'a, J, F> {
    fn lock(&self) -> MutexGuard<'_, State<'a, J>> {
        self.state.lock().expect("no task runs under the lock")
    }

    /// Tasks mostly wait on a child, so each has a thread, started only when there is work for it.
    fn work<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        let mut state = self.lock();
        while !self.cancelled.load(Ordering::Relaxed) {
            let Some((id, task)) = state.start_next() else {
                if state.running == 0 {
                    break;
                }
                state.idle += 1;
                state = self.wake.wait(state).expect("no task runs under the lock");
                state.idle -= 1;
                continue;
            };
            let (more, idle) = (state.best_lane().is_some(), state.idle);
            drop(state);
            if more && idle > 0 {
                self.wake.notify_one();
            } else if more {
                // A host that is out of threads just gets less parallelism.
                let _ = thread::Builder::new().spawn_scoped(scope, || self.work(scope));
            }
            let step = catch_unwind(AssertUnwindSafe(|| (self.perform)(task.job))).unwrap_or_else(
                |panic| {
                    self.cancelled.store(true, Ordering::Relaxed);
                    drop(self.lock());
                    self.wake.notify_all();
                    resume_unwind(panic)
                },
            );
            state = self.lock();
            state.finish(id, task.lane, step);
        }
        self.wake.notify_all();
    }
}

/// A node of the graph, or past those a task that a node asked for.
type Id = u32;

#[derive(Clone, Copy, Default)]
struct Progress {
    pending: u32,
    blocked: bool,
    remaining_path: u32,
}

struct State<'a, J> {
    graph: &'a DiGraph<Task<J>, ()>,
    limits: &'a Limits,
    nodes: Vec<Progress>,
    /// Each with the node that waits for it.
    extras: HashMap<Id, (Task<J>, Id)>,
    next_extra: Id,
    ready: Vec<BinaryHeap<(u32, Reverse<Id>)>>,
    busy: Vec<usize>,
    busy_shared: usize,
    running: usize,
    idle: usize,
}

impl<'a, J: Copy> State<'a, J> {
    fn new(graph: &'a DiGraph<Task<J>, ()>, limits: &'a Limits) -> Self {
        let mut state = Self {
            graph,
            limits,
            nodes: vec![Progress::default(); graph.node_count()],
            extras: HashMap::new(),
            next_extra: graph.node_count() as Id,
            ready: vec![BinaryHeap::new(); limits.lanes.len()],
            busy: vec![0; limits.lanes.len()],
            busy_shared: 0,
            running: 0,
            idle: 0,
        };
        for node in toposort(graph, None)
            .expect("a plan has no cycle")
            .into_iter()
            .rev()
        {
            let beyond = graph
                .neighbors(node)
                .map(|next| state.nodes[next.index()].remaining_path)
                .max();
            let progress = &mut state.nodes[node.index()];
            progress.remaining_path = graph[node].cost.saturating_add(beyond.unwrap_or(0));
            progress.pending = graph.neighbors_directed(node, Direction::Incoming).count() as u32;
            if progress.pending == 0 {
                state.enqueue(node.index() as Id);
            }
        }
        state
    }

    /// The task, and the node whose priority it has.
    fn task(&self, id: Id) -> (Task<J>, Id) {
        self.graph
            .node_weight(id.into())
            .map_or_else(|| self.extras[&id], |task| (*task, id))
    }

    fn enqueue(&mut self, id: Id) {
        let (task, node) = self.task(id);
        self.ready[task.lane as usize]
            .push((self.nodes[node as usize].remaining_path, Reverse(id)));
    }

    fn best_lane(&self) -> Option<usize> {
        let has_room = |(index, lane): &(usize, &Lane)| {
            self.busy[*index] < lane.limit
                && (!lane.shared || self.busy_shared < self.limits.shared)
        };
        let open = self.limits.lanes.iter().enumerate().filter(has_room);
        open.filter_map(|(index, _)| Some((self.ready[index].peek()?, index)))
            .max()
            .map(|(_, index)| index)
    }

    fn start_next(&mut self) -> Option<(Id, Task<J>)> {
        let lane = self.best_lane()?;
        let (_, Reverse(id)) = self.ready[lane].pop()?;
        self.busy[lane] += 1;
        self.busy_shared += usize::from(self.limits.lanes[lane].shared);
        self.running += 1;
        Some((id, self.task(id).0))
    }

    fn finish(&mut self, id: Id, lane: u32, step: Step<J>) {
        self.busy[lane as usize] -= 1;
        self.busy_shared -= usize::from(self.limits.lanes[lane as usize].shared);
        self.running -= 1;
        if let Some((_, node)) = self.extras.remove(&id) {
            self.nodes[node as usize].pending -= 1;
            if self.nodes[node as usize].pending == 0 {
                self.enqueue(node);
            }
            return;
        }
        match step {
            Step::Done => self.release(id.into(), false),
            Step::Failed => self.release(id.into(), true),
            Step::After(tasks) => {
                assert!(
                    !tasks.is_empty(),
                    "a task that waits for nothing would never wake"
                );
                self.nodes[id as usize].pending = tasks.len() as u32;
                for task in tasks {
                    self.extras.insert(self.next_extra, (task, id));
                    self.enqueue(self.next_extra);
                    self.next_extra += 1;
                }
            }
        }
    }

    fn release(&mut self, node: NodeIndex, failed: bool) {
        let mut ended = vec![(node, failed)];
        while let Some((node, failed)) = ended.pop() {
            for next in self.graph.neighbors(node) {
                let progress = &mut self.nodes[next.index()];
                progress.pending -= 1;
                progress.blocked |= failed && !self.graph[next].always;
                match (progress.pending, progress.blocked) {
                    (0, true) => ended.push((next, true)),
                    (0, false) => self.enqueue(next.index() as Id),
                    _ => {}
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, atomic::AtomicUsize};

    use super::*;

    fn task(job: u32, cost: u32) -> Task<u32> {
        Task {
            job,
            lane: 0,
            cost,
            always: false,
        }
    }

    fn one_lane(limit: usize) -> Limits {
        Limits {
            shared: limit,
            lanes: vec![Lane {
                limit: usize::MAX,
                shared: true,
            }],
        }
    }

    fn order(
        graph: &DiGraph<Task<u32>, ()>,
        step: impl Fn(u32, &[u32]) -> Step<u32> + Sync,
    ) -> Vec<u32> {
        let seen = Mutex::new(Vec::new());
        run(graph, &one_lane(1), &AtomicBool::new(false), |job| {
            let mut seen = seen.lock().unwrap();
            seen.push(job);
            step(job, &seen)
        });
        seen.into_inner().unwrap()
    }

    #[test]
    fn the_longest_remaining_path_goes_first() {
        let mut graph = DiGraph::new();
        let nodes = [task(0, 5), task(1, 1), task(2, 9)].map(|task| graph.add_node(task));
        graph.add_edge(nodes[1], nodes[2], ());
        assert_eq!(order(&graph, |_, _| Step::Done), [1, 2, 0]);
    }

    #[test]
    fn a_failure_blocks_only_its_descendants() {
        let mut graph = DiGraph::new();
        let tasks = [
            task(0, 1),
            task(1, 1),
            task(2, 1),
            Task {
                always: true,
                ..task(3, 1)
            },
            task(4, 0),
        ];
        let nodes = tasks.map(|task| graph.add_node(task));
        (0..3).for_each(|from| _ = graph.add_edge(nodes[from], nodes[from + 1], ()));
        assert_eq!(
            order(&graph, |job, _| if job == 0 {
                Step::Failed
            } else {
                Step::Done
            }),
            [0, 3, 4]
        );
    }

    #[test]
    fn a_task_runs_again_after_those_that_it_asked_for() {
        let mut graph = DiGraph::new();
        let nodes = [task(0, 1), task(1, 1)].map(|task| graph.add_node(task));
        graph.add_edge(nodes[0], nodes[1], ());
        let step = |_, seen: &[u32]| {
            if seen == [0] {
                Step::After(vec![task(7, 1), task(8, 1)])
            } else {
                Step::Done
            }
        };
        assert_eq!(order(&graph, step), [0, 7, 8, 0, 1]);
    }

    #[test]
    fn every_limit_is_reached_and_none_is_passed() {
        let mut graph = DiGraph::<_, ()>::new();
        for (lane, count) in [(0, 2), (1, 38), (2, 8)] {
            (0..count * 3).for_each(|_| {
                _ = graph.add_node(Task {
                    lane,
                    ..task(lane, 3 - lane)
                })
            });
        }
        let lanes =
            [(2, true), (99, true), (8, false)].map(|(limit, shared)| Lane { limit, shared });
        let busy = [const { AtomicUsize::new(0) }; 3];
        let full = Barrier::new(48);
        run(
            &graph,
            &Limits {
                shared: 40,
                lanes: lanes.into(),
            },
            &AtomicBool::new(false),
            |lane| {
                busy[lane as usize].fetch_add(1, Ordering::SeqCst);
                full.wait();
                assert_eq!(
                    busy.each_ref().map(|count| count.load(Ordering::SeqCst)),
                    [2, 38, 8]
                );
                full.wait();
                busy[lane as usize].fetch_sub(1, Ordering::SeqCst);
                full.wait();
                Step::Done
            },
        );
    }
}
