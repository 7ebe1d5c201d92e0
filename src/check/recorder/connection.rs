//! A client's connection, for what HTTP does not tell or cannot do.

use futures_util::future::LocalBoxFuture;

pub trait Connection: Send + Sync {
    /// Whether an answer sent now would reach nobody.
    fn is_closed(&self) -> bool;

    /// Ends within moments of that.
    fn closed(&self) -> LocalBoxFuture<'_, ()>;

    /// Closes it now, while the request runs on.
    fn close(&self);
}

/// How a connection ends in place of its answer.
pub enum Break {
    /// No byte is sent.
    Close,
    /// Likewise, but with a TCP reset.
    Reset,
    /// The headers and half the body are sent, and the connection closes once this has ended. An
    /// answer with no body to halve is not sent at all.
    Cut(LocalBoxFuture<'static, ()>),
}

impl Break {
    pub fn cut_at_once() -> Self {
        Self::Cut(Box::pin(async {}))
    }
}
