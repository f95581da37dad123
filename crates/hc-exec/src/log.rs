//! Keeps a log within its size by dropping its beginning.

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

const NOTICE: &[u8] = b"[earlier output was dropped: the log reached its size limit]\n";

/// Shrinks a log in place to its last `cap / 2` bytes, which leaves room to grow before the next trim. A line
/// that is written during the trim may be lost.
pub fn trim_log(path: &Path, cap: u64) -> io::Result<()> {
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    let length = file.metadata()?.len();
    let kept = length.min(cap / 2);
    let mut content = NOTICE.to_vec();
    content.resize(NOTICE.len() + kept as usize, 0);
    file.read_exact_at(&mut content[NOTICE.len()..], length - kept)?;
    file.write_all_at(&content, 0)?;
    file.set_len(content.len() as u64)
}
