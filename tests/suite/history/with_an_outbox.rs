//! Undoing a change that the server has already taken.

use seltzer::{
    History,
    outbox::{Change, Memory, Outbox},
};
use serde::{Deserialize, Serialize};

use crate::support::{Log, ms, virtual_time, with};

type Card = String;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Op {
    Create(u64, Card),
    Delete(u64),
}

impl Change for Op {
    type Key = u64;
    type Answer = ();

    fn keys(&self) -> Vec<u64> {
        let (Op::Create(id, _) | Op::Delete(id)) = self;
        vec![*id]
    }
}

fn delete(history: &History, outbox: &Outbox<Op>, id: u64, card: Card) {
    let pusher = |op: Op| {
        let outbox = outbox.clone();
        move || _ = outbox.push(op.clone()).expect("the outbox is open")
    };
    let (undo, redo) = (pusher(Op::Create(id, card)), pusher(Op::Delete(id)));
    history.edit("Delete", || {
        redo();
        history.record(undo, redo);
    });
}

#[test]
fn undo_and_redo_push_their_changes_in_order() {
    let (main, graph) = virtual_time();
    let (history, server) = (graph.history(10), Log::new());
    let send = with!(server => move |op, _| {
        server.push(op);
        async { Ok(()) }
    });
    let outbox = graph.outbox(Memory::new()).unwrap().run(send);
    delete(&history, &outbox, 1, "Plan".into());
    main.advance(ms(1000));
    assert_eq!(server.take(), [Op::Delete(1)]);

    graph.transaction(|| {
        history.undo();
        history.redo();
    });
    main.advance(ms(1000));
    assert_eq!(server.take(), [Op::Create(1, "Plan".into()), Op::Delete(1)]);
    drop((history, outbox));
    main.advance(ms(1000));
}
