//! Moves messages that `lapin` cannot parse to the dead letters.
//!
//! The broker passes on whatever a publisher has sent, such as a `message_id` or a routing key that is not UTF-8.
//! `lapin` closes its connection when it meets one, so it can never reject it. Nor can the broker's own tools take
//! one message from a queue with a single active consumer. This module speaks just enough AMQP to do it.

use std::time::Duration;

use amq_protocol::{
    frame::{AMQPFrame, FRAME_HEADER_SIZE, WriteContext, gen_frame, parse_frame},
    protocol::{AMQPClass, AMQPErrorKind, AMQPHardError, basic, channel, connection, constants},
    types::{AMQPValue, FieldTable},
    uri::AMQPUri,
};
use anyhow::{Context, Result, anyhow, bail};
use lapin::ErrorKind;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use crate::broker::{PREFETCH, table};

/// The consumer priority of [`reject_all`], which is above that of every worker.
pub(crate) const PRIORITY: i32 = i32::MAX;
/// `lapin` refuses a longer frame of properties, in bytes, unless the broker has been set up to allow it.
const LONGEST_FRAME: usize = 128 << 10;
const CHANNEL: u16 = 1;

/// Whether a subscription has ended with this error because of a message that cannot be parsed.
pub(crate) fn is_cause_of(error: &anyhow::Error) -> bool {
    match error.downcast_ref().map(lapin::Error::kind) {
        Some(ErrorKind::ParsingError(_)) => true,
        Some(ErrorKind::ProtocolError(error)) => *error.kind() == AMQPErrorKind::Hard(AMQPHardError::FRAMEERROR),
        _ => false,
    }
}

/// Takes the first messages of the queue, rejects those that cannot be parsed, and says how many there were. The
/// others go back in their order.
pub(crate) async fn reject_all(url: &str, queue: &str) -> Result<usize> {
    let reject = async {
        let mut wire = Wire::connect(url.parse().map_err(|error| anyhow!("{error}"))?).await?;
        wire.subscribe(queue).await?;
        let count = wire.reject_unparsable().await?;
        wire.close().await?;
        Ok(count)
    };
    timeout(Duration::from_secs(20), reject).await.context("the broker does not reply")?
}

/// A connection that reads one frame at a time, and so survives a frame that it cannot parse.
struct Wire(BufReader<TcpStream>);

/// A frame from the broker.
struct Frame {
    is_method: bool,
    /// `None` if `lapin` would not accept it.
    parsed: Option<AMQPFrame>,
}

impl Wire {
    async fn connect(uri: AMQPUri) -> Result<Self> {
        use connection::AMQPMethod::{Open, StartOk, Tune, TuneOk};

        let mut wire = Self(BufReader::new(TcpStream::connect((uri.authority.host, uri.authority.port)).await?));
        wire.0.write_all(b"AMQP\0\0\x09\x01").await?;
        wire.reply().await?;
        let user = uri.authority.userinfo;
        let login = connection::StartOk {
            client_properties: FieldTable::default(),
            mechanism: "PLAIN".into(),
            response: format!("\0{}\0{}", user.username, user.password).into(),
            locale: "en_US".into(),
        };
        let AMQPClass::Connection(Tune(offer)) = wire.call(0, AMQPClass::Connection(StartOk(login))).await? else {
            bail!("the broker did not accept the login");
        };
        let limits = connection::TuneOk { channel_max: CHANNEL, frame_max: offer.frame_max, heartbeat: 30 };
        wire.send(0, AMQPClass::Connection(TuneOk(limits))).await?;
        wire.call(0, AMQPClass::Connection(Open(connection::Open { virtual_host: uri.vhost.into() }))).await?;
        wire.call(CHANNEL, AMQPClass::Channel(channel::AMQPMethod::Open(channel::Open {}))).await?;
        Ok(wire)
    }

