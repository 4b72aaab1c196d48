//! The real program, on a pseudo-terminal, ended from outside.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    os::unix::process::ExitStatusExt,
    process::Command,
};

use rustix::{
    process::{Pid, Signal, kill_process},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
    termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize},
};

use crate::tree;

#[test]
fn a_signal_ends_the_program_with_the_terminal_as_it_was() {
    for signal in [Signal::TERM, Signal::HUP] {
        let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
        let name = ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
        let terminal = File::options().read(true).write(true).open(name).unwrap();
        tcsetwinsize(&terminal, Winsize { ws_row: 10, ws_col: 60, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let is_raw = || !tcgetattr(&terminal).unwrap().local_modes.contains(LocalModes::ICANON);

        let (root, end) = (tree(&[]), || terminal.try_clone().unwrap());
        let mut search =
            Command::new(env!("CARGO_BIN_EXE_search")).arg(root.path()).stdin(end()).stdout(end()).spawn().unwrap();
        let mut sequences = BufReader::new(File::from(screen)).split(0x1b).map(Result::unwrap);
        assert!(sequences.any(|sequence| sequence == b"[?1049h") && is_raw(), "it takes the alternate screen");

        kill_process(Pid::from_child(&search), signal).unwrap();
        assert_eq!(search.wait().unwrap().signal(), Some(signal.as_raw()));
        assert!(!is_raw() && sequences.any(|sequence| sequence == b"[?1049l"));
    }
}
