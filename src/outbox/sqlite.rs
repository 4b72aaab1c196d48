//! A storage in one SQLite file, written by a dedicated thread.

mod file;

use std::{
    fmt, io,
    path::{self, Path, PathBuf},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Duration,
};

use futures::channel::oneshot;

use self::file::File;
use super::Storage;
use crate::executor::BoxFuture;

/// How long dropping the storage waits for a disk that does not answer.
const LONGEST_CLOSING: Duration = Duration::from_secs(5);

/// A storage in a SQLite file. It needs the feature `sqlite`, or `sqlite-bundled` to compile SQLite as well.
///
/// Each write is one transaction, and is synced to the disk before it counts as stored. Writes run on another thread,
/// which virtual time does not wait for.
///
/// While the file is open, and after a crash, the latest writes are in a second file whose name ends in `-wal`. Never
/// delete or move one without the other. Once the outbox has closed there is one file, which you can copy or delete.
///
/// Dropping the storage closes the file. It waits at most five seconds for a write that is under way.
///
/// The [values](Storage#the-stored-format) are in the table `entries (name, value)`. The file's `application_id` is
/// 0x536C747A, and its `user_version` is 1.
///
/// ```
/// use seltzer::outbox::Sqlite;
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("outbox.db");
/// let storage = Sqlite::open(&path)?;
///
/// let error = Sqlite::open(&path).unwrap_err();
/// assert_eq!(error.kind(), std::io::ErrorKind::ResourceBusy);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Sqlite {
    path: PathBuf,
    /// What the file held when it was opened, until `load` takes it.
    values: Option<Vec<(String, Vec<u8>)>>,
    requests: Sender<Request>,
}

enum Request {
    Write(Vec<(String, Option<Vec<u8>>)>, oneshot::Sender<io::Result<()>>),
    /// The sender is dropped when the file has been closed.
    Close(Sender<()>),
}

impl Sqlite {
    /// Opens the file, or creates it if it does not exist. The folder must exist. This checks and reads the whole file
    /// before it returns.
    ///
    /// The file is locked until the storage is dropped or the process ends. On Unix a process loses that lock if it
    /// opens the file in any other way than through SQLite, so do not copy the file while it is open.
    ///
    /// # Errors
    ///
    /// If this fails, the file is left unchanged. The error's message names the file and the cause.
    ///
    /// | the file | [`io::ErrorKind`] |
    /// | --- | --- |
    /// | is open in this program or another | `ResourceBusy` |
    /// | is damaged, is from a newer release, or is not an outbox | `InvalidData` |
    /// | is in a folder that does not exist | `NotFound` |
    /// | cannot be written | `PermissionDenied`, `StorageFull` or `Other` |
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let open = || {
            // Use an absolute path, because SQLite gives a special meaning to names such as `:memory:` and `file:a`.
            let path = path::absolute(path)?;
            let (file, values) = File::open(&path)?;
            let (requests, received) = mpsc::channel();
            thread::Builder::new().name("seltzer-sqlite".into()).spawn(move || serve(file, received))?;
            Ok(Self { path, values: Some(values), requests })
        };
        open().map_err(|error| explain("open", path, error))
    }
}

fn serve(mut file: File, requests: Receiver<Request>) {
    for request in requests {
        match request {
            Request::Write(batch, done) => _ = done.send(file.write(&batch)),
            Request::Close(_closed) => return drop(file),
        }
    }
}

fn explain(action: &str, path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} the outbox {path:?}: {error}"))
}

impl Storage for Sqlite {
    fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>> {
        self.values.take().ok_or_else(|| explain("load", &self.path, io::Error::other("it has been loaded before")))
    }

    fn write(&mut self, batch: Vec<(String, Option<Vec<u8>>)>) -> BoxFuture<'static, io::Result<()>> {
        let (done, written) = oneshot::channel();
        let _ = self.requests.send(Request::Write(batch, done));
        let path = self.path.clone();
        Box::pin(async move {
            let result = written.await.unwrap_or_else(|_| Err(io::Error::other("its thread has ended")));
            result.map_err(|error| explain("write", &path, error))
        })
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        let (closed, closing) = mpsc::channel();
        let _ = self.requests.send(Request::Close(closed));
        let _ = closing.recv_timeout(LONGEST_CLOSING);
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sqlite").field("path", &self.path).finish_non_exhaustive()
    }
}
