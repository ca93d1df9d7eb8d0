//! Who a Windows process runs as, and folders that are that user's alone.

use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidA, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::CreateDirectoryW;
use windows_sys::Win32::System::Threading::{
    OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION,
};

/// Turns a Win32 `BOOL` into a result.
pub fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// A text as Win32 takes it.
pub fn wide(text: impl AsRef<std::ffi::OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Creates a folder that inherits no access: it and all that is made in it are open to this user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let rule = wide(format!(
        "D:P(A;OICI;FA;;;{})",
        user_sid(std::process::id())?
    ));
    let mut attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        ..Default::default()
    };
    // SAFETY: both texts are terminated and outlive their calls. The descriptor is freed after its use.
    unsafe {
        let descriptor = &mut attributes.lpSecurityDescriptor;
        check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rule.as_ptr(),
            SDDL_REVISION_1,
            descriptor,
            null_mut(),
        ))?;
        let created = check(CreateDirectoryW(wide(path).as_ptr(), &attributes));
        LocalFree(attributes.lpSecurityDescriptor);
        created
    }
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
        check(OpenProcessToken(
            process.as_raw_handle(),
            TOKEN_QUERY,
            &mut token,
        ))?;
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
        check(ConvertSidToStringSidA(
            (*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid,
            &mut text,
        ))?;
        let sid = std::ffi::CStr::from_ptr(text.cast())
            .to_string_lossy()
            .into_owned();
        LocalFree(text.cast());
        Ok(sid)
    }
}
