//! Gives each member the place it likes best, within the places' capacities.

use sapwood_core::threads;

/// How many members one thread weighs at a time.
const BLOCK: usize = 1024;

/// A member's two best places among those that are open.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub place: usize,
    pub weight: f32,
    pub second_weight: f32,
}

/// Each member's place. The capacities must add up to at least `members`.
///
/// `weigh(member, weights)` fills in a member's liking for each place. The place that is furthest
/// over capacity keeps the members with the highest `claim` and closes, the others go to their
/// best open place, and so on until none is over. Ties go to the lower place and member.
pub(super) fn assign<C: PartialOrd + Send>(
    members: usize,
    capacities: &[usize],
    weigh: impl Fn(usize, &mut [f32]) + Sync,
    claim: impl Fn(usize, Choice) -> C + Sync,
) -> Vec<u32> {
    let mut is_open = vec![true; capacities.len()];
    let choose = |members: &[u32], is_open: &[bool]| {
        let blocks = threads::map_if(members.len() > BLOCK, members.chunks(BLOCK), |members| {
            let mut weights = vec![0.0; is_open.len()];
            let choices = members.iter().map(|&member| {
                weigh(member as usize, &mut weights);
                let choice = best_two(&weights, is_open);
                (choice.place, claim(member as usize, choice), member)
            });
            choices.collect::<Vec<_>>()
        });
        blocks.into_iter().flatten()
    };
    let mut held: Vec<Vec<(C, u32)>> = capacities.iter().map(|_| Vec::new()).collect();
    let mut homeless: Vec<u32> = (0..members as u32).collect();
    loop {
        for (place, claim, member) in choose(&homeless, &is_open) {
            held[place].push((claim, member));
        }
        let excess = |&place: &usize| held[place].len().saturating_sub(capacities[place]);
        let fullest = (0..held.len()).rev().max_by_key(excess).filter(|place| excess(place) > 0);
        let Some(place) = fullest else { break };
        held[place].select_nth_unstable_by(capacities[place], |a, b| {
            b.0.partial_cmp(&a.0).unwrap_or(std::cmp::Ordering::Equal).then(a.1.cmp(&b.1))
        });
        homeless = held[place].drain(capacities[place]..).map(|(_, member)| member).collect();
        is_open[place] = false;
    }
    let mut places = vec![0; members];
    for (place, members) in held.iter().enumerate() {
        members.iter().for_each(|&(_, member)| places[member as usize] = place as u32);
    }
    places
}

fn best_two(weights: &[f32], is_open: &[bool]) -> Choice {
    let place = is_open.iter().position(|&open| open).expect("the capacities suffice");
    let mut best = Choice { place, weight: f32::MIN, second_weight: f32::MIN };
    for (place, (&weight, _)) in weights.iter().zip(is_open).enumerate().filter(|it| *it.1.1) {
        best.second_weight = best.second_weight.max(weight.min(best.weight));
        if weight > best.weight {
            (best.place, best.weight) = (place, weight);
        }
    }
    best
}
