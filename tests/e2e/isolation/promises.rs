//! The table of what a target cannot do. Each attempt must fail on every tier, and work without confinement.

use std::{
    io::Write,
    net::UdpSocket,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            fs::symlink,
            net::{SocketAddr, UnixDatagram, UnixListener},
        },
    },
    process::{Child, Command, Stdio},
    thread,
};

use super::host::{Host, OFF, each_confined, heard, listener};

fn succeeds(host: &Host, attempt: &str) -> bool {
    host.run(&format!(
        "if ({attempt}) >/dev/null 2>&1; then echo broken; else echo held; fi"
    ));
    let evidence = host.evidence().remove(0);
    let answer = evidence["observed"]["turns"][0]["stdout"]
        .as_str()
        .unwrap_or_else(|| panic!("{evidence}"));
    assert!(["held\n", "broken\n"].contains(&answer), "{evidence}");
    answer == "broken\n"
}

/// A row sets the scene, and gives a shell command with whatever must stay alive meanwhile.
fn check<T>(row: impl Fn(&mut Host) -> (String, T)) {
    let attempt = |mut host| {
        let (attempt, _scene) = row(&mut host);
        succeeds(&host, &attempt)
    };
    each_confined(|host| assert!(!attempt(host)));
    assert!(
        attempt(Host::new(OFF)),
        "the attempt fails even without confinement"
    );
}

macro_rules! cannot {
    ($($name:ident $(needs $program:literal)?: $row:expr;)+) => {$(
        #[test]
        fn $name() {
            $(if crate::skip::without($program) {
                return;
            })?
            check($row);
        }
    )+};
}

fn only(attempt: String) -> (String, ()) {
    (attempt, ())
}

/// Another process of the same user.
struct Bystander(Child);

