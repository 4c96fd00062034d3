//! A request that is larger than the control pool, and so is encoded and written a piece at a time.

use super::{Connection, Shared};
use crate::wire::writer::Writer;

impl Connection {
    /// Whether a request has promised more bytes, and all its earlier ones have been written.
    pub fn awaits_piece(&self) -> bool {
        self.is_ready() && self.outbox.is_empty() && self.outbox.owed_bytes() > 0
    }

    /// Encodes that request's next piece. False if the control pool has no room now.
    pub fn send_piece(&mut self, shared: &mut Shared, body: impl FnOnce(&mut Writer<'_>)) -> bool {
        let Some(request) = self.requests.back() else { return false };
        let call = request.call;
        let mut writer =
            Writer::resume(&mut shared.control, call.api, call.version, self.outbox.owed_bytes());
        body(&mut writer);
        let size_bytes = writer.size_bytes();
        let Some(encoded) = writer.finish_piece() else { return false };
        self.outbox.load(encoded, size_bytes);
        true
    }
}
