//! What is kept of a command's stdout and stderr.

use std::collections::VecDeque;
use std::io::{self, PipeWriter, Read};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use parking_lot::Mutex;

/// How much of the end is kept.
const TAIL_BYTES: usize = 16 << 10;

/// The most that a command may print, if all of its stdout is kept.
pub const MAX_PRINTED_MIB: usize = 1;

#[derive(Default)]
pub struct Output {
    keeps_stdout: bool,
    kept: Arc<Mutex<Kept>>,
}

#[derive(Default)]
struct Kept {
    tail: VecDeque<u8>,
    stdout: Vec<u8>,
    bytes: usize,
}

impl Output {
    /// It keeps all of stdout too.
    pub fn whole() -> Self {
        Self { keeps_stdout: true, ..Self::default() }
    }

    /// Gives the command's stdout and stderr. A copy of `reading` lasts until both have ended.
    pub fn pipes(&self, reading: &Sender<()>) -> io::Result<[PipeWriter; 2]> {
        let stderr = self.pipe(false, reading.clone())?;
        // One pipe for both keeps their lines in order.
        let stdout =
            if self.keeps_stdout { self.pipe(true, reading.clone()) } else { stderr.try_clone() };
        Ok([stdout?, stderr])
    }

    fn pipe(&self, is_kept_whole: bool, reading: Sender<()>) -> io::Result<PipeWriter> {
        let ((mut reader, writer), kept) = (io::pipe()?, self.kept.clone());
        std::thread::Builder::new().spawn(move || {
            let _reading = reading;
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                kept.lock().add(&chunk[..length], is_kept_whole);
            }
        })?;
        Ok(writer)
    }

    pub fn is_flooded(&self) -> bool {
        self.keeps_stdout && self.kept.lock().is_beyond_the_bound()
    }

    /// Gives the end of both, and all of stdout if that was kept.
    pub fn take(&self) -> (String, String) {
        let Kept { mut tail, stdout, .. } = std::mem::take(&mut *self.kept.lock());
        // A full tail may start in the middle of a secret, which could then not be recognized.
        if tail.len() == TAIL_BYTES {
            while tail.pop_front().is_some_and(|byte| !byte.is_ascii_whitespace()) {}
        }
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        (text(tail.make_contiguous()), text(&stdout))
    }
}

impl Kept {
    fn add(&mut self, chunk: &[u8], is_kept_whole: bool) {
        self.bytes = self.bytes.saturating_add(chunk.len());
        self.tail.extend(chunk);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        if is_kept_whole && !self.is_beyond_the_bound() {
            self.stdout.extend(chunk);
        }
    }

    fn is_beyond_the_bound(&self) -> bool {
        self.bytes > MAX_PRINTED_MIB << 20
    }
}
