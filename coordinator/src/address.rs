//! How a listening address is given to other machines.

use std::net::SocketAddr;

use agentloop_proto::machine_name;

/// HOST:PORT, with this machine's name in place of "every address".
pub fn as_others_reach(bound: SocketAddr) -> String {
    if bound.ip().is_unspecified() {
        format!("{}:{}", machine_name(), bound.port())
    } else {
        bound.to_string()
    }
}
