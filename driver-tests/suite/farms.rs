//! Compiles that distcc sends to a worker with its own empty store and environment.

use crate::support::{Run, Sandbox, programs, wait_until};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

struct Worker {
    server: Child,
    port: u16,
    _home: Sandbox,
}

impl Worker {
    fn start() -> Self {
        let (home, port) =
            (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        // Started by root, the server becomes another user, who may not reach the build folder.
        home.sh(&format!(
            "mkdir bin; cp '{}'/{{paa-cc,paa-pass}} bin; chmod -R a+rwX .",
            programs().display()
        ))
        .succeed();
        // Nor a clang under root's home. In a user namespace it does not know that it is root.
        let stay =
            if home.sh("unshare --user true").attempt().status.success() { "unshare --user" } else { "" };
        let serve = format!(
            "PATH=$PWD/bin:$PATH TMPDIR=$PWD exec {stay} distccd --daemon --no-detach --listen 127.0.0.1 --allow 127.0.0.1 \
             --port {port} --jobs 1 --enable-tcp-insecure --log-stderr"
        );
        let server = home.sh(&serve).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the worker listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Worker { server, port, _home: home }
    }

    /// A compile that fails on the worker is not tried again here.
    fn distcc(&self) -> String {
        format!("DISTCC_HOSTS=127.0.0.1:{} DISTCC_FALLBACK=0 DISTCC_DIR=$PWD distcc", self.port)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Its children end only if it is given the time to tell them.
        std::process::Command::new("kill").arg(self.server.id().to_string()).attempt();
        self.server.wait().unwrap();
    }
}

#[test]
fn a_worker_builds_the_local_object_from_an_export_and_adds_no_probe_unasked() {
    let (sandbox, worker) = (Sandbox::new(), Worker::start());
    let distcc = worker.distcc();
    sandbox.sh("PAA_PGO=1 paa-cc -O2 main.c -o main; for run in 1 2 3; do ./main; done; paa export team.paa; chmod a+r team.paa").succeed();
    std::fs::set_permissions(sandbox.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    for settings in ["--paa-policy=profile", "--paa-pgo=1"] {
        let release = format!(
            "paa-cc --paa-mode=use --paa-strict=1 --paa-feedback=$PWD/team.paa {settings} -O2 -c main.c -o"
        );
        assert!(sandbox.speculates(&format!("{release} local.o")));
        sandbox.sh(&format!("{distcc} {release} remote.o; cmp local.o remote.o")).succeed();
    }
    sandbox.sh(&format!("PAA_MODE=use {distcc} paa-cc -O2 -c main.c -o unasked.o")).succeed();
    sandbox.sh(&format!("{distcc} paa-cc --paa-mode=auto -O2 -c main.c -o asked.o")).succeed();
    assert!(!sandbox.holds_probes("unasked.o") && sandbox.holds_probes("asked.o"));
}
