//! Made-up issues, for trying the tracker at any size.

use std::time::{SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use tracker_api::{Issue, Priority, Status};

const PARTS: &str = "Checkout, Calendar sync, CSV export, Sign-in page, Invoice preview, Photo upload, Search box, \
    Dashboard, Password reset, Audit log, Billing report, Map view, Team settings, Weekly digest, Comment editor, \
    File browser, Onboarding tour, Webhook delivery, Address form, Video player, Inbox, Order history, Print layout, \
    Notification list, Keyboard help, Trash folder, Usage chart, Tag picker, Release notes, Account deletion";

const FAULTS: &str = "freezes, loses the last change, shows yesterday's totals, times out, scrolls back to the top, \
    ignores the time zone, sends the same request twice, is cut off, flickers, drops accented letters, \
    forgets the sort order, stays empty, rounds the wrong way, traps the keyboard focus, uses too much memory, \
    opens in the wrong language";

const OCCASIONS: &str = "after a reload, on a slow connection, in dark mode, with two tabs open, on a narrow screen, \
    for new accounts, at midnight, with more than 500 entries, after the session expires, when offline, \
    with a screen reader, after an undo, during an import, in a shared workspace, on the first visit";

const NOTES: &str = "It began with the last release; A customer sent a recording; The logs show nothing unusual; \
    Clearing the cache helps for a while; It happens about one time in five; Staging behaves the same; \
    Support has had three reports this week; A rollback made no difference; The profiler points at the date parser; \
    There is no test for this path yet";

const TEAMS: &str = "Accounts, Billing, Design, Docs, Mobile, Platform, Support, Web";

const TWO_YEARS: i64 = 2 * 365 * 24 * 3600;

/// The same issues each time, spread over the last two years.
pub fn issues(count: u32) -> impl Iterator<Item = Issue> {
    let [parts, faults, occasions, teams] =
        [PARTS, FAULTS, OCCASIONS, TEAMS].map(|all| Vec::from_iter(all.split(", ")));
    let notes = Vec::from_iter(NOTES.split("; "));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs() as i64);
    let mut random = Rng::with_seed(1);
    (0..count).rev().map(move |age| {
        let [part, fault, occasion, team, note] =
            [&parts, &faults, &occasions, &teams, &notes].map(|choices| choices[random.usize(..choices.len())]);
        let place = part.to_lowercase();
        Issue {
            title: format!("{part} {fault} {occasion}"),
            description: format!("To see it, open the {place} {occasion}. It {fault}.\n\n{note}."),
            status: Status::ALL[[0, 0, 0, 0, 1, 1, 2, 3, 3, 3][random.usize(..10)]],
            assignee: if random.u8(..5) == 0 { "" } else { team }.into(),
            priority: Priority::ALL[[0, 0, 1, 1, 1, 1, 1, 2, 2, 3][random.usize(..10)]],
            updated: now - TWO_YEARS * i64::from(age) / i64::from(count),
            ..Issue::default()
        }
    })
}
