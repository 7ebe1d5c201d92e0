//! An `--app` whose server runs out of the check's reach, as one in a container does.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::Folder;

/// Its servers are dropped soon after it is.
pub struct Elsewhere {
    /// The command, which only asks for a server on its port.
    pub app: String,
    _folder: Arc<Folder>,
}

impl Elsewhere {
    pub fn new<S>(start: impl Fn(u16) -> S + Send + 'static) -> Self {
        let folder = Arc::new(Folder::new());
        let (ports, alive) = (folder.file(""), Arc::downgrade(&folder));
        let app = format!("touch '{ports}'/$PORT; sleep 600");
        std::thread::spawn(move || {
            let mut servers = HashMap::new();
            while let Some(_folder) = alive.upgrade() {
                for file in std::fs::read_dir(&ports).unwrap() {
                    let port = file.unwrap().file_name().to_str().unwrap().parse().unwrap();
                    servers.entry(port).or_insert_with(|| start(port));
                }
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        Self { app, _folder: folder }
    }
}
