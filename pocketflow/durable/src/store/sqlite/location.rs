//! Where a store's file may be, and the path by which SQLite is to know it.
//!
//! The processes that have a store open share its log's index through memory. Two kernels cannot,
//! yet SQLite accepts a write-ahead log on a file system that both reach, and the file is damaged.

use std::env;
use std::path::{Path, PathBuf};

use crate::store::fault::Fault;

/// Set to 1 by a user who knows that only one machine opens the store.
const ALLOW_SHARED: &str = "POCKETFLOW_ALLOW_SHARED_FILE_SYSTEM";

/// From this version on, SQLite is known to take `\\?\C:\…` for a local path.
const KNOWS_VERBATIM_PATHS: i32 = 3_055_000;

/// File systems that another kernel may use too, by their names on Linux, macOS and FreeBSD.
/// One that is not listed counts as local, as many of those on FUSE are.
const SHARED: [&str; 3] = [
    // A virtual machine's view of its host.
    "9p applevirtiofs drvfs fakeowner grpcfuse osxfs p9fs prl_fs prl_fsd vboxsf virtiofs vmhgfs vmhgfs-fuse",
    // Network and cluster file systems.
    "afpfs afs beegfs ceph ceph-fuse cifs coda davfs gfs2 glusterfs gpfs gvfsd-fuse juicefs lustre mfs \
     nfs nfs4 ocfs2 pvfs2 seaweedfs smb3 smbfs sshfs webdav",
    // Object stores.
    "blobfuse blobfuse2 gcsfuse geesefs goofys mountpoint-s3 rclone s3fs",
];

