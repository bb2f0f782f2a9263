//! How large a reply may be.

/// Of text, thinking and tool calls together. The longest that a model writes has about 1 MB.
pub const MAX_REPLY_BYTES: usize = 32 << 20;
/// Tool calls or tags.
pub const MAX_ACTIONS: usize = 1000;
/// One piece of a reply as it is sent, in which escapes can double a text's size.
pub const MAX_EVENT_BYTES: usize = 2 * MAX_REPLY_BYTES;
/// More than this fits into no model's window, so a conversation does not keep it whole.
pub const MAX_KEPT_BYTES: usize = 2 << 20;

pub fn is_too_large(bytes: usize, calls: usize) -> bool {
    bytes > MAX_REPLY_BYTES || calls > MAX_ACTIONS
}
