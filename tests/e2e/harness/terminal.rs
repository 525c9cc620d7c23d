//! A program on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::pty;

use super::{Repo, until};

pub struct Terminal {
    keys: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen has been looked at.
    seen: usize,
    pub child: Child,
}

impl Terminal {
    pub fn open(repo: &Repo, line: &str) -> Self {
        let keys = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&keys, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&keys)
            .and_then(|()| pty::unlockpt(&keys))
            .unwrap();
        let name = pty::ptsname(&keys, Vec::new()).unwrap();
        let side = File::from(
            rustix::fs::open(
                name,
                rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC,
                0.into(),
            )
            .unwrap(),
        );
        rustix::termios::tcsetwinsize(
            &side,
            rustix::termios::Winsize {
                ws_row: 40,
                ws_col: 100,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        let mut command = repo.command(line);
        command
            .env("TERM", "xterm")
            .stdin(side.try_clone().unwrap())
            .stdout(side.try_clone().unwrap())
            .stderr(side);
        // SAFETY: two system calls, which neither allocate nor lock.
        unsafe {
            command.pre_exec(|| {
                Ok(rustix::process::setsid()
                    .and_then(|_| rustix::process::ioctl_tiocsctty(rustix::stdio::stdin()))?)
            })
        };
        let (child, keys, screen) = (
            command.spawn().unwrap(),
            File::from(keys),
            Arc::<Mutex<Vec<u8>>>::default(),
        );
        let (mut output, shown) = (keys.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = output.read(&mut buffer) {
                shown.lock().unwrap().extend(&buffer[..read]);
            }
        });
        Self {
            keys,
            screen,
            seen: 0,
            child,
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    pub fn shows(&mut self, words: &str) -> &mut Self {
        until(words, || {
            self.text()
                .get(self.seen..)
                .is_some_and(|new| new.contains(words))
        });
        self.seen += self.text()[self.seen..].find(words).unwrap() + words.len();
        self
    }

    /// Waits until the screen, as a terminal would have drawn it, has these words.
    pub fn displays(&mut self, words: &str) -> &mut Self {
        until(words, || {
            let mut terminal = vt100::Parser::new(40, 100, 0);
            terminal.process(&self.screen.lock().unwrap());
            terminal.screen().contents().contains(words)
        });
        self
    }

    pub fn types(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types once the line editor is reading, as a person would.
    pub fn enters(&mut self, keys: &str) -> &mut Self {
        until("the prompt", || !self.is_cooked());
        self.types(keys)
    }

    pub fn is_cooked(&self) -> bool {
        rustix::termios::tcgetattr(&self.keys).is_ok_and(|modes| {
            modes
                .local_modes
                .contains(rustix::termios::LocalModes::ICANON)
        })
    }

    pub fn exits(&mut self, code: i32) {
        until("its exit", || self.child.try_wait().unwrap().is_some());
        assert_eq!(
            (self.child.wait().unwrap().code(), self.is_cooked()),
            (Some(code), true)
        );
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.text().replace('\u{1b}', "␛"));
            let _ = self.child.kill();
        }
    }
}
