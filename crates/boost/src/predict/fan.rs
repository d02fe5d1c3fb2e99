//! Runs 64 shallow trees on one row at once, one byte a tree.
//!
//! The trees are padded to one depth, so that each node of that shape is a line of bytes. A layer
//! blends its lines by the turns taken so far, and then takes one more turn in all the trees.

use fearless_simd::{mask8x64, prelude::*, u8x64};
use fearless_simd_macros::simd;

use super::inputs::Input;
use super::program::{FlatTree, Fork, LEAF};
use crate::aligned::{self, Line};

pub(super) const FAN_TREES: usize = 64;
/// Inputs and their bins are named by a byte.
pub(super) const FAN_INPUTS: usize = 256;
/// A leaf's code fits in a byte, and a deeper shape would cost more than a walk.
const MAX_DEPTH: usize = 8;
/// One tree's walk costs about as much as this many nodes of the shape.
const NODES_A_WALK: usize = 8;

/// Each list is by node: the root is 1, and the children of `n` are `2n` and `2n + 1`.
#[derive(Clone, Debug)]
pub(super) struct Fan {
    depth: usize,
    /// Whether all its trees are oblivious and that deep. Each layer then has only its first node.
    is_oblivious: bool,
    inputs: Vec<Line>,
    /// The highest bin that goes left. Bin 0 holds the missing values.
    limits: Vec<Line>,
    /// 1 where missing values go right.
    missing_right: Vec<Line>,
    /// Only the last layer's, from its first node.
    codes: Vec<Line>,
    first_leaves: [u32; FAN_TREES],
}

fn bytes(lines: &mut [Line]) -> &mut [[u8; FAN_TREES]] {
    bytemuck::cast_slice_mut(lines)
}

impl Fan {
    /// `None` unless the trees are enough and shallow, and all their splits fit in bytes.
    pub fn new(trees: &[FlatTree], forks: &[Fork], inputs: &[Input]) -> Option<Self> {
        let depth = trees.iter().map(|tree| tree.depth as usize).max()?;
        let is_oblivious = trees.iter().all(|it| it.is_oblivious && it.depth as usize == depth);
        if depth > MAX_DEPTH || !is_oblivious && 1 << depth > trees.len() * NODES_A_WALK {
            return None;
        }
        let lines = || aligned::zeroed(FAN_TREES << depth);
        let mut fan = Self {
            depth,
            is_oblivious,
            inputs: lines(),
            limits: lines(),
            missing_right: lines(),
            codes: lines(),
            first_leaves: [0; FAN_TREES],
        };
        let mut places = [0; 2 << MAX_DEPTH];
        for (lane, tree) in trees.iter().enumerate() {
            (places[1], fan.first_leaves[lane]) = (tree.root, tree.first_leaf as u32);
            for node in (1..1usize << depth).filter(|node| !is_oblivious || node.is_power_of_two())
            {
                let Fork { probe, limit, left } = forks[places[node] as usize];
                let is_split = limit & LEAF == 0;
                (places[2 * node], places[2 * node + 1]) = (left, left + u32::from(is_split));
                if is_split {
                    let input = u8::try_from(probe / 2).ok()?;
                    let limit =
                        u8::try_from(limit - inputs.get(usize::from(input))?.slots.start).ok();
                    bytes(&mut fan.inputs)[node][lane] = input;
                    bytes(&mut fan.limits)[node][lane] = limit.filter(|&it| it < u8::MAX)?;
                    bytes(&mut fan.missing_right)[node][lane] = (probe % 2) as u8;
                }
            }
            let ends = if is_oblivious { &[] } else { &places[1 << depth..] };
            for (codes, &place) in bytes(&mut fan.codes).iter_mut().zip(ends) {
                codes[lane] =
                    ((forks[place as usize].limit & !LEAF) - tree.first_leaf as u32) as u8;
            }
        }
        Some(fan)
    }

    /// Each tree's leaf for a row with these bins, none above 255, of the first inputs.
    #[simd]
    pub fn leaves<S: Simd>(
        &self,
        simd: S,
        bins: &[[u8; 64]],
        has_missing: bool,
        leaves: &mut [u32; FAN_TREES],
    ) {
        let mut turns = [mask8x64::splat(simd, false); MAX_DEPTH];
        for layer in 0..self.depth {
            let nodes = 1 << layer..2 << layer;
            let so_far = if self.is_oblivious { &[] } else { &turns[..layer] };
            let inputs = blend(simd, &self.inputs[nodes.clone()], so_far);
            let mut found = inputs;
            for (first, bins) in (0..=u8::MAX).step_by(64).zip(bins) {
                let own = u8x64::load_array_ref(simd, bins).swizzle_dyn(inputs & 63);
                found = inputs.simd_ge(first).select(own, found);
            }
            let mut goes_right = found.simd_gt(blend(simd, &self.limits[nodes.clone()], so_far));
            if has_missing {
                goes_right |= found.simd_lt(blend(simd, &self.missing_right[nodes], so_far));
            }
            turns[layer] = goes_right;
        }
        let turns = &turns[..self.depth];
        let codes = if self.is_oblivious {
            gray_code(simd, turns)
        } else {
            blend(simd, &self.codes, turns)
        };
        let codes = codes.to_array();
        for lane in 0..FAN_TREES {
            leaves[lane] = self.first_leaves[lane] + u32::from(codes[lane]);
        }
    }
}

/// The code of the leaf that `turns` lead to in a tree that has every node.
#[inline(always)]
fn gray_code<S: Simd>(simd: S, turns: &[mask8x64<S>]) -> u8x64<S> {
    let (mut code, mut before) = (u8x64::splat(simd, 0), mask8x64::splat(simd, false));
    for &turn in turns {
        code = (turn ^ before).select(code + code + 1, code + code);
        before = turn;
    }
    code
}

/// Each lane's byte from the line of a layer that its `turns` lead to.
#[inline(always)]
fn blend<S: Simd>(simd: S, lines: &[Line], turns: &[mask8x64<S>]) -> u8x64<S> {
    let lines: &[[u8; FAN_TREES]] = bytemuck::cast_slice(lines);
    let load = |line| u8x64::load_array_ref(simd, line);
    let [earlier @ .., first, second, third] = turns else {
        let line = |node: usize| load(&lines[node]);
        return match turns {
            [first, second] => {
                first.select(second.select(line(3), line(2)), second.select(line(1), line(0)))
            }
            [only] => only.select(line(1), line(0)),
            _ => line(0),
        };
    };
    // Eight lines are blended in registers. Each result waits for its sibling, as a carry does.
    let mut waiting = [load(&lines[0]); MAX_DEPTH - 2];
    for (at, lines) in lines.as_chunks::<8>().0.iter().enumerate() {
        let pair = |node: usize| third.select(load(&lines[node + 1]), load(&lines[node]));
        let mut blended =
            first.select(second.select(pair(6), pair(4)), second.select(pair(2), pair(0)));
        let carries = at.trailing_ones() as usize;
        for (turn, &left) in earlier.iter().rev().zip(&waiting).take(carries) {
            blended = turn.select(blended, left);
        }
        waiting[carries] = blended;
    }
    waiting[earlier.len()]
}
