//! The contact list in Slint.

#[cfg(test)]
mod tests;

use std::error::Error;

use contacts::{Contacts, Directory, Id, Row};
use seltzer::toolkit::slint::{Adapter, Connection};
use slint::ModelRc;

slint::slint! {
    export { ContactsWindow, Line } from "../ui/contacts.slint";
}

fn main() -> Result<(), Box<dyn Error>> {
    let (window, adapter) = (ContactsWindow::new()?, Adapter::new()?);
    let _connection = connect(&window, &adapter, &Contacts::new(adapter.graph(), &Directory::default()));
    Ok(window.run()?)
}

fn connect(window: &ContactsWindow, adapter: &Adapter, contacts: &Contacts) -> Connection<ContactsWindow> {
    let [rename, scroll, open, next, undo] = std::array::from_fn(|_| contacts.clone());
    window.on_scroll_by(move |rows| scroll.scroll_by(rows));
    window.on_open(move |id| open.open(id));
    window.on_open_next(move || next.open_next());
    window.on_undo(move || undo.undo());

    let lines = adapter.model(&contacts.page, line).on_edit(move |id, line| rename.rename(*id, line.name.into()));
    window.set_lines(ModelRc::new(lines));
    adapter
        .connect(window)
        .bind(&contacts.query, ContactsWindow::set_query, ContactsWindow::on_query_edited)
        .bind(&contacts.by_email, ContactsWindow::set_by_email, ContactsWindow::on_by_email_edited)
        .bind(&contacts.scroll, ContactsWindow::set_scroll, ContactsWindow::on_scroll_edited)
        .bind(&contacts.email, ContactsWindow::set_email, ContactsWindow::on_email_edited)
        .show(&contacts.summary, ContactsWindow::set_summary)
        .show(&contacts.title, ContactsWindow::set_name)
        .show(&contacts.verdict, ContactsWindow::set_verdict)
        .show(&contacts.status, ContactsWindow::set_status)
        .show(&contacts.can_undo, ContactsWindow::set_can_undo)
}

fn line(id: &Id, Row { contact, is_open }: &Row) -> Line {
    Line { id: *id, name: contact.name.as_str().into(), email: contact.email.as_str().into(), is_open: *is_open }
}
