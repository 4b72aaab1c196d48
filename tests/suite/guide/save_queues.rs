//! The recipes of `guide/save-queues.md`, against a server that is in trouble.

use std::collections::BTreeSet;

use seltzer::{
    Error,
    pipeline::Retry,
    strategy::{Batch, Debounce, FairLimit, KeepLatest, PerGroup, Queue},
};

use super::pipeline_server::{Server, TROUBLES, Trouble, seconds};
use crate::support::{virtual_time, with};

type Edit = (u32, String);

fn without_end() -> Retry<u16> {
    Retry::exponential(u32::MAX, seconds(1)).max_wait(seconds(30))
}

#[test]
fn the_newest_text_is_saved_and_nothing_counts_as_saved_before_that() {
    for trouble in TROUBLES {
        let (main, graph) = virtual_time();
        let (server, (edit, edits)) = (Server::new(main.clock(), trouble), graph.stream_sink::<Edit>());
        let each_note = Debounce::new(seconds(1), KeepLatest::new().supersede_retries());
        let saves = edits
            .map_async_with(FairLimit::new(4, PerGroup::new(|edit: &Edit| edit.0, each_note)))
            .timeout(seconds(10))
            .retry(without_end().jitter().when(|error| !matches!(error, Error::Failed(400))))
            .run(with!(server => move |(_, text), _| server.clone().put(text)));
        let failed = saves.outcomes().fold(BTreeSet::new(), |failed, outcome| {
            let (mut failed, note) = (failed.clone(), outcome.input().0);
            if outcome.result().is_ok() {
                failed.remove(&note)
            } else {
                failed.insert(note)
            };
            failed
        });
        let is_saved =
            saves.stats().lift(&failed, |stats, failed| stats.waiting + stats.running == 0 && failed.is_empty());

        for text in ["l", "li", "lime"] {
            edit.send((1, text.into()));
            main.advance(seconds(2));
            assert!(!is_saved.sample(), "{trouble:?}");
        }
        main.advance(seconds(120));
        assert_eq!((server.written.take().pop(), is_saved.sample()), (Some("lime".into()), true), "{trouble:?}");

        edit.send((1, String::new()));
        main.advance(seconds(120));
        assert_eq!((failed.sample(), is_saved.sample()), ([1].into(), false), "{trouble:?}");
    }
}

#[test]
fn patches_are_written_in_order_and_each_caller_is_answered() {
    for trouble in TROUBLES {
        let (main, graph) = virtual_time();
        let server = Server::new(main.clock(), trouble);
        let saves = graph
            .pipeline(PerGroup::new(|patch: &Edit| patch.0, Batch::new(1000)))
            .merge(|(doc, older), (_, newer)| (doc, older + &newer))
            .timeout(seconds(10))
            .retry(without_end())
            .run(with!(server => move |(_, text), _| server.clone().put(text)));
        let answers = ["a", "b", "c"].map(|text| saves.execute((1, text.into())));
        assert!(answers.into_iter().all(|answer| main.block_on(answer).is_ok()), "{trouble:?}");
        assert_eq!(server.written.take(), ["a", "bc"], "{trouble:?}");
    }
}

#[test]
fn a_refused_token_holds_every_save_until_there_is_a_new_one() {
    for trouble in TROUBLES {
        let (main, graph) = virtual_time();
        let (server, (set_token, token)) = (Server::new(main.clock(), trouble), graph.cell_sink(Some("expired")));
        let options = graph.pipeline(Queue::new()).paused(&token.map(Option::is_none)).timeout(seconds(10));
        let saves = options.retry(without_end()).run(with!(server, set_token => move |text: String, _| {
            let (server, session, used) = (server.clone(), set_token.clone(), token.sample());
            async move {
                let answer = if used == Some("fresh") { server.put(text).await } else { Err(401) };
                if answer == Err(401) {
                    session.update(move |token| *token = token.filter(|token| Some(*token) != used));
                }
                answer
            }
        }));
        let answers = ["a", "b"].map(|text| saves.execute(text.into()));
        main.advance(seconds(1));
        assert_eq!((set_token.cell().sample(), server.written.take().len()), (None, 0));
        set_token.send(Some("fresh"));
        assert!(answers.into_iter().all(|answer| main.block_on(answer).is_ok()), "{trouble:?}");
        assert_eq!(server.written.take(), ["a", "b"], "{trouble:?}");
    }
}

#[test]
fn the_next_item_runs_after_a_failure_unless_the_operation_has_paused_the_queue() {
    for (pauses, written) in [(false, vec!["next"]), (true, vec![])] {
        let (main, graph) = virtual_time();
        let (server, (pause, paused)) = (Server::new(main.clock(), Trouble::Slow), graph.cell_sink(false));
        let saves = graph.pipeline(Queue::new()).paused(&paused).run(with!(server => move |text: String, _| {
            let (answer, pause) = (server.clone().put(text), pause.clone());
            async move { answer.await.inspect_err(|_| pause.send(pauses)) }
        }));
        let [refused, _next] = ["", "next"].map(|text| saves.execute(text.into()));
        assert!(main.block_on(refused).is_err());
        main.advance(seconds(60));
        assert_eq!(server.written.take(), written);
        saves.dispose();
    }
}
