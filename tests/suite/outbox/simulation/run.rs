//! One seeded program: a user, a client that crashes, a disk, a network, a server and a second writer.

use std::{
    collections::{BTreeSet, HashMap},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::Duration,
};

use fastrand::Rng;
use futures::{FutureExt, channel::oneshot, future::LocalBoxFuture};
use seltzer::{
    Deferred, Instant,
    outbox::{ChangeId, Failure, News, Pending, State},
};

use super::{
    audit::Audit,
    client::{Attempt, Client, Disk, Options},
    server::{Event, FIRST_ROWS, Kind, Op, Row, Server, Tag, news},
};
use crate::support::ms;

const STEPS: usize = 100;

/// A crash besides the random ones: after this step, and with the write that is under way landing or not.
#[derive(Clone, Copy, Debug)]
pub struct Crash {
    pub after_step: usize,
    pub write_lands: bool,
}

/// A fetch of all rows, which the server answers at some moment between its beginning and its end.
struct Refresh {
    future: LocalBoxFuture<'static, ()>,
    reply: oneshot::Sender<News<u8, Row>>,
    snapshot: Option<News<u8, Row>>,
}

/// What ends with the client. Whatever holds one of its handles comes before it.
struct Session {
    refreshes: Vec<Refresh>,
    receipts: Vec<(Tag, Deferred<()>)>,
    /// The attempts that wait for an answer, each with its number among all.
    attempts: Vec<(usize, Attempt)>,
    feed_position: usize,
    is_paused: bool,
    busy_until: Option<Instant>,
    client: Client,
}

/// A request on its way to the server. It outlives the attempt and the client.
#[derive(Clone)]
struct Request {
    attempt: usize,
    op: Op,
    idempotency_key: String,
}

pub struct Run {
    rng: Rng,
    options: Options,
    server: Server,
    disk: Disk,
    session: Option<Session>,
    requests: Vec<Request>,
    responses: Vec<(usize, Result<Vec<Event>, Failure>)>,
    /// What was sent under each idempotency key.
    sealed: HashMap<String, Op>,
    attempt_count: usize,
    last_tag: Tag,
    next_row: u8,
    audit: Audit,
    pub reached: BTreeSet<&'static str>,
    /// The crashes that could follow each step that touched the disk or the network.
    pub crash_points: Vec<Crash>,
}

impl Run {
    pub fn of(seed: u64, crash: Option<Crash>) -> Self {
        // The outbox's jitter comes from this thread's generator.
        fastrand::seed(seed);
        let mut rng = Rng::with_seed(seed);
        let options = Options {
            at_once: [1, 2, 8][rng.usize(..3)],
            debounce: ms([0, 0, 300][rng.usize(..3)]),
            stores_rows: rng.u8(..3) > 0,
            has_versions: rng.u8(..6) > 0,
        };
        let mut run = Self {
            rng,
            options,
            server: Server::new(options.has_versions),
            disk: Disk::default(),
            session: None,
            requests: Vec::new(),
            responses: Vec::new(),
            sealed: HashMap::new(),
            attempt_count: 0,
            last_tag: 0,
            next_row: FIRST_ROWS,
            audit: Audit::new(options),
            reached: BTreeSet::new(),
            crash_points: Vec::new(),
        };
        run.restart();
        for step in 0..STEPS {
            let was_writing = run.disk.is_writing();
            let used_the_network = run.step();
            let has_begun_an_attempt = run.observe();
            if used_the_network || has_begun_an_attempt || was_writing || run.disk.is_writing() {
                let landings = if run.disk.is_writing() { &[false, true][..] } else { &[false] };
                run.crash_points.extend(landings.iter().map(|&write_lands| Crash { after_step: step, write_lands }));
            }
            let (crashes, write_lands) = (run.chance(50), run.rng.bool());
            match crash.filter(|crash| crash.after_step == step) {
                Some(crash) => run.crash(crash.write_lands),
                None if crashes => run.crash(write_lands),
                None => {}
            }
        }
        run.finish();
        run
    }

    fn chance(&mut self, one_in: u32) -> bool {
        self.rng.u32(..one_in) == 0
    }

    fn session(&mut self) -> &mut Session {
        self.session.as_mut().unwrap()
    }

    fn client(&self) -> &Client {
        &self.session.as_ref().unwrap().client
    }

