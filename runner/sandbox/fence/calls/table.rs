//! Every call that the filter stops. The numbers in a row are indexes of arguments.

use libc::*;

use super::super::filter::NEWEST_CALL as FCHMODAT2;
use super::super::{Refusal, fail};
use super::When::{self, Always, HasAny, Is, Lacks, NotNull};
use super::files::Intent::{Attributes, Create, Read, Write};
use super::files::PathArgument::{At, Plain};
use super::{Call, Handled, Outcome, exec, listing, signals, sockets};

const FOLLOW: bool = true;
const NO_FOLLOW: bool = false;
/// The namespaces, and the flag that would shake off the tracer.
const ESCAPES: u32 = (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_UNTRACED) as u32;
const STAT_MTIME: u64 = 88;
const STATX_MTIME: u64 = 112;
const F_SETOWN_EX: u32 = 15;
const FIOSETOWN: u32 = 0x8901;
const SIOCSPGRP: u32 = 0x8902;
const FS_IOC_FSSETXATTR: u32 = 0x401c_5820;

type Rule = (c_long, When, fn(&mut Call) -> Handled);

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    (SYS_openat, Always, |call| call.open(At(0), call.int(2))),
    // With this flag, the call is an `fstat`, which is frequent and needs no change.
    (SYS_newfstatat, Lacks(3, AT_EMPTY_PATH as u32), |call| call.stat(At(0), call.follows(3), 2, STAT_MTIME)),
    (SYS_statx, Lacks(2, AT_EMPTY_PATH as u32), |call| call.stat(At(0), call.follows(2), 4, STATX_MTIME)),
    (SYS_getdents64, Always, listing::list),
    (SYS_readlinkat, Always, |call| call.read_link(At(0))),
    (SYS_faccessat, Always, |call| call.redirect(At(0), FOLLOW, Read)),
    (SYS_faccessat2, Always, |call| call.redirect(At(0), call.follows(3), Read)),
    (SYS_getcwd, Always, |call| call.working_folder()),
    (SYS_chdir, Always, |call| call.redirect(Plain(0), FOLLOW, Read)),
    (SYS_statfs, Always, |call| call.redirect(Plain(0), FOLLOW, Read)),
    (SYS_getxattr, Always, |call| call.redirect(Plain(0), FOLLOW, Read)),
    (SYS_lgetxattr, Always, |call| call.redirect(Plain(0), NO_FOLLOW, Read)),
    (SYS_listxattr, Always, |call| call.redirect(Plain(0), FOLLOW, Read)),
    (SYS_llistxattr, Always, |call| call.redirect(Plain(0), NO_FOLLOW, Read)),
    (SYS_inotify_add_watch, Always, |call| call.redirect(Plain(1), FOLLOW, Read)),
    (SYS_truncate, Always, |call| call.redirect(Plain(0), FOLLOW, Write)),
    (SYS_mkdirat, Always, |call| call.redirect(At(0), NO_FOLLOW, Create)),
    (SYS_mknodat, Always, |call| call.redirect(At(0), NO_FOLLOW, Create)),
    (SYS_symlinkat, Always, |call| call.redirect(At(1), NO_FOLLOW, Create)),
    (SYS_linkat, Always, |call| call.link(At(0), At(2), call.has(4, AT_SYMLINK_FOLLOW))),
    (SYS_unlinkat, Always, |call| call.remove(At(0), call.has(2, AT_REMOVEDIR))),
    (RENAMEAT, Always, |call| call.rename(At(0), At(2), false)),
    (SYS_renameat2, Always, |call| call.rename(At(0), At(2), call.has(4, RENAME_EXCHANGE as i32))),

    // Landlock does not guard these, not even on a file that is open only for reading.
    (SYS_fchmodat, Always, |call| call.redirect(At(0), FOLLOW, Attributes)),
    (FCHMODAT2, Always, |call| call.redirect(At(0), call.follows(3), Attributes)),
    (SYS_fchownat, Always, |call| call.redirect(At(0), call.follows(4), Attributes)),
    (SYS_utimensat, Always, |call| call.redirect(At(0), call.follows(3), Attributes)),
    (SYS_setxattr, Always, |call| call.redirect(Plain(0), FOLLOW, Attributes)),
    (SYS_lsetxattr, Always, |call| call.redirect(Plain(0), NO_FOLLOW, Attributes)),
    (SYS_removexattr, Always, |call| call.redirect(Plain(0), FOLLOW, Attributes)),
    (SYS_lremovexattr, Always, |call| call.redirect(Plain(0), NO_FOLLOW, Attributes)),
    (SYS_fchmod, Always, |call| call.change_open_file(SYS_fchmodat, At(0))),
    (SYS_fchown, Always, |call| call.change_open_file(SYS_fchownat, At(0))),
    (SYS_fsetxattr, Always, |call| call.change_open_file(SYS_setxattr, Plain(0))),
    (SYS_fremovexattr, Always, |call| call.change_open_file(SYS_removexattr, Plain(0))),
    (SYS_ioctl, Is(1, FS_IOC_SETFLAGS as u32), denied),
    (SYS_ioctl, Is(1, FS_IOC_FSSETXATTR), denied),

    (SYS_execve, Always, |call| exec::start(call, Plain(0))),
    (SYS_execveat, Always, |call| exec::start(call, At(0))),

    (SYS_socket, Always, sockets::open),
    (SYS_bind, Always, sockets::bind),
    (SYS_connect, Always, |call| sockets::send_to(call, 1)),
    (SYS_sendto, NotNull(4), |call| sockets::send_to(call, 4)),
    (SYS_sendmsg, Always, sockets::send_message),
    (SYS_sendmmsg, Always, sockets::send_messages),
    (SYS_getsockname, Always, |call| sockets::receive_address(call, 1)),
    (SYS_getpeername, Always, |call| sockets::receive_address(call, 1)),
    (SYS_recvfrom, NotNull(4), |call| sockets::receive_address(call, 4)),
    (SYS_recvmsg, Always, sockets::receive_message),
    (SYS_setsockopt, Is(1, IPPROTO_IPV6 as u32), sockets::set_ipv6_option),

    (SYS_kill, Always, signals::kill),
    (SYS_tkill, Always, signals::only_inside),
    (SYS_tgkill, Always, signals::only_inside),
    (SYS_rt_sigqueueinfo, Always, signals::only_inside),
    (SYS_rt_tgsigqueueinfo, Always, signals::only_inside),
    (SYS_prlimit64, HasAny(0, u32::MAX), signals::only_inside),
    (SYS_fcntl, Is(1, F_SETOWN as u32), |call| signals::set_owner(call, call.int(2))),
    (SYS_fcntl, Is(1, F_SETOWN_EX), denied),
    (SYS_ioctl, Is(1, FIOSETOWN), denied),
    (SYS_ioctl, Is(1, SIOCSPGRP), denied),
    (SYS_ioctl, Is(1, TIOCSTI as u32), denied),

    (SYS_clone, HasAny(0, ESCAPES), nested),
    (SYS_unshare, HasAny(0, ESCAPES), nested),
    (SYS_setns, Always, nested),
    (SYS_ptrace, Always, nested),
    (SYS_seccomp, HasAny(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as u32), nested),
    // The tracer could no longer read the program's paths.
    (SYS_prctl, Is(0, PR_SET_DUMPABLE as u32), |_| Ok(Outcome::Return(0))),

    // Programs fall back to older calls.
    (SYS_clone3, Always, missing),
    (SYS_openat2, Always, missing),
    (SYS_io_uring_setup, Always, missing),
    (SYS_pidfd_send_signal, Always, missing),
    (SYS_name_to_handle_at, Always, missing),
    (SYS_open_tree, Always, missing),
    // The kernel's keyrings hold the user's credentials.
    (SYS_keyctl, Always, missing),
    (SYS_add_key, Always, missing),
    (SYS_request_key, Always, missing),

    #[cfg(target_arch = "x86_64")] (SYS_open, Always, |call| call.open(Plain(0), call.int(1))),
    #[cfg(target_arch = "x86_64")] (SYS_creat, Always, |call| call.open(Plain(0), O_CREAT | O_WRONLY)),
    #[cfg(target_arch = "x86_64")] (SYS_stat, Always, |call| call.stat(Plain(0), FOLLOW, 1, STAT_MTIME)),
    #[cfg(target_arch = "x86_64")] (SYS_lstat, Always, |call| call.stat(Plain(0), NO_FOLLOW, 1, STAT_MTIME)),
    #[cfg(target_arch = "x86_64")] (SYS_access, Always, |call| call.redirect(Plain(0), FOLLOW, Read)),
    #[cfg(target_arch = "x86_64")] (SYS_readlink, Always, |call| call.read_link(Plain(0))),
    #[cfg(target_arch = "x86_64")] (SYS_mkdir, Always, |call| call.redirect(Plain(0), NO_FOLLOW, Create)),
    #[cfg(target_arch = "x86_64")] (SYS_mknod, Always, |call| call.redirect(Plain(0), NO_FOLLOW, Create)),
    #[cfg(target_arch = "x86_64")] (SYS_symlink, Always, |call| call.redirect(Plain(1), NO_FOLLOW, Create)),
    #[cfg(target_arch = "x86_64")] (SYS_link, Always, |call| call.link(Plain(0), Plain(1), NO_FOLLOW)),
    #[cfg(target_arch = "x86_64")] (SYS_unlink, Always, |call| call.remove(Plain(0), false)),
    #[cfg(target_arch = "x86_64")] (SYS_rmdir, Always, |call| call.remove(Plain(0), true)),
    #[cfg(target_arch = "x86_64")] (SYS_rename, Always, |call| call.rename(Plain(0), Plain(1), false)),
    #[cfg(target_arch = "x86_64")] (SYS_chmod, Always, |call| call.redirect(Plain(0), FOLLOW, Attributes)),
    #[cfg(target_arch = "x86_64")] (SYS_chown, Always, |call| call.redirect(Plain(0), FOLLOW, Attributes)),
    #[cfg(target_arch = "x86_64")] (SYS_lchown, Always, |call| call.redirect(Plain(0), NO_FOLLOW, Attributes)),
    #[cfg(target_arch = "x86_64")] (SYS_utime, Always, |call| call.redirect(Plain(0), FOLLOW, Attributes)),
    #[cfg(target_arch = "x86_64")] (SYS_utimes, Always, |call| call.redirect(Plain(0), FOLLOW, Attributes)),
    #[cfg(target_arch = "x86_64")] (SYS_futimesat, Always, |call| call.redirect(At(0), FOLLOW, Attributes)),
    #[cfg(target_arch = "x86_64")] (SYS_getdents, Always, missing),
];

/// The libc crate lacks this number on some ARM targets.
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

fn denied(_: &mut Call) -> Handled {
    fail(EPERM)
}

fn missing(_: &mut Call) -> Handled {
    fail(ENOSYS)
}

fn nested(call: &mut Call) -> Handled {
    call.refuse(Refusal::NestedSandbox, EPERM)
}
