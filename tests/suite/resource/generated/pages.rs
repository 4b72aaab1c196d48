//! Pages against a model.

use fastrand::Rng;
use seltzer::EventLoop;

use super::{Reached, for_each_seed, note, rolled_back, seconds, strict_graph};
use crate::resource::{
    pages::{Pager, Rows, SomePage, show},
    server::describe,
};

const UNWANTED: u8 = 0;
/// An operator downstream panics on a row with this value.
const POISON: u8 = 9;

#[derive(Default)]
struct Model {
    keeps_previous: bool,
    key: u8,
    /// What is shown, and the key that it was fetched for.
    pages: Vec<SomePage>,
    pages_key: u8,
    error: Option<&'static str>,
    job: Option<Job>,
    is_new_request: bool,
    until: usize,
    more_waits: bool,
    refresh_waits: bool,
    is_stopped: bool,
    idle_for: u64,
    cases: Reached,
}

enum Job {
    /// The pages that have come so far.
    Reload(Vec<SomePage>),
    More {
        was_called_for: bool,
    },
}

fn rows(pages: &[SomePage]) -> Rows {
    let mut rows = Rows::new();
    for (key, value) in pages.iter().flat_map(|page| page.rows.clone()) {
        match rows.iter_mut().find(|(known, _)| *known == key) {
            Some(row) => row.1 = value,
            None => rows.push((key, value)),
        }
    }
    rows
}

fn next(pages: &[SomePage]) -> Option<u32> {
    let (last, earlier) = pages.split_last()?;
    last.next.filter(|_| earlier.iter().all(|page| page.next != last.next))
}

impl Model {
    fn own(&self) -> &[SomePage] {
        if self.pages_key == self.key { &self.pages } else { &[] }
    }

    fn start(&mut self, job: Job) {
        if self.key != UNWANTED {
            (self.job, self.is_new_request, self.error, self.is_stopped) = (Some(job), true, None, false);
        }
    }

    fn select(&mut self, key: u8) {
        if key != self.key {
            (self.key, self.job, self.error, self.more_waits) = (key, None, None, false);
            self.pages.retain(|_| self.keeps_previous && key != UNWANTED);
            self.reload();
        }
    }

    fn reload(&mut self) {
        self.more_waits |= matches!(self.job, Some(Job::More { was_called_for: true }));
        self.refresh_waits = false;
        self.start(Job::Reload(Vec::new()));
    }

    fn refresh(&mut self) {
        match self.job {
            None => self.reload(),
            Some(Job::More { .. }) => self.refresh_waits = true,
            Some(Job::Reload(_)) => {}
        }
    }

    fn load_more(&mut self) {
        match self.job {
            None if self.own().is_empty() => self.reload(),
            Some(Job::More { .. }) => self.job = Some(Job::More { was_called_for: true }),
            _ => self.more_waits = !self.own().is_empty(),
        }
    }

    fn receive(&mut self, page: SomePage) {
        let (mut pages, is_reload) = match self.job.take().unwrap() {
            Job::Reload(pages) => (pages, true),
            Job::More { .. } => (self.pages.clone(), false),
        };
        pages.push(page);
        if is_reload && pages.len() < self.own().len() && next(&pages).is_some() {
            self.cases.insert("a reload of several pages".into());
            return self.start(Job::Reload(pages));
        }
        if rows(&pages).iter().any(|(_, value)| *value == POISON) {
            return self.fail("panicked");
        }
        if pages.last().unwrap().next != next(&pages) {
            self.cases.insert("a repeated cursor".into());
        }
        self.cases.extend(self.more_waits.then(|| "more followed a reload".into()));
        self.cases.extend(self.refresh_waits.then(|| "a refresh followed a page".into()));
        (self.pages, self.pages_key, self.idle_for) = (pages, self.key, 0);
    }

    fn fail(&mut self, error: &'static str) {
        self.pages = self.own().to_vec();
        (self.job, self.error, self.is_stopped, self.idle_for) = (None, Some(error), true, 0);
        (self.more_waits, self.refresh_waits) = (false, false);
    }

    fn settle(&mut self) {
        if self.job.is_none() && self.refresh_waits {
            self.reload();
        } else if self.job.is_none() {
            let was_called_for = std::mem::take(&mut self.more_waits);
            let is_short = !self.is_stopped && rows(self.own()).len() < self.until;
            if next(self.own()).is_some() && (was_called_for || is_short) {
                self.start(Job::More { was_called_for });
            }
        }
    }