    fn restart(&mut self) {
        let client = Client::start(&self.disk, self.options);
        let first = client.frames.take().remove(0);
        self.audit.restarted(&first);
        self.audit.check_frame(&first);
        self.session = Some(Session {
            refreshes: Vec::new(),
            receipts: Vec::new(),
            attempts: Vec::new(),
            feed_position: client.replica.cursor().sample().map_or(0, |cursor| cursor.parse().unwrap()),
            is_paused: false,
            busy_until: None,
            client,
        });
        self.observe();
        // A replica that starts empty either replays the whole feed, or begins with the newest rows.
        if self.session().feed_position == 0 && self.chance(2) {
            self.client().replica.receive(self.server.snapshot(true));
            self.session().feed_position = self.server.feed.len();
            self.observe();
        }
    }

    fn crash(&mut self, write_lands: bool) {
        if self.disk.is_writing() {
            self.reached.insert(if write_lands { "a crash after a write landed" } else { "a crash that lost a write" });
        }
        if !self.session().attempts.is_empty() {
            self.reached.insert("a crash during an attempt");
        }
        self.session = None;
        self.disk.end_write(write_lands, false);
        self.restart();
    }

    /// Returns whether the step was one of the network.
    fn step(&mut self) -> bool {
        let lot = self.rng.u8(..100);
        match lot {
            0..13 => self.push(),
            13 => self.fail_a_transaction(),
            14..19 => self.deal_with_a_change(),
            19 => self.client().outbox.flush(),
            20..24 => self.set_paused(lot == 20),
            24..30 => {
                let time = ms([100, 400, 2_000, 2_000, 31_000][self.rng.usize(..5)]);
                self.client().main.advance(time);
            }
            30..35 => self.write_as_another(),
            35..56 => self.end_write(),
            56..72 => self.deliver_request(),
            72..87 => self.deliver_response(),
            87..95 => {
                let count = self.rng.usize(1..4);
                self.deliver_feed(count);
            }
            _ => self.refresh(),
        }
        lot >= 56
    }

    /// Lets the client do all that it can, and checks what it did. Returns whether it began an attempt.
    fn observe(&mut self) -> bool {
        let session = self.session.as_mut().unwrap();
        session.client.main.run_until_stalled();
        assert_eq!(session.client.panics.take(), [""; 0]);
        for frame in session.client.frames.take() {
            self.audit.check_frame(&frame);
        }
        session.receipts.retain_mut(|(tag, stored)| {
            let end = stored.now_or_never();
            if end == Some(Ok(())) {
                self.audit.reported_stored(*tag);
            }
            end.is_none()
        });
        session.attempts.retain(|(_, attempt)| !attempt.reply.is_canceled());
        let begun = session.client.attempts.take();
        let has_begun = !begun.is_empty();
        begun.into_iter().for_each(|attempt| self.begin(attempt));
        has_begun
    }

    fn begin(&mut self, attempt: Attempt) {
        let (op, idempotency_key) = (attempt.op.clone(), attempt.idempotency_key.clone());
        let record = self.disk.sealed(&idempotency_key).expect("sent before it was stored");
        assert!(record["change"] == serde_json::to_value(&op).unwrap(), "sent before it was stored: its content");
        assert!(record.get("parked").is_none(), "sent before it was stored: its retry");
        assert_eq!(*self.sealed.entry(idempotency_key.clone()).or_insert(op.clone()), op, "the seal was broken");
        if op.tags.len() > 1 {
            self.reached.insert("a merged change");
        }

        let session = self.session.as_mut().unwrap();
        assert!(!session.is_paused, "sent while paused");
        assert!(session.busy_until <= Some(session.client.main.clock().now()), "sent while the server was busy");
        self.attempt_count += 1;
        self.requests.push(Request { attempt: self.attempt_count, op, idempotency_key });
        // One that has timed out since it began is over, although its request is still on its way.
        if !attempt.reply.is_canceled() {
            assert!(!session.attempts.iter().any(|(_, other)| other.op.conflicts_with(&attempt.op)), "sent together");
            assert!(session.attempts.len() < self.options.at_once, "too many at once");
            session.attempts.push((self.attempt_count, attempt));
        }
    }

