//! `Error::chained`.

use std::{error::Error as StdError, fmt, io, iter, sync::Arc};

use seltzer::Error;

type Boxed = Box<dyn StdError + Send + Sync>;

#[derive(Debug)]
struct CannotSave(io::Error);

impl fmt::Display for CannotSave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot save")
    }
}

impl StdError for CannotSave {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&self.0)
    }
}

fn report(error: impl Into<Boxed>) -> Vec<String> {
    let error: Box<dyn StdError> = error.into();
    iter::successors(Some(&*error), |&error| error.source()).map(ToString::to_string).collect()
}

#[test]
fn the_chain_has_the_works_error_and_its_causes_once_each() {
    let cannot_save = || CannotSave(io::Error::other("disk full"));
    let expected = ["the operation failed", "cannot save", "disk full"];
    assert_eq!(report(Error::Failed(Arc::new(cannot_save())).chained(|e| e)), expected);

    let boxed = Error::Failed(Arc::new(Boxed::from(cannot_save()))).chained(|e| &**e);
    assert!(boxed.source().unwrap().is::<CannotSave>());
    assert_eq!(report(boxed), expected);
}

#[test]
fn other_ends_speak_for_themselves() {
    let chained = Error::<Arc<io::Error>>::TimedOut.chained(|e| e);
    assert!(matches!(chained.error(), Error::TimedOut));
    assert_eq!(report(chained), ["timed out"]);
}
