//! A sign-up form. Its two height fields update each other, its user name is checked by a slow lookup, and it can be
//! submitted only while what it shows now is valid. Each account is a file in `FOLDER`.
//!
//! ```sh
//! cargo run --example form -- FOLDER
//! ```

use std::{env, fs, path::PathBuf, process::ExitCode};

fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let ended = match arguments.as_slice() {
        [folder] if !folder.as_os_str().as_encoded_bytes().starts_with(b"-") => fs::read_dir(folder)
            .map_err(|error| format!("cannot keep accounts in {folder:?}: {error}"))
            .and_then(|_| terminal::run(folder.clone())),
        _ => Err("usage: form FOLDER".to_owned()),
    };
    ended.map_or_else(
        |message| {
            eprintln!("{message}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The view model: fields and a sink in, cells and streams out.
mod model {
    use seltzer::{Cell, Deferred, Field, Graph, Pipeline, Stream, StreamSink, strategy::IgnoreWhileBusy};
    use std::{
        fs::File,
        io::{self, Write},
        path::Path,
        sync::Arc,
        time::Duration,
    };

    /// The pause in the typing after which a name is looked up.
    pub const QUIET: Duration = Duration::from_millis(300);
    /// Added to each lookup and sign-up, to stand for a distant server.
    pub const LATENCY: Duration = Duration::from_secs(1);

    /// All that has been typed. The rest of the form follows from it.
    #[derive(Clone, Default)]
    struct Draft {
        name: String,
        height: Height,
    }

    #[derive(Clone, Copy, Default, PartialEq)]
    pub enum Unit {
        #[default]
        Cm,
        Inches,
    }

    impl Unit {
        fn in_cm(self) -> f64 {
            match self {
                Unit::Cm => 1.0,
                Unit::Inches => 2.54,
            }
        }
    }

    /// The text of the height field that was edited last. The other is worked out from it, so nothing echoes, or rounds
    /// what is being typed.
    #[derive(Clone, Default, PartialEq)]
    pub struct Height(pub Unit, pub String);

    impl Height {
        /// `None` unless the text is a plausible number.
        fn cm(&self) -> Option<f64> {
            self.1.parse::<f64>().ok().map(|number| number * self.0.in_cm()).filter(|cm| (50.0..=250.0).contains(cm))
        }

        pub fn text_in(&self, unit: Unit) -> String {
            match self.cm() {
                _ if unit == self.0 => self.1.clone(),
                Some(cm) => format!("{:.1}", cm / unit.in_cm()),
                None => String::new(),
            }
        }
    }

    /// What is known of the name that the field holds now.
    #[derive(Clone, Debug, PartialEq)]
    pub enum Verdict {
        Malformed,
        Checking,
        Free,
        Taken,
        Unknown(String),
    }

    #[derive(Clone, Debug, PartialEq)]
    pub struct Account {
        name: String,
        cm: f64,
    }

    /// The values that decide whether the form can be submitted.
    #[derive(Clone, Debug, PartialEq)]
    pub struct View {
        pub name: String,
        pub verdict: Verdict,
        pub height: Option<f64>,
        pub submitting: bool,
    }

    impl View {
        /// What a submit would send, or why there can be none.
        pub fn account(&self) -> Result<Account, &'static str> {
            match (&self.verdict, self.height) {
                _ if self.submitting => Err("a sign-up is under way"),
                (Verdict::Malformed, _) => Err("a name is 3 to 16 of a-z, 0-9 and _"),
                (Verdict::Taken, _) => Err("the name is taken"),
                (Verdict::Unknown(_), _) => Err("the name could not be checked: enter it again"),
                (_, None) => Err("a height is a number, from 50 to 250 cm"),
                (Verdict::Checking, _) => Err("the name is being checked"),
                (Verdict::Free, Some(cm)) => Ok(Account { name: self.name.clone(), cm }),
            }
        }
    }

    pub struct Form {
        pub name: Field<String>,
        pub height: Field<Height>,
        pub submit: StreamSink<()>,
        pub view: Cell<View>,
        /// The answer to each submit.
        pub notices: Stream<String>,
        sign_ups: Pipeline<Account, String, io::Error>,
    }

    impl Form {
        pub fn new(graph: &Graph, folder: Arc<Path>) -> Self {
            let (edit, draft) = graph.cell_sink(Draft::default());
            let name = edit.field(|draft| &draft.name, |draft| &mut draft.name);
            let height = edit.field(|draft| &draft.height, |draft| &mut draft.height);
            let (submit, submits) = graph.stream_sink::<()>();

            // The view decides what is submitted, and the sign-up shows in the view: a loop.
            graph.transaction(|| {
                let (view_loop, view) = graph.forward_cell::<View>();
                let asked = submits.snapshot(&view, |(), view| view.account());
                let (clock, accounts) = (graph.clock(), folder.clone());
                let sign_ups = asked.filter_map(|asked| asked.clone().ok()).map_async(
                    IgnoreWhileBusy::new(),
                    move |account, attempt| {
                        let (server, path) = (clock.sleep(LATENCY), accounts.join(&account.name));
                        async move {
                            server.await;
                            // Someone else may have taken the name since the lookup, so never overwrite.
                            attempt.blocking(move || writeln!(File::create_new(path)?, "{:.1} cm", account.cm)).await?;
                            Ok(account.name)
                        }
                    },
                );

                // Look the name up again when it changes, after any edit that follows a failed lookup, and when a
                // sign-up ends, since that changes who is registered.
                let edits = draft.updates().snapshot(&view, |draft, view| {
                    (draft.name != view.name || matches!(view.verdict, Verdict::Unknown(_))).then(|| draft.name.clone())
                });
                let after_sign_up = sign_ups.outcomes().snapshot(&name.cell(), |_, name| name.clone());
                let verdict = verdict(&edits.filter_map(Clone::clone).or_else(&after_sign_up), folder);
                view_loop.close(&draft.lift3(&verdict, &sign_ups.is_running(), |draft, verdict, &submitting| View {
                    name: draft.name.clone(),
                    verdict: verdict.clone(),
                    height: draft.height.cm(),
                    submitting,
                }));

                let notices = asked
                    .filter_map(|asked| asked.as_ref().err().map(|reason| format!("not submitted: {reason}")))
                    .or_else(&sign_ups.results().map(|name| format!("welcome, {name}")))
                    .or_else(&sign_ups.errors().map(|error| format!("sign-up failed: {error}")));
                Self { name, height, submit, view, notices, sign_ups }
            })
        }

        /// Settles when the sign-up under way, if any, has ended.
        pub fn finish(&self) -> Deferred<()> {
            self.sign_ups.drain()
        }
    }

    /// The result of looking up the latest of `names`. It never shows the result for an earlier name.
    fn verdict(names: &Stream<String>, folder: Arc<Path>) -> Cell<Verdict> {
        let clock = names.graph().clock();
        // With the count in the key, the same name is looked up afresh.
        let asked = names.fold((String::new(), 0_u64), |(_, count), name| (name.clone(), count + 1));
        let options = asked.resource_with().when(|(name, _)| is_well_formed(name)).debounce(QUIET);
        let is_taken = options.run(move |(name, _), attempt| {
            let (server, path) = (clock.sleep(LATENCY), folder.join(name));
            async move {
                server.await;
                attempt.blocking(move || path.try_exists()).await
            }
        });
        is_taken.state().map(|is_taken| match (is_taken.value(), is_taken.error()) {
            _ if is_taken.is_loading() => Verdict::Checking,
            (_, Some(error)) => Verdict::Unknown(error.to_string()),
            (Some(true), None) => Verdict::Taken,
            (Some(false), None) => Verdict::Free,
            (None, None) => Verdict::Malformed,
        })
    }

    /// Such a name is also safe as the name of a file.
    fn is_well_formed(name: &str) -> bool {
        (3..=16).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    }
}

/// Stands for a toolkit: three text entries and a label. A line of input types into an entry, and each change on the
/// screen becomes a line of output.
mod terminal {
    use crate::model::{Form, Height, Unit, Verdict, View};
    use seltzer::{Binding, EventLoop, Graph, Listener};
    use std::{
        cell::RefCell,
        io::{self, BufRead, Write},
        path::PathBuf,
        rc::Rc,
    };

    const ENTRIES: [&str; 3] = ["name", "cm", "in"];
    const STATUS: usize = ENTRIES.len();
    const HELP: &str = "commands: name TEXT, cm NUMBER, in NUMBER, submit, quit";

    #[derive(Default)]
    struct Screen {
        /// The texts of the entries, followed by the status.
        texts: RefCell<[String; 4]>,
        drawn: RefCell<String>,
    }

    impl Screen {
        /// `{:?}` escapes the control characters of what was typed.
        fn line(&self) -> String {
            let [name, cm, inches, status] = &*self.texts.borrow();
            format!("name {name:?}  cm {cm:?}  in {inches:?}  | {status}")
        }

        /// It draws in a later job, when all the widgets have been set.
        fn set(self: &Rc<Self>, main: &EventLoop, widget: usize, text: &str) {
            self.texts.borrow_mut()[widget] = text.to_owned();
            let screen = self.clone();
            let draw = main.spawn_local(async move {
                let line = screen.line();
                if screen.drawn.replace(line.clone()) != line {
                    say(&line);
                }
            });
            draw.detach();
        }

        fn setter(self: &Rc<Self>, widget: usize) -> impl Fn(&String) + use<> {
            let screen = self.clone();
            move |text| screen.set(&EventLoop::current().expect("widgets are set in a job"), widget, text)
        }
    }

    pub struct Window {
        main: EventLoop,
        screen: Rc<Screen>,
        entries: [Binding<String>; 3],
        _status: Listener,
    }

    impl Window {
        pub fn new(main: &EventLoop, form: &Form) -> Self {
            let screen = Rc::<Screen>::default();
            let height_entry = |unit, widget| {
                let (height, text) = (form.height.clone(), form.height.cell().map(move |height| height.text_in(unit)));
                text.bind(main, move |text| height.send(Height(unit, text)), screen.setter(widget))
            };
            Self {
                entries: [
                    form.name.bind(main, screen.setter(0)),
                    height_entry(Unit::Cm, 1),
                    height_entry(Unit::Inches, 2),
                ],
                _status: form.view.map(status).listen_latest_on(main, screen.setter(STATUS)),
                main: main.clone(),
                screen,
            }
        }

        /// Returns whether there is such an entry.
        pub fn type_into(&self, entry: &str, text: &str) -> bool {
            let Some(widget) = ENTRIES.iter().position(|name| *name == entry) else { return false };
            self.entries[widget].edited(text.to_owned());
            self.screen.set(&self.main, widget, text);
            true
        }

        #[cfg(test)]
        pub fn drawn(&self) -> String {
            self.main.run_until_stalled();
            self.screen.drawn.borrow().clone()
        }
    }

    pub fn run(folder: PathBuf) -> Result<(), String> {
        let main = EventLoop::new();
        let form = Form::new(&Graph::on(&main), folder.into());
        say(HELP);
        let _notices = form.notices.listen_on(&main, |notice| say(notice));
        let window = Window::new(&main, &form);
        let read = obey(&main, &form, &window);
        main.block_on(form.finish()).map_err(|error| error.to_string())?;
        main.run_until_stalled();
        read.map_err(|error| format!("cannot read the input: {error}"))
    }

    /// Carries out commands until `quit` or the end of the input.
    fn obey(main: &EventLoop, form: &Form, window: &Window) -> io::Result<()> {
        loop {
            main.run_until_stalled();
            let next_line = main.executor().execute_blocking(|| io::stdin().lock().split(b'\n').next());
            let Some(line) = main.block_on(next_line).map_err(io::Error::other)?.transpose()? else { return Ok(()) };
            let line = String::from_utf8_lossy(&line);
            let (command, text) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
            match (command, text.trim()) {
                ("submit", "") => form.submit.send(()),
                ("quit", "") => return Ok(()),
                ("", _) => {}
                (entry, text) => {
                    if !window.type_into(entry, text) {
                        say(&format!("cannot understand {:?}; {HELP}", line.trim()));
                    }
                }
            }
        }
    }

    fn status(view: &View) -> String {
        match (&view.verdict, view.account()) {
            (_, Ok(_)) => "ready to submit".to_owned(),
            (Verdict::Unknown(cause), Err(reason)) => format!("{reason} ({cause})"),
            (_, Err(reason)) => reason.to_owned(),
        }
    }

    /// A closed output is no reason to abandon a sign-up.
    fn say(line: &str) {
        _ = writeln!(io::stdout(), "{line}");
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Form, Height, LATENCY, QUIET, Unit, Verdict},
        terminal::Window,
    };
    use seltzer::{Cell, EventLoop, Graph};
    use std::fs;
    use tempfile::TempDir;

    /// A form with a valid height, over a folder in which `lemon` is taken.
    fn open() -> (EventLoop, Form, Cell<String>, TempDir) {
        let (main, folder) = (EventLoop::with_virtual_time(), TempDir::new().unwrap());
        fs::write(folder.path().join("lemon"), "").unwrap();
        let form = Form::new(&Graph::on(&main), folder.path().into());
        let notice = form.notices.hold(String::new());
        form.height.send(Height(Unit::Cm, "180".into()));
        (main, form, notice, folder)
    }

    fn check(main: &EventLoop, form: &Form, name: &str) -> Verdict {
        form.name.send(name.into());
        main.advance(QUIET + LATENCY);
        form.view.sample().verdict
    }

    #[test]
    fn each_height_field_updates_the_other_and_keeps_what_was_typed() {
        let (main, form, ..) = open();
        let window = Window::new(&main, &form);
        assert!(window.drawn().contains(r#"cm "180"  in "70.9""#));
        window.type_into("in", "6");
        window.type_into("in", "60.");
        assert!(window.drawn().contains(r#"cm "152.4"  in "60.""#));
    }

    #[test]
    fn a_bad_height_clears_the_other_field_and_bars_a_submit() {
        let (main, form, notice, _folder) = open();
        assert_eq!(check(&main, &form, "lime"), Verdict::Free);
        for text in ["tall", "", "NaN", "inf", "-70", "180"] {
            form.height.send(Height(Unit::Inches, text.into()));
            form.submit.send(());
            assert_eq!(form.height.cell().sample().text_in(Unit::Cm), "");
            assert_eq!(notice.sample(), "not submitted: a height is a number, from 50 to 250 cm");
        }
    }

    #[test]
    fn names_are_checked_for_their_form_and_in_the_folder() {
        let (main, form, _, _folder) = open();
        assert_eq!(check(&main, &form, "lemon"), Verdict::Taken);
        for name in ["", "li", "../lime", "Lime", "abcdefghijklmnopq"] {
            assert_eq!(check(&main, &form, name), Verdict::Malformed);
        }
    }

    #[test]
    fn an_edit_withdraws_the_verdict_at_once() {
        let (main, form, notice, _folder) = open();
        assert_eq!(check(&main, &form, "lime"), Verdict::Free);
        form.name.send("lemon".into());
        form.submit.send(());
        assert_eq!(notice.sample(), "not submitted: the name is being checked");
    }

    #[test]
    fn an_answer_that_is_due_during_the_pause_after_an_edit_never_shows() {
        let (main, form, _, _folder) = open();
        let ever_ready = form.view.updates().fold(false, |ever, view| *ever || view.account().is_ok());
        form.name.send("lime".into());
        main.advance(QUIET + LATENCY - QUIET / 2);
        assert_eq!(check(&main, &form, "lemon"), Verdict::Taken);
        assert!(!ever_ready.sample());
    }

    #[test]
    fn a_sign_up_is_written_once_and_takes_the_name() {
        let (main, form, notice, folder) = open();
        check(&main, &form, "lime");
        form.submit.send(());
        form.submit.send(());
        assert_eq!(notice.sample(), "not submitted: a sign-up is under way");

        main.advance(LATENCY);
        assert_eq!((notice.sample().as_str(), form.view.sample().verdict), ("welcome, lime", Verdict::Checking));
        assert_eq!(fs::read_to_string(folder.path().join("lime")).unwrap(), "180.0 cm\n");
        main.advance(QUIET + LATENCY);
        assert_eq!(form.view.sample().verdict, Verdict::Taken);
    }

    #[test]
    fn a_name_taken_since_its_lookup_is_not_overwritten() {
        let (main, form, notice, folder) = open();
        check(&main, &form, "lime");
        fs::write(folder.path().join("lime"), "first").unwrap();
        form.submit.send(());
        main.block_on(form.finish()).unwrap();
        assert!(notice.sample().starts_with("sign-up failed"));
        assert_eq!(fs::read_to_string(folder.path().join("lime")).unwrap(), "first");
    }

    #[cfg(unix)]
    #[test]
    fn a_failed_lookup_bars_a_submit_until_the_name_is_entered_again() {
        let (main, form, _, folder) = open();
        let path = folder.path().join("lime");
        std::os::unix::fs::symlink(&path, &path).unwrap();
        assert!(matches!(check(&main, &form, "lime"), Verdict::Unknown(_)));
        assert!(form.view.sample().account().is_err());

        fs::remove_file(path).unwrap();
        assert_eq!(check(&main, &form, "lime"), Verdict::Free);
    }

    #[test]
    fn typed_control_characters_are_shown_escaped() {
        let (main, form, ..) = open();
        let window = Window::new(&main, &form);
        main.run_until_stalled();
        window.type_into("name", "\x1b[2J\u{9b}");
        window.type_into("cm", "\x07\r");
        let line = window.drawn();
        assert!(line.contains(r"\u{1b}[2J") && !line.contains(char::is_control), "{line:?}");
    }

    #[test]
    fn a_dropped_form_leaves_no_nodes() {
        let (main, form, notice, _folder) = open();
        let graph = form.view.graph().clone();
        check(&main, &form, "lime");
        drop((form, notice));
        main.run_until_stalled();
        assert_eq!(graph.node_count(), 0);
    }
}