    fn request(&self) -> Option<(u8, Option<u32>)> {
        match self.job.as_ref()? {
            Job::Reload(pages) => Some((self.key, next(pages))),
            Job::More { .. } => Some((self.key, next(&self.pages))),
        }
    }

    fn describe(&self) -> String {
        let more = if next(&self.pages).is_some() { "+" } else { "" };
        let value = (!self.pages.is_empty()).then(|| format!("{}{more}", self.pages.len()));
        describe(value.as_deref(), self.error, self.job.is_some(), value.is_some() && self.pages_key != self.key)
    }
}

/// Poison is only ever in a list's last page, so that no later page hides it.
fn random_page(rng: &mut Rng) -> SomePage {
    if rng.u8(..15) == 0 {
        return SomePage { rows: vec![(0, POISON)], next: None };
    }
    let rows = (0..rng.u8(..4)).map(|_| (rng.u8(..12), rng.u8(..2))).collect();
    SomePage { rows, next: (rng.u8(..8) > 0).then(|| rng.u32(..12)) }
}

fn history(seed: u64, reached: &mut Reached) {
    let (mut rng, main, server) = (Rng::with_seed(seed), EventLoop::with_virtual_time(), Pager::default());
    let (graph, reports) = strict_graph(&main);
    let mut model = Model { keeps_previous: rng.bool(), key: rng.u8(..4), ..Model::default() };
    let ((select, key), (scroll, until)) = (graph.cell_sink(model.key), graph.cell_sink(0));
    let (focus, focused) = graph.stream_sink();
    let options = key.resource_with().when(|key| *key != UNWANTED).refresh_on(&focused).refresh_every(seconds(3));
    let options = if model.keeps_previous { options.keep_previous() } else { options };
    let pages = options.load_until(&until).run_paged(server.fetcher());
    let strict =
        pages.rows().map(|_, value| (*value == POISON).then(|| -> () { std::panic::resume_unwind(Box::new(())) }));
    let in_step = pages.rows().count().lift(&pages.state(), |rows, state| *rows == 0 || state.value().is_some());
    let listener = in_step.listen(|is_in_step| assert!(is_in_step));
    model.reload();

    for step in 0..80 {
        main.run_until_stalled();
        model.settle();
        let (shown, request) = (model.describe(), model.request());
        note(reached, &if model.pages.is_empty() { shown.clone() } else { format!("v{shown}") });
        let begun = Vec::from_iter(request.filter(|_| std::mem::take(&mut model.is_new_request)));
        let expected = (shown, rows(&model.pages), Vec::from_iter(request), begun, vec![]);
        let state = show(&pages.state().sample());
        let found = (state, pages.rows().sample(), server.open(), server.take_begun(), reports.take());
        assert_eq!(found, expected, "seed {seed}, step {step}");

        let other = rng.u8(..4);
        match rng.u8(..24) {
            0 => {
                select.send(other);
                model.select(other);
            }
            1 | 2 => {
                pages.reload();
                model.reload();
            }
            3..=6 => {
                pages.load_more();
                model.load_more();
            }
            7 => {
                focus.send(());
                model.refresh();
            }
            8 => {
                model.until = rng.usize(..10);
                scroll.send(model.until);
            }
            9 => rolled_back(&graph, || match rng.u8(..3) {
                0 => select.send(other),
                1 => pages.reload(),
                _ => pages.load_more(),
            }),
            10 | 11 => {
                main.advance(seconds(1));
                model.idle_for += 1;
                if model.idle_for >= 3 && model.job.is_none() {
                    model.reload();
                }
            }
            _ if request.is_none() => {}
            12 => {
                server.reply(Err(()));
                model.fail("failed");
            }
            _ => {
                let page = random_page(&mut rng);
                server.reply(Ok(page.clone()));
                model.receive(page);
            }
        }
    }
    reached.extend(model.cases);
    drop((select, key, scroll, until, focus, focused, pages, strict, in_step, listener));
    main.run_until_stalled();
    assert_eq!((server.open(), graph.node_count()), (vec![], 0), "seed {seed}");
}

#[test]
fn it_agrees_with_a_model() {
    let cases =
        ["a refresh followed a page", "a reload of several pages", "a repeated cursor", "more followed a reload"];
    for_each_seed(history, &cases);
}
