//! Who a Windows process runs as: both ends of the pipe need to know.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::ConvertSidToStringSidA;
use windows_sys::Win32::Security::{GetTokenInformation, TOKEN_QUERY, TOKEN_USER, TokenUser};
use windows_sys::Win32::System::Threading::{
    OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION,
};

/// Turns a Win32 `BOOL` into a result.
pub fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The user of a process, as `S-1-5-…`.
pub fn user_sid(pid: u32) -> io::Result<String> {
    // SAFETY: each handle is checked and then owned once. The buffer is aligned for TOKEN_USER and
    // outlives the SID that points into it. The text is freed after it is copied.
    unsafe {
        let process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid);
        check((!process.is_null()).into())?;
        let process = OwnedHandle::from_raw_handle(process);
        let mut token = null_mut();
        check(OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        let (mut buffer, mut used) = ([0_u64; 32], 0);
        let room = size_of_val(&buffer) as u32;
        check(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            buffer.as_mut_ptr().cast(),
            room,
            &mut used,
        ))?;
        let mut text = null_mut();
        check(ConvertSidToStringSidA((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid, &mut text))?;
        let sid = std::ffi::CStr::from_ptr(text.cast()).to_string_lossy().into_owned();
        LocalFree(text.cast());
        Ok(sid)
    }
}