/// Gives the path of an existing file with links resolved, if a store is safe there.
pub(super) fn resolve(path: &Path) -> Result<PathBuf, Fault> {
    // The standard library gives `\\?\C:\…` on Windows. An older SQLite takes that for a network
    // path, and then lets the log grow without bound.
    let path = dunce::canonicalize(path)?;
    refuse_if_shared(&path)?;
    let is_verbatim = path.as_os_str().as_encoded_bytes().starts_with(br"\\?\");
    if is_verbatim && !is_on_network(&path) && rusqlite::version_number() < KNOWS_VERBATIM_PATHS {
        return Err(Fault::broken(
            "its path is too long or unusual for this version of SQLite on Windows; move it, or update `rusqlite`",
        ));
    }
    Ok(path)
}

/// Fails if a store is not safe in the folder of `path`, where no file need exist yet.
pub(super) fn check_folder_of(path: &Path) -> Result<(), Fault> {
    match std::path::absolute(path)?.parent() {
        Some(folder) => refuse_if_shared(&dunce::canonicalize(folder)?),
        None => Ok(()),
    }
}

fn refuse_if_shared(path: &Path) -> Result<(), Fault> {
    let shared = match is_on_network(path) {
        true => Some("a network drive".to_owned()),
        false => file_system(path).filter(|name| is_shared(name)),
    };
    match shared {
        Some(name) if env::var_os(ALLOW_SHARED).is_none_or(|value| value != "1") => {
            Err(Fault::broken(format!(
                "it is on a shared file system ({name}), where SQLite's file is damaged if two machines, \
                 or a container and its host, open it; keep it on a local disk, such as a named volume \
                 in Docker, or use Postgres, or set {ALLOW_SHARED}=1 if only this side ever opens it"
            )))
        }
        _ => Ok(()),
    }
}

/// Whether a resolved path is that of a share on Windows, as a mapped drive's is too.
fn is_on_network(path: &Path) -> bool {
    (path.as_os_str().as_encoded_bytes()).starts_with(br"\\?\UNC\")
}

fn is_shared(file_system: &str) -> bool {
    let name = file_system.strip_prefix("fuse.").unwrap_or(file_system);
    let mut shared = SHARED.iter().flat_map(|names| names.split(' '));
    shared.any(|shared| shared.eq_ignore_ascii_case(name))
}

/// The name of the file system that holds `path`, if the system tells.
#[cfg(target_os = "linux")]
fn file_system(path: &Path) -> Option<String> {
    use std::fs::{self, File};
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;

    // Closing any other kind of handle would drop this process's locks on the file.
    let handle = File::options()
        .read(true)
        .custom_flags(nix::libc::O_PATH)
        .open(path)
        .ok()?;
    let about = fs::read_to_string(format!("/proc/self/fdinfo/{}", handle.as_raw_fd())).ok()?;
    let mount = about
        .lines()
        .find_map(|line| line.strip_prefix("mnt_id:"))?;
    let mounts = fs::read("/proc/self/mountinfo").ok()?;
    file_system_of_mount(&String::from_utf8_lossy(&mounts), mount.trim())
}

#[cfg(any(target_os = "macos", target_os = "freebsd"))]
fn file_system(path: &Path) -> Option<String> {
    let about = nix::sys::statfs::statfs(path).ok()?;
    Some(about.filesystem_type_name().to_owned())
}

#[cfg(not(any(target_os = "linux", target_os = "macos", target_os = "freebsd")))]
fn file_system(_: &Path) -> Option<String> {
    None
}

/// Looks a mount up in the text of `/proc/self/mountinfo`. Unlike `statfs`, that tells the file
/// systems on FUSE apart.
#[cfg(any(target_os = "linux", test))]
fn file_system_of_mount(mounts: &str, id: &str) -> Option<String> {
    let line = mounts
        .lines()
        .find(|line| line.split(' ').next() == Some(id))?;
    let mut fields = line.split_once(" - ")?.1.split(' ');
    Some(match (fields.next()?, fields.next()?, fields.next()?) {
        // A driver that gives no name of its own often gives it as the source.
        ("fuse", source, _) => format!("fuse.{}", source.split(['#', ':']).next()?),
        // gVisor shows local disks as 9p. Linux itself never shows this option.
        ("9p", _, options) if options.contains("rfdno=") => "gvisor".to_owned(),
        (name, ..) => name.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(mount: &str) -> bool {
        let mounts = format!(
            "17 1 0:20 / /mnt rw - nfs4 host:/ rw\n\
             1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n\
             170 1 0:44 / /my\\040-\\040data rw,relatime shared:7 master:2 - {mount}\n"
        );
        is_shared(&file_system_of_mount(&mounts, "170").unwrap())
    }

    #[test]
    fn file_systems_that_another_kernel_reaches_are_refused() {
        for mount in [
            "virtiofs virtiofs0 rw",
            "fakeowner /run/host_mark/Users rw,fakeowner",
            "fuse.grpcfuse grpcfuse rw,user_id=0",
            "9p C:\\134 rw,aname=drvfs;path=C:\\,trans=fd,rfd=5,wfd=5",
            "9p share rw,trans=virtio",
            "vboxsf share rw",
            "nfs host:/data rw,vers=3",
            "nfs4 host:/data rw",
            "cifs //host/data rw",
            "fuse.sshfs me@host:/data rw",
            "fuse sshfs#me@host:/data rw",
            "fuse blobfuse2 rw",
            "fuse.gcsfuse bucket rw",
        ] {
            assert!(is_refused(mount), "{mount}");
        }
        for on_macos in ["smbfs", "nfs", "afpfs", "webdav", "AppleVirtIOFS"] {
            assert!(is_shared(on_macos), "{on_macos}");
        }
    }

    #[test]
    fn local_file_systems_are_not_refused_even_on_fuse() {
        for mount in [
            "ext4 /dev/sda1 rw",
            "btrfs /dev/sda1 rw",
            "zfs nfs rw",
            "tmpfs  rw",
            "overlay overlay rw,lowerdir=/nfs",
            "fuseblk /dev/sdb1 rw",
            "fuse.fuse-overlayfs fuse-overlayfs rw",
            "fuse.gocryptfs /home/me/nfs rw",
            "fuse /home/me/nfs rw",
            "9p none rw,trans=fd,rfdno=4,wfdno=4,directfs",
        ] {
            assert!(!is_refused(mount), "{mount}");
        }
        for on_macos in ["apfs", "hfs", "exfat", ""] {
            assert!(!is_shared(on_macos), "{on_macos}");
        }
    }

    #[test]
    fn a_share_on_windows_is_told_from_a_drive() {
        assert!(is_on_network(Path::new(r"\\?\UNC\host\data\runs.db")));
        assert!(is_on_network(Path::new(
            r"\\?\UNC\wsl.localhost\Debian\runs.db"
        )));
        assert!(!is_on_network(Path::new(r"\\?\C:\UNC\runs.db")));
        assert!(!is_on_network(Path::new(r"C:\runs.db")));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_file_system_of_a_file_or_a_folder_is_found() {
        for path in ["/proc", "/proc/self/status"] {
            assert_eq!(file_system(Path::new(path)).as_deref(), Some("proc"));
        }
    }
}
