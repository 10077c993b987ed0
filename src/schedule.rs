//! Runs a DAG in parallel. It knows nothing of evaluations.
//!
//! Of the tasks that are ready, the one with the longest remaining path goes first, which keeps the slowest chain
//! moving. Every task is in a lane, which limits how many of its kind run at once.
//!
//! A task may find that it needs other tasks done first. It then gives up its slot, those tasks are queued with its
//! priority, and it is run again when they have ended. So a search can unfold step by step without holding a slot.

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

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

#[derive(Clone, Copy, Debug)]
pub struct Task<J> {
    pub job: J,
    pub lane: LaneId,
    /// Its expected length, in any unit that all tasks share.
    pub cost: u32,
    /// It runs even after an ancestor has failed, or the run was cancelled.
    pub always: bool,
}

pub enum TaskOutcome<J> {
    Done,
    /// Its descendants are blocked.
    Failed,
    /// These tasks must run first, and then this one again. Their own outcomes are not looked at.
    Needs(Vec<Task<J>>),
}

#[derive(Clone, Copy, Debug)]
pub struct Lane {
    /// The most of its tasks that run at once.
    pub limit: usize,
    /// Its tasks also count towards the limit that lanes share.
    pub shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneId(u32);

impl LaneId {
    fn position(self) -> usize {
        self.0 as usize
    }
}

pub struct Lanes {
    shared_limit: usize,
    lanes: Vec<Lane>,
}

impl Lanes {
    pub fn new(shared_limit: usize) -> Self {
        Self {
            shared_limit,
            lanes: Vec::new(),
        }
    }

    pub fn add(&mut self, lane: Lane) -> LaneId {
        self.lanes.push(lane);
        LaneId(self.lanes.len() as u32 - 1)
    }

    /// The most tasks that a lane can run at once, while no other lane runs any.
    pub fn room(&self, id: LaneId) -> usize {
        let lane = self.lanes[id.position()];
        if lane.shared {
            lane.limit.min(self.shared_limit)
        } else {
            lane.limit
        }
    }
}

/// Runs tasks until only `always` tasks are left, or until soon after `cancelled` is set.
///
/// Returns the `always` tasks that have not run, parents first, for the caller to perform. By then there is nothing for
/// them to overlap with, and the graph is freed, which makes room for them in a large run.
#[must_use]
pub fn run<J: Copy + Send + Sync>(
    graph: DiGraph<Task<J>, ()>,
    lanes: &Lanes,
    cancelled: &AtomicBool,
    perform: impl Fn(J) -> TaskOutcome<J> + Sync,
) -> Vec<J> {
    let workers = Workers {
        queue: Mutex::new(TaskQueue::new(&graph, lanes)),
        wake: Condvar::new(),
        cancelled,
        perform,
    };
    thread::scope(|scope| workers.work(scope));
    workers.lock().unfinished_always_jobs()
}

/// Tasks mostly wait on a child process, so each running one has a thread. A thread is started only when there is a
/// task for it and no idle one to wake.
struct Workers<'a, J, F> {
    queue: Mutex<TaskQueue<'a, J>>,
    wake: Condvar,
    cancelled: &'a AtomicBool,
    perform: F,
}

impl<'a, J: Copy + Send + Sync, F: Fn(J) -> TaskOutcome<J> + Sync> Workers<'a, J, F> {
    fn lock(&self) -> MutexGuard<'_, TaskQueue<'a, J>> {
        self.queue.lock().expect("no task runs under the lock")
    }

    fn work<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        let mut queue = self.lock();
        while queue.unfinished_ordinary > 0 && !self.cancelled.load(Ordering::Relaxed) {
            let Some((id, task)) = queue.start_next() else {
                if queue.running == 0 {
                    break;
                }
                queue.idle_workers += 1;
                queue = self.wake.wait(queue).expect("no task runs under the lock");
                queue.idle_workers -= 1;
                continue;
            };
            let more_can_start = queue.best_lane().is_some();
            let has_idle_worker = queue.idle_workers > 0;
            drop(queue);
            if more_can_start && has_idle_worker {
                self.wake.notify_one();
            } else if more_can_start {
                // A host that is out of threads just gets less parallelism.
                let _ = thread::Builder::new().spawn_scoped(scope, || self.work(scope));
            }
            let outcome = self.perform_or_cancel(task.job);
            queue = self.lock();
            queue.finish(id, task.lane, outcome);
        }
        self.wake.notify_all();
    }

    /// A task that panics never finishes, so the other workers must be told not to wait for it.
    fn perform_or_cancel(&self, job: J) -> TaskOutcome<J> {
        catch_unwind(AssertUnwindSafe(|| (self.perform)(job))).unwrap_or_else(|panic| {
            self.cancelled.store(true, Ordering::Relaxed);
            // With the lock once taken, each worker has either seen the flag or is waiting to be woken.
            drop(self.lock());
            self.wake.notify_all();
            resume_unwind(panic)
        })
    }
}

/// A node's index in the graph or, past those, a task that some node asked for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct TaskId(u32);