    async fn subscribe(&mut self, queue: &str) -> Result<()> {
        let qos = basic::Qos { prefetch_count: PREFETCH, global: false };
        self.call(CHANNEL, AMQPClass::Basic(basic::AMQPMethod::Qos(qos))).await?;
        let arguments = table([("x-priority", AMQPValue::LongInt(PRIORITY))]);
        let consume = basic::Consume { queue: queue.into(), arguments, ..Default::default() };
        self.call(CHANNEL, AMQPClass::Basic(basic::AMQPMethod::Consume(consume))).await?;
        Ok(())
    }

    /// Reads deliveries until the broker falls silent.
    async fn reject_unparsable(&mut self) -> Result<usize> {
        // Each delivery begins with a method frame, and the broker numbers a channel's deliveries from 1.
        let (mut delivery_tag, mut last_rejected, mut count) = (0, 0, 0);
        // The first delivery comes only when the consumer before this one has let go.
        let mut silence = Duration::from_secs(5);
        while timeout(silence, self.0.fill_buf()).await.is_ok() {
            silence = Duration::from_millis(500);
            let frame = self.read().await?;
            match &frame.parsed {
                Some(AMQPFrame::Method(_, AMQPClass::Basic(basic::AMQPMethod::Deliver(_)))) => delivery_tag += 1,
                Some(AMQPFrame::Method(_, other)) => bail!("the broker said {other:?}"),
                Some(_) => {}
                None => {
                    delivery_tag += u64::from(frame.is_method);
                    if last_rejected != delivery_tag {
                        let reject = basic::Reject { delivery_tag, requeue: false };
                        self.send(CHANNEL, AMQPClass::Basic(basic::AMQPMethod::Reject(reject))).await?;
                        (last_rejected, count) = (delivery_tag, count + 1);
                    }
                }
            }
        }
        Ok(count)
    }

    async fn close(mut self) -> Result<()> {
        use connection::AMQPMethod::{Close, CloseOk};

        let close = connection::Close { reply_code: 200, ..Default::default() };
        self.send(0, AMQPClass::Connection(Close(close))).await?;
        while !matches!(self.read().await?.parsed, Some(AMQPFrame::Method(_, AMQPClass::Connection(CloseOk(_))))) {}
        Ok(())
    }

    async fn call(&mut self, channel: u16, method: AMQPClass) -> Result<AMQPClass> {
        self.send(channel, method).await?;
        self.reply().await
    }

    async fn send(&mut self, channel: u16, method: AMQPClass) -> Result<()> {
        let frame = AMQPFrame::Method(channel, method);
        let bytes = gen_frame(&frame)(WriteContext::from(Vec::new()))?.write;
        Ok(self.0.write_all(&bytes).await?)
    }

    async fn reply(&mut self) -> Result<AMQPClass> {
        match self.read().await?.parsed {
            Some(AMQPFrame::Method(_, AMQPClass::Connection(connection::AMQPMethod::Close(close)))) => {
                bail!("{}", close.reply_text)
            }
            Some(AMQPFrame::Method(_, AMQPClass::Channel(channel::AMQPMethod::Close(close)))) => {
                bail!("{}", close.reply_text)
            }
            Some(AMQPFrame::Method(_, reply)) => Ok(reply),
            other => bail!("the broker replied with {other:?}"),
        }
    }

    async fn read(&mut self) -> Result<Frame> {
        // A frame has a type, a channel, the length of its payload, the payload, and one byte to end it.
        let mut header = [0; FRAME_HEADER_SIZE];
        self.0.read_exact(&mut header).await?;
        let [kind, _, _, length @ ..] = header;
        let mut bytes = header.to_vec();
        bytes.resize(FRAME_HEADER_SIZE + u32::from_be_bytes(length) as usize + 1, 0);
        self.0.read_exact(&mut bytes[FRAME_HEADER_SIZE..]).await?;
        let too_long = kind == constants::FRAME_HEADER && bytes.len() > LONGEST_FRAME;
        let parsed = parse_frame(&bytes[..]).ok().filter(|_| !too_long).map(|(_, frame)| frame);
        Ok(Frame { is_method: kind == constants::FRAME_METHOD, parsed })
    }
}
