//! The way from a job to the connection that carries its streams.

use std::{
    cell::RefCell,
    rc::{Rc, Weak},
    sync::Arc,
    task::{Wake, Waker},
};

use skosh_api::stream::{Mux, Unopened};
use skosh_core::{
    cause::Cause,
    job::StoreId,
    minion::Connection,
    stream::Side,
    wire::{Capabilities, MAX_FRAME},
};
use skosh_host::clock;
use smol::channel::{self, Receiver, Sender};

/// The connections whose masters take streams.
#[derive(Default)]
pub(crate) struct Streams(RefCell<Vec<(StoreId, Weak<RefCell<Mux>>)>>);

impl Streams {
    /// With `None` any master will do. If none such is connected, the stream fails as lost.
    pub(crate) fn open(&self, master: Option<StoreId>, stream: Unopened) {
        let links = self.0.borrow();
        let mut theirs = links.iter().filter(|(store, _)| master.is_none_or(|it| it == *store));
        if let Some(mux) = theirs.find_map(|(_, mux)| mux.upgrade()) {
            mux.borrow_mut().open(stream);
        }
    }
}

/// One connection's streams. They fail when this is dropped.
pub(crate) struct Carrier {
    mux: Rc<RefCell<Mux>>,
    is_listed: bool,
    waker: Waker,
    changes: Receiver<()>,
}

struct Bell(Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        // If the channel is full, the driver has yet to hear of an earlier change.
        let _ = self.0.try_send(());
    }
}

impl Carrier {
    pub(crate) fn new() -> Self {
        let (bell, changes) = channel::bounded(1);
        let mux = Rc::new(Mux::new(Side::Opens).into());
        Self { mux, is_listed: false, waker: Arc::new(Bell(bell)).into(), changes }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.mux.borrow().is_idle()
    }

    pub(crate) fn handle_frame(&self, frame: &[u8], connection: &mut Connection) {
        if self.mux.borrow_mut().handle_frame(frame, clock::now()).is_err() {
            connection.close(Cause::GARBLED);
        }
    }

    /// Adds what the streams have to send to `output`, with data only while that is under `limit`.
    pub(crate) fn transmit(
        &mut self,
        streams: &Streams,
        connection: &mut Connection,
        output: &mut Vec<u8>,
        limit: usize,
    ) {
        let store = connection.store().filter(|_| connection.master_has(Capabilities::STREAMS));
        let Some(store) = store else { return };
        if !std::mem::replace(&mut self.is_listed, true) {
            let mut links = streams.0.borrow_mut();
            links.retain(|(_, mux)| mux.strong_count() > 0);
            links.push((store, Rc::downgrade(&self.mux)));
        }
        let (mut mux, now) = (self.mux.borrow_mut(), clock::now());
        let [scratch, frame] = &mut [[0; MAX_FRAME]; 2];
        mux.wake_on_change(&self.waker);
        loop {
            let write = &mut |out: &mut [u8]| mux.poll_transmit(out, output.len() < limit, now);
            let Some(len) = connection.send_stream(scratch, write, frame, now) else { return };
            output.extend_from_slice(&frame[..len]);
        }
    }

    /// Ends when [`transmit`](Self::transmit) may have something new to send.
    pub(crate) async fn changed(&self) {
        // The sender lives as long as this does.
        let _ = self.changes.recv().await;
    }
}