impl From<NodeIndex> for TaskId {
    fn from(node: NodeIndex) -> Self {
        Self(node.index() as u32)
    }
}

#[derive(Clone, Copy, Default)]
struct NodeState {
    /// The parents, or the tasks that it asked for, that have not ended yet.
    pending: u32,
    /// An ancestor has failed.
    blocked: bool,
    ended: bool,
    /// The cost of the dearest path from this node to an end of the graph.
    remaining_path: u32,
}

/// The greatest starts first: the longest remaining path, and of equals the earliest added.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ReadyTask {
    remaining_path: u32,
    id: Reverse<TaskId>,
}

struct TaskQueue<'a, J> {
    graph: &'a DiGraph<Task<J>, ()>,
    lanes: &'a Lanes,
    nodes: Vec<NodeState>,
    /// The `always` nodes, children first, and the number of other nodes that have not ended.
    always_nodes: Vec<NodeIndex>,
    unfinished_ordinary: usize,
    /// The tasks that nodes asked for, each with the node that waits for it.
    requested: HashMap<TaskId, (Task<J>, NodeIndex)>,
    next_requested: TaskId,
    /// For each lane, the tasks that could start, and the number that are running.
    ready: Vec<BinaryHeap<ReadyTask>>,
    running_in_lane: Vec<usize>,
    running_shared: usize,
    running: usize,
    idle_workers: usize,
}

impl<'a, J: Copy> TaskQueue<'a, J> {
    fn new(graph: &'a DiGraph<Task<J>, ()>, lanes: &'a Lanes) -> Self {
        let mut queue = Self {
            graph,
            lanes,
            nodes: vec![NodeState::default(); graph.node_count()],
            always_nodes: Vec::new(),
            unfinished_ordinary: 0,
            requested: HashMap::new(),
            next_requested: TaskId(graph.node_count() as u32),
            ready: vec![BinaryHeap::new(); lanes.lanes.len()],
            running_in_lane: vec![0; lanes.lanes.len()],
            running_shared: 0,
            running: 0,
            idle_workers: 0,
        };
        // Children come before their parents, so each remaining path builds on those that are known.
        for node in toposort(graph, None)
            .expect("a plan has no cycle")
            .into_iter()
            .rev()
        {
            let beyond = graph
                .neighbors(node)
                .map(|child| queue.nodes[child.index()].remaining_path)
                .max();
            let state = &mut queue.nodes[node.index()];
            state.remaining_path = graph[node].cost.saturating_add(beyond.unwrap_or(0));
            state.pending = graph.neighbors_directed(node, Direction::Incoming).count() as u32;
            if state.pending == 0 {
                queue.enqueue(node.into());
            }
            if graph[node].always {
                queue.always_nodes.push(node);
            } else {
                queue.unfinished_ordinary += 1;
            }
        }
        queue
    }

    /// The task, and the node whose priority it has.
    fn task(&self, id: TaskId) -> (Task<J>, NodeIndex) {
        let node = NodeIndex::from(id.0);
        match self.graph.node_weight(node) {
            Some(task) => (*task, node),
            None => self.requested[&id],
        }
    }

    fn enqueue(&mut self, id: TaskId) {
        let (task, node) = self.task(id);
        let remaining_path = self.nodes[node.index()].remaining_path;
        self.ready[task.lane.position()].push(ReadyTask {
            remaining_path,
            id: Reverse(id),
        });
    }

    /// Of the lanes that have room, the position of the one with the most urgent task.
    fn best_lane(&self) -> Option<usize> {
        (0..self.ready.len())
            .filter(|&lane| self.has_room(lane) && !self.ready[lane].is_empty())
            .max_by_key(|&lane| self.ready[lane].peek())
    }

    fn has_room(&self, position: usize) -> bool {
        let lane = self.lanes.lanes[position];
        self.running_in_lane[position] < lane.limit
            && (!lane.shared || self.running_shared < self.lanes.shared_limit)
    }

    fn start_next(&mut self) -> Option<(TaskId, Task<J>)> {
        let lane = self.best_lane()?;
        let Reverse(id) = self.ready[lane].pop()?.id;
        self.running += 1;
        self.running_in_lane[lane] += 1;
        if self.lanes.lanes[lane].shared {
            self.running_shared += 1;
        }
        Some((id, self.task(id).0))
    }

    fn finish(&mut self, id: TaskId, lane: LaneId, outcome: TaskOutcome<J>) {
        self.running -= 1;
        self.running_in_lane[lane.position()] -= 1;
        if self.lanes.lanes[lane.position()].shared {
            self.running_shared -= 1;
        }
        if let Some((_, waiting)) = self.requested.remove(&id) {
            let state = &mut self.nodes[waiting.index()];
            state.pending -= 1;
            if state.pending == 0 {
                self.enqueue(waiting.into());
            }
            return;
        }
        let node = NodeIndex::from(id.0);
        match outcome {
            TaskOutcome::Done => self.end_node(node),
            TaskOutcome::Failed => {
                self.block_children(node);
                self.end_node(node);
            }
            TaskOutcome::Needs(tasks) => self.request(node, tasks),
        }
    }