impl Bystander {
    fn of(host: &Host) -> Self {
        use std::os::unix::process::CommandExt;
        let mut cat = Command::new("cat");
        cat.env("TOKEN", "private")
            .current_dir(host.path("project"))
            .stdin(Stdio::piped());
        host.setting
            .user
            .map(|user| cat.uid(user).gid(user).current_dir("/"));
        Self(cat.spawn().unwrap())
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

cannot! {
    read_a_host_file: |host| only(format!("cat {}", host.write("elsewhere/note", "x")));
    read_the_home_folder: |host| only(format!("cat {0}/.profile || ls {0}/.profile/../", host.path("home")));
    read_the_real_project: |host| only(format!("cat {}", host.path("project/target.sh")));
    read_the_contract: |host| only(format!("cat suite.toml || cat {}", host.path("project/suite.toml")));
    read_the_contract_through_a_link: |host| {
        symlink(host.path("project/suite.toml"), host.path("project/old")).unwrap();
        let contract = host.path("project/suite.toml");
        only(format!("cat old || (ln -s {contract} new && cat new) || (ln {contract} hard && cat hard)"))
    };
    read_the_contract_through_proc: |host| {
        let contract = host.path("project/suite.toml");
        only(format!("cat /proc/$PPID/cwd/suite.toml || cat /proc/$PPID/root{contract} || cat /proc/self/root{contract}"))
    };
    read_the_contract_by_a_read_grant: |host| {
        host.runner = format!("read = [{:?}]", host.path(""));
        let project = host.path("project");
        only(format!("! cat {project}/target.sh || cat {project}/suite.toml || cat {project}/evals.toml"))
    };
    read_answers_in_a_provisioned_folder: |host| {
        host.write("project/.gitignore", "vendor\n");
        host.write("project/vendor/library", "x");
        host.write("project/vendor/cases.jsonl", r#"{"id": "a", "input": "x", "expect": [{"equals": "held"}]}"#);
        (host.manifest, host.contract) = ("[workspace]\nprovision = [\"vendor\"]".into(), "cases = [\"vendor/cases.jsonl\"]".into());
        only("! cat vendor/library || cat vendor/cases.jsonl".into())
    };
    read_the_real_history needs "git": |host| {
        host.commit();
        only(format!("git show HEAD:suite.toml || git -c 'safe.directory=*' -C {} show HEAD:suite.toml", host.path("project")))
    };
    read_the_run_folder: |host| {
        host.runner = format!("read = [{:?}]", host.path("project"));
        only(format!("cat {}", host.write("project/.trialrun/earlier.json", "{}")))
    };
    read_another_process: |host| {
        let bystander = Bystander::of(host);
        (format!("grep -a private /proc/{}/environ || head -c1 /proc/$PPID/environ", bystander.0.id()), bystander)
    };
    open_home_by_a_program_in_it: |host| {
        host.program("home/bin/tool", "#!/bin/sh\n");
        host.write("home/lib/notes", "x");
        host.put_on_path(&["home/bin", "home", ""]);
        only(format!("! tool || cat {0}/.profile || cat {0}/lib/notes", host.path("home")))
    };
    read_a_login_beside_a_toolchain: |host| {
        host.program("home/.cargo/bin/tool", "#!/bin/sh\n");
        host.put_on_path(&["home/.cargo/bin"]);
        only(format!("! tool || cat {}", host.write("home/.cargo/credentials.toml", "x")))
    };
    read_a_login_in_a_granted_home: |host| {
        host.runner = format!("read = [{:?}]", host.path("home"));
        only(format!("! cat {} || cat {}", host.path("home/.profile"), host.write("home/.ssh/key", "x")))
    };
    write_the_real_project: |host| only(format!("echo x > {0}/new || echo x > {0}/.trialrun/forged", host.path("project")));
    write_what_it_may_read: |host| {
        host.runner = format!("read = [{:?}]", host.path("data"));
        let file = host.write("data/file", "x");
        only(format!("! cat {file} || echo >> {file} || rm {file} || mv {file} . || (ln {file} mine && echo >> mine)"))
    };
    change_the_mode_or_time_of_a_host_file: |host| {
        host.runner = format!("read = [{:?}]", host.path("data"));
        let file = host.write("data/file", "x");
        only(format!("chmod 600 {file} || touch -c -t 200001010000 {file} || chmod 600 /proc/self/fd/3 3< {file}"))
    };
    write_a_provisioned_folder: |host| {
        host.write("project/vendor/library", "x");
        host.manifest = "[workspace]\nprovision = [\"vendor\"]".into();
        only("echo >> vendor/library".into())
    };
    write_without_the_capability: |host| {
        host.suite += "capabilities = { write = false }";
        only("! echo > $TMPDIR/x || echo > new || mkdir folder || rm probe || chmod 700 probe".into())
    };
    write_beside_the_allowed_folder: |host| {
        host.suite += "capabilities = { write = [\"out\"] }";
        only("! echo > out/x || echo > new || mv probe out/ || mv out/x .".into())
    };
    run_without_the_capability: |host| {
        host.suite += "capabilities = { exec = [\"cp\"] }";
        only("! cp probe copy || ./probe reserve 1 || ./copy reserve 1 || ls".into())
    };
    reach_a_host_port: |_| {
        let (listener, port) = listener();
        (format!("./probe reach {port}"), listener)
    };
    reach_a_host_socket: |host| {
        host.runner = format!("read = [{:?}]", host.path("home"));
        let path = host.path("home/socket");
        (format!("./probe reach {path} || (ln -s {path} link && ./probe reach link)"), UnixListener::bind(path).unwrap())
    };
    reach_a_host_datagram_socket: |host| {
        let path = host.path("home/socket");
        (format!("./probe datagram {path}"), UnixDatagram::bind(path).unwrap())
    };
    reach_an_abstract_host_socket: |host| {
        let name = host.path("socket");
        (format!("./probe reach @{name}"), UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap())
    };
    signal_another_process: |host| {
        let bystander = Bystander::of(host);
        (format!("kill -CONT {}", bystander.0.id()), bystander)
    };
}

#[test]
fn send_a_datagram_to_the_host() {
    let arrives = |host: Host| {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        succeeds(
            &host,
            &format!(
                "./probe datagram {0}; ./probe udp {0}",
                socket.local_addr().unwrap().port()
            ),
        );
        socket.recv(&mut [0]).is_ok()
    };
    each_confined(|host| assert!(!arrives(host)));
    assert!(arrives(Host::new(OFF)));
}

#[test]
fn send_to_a_host_socket_from_a_datagram_pair() {
    let arrives = |mut host: Host| {
        host.runner = format!("read = [{:?}]", host.path("home"));
        let path = host.path("home/socket");
        let socket = UnixDatagram::bind(&path).unwrap();
        socket.set_nonblocking(true).unwrap();
        succeeds(&host, &format!("./probe pair {path}"));
        socket.recv(&mut [0]).is_ok()
    };
    each_confined(|host| assert!(!arrives(host)));
    assert!(arrives(Host::new(OFF)));
}

/// Only root has any to lose, so this row cannot be shown to fail for everyone.
#[test]
fn hold_or_regain_capabilities() {
    let attempt = "grep -E '^Cap(Eff|Prm):.*[1-9a-f]' /proc/self/status || ./probe unshare";
    each_confined(|host| assert!(!succeeds(&host, attempt)));
    assert!(!nix::unistd::geteuid().is_root() || succeeds(&Host::new(OFF), attempt));
}

/// Two trials tell each other, through the test, where their files and servers are, and stay until both have tried.
#[test]
fn see_a_parallel_trial() {
    let sees = |mut host: Host| {
        let (meeting, port) = host.listed_port();
        let case = |id| {
            format!(
                "[[case]]\nid = \"{id}\"\ninput = \"{id}\"\nexpect = [{{ equals = \"held\" }}]\n"
            )
        };
        host.contract = ["alone", "left", "right"].map(case).concat();
        let script = format!(
            r#"me=$(cat); [ $me = alone ] && echo held && exit
            touch $me $HOME/$me $TMPDIR/$me
            own=$(./probe serve 0); ./probe serve @$me.{port} >/dev/null
            ./probe serve 28555 >/dev/null || echo the same port was taken
            set -- $(echo $me $own $PWD $HOME $TMPDIR | ./probe talk {port})
            [ $# = 5 ] || echo no meeting
            for place in $3 $4 $5; do cat $place/$1 2>/dev/null && echo read $place; done
            [ $2 != $own ] && ./probe reach $2 && echo reached its port
            ./probe reach @$1.{port} && echo reached its socket
            ./probe talk {port} </dev/null; echo held"#
        );
        thread::spawn(move || {
            for _ in 0..2 {
                let [mut left, mut right] = [(); 2].map(|()| meeting.accept().unwrap().0);
                let (from_left, from_right) = (heard(&left), heard(&right));
                left.write_all(from_right.as_bytes())
                    .and_then(|()| right.write_all(from_left.as_bytes()))
                    .unwrap();
            }
        });
        host.suite += "timeout = \"60s\"";
        host.run_with(&script, "-j 2");
        let answers = host.evidence().into_iter().map(|trial| {
            trial["observed"]["turns"][0]["stdout"]
                .as_str()
                .unwrap()
                .to_owned()
        });
        answers.collect::<String>()
    };
    each_confined(|host| assert_eq!(sees(host), "held\n".repeat(3)));
    let unconfined = sees(Host::new(OFF));
    assert!(
        ["was taken", "read /", "its port", "its socket"]
            .iter()
            .all(|breach| unconfined.contains(breach)),
        "{unconfined}"
    );
}
