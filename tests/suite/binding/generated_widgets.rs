//! Two widgets on one correcting cell, against a plain model.

use proptest::{collection::vec, prelude::*};

use super::two_way::{Widget, settle};
use crate::support::{programs::config, virtual_time, with};

#[derive(Clone, Debug)]
enum Action {
    Edit(usize, u8),
    Compose(usize, bool),
    ShowAgain(usize),
    SendFromElsewhere(u8),
    Update,
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        5 => (0..2_usize, 0..6_u8).prop_map(|(widget, value)| Action::Edit(widget, value)),
        2 => (0..2_usize, prop::bool::weighted(0.3)).prop_map(|(widget, is_on)| Action::Compose(widget, is_on)),
        1 => (0..2_usize).prop_map(Action::ShowAgain),
        2 => (0..6_u8).prop_map(Action::SendFromElsewhere),
        3 => Just(Action::Update),
    ]
}

/// The cell refuses zero, and corrects five to four.
fn accepted(value: u8) -> Option<u8> {
    (value != 0).then_some(value.min(4))
}

#[derive(Default)]
struct ModelWidget {
    has: Option<u8>,
    /// The value that it was last shown, or that its own edit led to.
    known: Option<u8>,
    is_composing: bool,
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn bindings_agree_with_the_model(actions in vec(action(), 0..40)) {
        let (ui, graph) = virtual_time();
        let (input, edits) = graph.stream_sink();
        let cell = edits.filter_map(|value| accepted(*value)).hold(1);
        let widgets = [(); 2].map(|()| Widget::bound(&ui, &cell, with!(input => move |value| input.send(value))));
        let (mut value, mut models) = (1, <[ModelWidget; 2]>::default());
        for action in actions {
            let mut expected = [vec![], vec![]];
            match action {
                Action::Edit(index, entered) => {
                    widgets[index].enter(entered);
                    let model = &mut models[index];
                    let is_seen = model.known.is_some() && [model.known, model.has].contains(&Some(value));
                    if let Some(taken) = accepted(entered).filter(|_| is_seen || model.is_composing) {
                        (value, model.known) = (taken, Some(taken));
                    }
                    model.has = Some(entered);
                }
                Action::Compose(index, is_on) => {
                    widgets[index].binding().composing(is_on);
                    models[index].is_composing = is_on;
                }
                Action::ShowAgain(index) => {
                    widgets[index].binding().show_again();
                    (models[index].has, models[index].known) = (None, None);
                }
                Action::SendFromElsewhere(sent) => {
                    input.send(sent);
                    value = accepted(sent).unwrap_or(value);
                }
                Action::Update => {
                    settle(&ui);
                    for (model, shown) in models.iter_mut().zip(&mut expected).filter(|(model, _)| !model.is_composing) {
                        shown.extend((model.has != Some(value)).then_some(value));
                        (model.has, model.known) = (Some(value), Some(value));
                    }
                }
            }
            prop_assert_eq!(cell.sample(), value);
            prop_assert_eq!(widgets.each_ref().map(|widget| widget.shown.take()), expected);
        }
        drop(widgets);
        settle(&ui);
    }
}