    fn new_op(&mut self) -> Op {
        self.last_tag += 1;
        // The shared row is no change's key, and is never deleted.
        let shared = FIRST_ROWS - 1;
        let shown = self.client().replica.rows().sample().into_iter().map(|(key, _)| key);
        let rows: Vec<u8> = (0..shared).chain(shown.filter(|key| *key > shared)).collect();
        let [row, other] = [(); 2].map(|()| rows[self.rng.usize(..rows.len())]);
        let tags = vec![self.last_tag];
        let op = Op { kind: Kind::Append, tags, keys: vec![row], needs: vec![], shared_row: None, based_on: [].into() };
        match self.rng.u8(..16) {
            0 | 1 => {
                self.next_row += 1;
                Op { kind: Kind::Create, keys: vec![self.next_row], needs: vec![row], ..op }
            }
            2 => Op { kind: Kind::Delete, ..op },
            3 | 4 if other != row => Op { keys: vec![row, other], ..op },
            5 | 6 => Op { needs: vec![other], ..op },
            7..11 => Op { shared_row: Some(shared), ..op },
            _ => op,
        }
    }

    fn pending(&self) -> Vec<(ChangeId, Pending<Op>)> {
        self.client().outbox.pending().sample()
    }

    /// One or two changes, in one transaction.
    fn push(&mut self) {
        let ops: Vec<_> = (0..1 + u8::from(self.chance(4))).map(|_| self.new_op()).collect();
        let mut pending: Vec<_> = self.pending().into_iter().map(|(_, row)| row.change().clone()).collect();
        for op in &ops {
            self.audit.pushed(op, ops[0].tags[0], &pending);
            pending.push(op.clone());
        }
        let Session { client, receipts, .. } = self.session();
        client.graph.transaction(|| {
            receipts.extend(ops.into_iter().map(|op| (op.tags[0], client.outbox.push(op).unwrap().stored())));
        });
    }

    /// The audit hears nothing of these sends, so any trace of them is a fault.
    fn fail_a_transaction(&mut self) {
        let (op, pending, snapshot) = (self.new_op(), self.pending(), self.server.snapshot(true));
        let client = self.client();
        let sends = || {
            client.outbox.push(op).unwrap();
            pending.iter().take(2).for_each(|(id, _)| client.outbox.discard(*id));
            client.replica.clear();
            client.replica.receive(snapshot);
            resume_unwind(Box::new("undone"))
        };
        assert!(catch_unwind(AssertUnwindSafe(|| client.graph.transaction::<()>(sends))).is_err());
    }

    fn deal_with_a_change(&mut self) {
        let pending = self.pending();
        match (pending.iter().find(|(_, row)| row.state() == State::Refused), self.rng.u8(..4)) {
            (Some((id, _)), 0) => self.client().outbox.retry(*id),
            (Some((id, row)), 1 | 2) => {
                self.reached.insert("a replacement");
                self.client().outbox.replace(*id, row.change().clone()).unwrap();
            }
            (Some(parked), _) => self.discard(parked),
            (None, 0) if !pending.is_empty() => {
                let index = self.rng.usize(..pending.len());
                self.discard(&pending[index]);
            }
            (None, _) => {}
        }
    }

    fn discard(&mut self, (id, row): &(ChangeId, Pending<Op>)) {
        if row.state() == State::Sending {
            self.reached.insert("a discard during an attempt");
        }
        self.audit.discarded(row.change());
        self.client().outbox.discard(*id);
    }

    fn set_paused(&mut self, is_paused: bool) {
        self.session().is_paused = is_paused;
        self.client().pause.send(is_paused);
    }

    fn write_as_another(&mut self) {
        self.last_tag += 1;
        let Some(&key) = self.rng.choice(self.server.rows.keys()) else { return };
        let deletes = key != FIRST_ROWS - 1 && self.chance(12);
        if deletes {
            self.audit.deleted_by_another(key);
        }
        self.server.write(key, if deletes { Kind::Delete } else { Kind::Append }, &[self.last_tag]);
    }

    fn end_write(&mut self) {
        let (fails, lands) = (self.chance(10), self.rng.bool());
        if fails && lands && self.disk.is_writing() {
            self.reached.insert("a write that failed and landed");
        }
        self.disk.end_write(!fails || lands, !fails);
    }

    /// Requests arrive in any order. Some are lost, and some arrive again later.
    fn deliver_request(&mut self) {
        let Some(index) = self.rng.choice(0..self.requests.len()) else { return };
        let request = if self.chance(6) { self.requests[index].clone() } else { self.requests.remove(index) };
        let response = match self.rng.u8(..16) {
            0 => return,
            1 => Err(Failure::retry(503)),
            2 => Err(Failure::busy(ms(1_500))),
            lot => self.serve(&request, lot < 5),
        };
        self.responses.push((request.attempt, response));
    }

