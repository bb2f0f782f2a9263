//! Keeping the machine awake on Windows, by a power request. `powercfg /requests` shows it.

use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Power::{
    PowerCreateRequest, PowerRequestExecutionRequired, PowerRequestSystemRequired, PowerSetRequest,
};
use windows_sys::Win32::System::Threading::{
    POWER_REQUEST_CONTEXT_SIMPLE_STRING, REASON_CONTEXT, REASON_CONTEXT_0,
};

/// The request ends when its handle is closed.
pub struct StayAwake {
    _request: OwnedHandle,
}

impl StayAwake {
    #[allow(unsafe_code)]
    pub fn request(why: &str) -> io::Result<Self> {
        let mut why: Vec<u16> = format!("AgentLoop: {why}\0").encode_utf16().collect();
        let reason = REASON_CONTEXT {
            Version: 0,
            Flags: POWER_REQUEST_CONTEXT_SIMPLE_STRING,
            Reason: REASON_CONTEXT_0 {
                SimpleReasonString: why.as_mut_ptr(),
            },
        };
        // SAFETY: the text ends in NUL and outlives the call, and the new handle gets one owner.
        unsafe {
            let handle = PowerCreateRequest(&reason);
            if handle == INVALID_HANDLE_VALUE {
                return Err(io::Error::last_os_error());
            }
            let request = OwnedHandle::from_raw_handle(handle);
            // With Modern Standby, programs are suspended unless the second is asked for too.
            for need in [PowerRequestSystemRequired, PowerRequestExecutionRequired] {
                if PowerSetRequest(handle, need) == 0 {
                    return Err(io::Error::last_os_error());
                }
            }
            Ok(Self { _request: request })
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_system_that_has_power_requests_takes_ours() {
        if let Err(error) = super::StayAwake::request("a test") {
            // Wine has none, and says so.
            assert_eq!(error.kind(), std::io::ErrorKind::Unsupported, "{error}");
        }
    }
}
