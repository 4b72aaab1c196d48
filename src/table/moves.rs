//! The fewest moves that turn one order of some rows into another.

/// Finds the increasing subsequence with the greatest total weight, and returns which items are in it. Each item is a
/// distinct number below `span`, with its weight.
pub(super) fn heaviest_increasing(items: &[(usize, u64)], span: usize) -> Vec<bool> {
    if items.is_sorted_by_key(|item| item.0) {
        return vec![true; items.len()];
    }
    // A Fenwick tree over the numbers. Each node has the weight and the last item of the heaviest subsequence so far.
    let mut best = vec![(0, usize::MAX); span + 1];
    let heaviest_below =
        |best: &[(u64, usize)], number| downwards(number).map(|node| best[node]).max_by_key(|best| best.0);
    let mut previous = Vec::with_capacity(items.len());
    for (index, &(number, weight)) in items.iter().enumerate() {
        let (so_far, last) = heaviest_below(&best, number).unwrap_or(best[0]);
        previous.push(last);
        for node in upwards(number, span) {
            best[node] = best[node].max((so_far + weight, index));
        }
    }
    let (mut chosen, mut last) = (vec![false; items.len()], heaviest_below(&best, span).unwrap_or(best[0]).1);
    while let Some(is_chosen) = chosen.get_mut(last) {
        (*is_chosen, last) = (true, previous[last]);
    }
    chosen
}

/// The nodes of a Fenwick tree that together cover the places below `end`.
fn downwards(end: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(end), |node| Some(node & node.wrapping_sub(1))).take_while(|node| *node > 0)
}

/// The nodes of a Fenwick tree of `span` places that cover `place`.
fn upwards(place: usize, span: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(place + 1), |node| Some(node + (1 << node.trailing_zeros())))
        .take_while(move |node| *node <= span)
}

/// A row's position in the old order and in the new one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Places {
    pub(super) old: usize,
    pub(super) new: usize,
}

/// Finds the fewest moves that give the new order of `len` rows, of which all but the `suspects` keep their relative
/// order. It calls `visit(old position, from, to)` for each move, where `from` and `to` take the earlier moves into
/// account. This is O(k log k) for k suspects.
pub(super) fn each_move(suspects: &mut [Places], len: usize, mut visit: impl FnMut(usize, usize, usize)) {
    match *suspects {
        _ if suspects.iter().all(|row| row.old == row.new) => {}
        [Places { old, new }] => visit(old, old, new),
        _ => move_one_by_one(&must_move(suspects, len), visit),
    }
}

/// Takes rows that are sorted by `old`, and returns their indexes sorted by `new`.
fn by_new(rows: &[Places]) -> Vec<usize> {
    let mut indexes: Vec<_> = (0..rows.len()).collect();
    indexes.sort_unstable_by_key(|index| rows[*index].new);
    indexes
}

/// For each of `rows`, counts the rows outside that list which come before it. The first result is for the old order,
/// and is sorted by `old`. The second is for the new order, and is sorted by `new`.
fn gaps(rows: &[Places], by_new: &[usize]) -> [Vec<usize>; 2] {
    let old = rows.iter().enumerate().map(|(rank, row)| row.old - rank);
    [old.collect(), by_new.iter().enumerate().map(|(rank, index)| rows[*index].new - rank).collect()]
}

/// Returns the rows to move, sorted by `old`. They need not be suspects: if two suspects pass a third row, it is
/// cheaper to move that row.
fn must_move(suspects: &mut [Places], len: usize) -> Vec<Places> {
    suspects.sort_unstable();
    let [old_gaps, new_gaps] = gaps(suspects, &by_new(suspects));
    let mut cuts = [&old_gaps[..], &new_gaps[..], &[0, len - suspects.len()]].concat();
    cuts.sort();
    cuts.dedup();

    // Each suspect is a block, and so is each run of other rows that no suspect leaves or enters. The weights break
    // ties: if two choices move equally many rows, the one that moves suspects wins.
    let mut blocks: Vec<_> = suspects.iter().map(|row| (*row, 1, 1 << 32)).collect();
    for run in cuts.windows(2) {
        let [old, new] = [&old_gaps, &new_gaps].map(|gaps| run[0] + gaps.partition_point(|gap| *gap <= run[0]));
        blocks.push((Places { old, new }, run[1] - run[0], (run[1] - run[0]) as u64 * ((1 << 32) + 1)));
    }
    blocks.sort();
    let starts: Vec<_> = blocks.iter().map(|block| block.0).collect();
    let mut items = vec![(0, 0); blocks.len()];
    by_new(&starts).into_iter().enumerate().for_each(|(rank, index)| items[index] = (rank, blocks[index].2));

    let moving = blocks.iter().zip(heaviest_increasing(&items, items.len())).filter(|(_, stays)| !stays);
    moving
        .flat_map(|((at, len, _), _)| (0..*len).map(|step| Places { old: at.old + step, new: at.new + step }))
        .collect()
}

/// Moves `rows` one at a time among the rows that stay. They must be sorted by `old`.
fn move_one_by_one(rows: &[Places], mut visit: impl FnMut(usize, usize, usize)) {
    let by_new = by_new(rows);
    let [old_gaps, new_gaps] = gaps(rows, &by_new);
    // A Fenwick tree that counts the rows which have left their old positions. Between two rows that stay, the rows
    // that have arrived come before those that have yet to move.
    let mut left = vec![0; rows.len() + 1];
    let waiting_below = |left: &[usize], end: usize| end - downwards(end).map(|node| left[node]).sum::<usize>();
    for (arrived, &index) in by_new.iter().enumerate() {
        let (from_gap, to_gap) = (old_gaps[index], new_gaps[arrived]);
        let from = from_gap + waiting_below(&left, index) + new_gaps[..arrived].partition_point(|gap| *gap <= from_gap);
        upwards(index, rows.len()).for_each(|node| left[node] += 1);
        let to = to_gap + arrived + waiting_below(&left, old_gaps.partition_point(|gap| *gap < to_gap));
        visit(rows[index].old, from, to);
    }
}