    fn serve(&mut self, request: &Request, refuses: bool) -> Result<Vec<Event>, Failure> {
        if self.server.has_seen(&request.idempotency_key) {
            self.reached.insert("a repeated key");
        }
        self.server.request(&request.op, &request.idempotency_key, refuses).ok_or(Failure::refused(409))
    }

    /// Responses arrive in any order too. Some are lost, with or without the client noticing.
    fn deliver_response(&mut self) {
        let Some(index) = self.rng.choice(0..self.responses.len()) else { return };
        let (attempt, response) = self.responses.remove(index);
        match self.rng.u8(..10) {
            0 => {}
            1 => self.respond(attempt, Err(Failure::retry("the connection was reset"))),
            _ => self.respond(attempt, response),
        }
    }

    fn respond(&mut self, attempt: usize, response: Result<Vec<Event>, Failure>) {
        let session = self.session();
        let Some(index) = session.attempts.iter().position(|(number, _)| *number == attempt) else { return };
        if response.as_ref().is_err_and(|failure| failure.to_string().contains("busy")) {
            session.busy_until = Some(session.client.main.clock().now() + ms(1_500));
        }
        _ = session.attempts.remove(index).1.reply.send(response);
    }

    /// The feed is in order, but late, and now and then it goes back and repeats itself.
    fn deliver_feed(&mut self, count: usize) {
        let back = if self.chance(8) { self.rng.usize(..4) } else { 0 };
        let start = self.session().feed_position.saturating_sub(back);
        let end = start.saturating_add(count).min(self.server.feed.len());
        self.session().feed_position = end;
        self.client().replica.receive(news(&self.server.feed[start..end]).cursor(end.to_string()));
    }

    /// Begins a refresh, or takes one a step further.
    fn refresh(&mut self) {
        let session = self.session.as_mut().unwrap();
        let index = self.rng.usize(..=session.refreshes.len().min(1));
        if index == session.refreshes.len() {
            let (replica, (reply, replied)) = (session.client.replica.clone(), oneshot::channel());
            let mut future = async move { replica.refresh(|| replied).await.unwrap() }.boxed_local();
            assert!(future.as_mut().now_or_never().is_none());
            session.refreshes.push(Refresh { future, reply, snapshot: None });
        } else if session.refreshes[index].snapshot.is_none() {
            session.refreshes[index].snapshot = Some(self.server.snapshot(self.rng.bool()));
        } else {
            let Refresh { future, reply, snapshot } = session.refreshes.remove(index);
            reply.send(snapshot.unwrap()).unwrap();
            future.now_or_never().unwrap();
            self.reached.insert("a late refresh");
        }
    }

    /// From here on nothing fails. Every change must arrive, and the client must come to show what the server has.
    fn finish(&mut self) {
        self.set_paused(false);
        let mut waited = Duration::ZERO;
        loop {
            self.observe();
            let pending = self.pending();
            if self.disk.is_writing() {
                self.disk.end_write(true, true);
            } else if let Some(request) = self.requests.pop() {
                let response = self.serve(&request, false);
                self.respond(request.attempt, response);
            } else if let Some((attempt, response)) = self.responses.pop() {
                self.respond(attempt, response);
            } else if let Some(parked) = pending.iter().find(|(_, row)| row.state() == State::Refused) {
                self.discard(parked);
            } else if !pending.is_empty() || self.client().outbox.status().sample().storage_error.is_some() {
                waited += ms(20_000);
                assert!(waited < ms(2_000_000), "stalled: {pending:?}");
                self.client().main.advance(ms(20_000));
            } else {
                break;
            }
        }
        assert!(!self.disk.has_changes(), "left behind: changes are still stored");
        self.audit.check_server(&self.server);

        self.session().refreshes.clear();
        self.deliver_feed(usize::MAX);
        if !self.options.has_versions {
            let (client, snapshot) = (self.client(), self.server.snapshot(false));
            client.main.block_on(client.replica.refresh(async || Ok::<_, ()>(snapshot))).unwrap();
        }
        self.check_rows();
        if self.options.stores_rows {
            while self.disk.is_writing() {
                self.disk.end_write(true, true);
                self.observe();
            }
            self.crash(false);
            self.check_rows();
        }
        if self.audit.has_used_an_excuse {
            self.reached.insert("a change that counts twice in a row that was new");
        }
    }

    fn check_rows(&mut self) {
        self.observe();
        let rows = self.client().replica.rows().sample().into_iter().collect();
        assert_eq!(self.server.rows, rows, "not converged");
    }
}
