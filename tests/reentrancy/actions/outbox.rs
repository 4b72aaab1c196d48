//! The calls of outboxes and replicas.

use std::time::Duration;

use seltzer::{
    outbox::{Change, Failure, Memory, News, Outbox, Replica},
    table::Edit,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{function, keep_cell, keep_other, keep_stream, operate, own_cell, scope, short_time, token};
use crate::{
    token::Token,
    world::{Side, below, chance, spend_fuel},
};

pub type Offline = (Outbox<Op>, Replica<u8, Token>);

/// Its key is a plain number, since an outbox asks that keys do not panic.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Op(u8, Token);

impl Change for Op {
    type Key = u8;
    type Answer = Token;

    fn keys(&self) -> Vec<u8> {
        vec![self.0]
    }

    fn merge(&self, later: &Op) -> Option<Op> {
        chance(2).then(|| Op(self.0, self.1.plus(&later.1)))
    }

    fn rebase(&self, _: &Op, answer: &Token) -> Option<Op> {
        chance(2).then(|| Op(self.0, self.1.plus(answer)))
    }
}

impl Serialize for Token {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.plus(self);
        self.number.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u8::deserialize(deserializer).map(Token::new)
    }
}

fn key() -> u8 {
    below(3) as u8
}

/// Sending takes fuel, so that an answer that leads to another push cannot do so for ever.
async fn send(op: Op) -> Result<Token, Failure> {
    // Tokens are dropped before a failure is made. If a drop panicked during the return, Rust would leak the failure.
    if !spend_fuel() {
        drop(op);
        return Err(Failure::refused("no fuel"));
    }
    let answer = operate(op.1).await.map_err(drop);
    answer.map_err(|()| if chance(2) { Failure::retry("offline") } else { Failure::refused("no") })
}

pub fn make_outbox(side: Side) -> Option<()> {
    let paused = if chance(4) { Some(own_cell(side)?.map(|token| token.number == 0)) } else { None };
    let build = || {
        let builder = side.graph().outbox(Memory::new()).unwrap().debounce(short_time()).at_once(1 + below(2));
        let mut builder = builder.backoff(Duration::from_millis(1), Duration::from_millis(2));
        if let Some(paused) = &paused {
            builder = builder.paused(paused);
        }
        let (change, answered) = (function(), function());
        let edit = move |Op(key, value): &Op| match value.number {
            0 => Edit::new().insert(*key, change(value)),
            1 => Edit::new().update(*key, |value: &mut Token| *value = value.plus(value)),
            _ => Edit::new().remove(*key),
        };
        let replica = builder.replica(edit).stored("rows");
        let replica =
            replica.answered(move |_, answer| News::new().row(key(), below(3) as u64, answered(answer))).build();
        (builder.run(|op, _| send(op)), replica)
    };
    let offline = if chance(2) { scope(side).build(build) } else { build() };
    side.keep(|pools| &mut pools.outboxes, offline);
    Some(())
}

pub fn use_outbox(side: Side) -> Option<()> {
    let (outbox, replica) = side.pick(|pools| &mut pools.outboxes)?;
    let some_change = || {
        let ids = outbox.pending().with(|rows| Vec::from_iter(rows.iter().map(|(id, row)| (*id, row.change().0))));
        ids.get(below(ids.len().max(1))).copied()
    };
    match below(20) {
        0..7 => drop(outbox.push(Op(key(), token()))),
        7 => keep_other(side, outbox.push(Op(key(), token())).ok()?.answer())?,
        8 => outbox.retry(some_change()?.0),
        9 => outbox.discard(some_change()?.0),
        10 => some_change().map(|(id, key)| drop(outbox.replace(id, Op(key, token()))))?,
        11 => outbox.flush(),
        12 | 13 => replica.receive(News::new().row(key(), below(3) as u64, token())),
        14 => replica.clear(),
        15 => keep_stream(side, outbox.answers().filter(|_| spend_fuel()).map(|(op, answer)| op.1.plus(answer)))?,
        16 | 17 => {
            let row = replica.rows().get(key());
            keep_cell(side, row.map(|row| row.as_ref().map_or_else(token, |row| row.plus(row))))?;
        }
        18 => keep_other(side, outbox.close(short_time()))?,
        _ => drop(side.take(|pools| &mut pools.outboxes)),
    }
    Some(())
}
