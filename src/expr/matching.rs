//! Maximum bipartite matching: pairs the items of two lists one to one, as many as possible.
//!
//! Giving each left item the first right item that fits is not enough, since it may take the only
//! partner of a later one. So each left item in turn searches, breadth first, for an augmenting
//! path: a chain in which it takes a matched right item, whose owner takes another, and so on until
//! someone takes a free one.
//!
//! A left item that has a partner never loses it without getting another. So where not all can be
//! matched the earlier left items are, whatever the order of the right ones.

use std::collections::{HashMap, VecDeque};

/// Returns, for each right item, the left item that it is paired with. `fits` takes (left, right).
pub fn maximum_matching(
    left_count: usize,
    right_count: usize,
    fits: impl Fn(usize, usize) -> bool,
) -> Vec<Option<usize>> {
    let mut matching = BipartiteMatching::new(right_count, fits);
    for left in 0..left_count {
        matching.add(left);
    }
    matching.owners
}

/// Whether every left item can have a right item of its own. It stops at the first that cannot.
pub fn matches_every_left(
    left_count: usize,
    right_count: usize,
    fits: impl Fn(usize, usize) -> bool,
) -> bool {
    if left_count > right_count {
        return false;
    }
    let mut matching = BipartiteMatching::new(right_count, fits);
    (0..left_count).all(|left| matching.add(left))
}

struct BipartiteMatching<F> {
    /// For each right item, the left item that has it.
    owners: Vec<Option<usize>>,
    fits: F,
}

/// A left item in search of a partner.
#[derive(Clone, Copy)]
struct PathLink {
    left: usize,
    /// The right item that it has now, and would give up to the link before it.
    gives_up: Option<usize>,
}

impl<F: Fn(usize, usize) -> bool> BipartiteMatching<F> {
    fn new(right_count: usize, fits: F) -> Self {
        Self {
            owners: vec![None; right_count],
            fits,
        }
    }

    /// Finds a partner for a new left item, moving others as needed. Returns whether there is one.
    fn add(&mut self, left: usize) -> bool {
        // For each matched right item that the search has reached, the link that wants it.
        let mut wanted_by = HashMap::new();
        let mut queue = VecDeque::from([PathLink {
            left,
            gives_up: None,
        }]);
        while let Some(link) = queue.pop_front() {
            if let Some(free) = self.free_partner(link.left) {
                self.augment(link, free, &wanted_by);
                return true;
            }
            for (right, owner) in self.owners.iter().enumerate() {
                if let Some(owner) = *owner
                    && !wanted_by.contains_key(&right)
                    && (self.fits)(link.left, right)
                {
                    wanted_by.insert(right, link);
                    queue.push_back(PathLink {
                        left: owner,
                        gives_up: Some(right),
                    });
                }
            }
        }
        false
    }

    fn free_partner(&self, left: usize) -> Option<usize> {
        (0..self.owners.len())
            .find(|&right| self.owners[right].is_none() && (self.fits)(left, right))
    }

    /// Gives `free` to the last link of a path, and passes each item given up to the link before.
    fn augment(&mut self, mut link: PathLink, free: usize, wanted_by: &HashMap<usize, PathLink>) {
        self.owners[free] = Some(link.left);
        while let Some(right) = link.gives_up {
            link = wanted_by[&right];
            self.owners[right] = Some(link.left);
        }
    }
}