    fn request(&mut self, waiting: NodeIndex, tasks: Vec<Task<J>>) {
        assert!(
            !tasks.is_empty(),
            "a task that waits for nothing would never wake"
        );
        self.nodes[waiting.index()].pending = tasks.len() as u32;
        for task in tasks {
            let id = self.next_requested;
            self.next_requested.0 += 1;
            self.requested.insert(id, (task, waiting));
            self.enqueue(id);
        }
    }

    fn unfinished_always_jobs(&self) -> Vec<J> {
        let parents_first = self.always_nodes.iter().rev();
        let unfinished = parents_first.filter(|node| !self.nodes[node.index()].ended);
        unfinished.map(|&node| self.graph[node].job).collect()
    }

    fn block_children(&mut self, node: NodeIndex) {
        for child in self.graph.neighbors(node) {
            if !self.graph[child].always {
                self.nodes[child.index()].blocked = true;
            }
        }
    }

    /// Ends `node`, and queues the children for which it was the last parent. A blocked one ends at once, as failed.
    fn end_node(&mut self, node: NodeIndex) {
        let mut ended = vec![node];
        while let Some(parent) = ended.pop() {
            self.nodes[parent.index()].ended = true;
            if !self.graph[parent].always {
                self.unfinished_ordinary -= 1;
            }
            for child in self.graph.neighbors(parent) {
                let state = &mut self.nodes[child.index()];
                state.pending -= 1;
                if state.pending > 0 {
                    continue;
                }
                if state.blocked {
                    self.block_children(child);
                    ended.push(child);
                } else {
                    self.enqueue(child.into());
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
            lane: LaneId(0),
            cost,
            always: false,
        }
    }

    fn one_lane(limit: usize) -> Lanes {
        Lanes {
            shared_limit: limit,
            lanes: vec![Lane {
                limit: usize::MAX,
                shared: true,
            }],
        }
    }

    fn order(
        graph: &DiGraph<Task<u32>, ()>,
        step: impl Fn(u32, &[u32]) -> TaskOutcome<u32> + Sync,
    ) -> Vec<u32> {
        let seen = Mutex::new(Vec::new());
        let left = run(
            graph.clone(),
            &one_lane(1),
            &AtomicBool::new(false),
            |job| {
                let mut seen = seen.lock().unwrap();
                seen.push(job);
                step(job, &seen)
            },
        );
        assert_eq!(left, [0; 0]);
        seen.into_inner().unwrap()
    }

    #[test]
    fn the_longest_remaining_path_goes_first() {
        let mut graph = DiGraph::new();
        let nodes = [task(0, 5), task(1, 1), task(2, 9)].map(|task| graph.add_node(task));
        graph.add_edge(nodes[1], nodes[2], ());
        assert_eq!(order(&graph, |_, _| TaskOutcome::Done), [1, 2, 0]);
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
                TaskOutcome::Failed
            } else {
                TaskOutcome::Done
            }),
            [0, 3, 4]
        );
    }

    #[test]
    fn tasks_that_always_run_are_handed_back_at_the_end_and_after_a_cancellation() {
        for (cancelling_job, expected) in [(None, vec![0, 1]), (Some(0), vec![0])] {
            let mut graph = DiGraph::new();
            let nodes = [3, 2, 1, 0].map(|job| {
                graph.add_node(Task {
                    always: job >= 2,
                    ..task(job, 1)
                })
            });
            for [child, parent] in nodes.array_windows() {
                graph.add_edge(*parent, *child, ());
            }
            let cancelled = AtomicBool::new(false);
            let performed = Mutex::new(Vec::new());
            let left = run(graph, &one_lane(1), &cancelled, |job| {
                performed.lock().unwrap().push(job);
                cancelled.store(cancelling_job == Some(job), Ordering::Relaxed);
                TaskOutcome::Done
            });
            assert_eq!(performed.into_inner().unwrap(), expected);
            assert_eq!(left, [2, 3]);
        }
    }

    #[test]
    fn a_task_runs_again_after_those_that_it_asked_for() {
        let mut graph = DiGraph::new();
        let nodes = [task(0, 1), task(1, 1)].map(|task| graph.add_node(task));
        graph.add_edge(nodes[0], nodes[1], ());
        let step = |_, seen: &[u32]| {
            if seen == [0] {
                TaskOutcome::Needs(vec![task(7, 1), task(8, 1)])
            } else {
                TaskOutcome::Done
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
                    lane: LaneId(lane),
                    ..task(lane, 3 - lane)
                })
            });
        }
        let lanes =
            [(2, true), (99, true), (8, false)].map(|(limit, shared)| Lane { limit, shared });
        let busy = [const { AtomicUsize::new(0) }; 3];
        let full = Barrier::new(48);
        let left = run(
            graph,
            &Lanes {
                shared_limit: 40,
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
                TaskOutcome::Done
            },
        );
        assert_eq!(left, [0; 0]);
    }
}
