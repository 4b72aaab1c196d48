//! The contact list in Leptos.

use contacts::{Contacts, Directory, Id, Row};
use leptos::{ev, prelude::*};
use seltzer::toolkit::leptos::{bind, graph, list, load, signal};

const ROW_HEIGHT: f64 = 34.0;

#[component]
pub fn App(directory: Directory) -> impl IntoView {
    let contacts = Contacts::new(&graph(), &directory);
    view! {
        <Tools contacts=contacts.clone() />
        <main>
            <List contacts=contacts.clone() />
            <Form contacts />
        </main>
    }
}

#[component]
fn Tools(contacts: Contacts) -> impl IntoView {
    let (query, by_email) = (bind(&contacts.query), bind(&contacts.by_email));
    let (can_undo, status) = (signal(&contacts.can_undo), signal(&contacts.status));
    view! {
        <header>
            <input type="text" placeholder="Search" aria-label="Search" bind:value=query />
            <label><input type="checkbox" bind:checked=by_email />"Sort by address"</label>
            <button disabled=move || !can_undo.get() on:click=move |_| contacts.undo()>"Undo"</button>
            <span role="status">{status}</span>
        </header>
    }
}

#[component]
fn List(contacts: Contacts) -> impl IntoView {
    let ((scroll, set_scroll), summary) = (bind(&contacts.scroll), signal(&contacts.summary));
    let (page, contacts) = (contacts.page.clone(), StoredValue::new(contacts));
    let on_wheel = move |event: ev::WheelEvent| {
        event.prevent_default();
        contacts.read_value().scroll_by((event.delta_y() / ROW_HEIGHT) as f32);
    };
    let on_slide = move |event| set_scroll.set(event_target_value(&event).parse().unwrap_or_default());
    view! {
        <section>
            <ul on:wheel=on_wheel>{list(&page, move |id, row| view! { <Line contacts id row /> })}</ul>
            <footer>
                <input type="range" max="1" step="any" aria-label="Scroll" prop:value=scroll on:input=on_slide />
                <span>{summary}</span>
            </footer>
        </section>
    }
}

#[component]
fn Line(contacts: StoredValue<Contacts>, id: Id, row: Signal<Row>) -> impl IntoView {
    let rename = move |event| contacts.read_value().rename(id, event_target_value(&event));
    view! {
        <li class:open=move || row.read().is_open>
            <input type="text" aria-label="Name" prop:value=move || row.get().contact.name on:input=rename />
            <button on:click=move |_| contacts.read_value().open(id)>{move || row.get().contact.email}</button>
        </li>
    }
}

#[component]
fn Form(contacts: Contacts) -> impl IntoView {
    let (title, email, check) = (signal(&contacts.title), bind(&contacts.email), load(&contacts.check));
    let on_submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        contacts.open_next();
    };
    view! {
        <form on:submit=on_submit>
            <h2>{title}</h2>
            <input type="text" aria-label="Address" bind:value=email />
            <Suspense fallback=|| view! { <p>"Checking…"</p> }>
                <p>{move || check.get().value().cloned()}</p>
            </Suspense>
            <p class="hint">"Enter opens the next contact."</p>
        </form>
    }
}
