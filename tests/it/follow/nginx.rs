//! `--follow` on the log of a real nginx, which the real logrotate rotates.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};

use crate::helpers::binary::{json_lines, wait_until};
use crate::helpers::follower::assert_calm;
use crate::helpers::scratch::Scratch;

const JOB: &str = "window --size 1s --max-delay 1m --key path --state state -o out";

struct Nginx {
    child: Child,
    address: SocketAddr,
}

impl Nginx {
    fn start(dir: &Scratch) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"))
            .concat();
        let server = format!("server {{ listen {address}; return 204; }}");
        dir.write(
            "nginx.conf",
            format!(
                "daemon off; master_process off; pid pid; events {{}}
                 http {{ {temporary} access_log app.log; {server} }}"
            ),
        );
        let mut nginx = Command::new("nginx");
        nginx
            .args(["-e", "errors", "-c", "nginx.conf", "-p"])
            .arg(dir.path(""));
        let child = nginx.spawn().expect("nginx is not on the PATH");
        let nginx = Self { child, address };
        // It writes this once it has the port.
        wait_until("nginx listens", || dir.path("pid").exists());
        nginx
    }

    /// The request is in the log by the time the connection is closed.
    fn get(&self, number: usize) {
        let mut connection = TcpStream::connect(self.address).unwrap();
        connection
            .write_all(format!("GET /{number} HTTP/1.0\r\n\r\n").as_bytes())
            .unwrap();
        let mut reply = String::new();
        connection.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 204"), "{reply}");
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
#[ignore = "needs nginx and logrotate"]
fn real_logrotate_and_nginx_have_each_request_counted_once() {
    for copies in [false, true] {
        let dir = Scratch::new();
        let nginx = Nginx::start(&dir);
        let reopen = format!("postrotate\nkill -USR1 {}\nendscript", nginx.child.id());
        let method = if copies {
            "copytruncate".into()
        } else {
            format!("create\ndelaycompress\n{reopen}")
        };
        let log = dir.path("app.log");
        dir.write(
            "config",
            format!("{log:?} {{\nrotate 9\ncompress\n{method}\n}}\n"),
        );

        let start = || dir.follow(&format!("{JOB} {}", dir.logs()));
        let (mut follower, mut requests) = (start(), 0);
        dir.wait_for_save(0);
        let mut request = || {
            nginx.get(requests);
            requests += 1;
        };
        for round in 0..8 {
            (0..50).for_each(|_| request());
            let mut logrotate = Command::new("logrotate");
            logrotate
                .args(["--force", "--state", "status", "config"])
                .current_dir(&dir);
            let mut logrotate = logrotate.spawn().expect("logrotate is not on the PATH");
            // What is written between copying and truncating is lost to every reader.
            while !copies && logrotate.try_wait().unwrap().is_none() {
                request();
            }
            assert!(logrotate.wait().unwrap().success());
            if round % 3 == 1 {
                follower.child.kill().unwrap();
                assert_calm(&follower.finish().stderr);
                follower = start();
            }
        }
        request();
        dir.wait_for_save(requests);
        assert_calm(&follower.stop().stderr);
        dir.run(&format!("{JOB} --flush {}", dir.logs())).exits(0);

        let rows = json_lines(&dir.read("out"));
        assert!(rows.iter().all(|row| row["count"] == 1));
        let paths = rows.iter().map(|row| row["path"].as_str().unwrap());
        let mut numbers: Vec<usize> = paths.map(|path| path[1..].parse().unwrap()).collect();
        numbers.sort();
        assert_eq!(numbers, Vec::from_iter(0..requests));
    }
}
