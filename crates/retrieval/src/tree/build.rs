//! Builds a tree by splitting the items into equal parts, level by level.

use sapwood_core::random::Key;
use sapwood_core::{Cancel, Error, Result, threads};

use super::Shape;
use super::assign::assign;
use crate::draws::{Draw, Scatter};
use crate::vector::{Vector, WIDTH, combine, dots};

/// Centres are fitted to this many items each, at most.
const SAMPLE_PER_CENTRE: usize = 256;
const KMEANS_PASSES: usize = 6;

/// An automatic branch factor stays near or below this. Wider nodes cost more scores a level.
const WIDEST_AUTOMATIC: usize = 24;

/// A tree, and the item at each of its leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The nodes.
    pub shape: Shape,
    /// The item at each leaf, by rank.
    pub items: Vec<u32>,
}

/// A vector for each item.
pub struct Points {
    /// A point takes `parts` of these, padded with zeros.
    vectors: Vec<Vector>,
    parts: usize,
}

impl Points {
    /// Finite `values`, a row of `width` for each item.
    pub fn new(values: &[f64], width: usize) -> Self {
        // Distances do not change with the origin, nor their order with the unit. Centred values
        // of at most 1 neither overflow nor lose their differences as single floats.
        let rows = || values.chunks_exact(width);
        let mean = |at: usize| rows().map(|row| row[at] / rows().len() as f64).sum();
        let means: Vec<f64> = threads::map(0..width, mean);
        let offsets = |row: usize, at: usize| values[row * width + at] / 2.0 - means[at] / 2.0;
        let reach = (0..values.len()).map(|at| offsets(at / width, at % width).abs());
        let reach = reach.fold(f64::MIN_POSITIVE, f64::max);
        let parts = width.div_ceil(WIDTH);
        let vector = |index: usize| {
            Vector::from_fn(|lane| match index % parts * WIDTH + lane {
                at if at < width => (offsets(index / parts, at) / reach) as f32,
                _ => 0.0,
            })
        };
        Self { vectors: (0..rows().len() * parts).map(vector).collect(), parts }
    }
}

impl Layout {
    /// A tree of `count` items in which neighbours in the order of their numbers are neighbours.
    /// As in PaddleRec, the first part goes to the last child.
    pub fn in_order(count: usize, branch: usize) -> Result<Self> {
        Self::split(count, branch, &|_, _, _| Ok(()))
    }

    /// A tree by balanced k-means.
    pub fn by_kmeans(points: &Points, branch: usize, seed: u64, cancel: &Cancel) -> Result<Self> {
        Self::clustered(&points.vectors, points.parts, branch, seed, cancel)
    }

    pub(crate) fn clustered(
        vectors: &[Vector],
        parts: usize,
        branch: usize,
        seed: u64,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (kmeans, key) = (Kmeans { vectors, parts }, Draw::Centres.key(seed));
        Self::split(vectors.len() / parts, branch, &|items, groups, code| {
            cancel.check().map(|()| kmeans.group(items, groups, key.with(code)))
        })
    }

    /// The smallest branch factor that leaves a tenth of the leaves free, on the fewest levels.
    pub fn automatic_branch(count: usize) -> usize {
        let levels = levels_for(count, WIDEST_AUTOMATIC) as u32;
        (2..).find(|branch: &usize| branch.pow(levels) >= count + count / 10).unwrap_or(2)
    }

    fn split(count: usize, branch: usize, arrange: &Arrange<'_>) -> Result<Self> {
        Shape::check_branch(branch)?;
        if count == 0 {
            return Err(Error::Data("a tree needs at least one item".into()));
        }
        let levels = levels_for(count, branch);
        let (mut items, mut codes) = (Vec::from_iter(0..count as u32), vec![0; count]);
        descend(&mut items, &mut codes, (0, levels), branch, arrange)?;
        items.reverse();
        codes.reverse();
        Ok(Self { shape: Shape::new(branch, levels + 1, codes)?, items })
    }

    /// The tree in which item `i` has the leaf `codes[i]`.
    pub fn from_codes(branch: usize, height: usize, codes: &[u64]) -> Result<Self> {
        let mut items = Vec::from_iter(0..codes.len() as u32);
        radsort::sort_by_key(&mut items, |&item| codes[item as usize]);
        let leaves = items.iter().map(|&item| codes[item as usize]).collect();
        Ok(Self { shape: Shape::new(branch, height, leaves)?, items })
    }

    /// The rank of each item's leaf.
    pub fn ranks(&self) -> Vec<u32> {
        let mut ranks = vec![0; self.items.len()];
        self.items.iter().zip(0..).for_each(|(&item, rank)| ranks[item as usize] = rank);
        ranks
    }
}

