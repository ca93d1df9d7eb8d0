//! Who a Windows process runs as, and folders that are that user's alone.

use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidA, ConvertStringSecurityDescriptorToSecurityDescriptorW,
    GetNamedSecurityInfoW, SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES,
    TOKEN_INFORMATION_CLASS, TOKEN_QUERY, TOKEN_USER, TokenElevation, TokenUser,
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
    let user = user_sid(std::process::id())?;
    let rule = wide(format!("O:{user}D:P(A;OICI;FA;;;{user})"));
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

/// Refuses a folder that another user made, as anyone can in a shared place.
pub fn ensure_own(path: &Path) -> io::Result<()> {
    let (mut owner, mut descriptor) = (null_mut(), null_mut());
    // SAFETY: the name is terminated. The owner points into the descriptor, which is freed after its use.
    let owner = unsafe {
        let error = GetNamedSecurityInfoW(
            wide(path).as_ptr(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor,
        );
        if error != 0 {
            return Err(io::Error::from_raw_os_error(error as i32));
        }
        let text = sid_text(owner);
        LocalFree(descriptor);
        text?
    };
    if path.is_symlink() || owner != user_sid(std::process::id())? {
        return Err(io::Error::other("it is a link, or belongs to another user"));
    }
    Ok(())
}

/// The user of a process, as `S-1-5-…`.
pub fn user_sid(pid: u32) -> io::Result<String> {
    let mut buffer = [0; 32];
    read_token(pid, TokenUser, &mut buffer, None)?;
    // SAFETY: the buffer is aligned for TOKEN_USER, and outlives the SID that points into it.
    unsafe { sid_text((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid) }
}

/// Whether a process and this one both run as administrator, or neither does.
pub fn has_own_elevation(pid: u32) -> bool {
    let is_elevated = |pid| {
        let mut buffer = [0];
        read_token(pid, TokenElevation, &mut buffer, Some(4))
            .ok()
            .map(|()| buffer[0] != 0)
    };
    is_elevated(pid).is_some_and(|its| Some(its) == is_elevated(std::process::id()))
}

/// `size` is that of a value for which Windows takes no larger buffer.
fn read_token(
    pid: u32,
    class: TOKEN_INFORMATION_CLASS,
    buffer: &mut [u64],
    size: Option<u32>,
) -> io::Result<()> {
    let room = size.unwrap_or(u32::MAX).min(size_of_val(buffer) as u32);
    // SAFETY: each handle is checked and then owned once, and the buffer has that much room.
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
        check(GetTokenInformation(
            token.as_raw_handle(),
            class,
            buffer.as_mut_ptr().cast(),
            room,
            &mut 0,
        ))
    }
}

/// # Safety
/// `sid` is valid.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: the text is freed after it is copied.
    unsafe {
        check(ConvertSidToStringSidA(sid, &mut text))?;
        let copy = std::ffi::CStr::from_ptr(text.cast())
            .to_string_lossy()
            .into_owned();
        LocalFree(text.cast());
        Ok(copy)
    }
}
