//! `Cell::bind`, with a widget that raises its change event whenever it is set, as many toolkits' do.

use std::{
    cell::{OnceCell, RefCell},
    rc::Rc,
    time::Duration,
};

use seltzer::{Binding, Cell, EventLoop, Field, Value};

use crate::support::{hear, panic_of, unlucky, virtual_time, with};

pub struct Widget<T> {
    pub content: RefCell<Option<T>>,
    pub shown: RefCell<Vec<T>>,
    binding: OnceCell<Binding<T>>,
}

impl<T: Value + PartialEq> Widget<T> {
    pub fn bound(ui: &EventLoop, cell: &Cell<T>, send: impl Fn(T) + 'static) -> Rc<Self> {
        let widget = Rc::new(Self { content: None.into(), shown: vec![].into(), binding: OnceCell::new() });
        let weak = Rc::downgrade(&widget);
        let show = move |value: &T| {
            let widget = weak.upgrade().unwrap();
            widget.shown.borrow_mut().push(value.clone());
            widget.enter(value.clone());
        };
        widget.binding.set(cell.bind(ui, send, show)).unwrap();
        widget
    }

    pub fn of(ui: &EventLoop, field: &Field<T>) -> Rc<Self> {
        Self::bound(ui, &field.cell(), with!(field => move |value| field.send(value)))
    }

    pub fn binding(&self) -> &Binding<T> {
        self.binding.get().unwrap()
    }

    pub fn enter(&self, value: T) {
        self.content.replace(Some(value.clone()));
        self.binding().edited(value);
    }
}

#[track_caller]
pub fn settle(ui: &EventLoop) {
    assert!((0..20).any(|_| ui.turn(Duration::ZERO).is_none()), "the loop never comes to rest");
}

#[test]
fn two_keys_typed_before_the_loop_turns_are_not_shown_back() {
    let (ui, graph) = virtual_time();
    let text = Field::from(graph.cell_sink("").0);
    let (widget, steps) = (Widget::of(&ui, &text), hear(&text.cell().updates()));
    settle(&ui);
    widget.enter("a");
    widget.enter("ab");
    settle(&ui);
    assert_eq!((widget.shown.take(), steps.take()), (vec![""], vec!["a", "ab"]));
}

#[test]
fn nan_comes_to_rest() {
    let (ui, graph) = virtual_time();
    let number = Field::from(graph.cell_sink(f64::NAN).0);
    let (widget, steps) = (Widget::of(&ui, &number), hear(&number.cell().updates()));
    settle(&ui);
    widget.enter(f64::NAN);
    settle(&ui);
    assert_eq!(steps.take().len(), 1);
}

#[test]
fn an_edit_that_is_refused_corrected_or_panics_is_taken_back() {
    let (ui, graph) = virtual_time();
    let (input, edits) = graph.stream_sink();
    let cell = edits.map(unlucky).filter(|number| *number >= 0).map(|number| 100.min(*number)).hold(5);
    let widget = Widget::bound(&ui, &cell, with!(input => move |number| input.send(number)));
    settle(&ui);
    for (edit, ends_as) in [(-1, 5), (7, 7), (200, 100), (300, 100)] {
        widget.enter(edit);
        settle(&ui);
        assert_eq!(*widget.content.borrow(), Some(ends_as));
    }
    assert_eq!(panic_of(|| widget.enter(13)), "unlucky");
    settle(&ui);
    assert_eq!(widget.shown.take(), [5, 5, 100, 100, 100]);
    drop(widget);
    settle(&ui);
}

#[test]
fn an_edit_in_the_middle_of_a_job_is_not_overwritten_by_what_that_job_took() {
    let (ui, graph) = virtual_time();
    let (text, (pull, trigger)) = (Field::from(graph.cell_sink("old").0), graph.cell_sink(false));
    let slot = Rc::new(OnceCell::<Rc<Widget<_>>>::new());
    let type_in = with!(slot => move |is_pulled: &bool| if *is_pulled { slot.get().unwrap().enter("typed") });
    let first = trigger.listen_latest_on(&ui, type_in);
    let widget = slot.get_or_init(|| Widget::of(&ui, &text));
    settle(&ui);
    widget.enter("type");
    pull.send(true);
    settle(&ui);
    assert_eq!((widget.shown.take(), text.cell().sample()), (vec!["old"], "typed"));
    drop(first);
    settle(&ui);
}

#[test]
fn closing_the_scope_ends_a_binding_that_its_own_widget_holds() {
    let (ui, graph) = virtual_time();
    let (text, scope) = (Field::from(graph.cell_sink("").0), graph.scope());
    let widget = Rc::new(OnceCell::<Binding<_>>::new());
    let binding = scope.build(|| text.bind(&ui, with!(widget => move |_| assert!(widget.get().is_some()))));
    widget.set(binding.clone()).unwrap();
    settle(&ui);
    scope.close();
    binding.edited("too late");
    settle(&ui);
    assert_eq!((text.cell().sample(), Rc::strong_count(&widget)), ("", 1));
}
