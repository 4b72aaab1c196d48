//! The contact list in iced.

#[cfg(test)]
mod tests;

use contacts::{Contacts, Directory, Id, Row};
use iced::{
    Center, Element, Fill, Subscription,
    mouse::ScrollDelta,
    widget::{button, checkbox, column, mouse_area, row, rule, slider, text, text_input},
};
use seltzer::toolkit::{Snapshot, iced as toolkit};

const ROW_HEIGHT: f32 = 30.0;

fn main() -> iced::Result {
    iced::application(|| App::new(&Directory::default()), App::update, App::view)
        .subscription(App::subscription)
        .settings(iced::Settings { default_text_size: 14.into(), ..Default::default() })
        .title("Contacts")
        .window_size((720.0, 450.0))
        .run()
}

struct App {
    contacts: Contacts,
    adapter: toolkit::Adapter,
}

#[derive(Clone, Debug)]
enum Message {
    Graph(toolkit::Message),
    Open(Id),
    OpenNext,
    Rename(Id, String),
    Scroll(ScrollDelta),
    Undo,
}

impl App {
    fn new(directory: &Directory) -> Self {
        let adapter = toolkit::Adapter::new();
        App { contacts: Contacts::new(adapter.graph(), directory), adapter }
    }

    fn subscription(&self) -> Subscription<Message> {
        self.adapter.subscription().map(Message::Graph)
    }

    fn update(&mut self, message: Message) {
        match message {
            Message::Graph(message) => self.adapter.update(message),
            Message::Open(id) => self.contacts.open(id),
            Message::OpenNext => self.contacts.open_next(),
            Message::Rename(id, name) => self.contacts.rename(id, name),
            Message::Scroll(ScrollDelta::Lines { y, .. }) => self.contacts.scroll_by(-y),
            Message::Scroll(ScrollDelta::Pixels { y, .. }) => self.contacts.scroll_by(-y / ROW_HEIGHT),
            Message::Undo => self.contacts.undo(),
        }
    }

    fn view(&self) -> Element<'_, Message> {
        self.adapter.view(|now| {
            let body = row![list(now, &self.contacts), rule::vertical(1), form(now, &self.contacts)].spacing(12);
            column![tools(now, &self.contacts), body].spacing(12).padding(12).into()
        })
    }
}

fn tools<'a>(now: &Snapshot, contacts: &Contacts) -> Element<'a, Message> {
    let (query, by_email) = (&contacts.query, &contacts.by_email);
    row![
        text_input("Search", &now.get(&query.cell())).on_input(now.on_edit(query, Message::Graph)).width(280),
        checkbox(now.get(&by_email.cell())).label("Sort by address").on_toggle(now.on_edit(by_email, Message::Graph)),
        button("Undo").on_press_maybe(now.get(&contacts.can_undo).then_some(Message::Undo)),
        text(now.get(&contacts.status)),
    ]
    .spacing(12)
    .align_y(Center)
    .into()
}

fn list<'a>(now: &Snapshot, contacts: &Contacts) -> Element<'a, Message> {
    let lines = now.rows(&contacts.page, |rows| {
        let lines = column(rows.iter().map(|(id, row)| line(*id, row))).spacing(4);
        toolkit::keyed(rows.iter().map(|(id, _)| *id), lines)
    });
    let scroll = slider(0.0..=1.0, now.get(&contacts.scroll.cell()), now.on_edit(&contacts.scroll, Message::Graph));
    let footer = row![scroll.step(0.0001).width(260), text(now.get(&contacts.summary))].spacing(12).align_y(Center);
    column![mouse_area(lines).on_scroll(Message::Scroll), footer].spacing(12).width(Fill).into()
}

fn line<'a>(id: Id, row: &Row) -> Element<'a, Message> {
    let style = if row.is_open { button::primary } else { button::text };
    row![
        text_input("Name", &row.contact.name).on_input(move |name| Message::Rename(id, name)).width(190),
        button(text(row.contact.email.clone())).style(style).on_press(Message::Open(id)),
    ]
    .spacing(8)
    .height(ROW_HEIGHT)
    .into()
}

fn form<'a>(now: &Snapshot, contacts: &Contacts) -> Element<'a, Message> {
    column![
        text(now.get(&contacts.title)).size(20),
        text_input("Address", &now.get(&contacts.email.cell()))
            .on_input(now.on_edit(&contacts.email, Message::Graph))
            .on_submit(Message::OpenNext),
        text(now.get(&contacts.verdict)),
        text("Enter opens the next contact.").style(text::secondary),
    ]
    .spacing(8)
    .width(230)
    .into()
}
