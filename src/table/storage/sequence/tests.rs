//! A sequence against two plain vectors, at sizes that need several levels of branches.

use super::Sequence;
use crate::{
    engine::When::{After, Before},
    table::storage::Slot,
};

fn assert_same(sequence: &Sequence, versions: &[Vec<Slot>; 2]) {
    for (when, expected) in [Before, After].into_iter().zip(versions) {
        let tree = sequence.tree(when);
        assert_eq!(tree.to_vec(when), *expected);
        assert_eq!(tree.members(when).count(), expected.len());
        let mut cursor = tree.cursor(0..expected.len(), when);
        assert!(expected.iter().rev().all(|slot| tree.next_back(&mut cursor) == Some(*slot)));
        assert!(expected.iter().map(|slot| tree.rank(*slot, when)).is_sorted_by(|a, b| a < b));
        for (position, slot) in expected.iter().enumerate().step_by(7) {
            assert_eq!((tree.position(*slot, when), tree.slot_at(position, when)), (Some(position), Some(*slot)));
        }
    }
}

#[test]
fn both_versions_agree_with_vectors_through_growth_and_shrinking() {
    let mut state = 1_u64;
    let mut below = |end: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % end
    };
    let (mut sequence, mut versions, mut fresh) = (Sequence::default(), [Vec::new(), Vec::new()], 0..);
    for round in 0..120 {
        let (rows, growing, style) = (&mut versions[1], round % 60 < 25, below(4));
        for _ in 0..[1, 30, 1500][below(3)] {
            // Inserting at one place, again and again, is what crowds the labels.
            let mut place = |len: usize| [below(len), 0, len - 1, 70.min(len - 1)][style];
            let (from, to) = (place(rows.len().max(1)), place(rows.len() + 1));
            let taken = (!rows.is_empty() && (!growing || below(4) == 0)).then(|| rows.remove(from));
            taken.inspect(|slot| assert!(sequence.remove(*slot)));
            if growing || below(4) == 0 {
                let (slot, to) = (taken.or_else(|| fresh.next()).unwrap(), to.min(rows.len()));
                let tree = sequence.tree(After);
                sequence.insert(sequence.search(|_| true, |other| tree.position(other, After).unwrap() < to), slot);
                rows.insert(to, slot);
            }
            if below(4000) == 0 {
                rows.reverse();
                sequence.replace(rows);
            }
        }
        assert_same(&sequence, &versions);
        let kept = usize::from(below(4) > 0);
        sequence.settle([Before, After][kept]);
        versions[1 - kept] = versions[kept].clone();
        assert_same(&sequence, &versions);
    }
}
