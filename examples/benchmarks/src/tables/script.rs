//! The work: random steps, each with the answer that a library must then show.

use super::{
    lists::{FOLDERS, List, Mail, PAGE, Row, SENDERS, afresh, by_hand},
    timing::take,
};

/// A row of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Making the list and showing its first page.
    Load,
    /// A random row of those that the filter keeps gets a random date.
    Edit,
    /// In turn, such a row gets a date on the page, and a row of the page a random date.
    SeenEdit,
    /// One such row goes, and a new one comes, in one step.
    Exchange,
    /// Down through the first ten pages, and up again.
    Scroll,
    /// `Edit`, with the page in the middle of the list.
    ScrolledEdit,
    /// `SeenEdit`, with the page in the middle of the list.
    ScrolledSeenEdit,
    /// Half of the rows that were kept go, and as many others come.
    Filter,
    /// Making the list and showing how many mails each folder has.
    LoadCounts,
    /// A random row goes to a random folder.
    EditCounts,
}

impl Work {
    pub(super) const ALL: [Self; 10] = [
        Self::Edit,
        Self::SeenEdit,
        Self::ScrolledEdit,
        Self::ScrolledSeenEdit,
        Self::Exchange,
        Self::Scroll,
        Self::Filter,
        Self::Load,
        Self::EditCounts,
        Self::LoadCounts,
    ];

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Load => "loading",
            Self::Edit => "an edit",
            Self::SeenEdit => "an edit that is seen",
            Self::Exchange => "an insertion with a removal",
            Self::Scroll => "scrolling by a page",
            Self::ScrolledEdit => "an edit, scrolled",
            Self::ScrolledSeenEdit => "an edit that is seen, scrolled",
            Self::Filter => "a new filter",
            Self::LoadCounts => "a count by group: loading",
            Self::EditCounts => "a count by group: an edit",
        }
    }
}

pub enum Step {
    Set(usize, Row),
    Exchange(usize, u64, Row),
    ScrollTo(usize),
    FilterBy(u32),
}

/// SplitMix64.
pub struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.next() as usize % end
    }

    pub fn mail(&mut self) -> Mail {
        let (folder, sender) = (self.below(FOLDERS) as u32, self.below(SENDERS as usize) as u32);
        Mail { date: self.next(), folder, sender, labels: self.next(), size: self.next() }
    }
}

/// The same for every library. A row's id, divided by the number of rows, leaves its index.
pub fn first_rows(count: usize) -> (Vec<Row>, Random) {
    let mut random = Random(1);
    ((0..count as u64).map(|id| (id, random.mail())).collect(), random)
}

pub struct Script {
    rows: Vec<Row>,
    random: Random,
    /// It gives the answers, and is itself compared with sorting afresh.
    reference: by_hand::Inbox,
    label: u32,
    first: usize,
    turn: usize,
}

impl Script {
    pub fn new(count: usize) -> Self {
        let (rows, random) = first_rows(count);
        Self { reference: List::load(&rows), rows, random, label: 0, first: 0, turn: 0 }
    }

    pub fn rows(&self) -> Vec<Row> {
        self.rows.clone()
    }

    pub fn shown(&self) -> u64 {
        self.reference.shown()
    }

    pub fn agrees_with_sorting_afresh(&self) -> bool {
        let kept =
            self.rows.iter().filter(|row| row.1.has(self.label)).map(|&(id, mail)| (id, Mail { labels: 1, ..mail }));
        let mut afresh = afresh::Inbox::load(&kept.collect::<Vec<_>>());
        afresh.scroll_to(self.first);
        afresh.shown() == self.shown()
    }

    /// The step that puts the page where `work` wants it.
    pub fn prepare(&mut self, work: Work) -> (Step, u64) {
        let is_scrolled = matches!(work, Work::ScrolledEdit | Work::ScrolledSeenEdit);
        self.turn = 0;
        self.follow(Step::ScrollTo(if is_scrolled { self.rows.len() / 4 } else { 0 }))
    }

    pub fn steps(&mut self, work: Work, count: usize) -> Vec<(Step, u64)> {
        let step = |_| {
            self.turn += 1;
            let step = self.choose(work);
            self.follow(step)
        };
        (0..count).map(step).collect()
    }

    fn choose(&mut self, work: Work) -> Step {
        let (count, mut date) = (self.rows.len(), self.random.next());
        let mut indexes = std::iter::repeat_with(|| self.random.below(count));
        let mut index = indexes.find(|index| self.rows[*index].1.has(self.label)).expect("it is endless");
        let page = self.reference.page();
        match work {
            Work::Exchange => {
                let (id, mail) = self.rows[index];
                return Step::Exchange(index, id, (id + count as u64, Mail { date, ..mail }));
            }
            Work::Scroll => {
                let last = (count / 4 / PAGE).min(9);
                return Step::ScrollTo((last - (self.turn % (2 * last)).abs_diff(last)) * PAGE);
            }
            Work::Filter => return Step::FilterBy((self.label + 1) % 64),
            Work::SeenEdit | Work::ScrolledSeenEdit if self.turn % 2 == 1 => {
                let (newest, oldest) = (page[1].1.date, page[PAGE - 2].1.date);
                date = oldest + date % (newest - oldest);
            }
            Work::SeenEdit | Work::ScrolledSeenEdit => index = page[2 + self.random.below(PAGE - 3)].0 as usize % count,
            _ => {}
        }
        Step::Set(index, (self.rows[index].0, Mail { date, ..self.rows[index].1 }))
    }

    fn follow(&mut self, step: Step) -> (Step, u64) {
        match step {
            Step::Set(index, row) | Step::Exchange(index, _, row) => self.rows[index] = row,
            Step::ScrollTo(first) => self.first = first,
            Step::FilterBy(label) => self.label = label,
        }
        take(&mut self.reference, &step);
        (step, self.shown())
    }
}
