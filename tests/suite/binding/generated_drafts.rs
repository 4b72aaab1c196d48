//! Random writes to a draft and steps of its source, in all sorts of transactions, against a plain model.

use proptest::{collection::vec, option, prelude::*};

use crate::support::{
    graph, hear,
    programs::config,
    transactions::{Places, place},
    with,
};

/// A field that is always there, and one that may not be.
type Form = (u8, Option<u8>);

#[derive(Clone, Debug)]
enum Call {
    Source(Form),
    Record(u8),
    Whole(Form),
    IncrementFirst,
    SetSecond(u8),
    Reset,
}

fn call() -> impl Strategy<Value = Call> {
    let form = || (0..3_u8, option::of(0..2_u8));
    prop_oneof![
        3 => form().prop_map(Call::Source),
        1 => (0..2_u8).prop_map(Call::Record),
        2 => form().prop_map(Call::Whole),
        3 => Just(Call::IncrementFirst),
        3 => (0..2_u8).prop_map(Call::SetSecond),
        1 => Just(Call::Reset),
    ]
}

#[derive(Clone, Copy, Default)]
struct Model {
    source: Form,
    record: u8,
    value: Form,
    base: Form,
}

impl Model {
    fn transaction(&mut self, calls: &[Call]) {
        let before = *self;
        for call in calls {
            match *call {
                Call::Source(form) => self.source = form,
                Call::Record(record) => self.record = record,
                _ => {}
            }
        }
        let follows = before.value == before.source || self.record != before.record;
        self.write(if follows { self.source } else { self.value });
        for call in calls {
            match *call {
                Call::Whole(form) => self.write(form),
                Call::IncrementFirst => self.write(((self.value.0 + 1) % 3, self.value.1)),
                Call::SetSecond(second) => self.write((self.value.0, self.value.1.and(Some(second)))),
                Call::Reset => self.write(self.source),
                Call::Source(_) | Call::Record(_) => {}
            }
        }
    }

    fn write(&mut self, value: Form) {
        self.value = value;
        if value == self.source {
            self.base = value;
        }
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn drafts_agree_with_the_model(program in vec((place(), vec(call(), 1..4)), 0..20), closes_at in 0..60_usize) {
        let graph = graph();
        let (places, scope) = (Places::new(&graph), graph.scope());
        let ((set_source, source), (set_record, record)) = (graph.cell_sink(Form::default()), graph.cell_sink(0));
        // The source is deeper in the graph than the record.
        let draft = scope.build(|| source.lift(&record, |source, _| *source).draft(&record));
        let first = draft.whole().field(|form| &form.0, |form| &mut form.0);
        let second = draft.whole().field(|form| &form.1, |form| &mut form.1).or(9);
        let steps = hear(&draft.whole().cell().updates());
        let mut model = Model::default();

        for (index, (place, calls)) in program.into_iter().enumerate() {
            if index == closes_at {
                scope.close();
            }
            let body = with!(calls, set_source, set_record, draft, first, second => move || {
                for call in &calls {
                    match *call {
                        Call::Source(form) => set_source.send(form),
                        Call::Record(record) => set_record.send(record),
                        Call::Whole(form) => draft.whole().send(form),
                        Call::IncrementFirst => first.update(|first| *first = (*first + 1) % 3),
                        Call::SetSecond(value) => second.send(value),
                        Call::Reset => draft.reset(),
                    }
                }
            });
            let before = model.value;
            if places.run(place, body) && index < closes_at {
                model.transaction(&calls);
            }
            prop_assert_eq!((first.cell().sample(), second.cell().sample()), (model.value.0, model.value.1.unwrap_or(9)));
            prop_assert_eq!((draft.base().sample(), draft.is_dirty().sample()), (model.base, model.value != model.source));
            prop_assert_eq!(steps.take(), Vec::from_iter((model.value != before).then_some(model.value)));
        }
    }
}