/// Reorders the items under the node of a code, so that each of some equal parts is a cluster.
type Arrange<'a> = dyn Fn(&mut [u32], usize, u64) -> Result<()> + Sync + 'a;

/// The levels below the root.
fn levels_for(count: usize, branch: usize) -> usize {
    1 + count.saturating_sub(1).checked_ilog(branch).unwrap_or(0) as usize
}

/// Sizes that differ by at most one, the larger first.
fn equal_parts(count: usize, parts: usize) -> impl Iterator<Item = usize> {
    (0..parts).map(move |part| count / parts + usize::from(part < count % parts))
}

fn descend(
    mut items: &mut [u32],
    mut codes: &mut [u64],
    (code, levels): (u64, usize),
    branch: usize,
    arrange: &Arrange<'_>,
) -> Result<()> {
    if levels == 0 {
        codes[0] = code;
        return Ok(());
    }
    let (count, groups) = (items.len(), branch.min(items.len()));
    if count > groups {
        arrange(items, groups, code)?;
    }
    let parts = equal_parts(count, groups).enumerate().filter_map(|(part, size)| {
        let child = code * branch as u64 + (groups - part) as u64;
        Some((items.split_off_mut(..size)?, codes.split_off_mut(..size)?, child))
    });
    let done = threads::map_if(count > 512, parts, |(items, codes, child)| {
        descend(items, codes, (child, levels - 1), branch, arrange)
    });
    done.into_iter().collect()
}

struct Kmeans<'a> {
    vectors: &'a [Vector],
    parts: usize,
}

impl Kmeans<'_> {
    fn point(&self, item: u32) -> &[Vector] {
        &self.vectors[item as usize * self.parts..][..self.parts]
    }

    fn group(&self, items: &mut [u32], groups: usize, key: Key) {
        let scatter = Scatter::new(items.len(), key);
        let sample = 0..items.len().min(groups * SAMPLE_PER_CENTRE);
        let sample: Vec<_> = sample.map(|step| items[scatter.at(step)]).collect();
        let mut centres = self.spread(&sample, groups);
        for _ in 0..KMEANS_PASSES {
            let mut grouped = sample.clone();
            self.sort(&mut grouped, &centres);
            let mut rest = &grouped[..];
            centres.clear();
            for members in equal_parts(rest.len(), groups).map(|size| rest.split_off(..size)) {
                let members = members.unwrap_or_default();
                let share = 1.0 / members.len() as f32;
                let terms = |part| members.iter().map(move |&it| (share, &self.point(it)[part]));
                centres.extend((0..self.parts).map(|part| combine(terms(part))));
            }
        }
        self.sort(items, &centres);
    }

    /// First centres, each the point that is farthest from those before it.
    fn spread(&self, sample: &[u32], groups: usize) -> Vec<Vector> {
        let sample = &sample[..sample.len().min(8 * groups)];
        let (mut centres, mut next) = (Vec::new(), 0);
        let mut distances = vec![f32::MAX; sample.len()];
        for _ in 0..groups {
            let centre = self.point(sample[next]);
            centres.extend_from_slice(centre);
            for (distance, &item) in distances.iter_mut().zip(sample) {
                let gaps = self.point(item).iter().zip(centre);
                let gaps = gaps.map(|(a, b)| combine([(1.0, a), (-1.0, b)]));
                *distance = distance.min(gaps.map(|gap| gap.dot(&gap)).sum());
            }
            next =
                (0..sample.len()).fold(0, |a, b| if distances[b] > distances[a] { b } else { a });
        }
        centres
    }

    /// Puts the items into equal parts, one for each centre. A crowded centre keeps those that
    /// would lose most by moving.
    fn sort(&self, items: &mut [u32], centres: &[Vector]) {
        let half_square = |centre: &[Vector]| centre.iter().map(|it| it.dot(it) / 2.0).sum();
        let half_squares: Vec<f32> = centres.chunks(self.parts).map(half_square).collect();
        let weigh = |member: usize, weights: &mut [f32]| {
            let point = self.point(items[member]);
            dots(&point[0], centres.iter().step_by(self.parts), weights);
            for (at, weight) in weights.iter_mut().enumerate() {
                let rest = (1..self.parts).map(|it| point[it].dot(&centres[at * self.parts + it]));
                *weight += rest.sum::<f32>() - half_squares[at];
            }
        };
        let sizes: Vec<_> = equal_parts(items.len(), half_squares.len()).collect();
        let groups = assign(items.len(), &sizes, weigh, |_, it| it.weight - it.second_weight);
        let mut grouped: Vec<_> = groups.into_iter().zip(items.iter().copied()).collect();
        radsort::sort_by_key(&mut grouped, |&(group, _)| group as u16);
        items.iter_mut().zip(grouped).for_each(|(item, (_, sorted))| *item = sorted);
    }
}
