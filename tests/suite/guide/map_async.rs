//! The uploads of `guide/map-async.md` and the shutdown of `guide/cancellation.md`, against a server that is in trouble.

use seltzer::{pipeline::Retry, strategy::Queue};

use super::pipeline_server::{Server, TROUBLES, Trouble, seconds};
use crate::support::{hear, virtual_time, with};

#[test]
fn an_upload_that_uses_up_its_retries_fails_once_and_a_later_one_succeeds() {
    for trouble in TROUBLES {
        let (main, graph) = virtual_time();
        let server = Server::new(main.clock(), trouble);
        let options = graph.pipeline(Queue::new()).timeout(seconds(5)).retry(Retry::exponential(3, seconds(1)));
        let uploads = options.run(with!(server => move |file: String, _| server.clone().put(file)));
        let errors = hear(&uploads.errors());
        assert!(main.block_on(uploads.execute("a.png".into())).is_err(), "{trouble:?}");
        main.advance(seconds(60));
        main.block_on(uploads.execute("b.png".into())).unwrap();
        assert_eq!((errors.take().len(), server.written.take()), (1, vec!["b.png".into()]), "{trouble:?}");
    }
}

#[test]
fn a_shutdown_lists_every_input_that_was_not_written() {
    for trouble in TROUBLES {
        let (main, graph) = virtual_time();
        let (server, (save, texts)) = (Server::new(main.clock(), trouble), graph.stream_sink::<String>());
        let saves = texts.map_async(Queue::new(), with!(server => move |text, _| server.clone().put(text)));
        save.send("a".into());
        save.send("b".into());
        let left = main.block_on(saves.shutdown(seconds(5))).unwrap();
        let expected = if let Trouble::Failing = trouble { (2, 0, 0) } else { (0, 1, 1) };
        assert_eq!((left.failed.len(), left.interrupted.len(), left.never_begun.len()), expected, "{trouble:?}");
        main.advance(seconds(60));
        assert!(server.written.take().is_empty());
    }
}
