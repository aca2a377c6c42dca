//! Everything at once on one store, killed at random.

use crate::support::{Run, Sandbox};
use fastrand::Rng;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

const WORKERS: usize = 32;
const KILLS: usize = 200;
/// What one run of the example counts at its loop.
const EVENTS: u64 = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Job {
    Compile,
    Run,
    Collect,
    Train,
}

fn start(sandbox: &Sandbox, worker: usize, random: &mut Rng) -> (Job, Child) {
    let (job, line) = match worker {
        0 if cfg!(feature = "train") => (Job::Train, "paa train".to_owned()),
        1 => (Job::Collect, "paa gc".to_owned()),
        _ if worker.is_multiple_of(2) => (Job::Run, "./exact".to_owned()),
        _ => (
            Job::Compile,
            format!(
                "paa-cc -O{} -Dbrighten=other{} -c other.c -o {worker}.o",
                random.u8(0..3),
                random.u8(..20)
            ),
        ),
    };
    (job, sandbox.sh(&format!("exec {line}")).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap())
}

#[test]
fn no_compile_fails_and_no_finished_run_is_lost() {
    let sandbox = Sandbox::new();
    sandbox.sh("cp main.c other.c; PAA_MODE=collect paa-cc -O2 main.c -o exact; ./exact").succeed();
    let mut random = Rng::with_seed(7);
    let mut workers: Vec<(Job, Child)> =
        (0..WORKERS).map(|worker| start(&sandbox, worker, &mut random)).collect();
    let (mut killed, mut finished) = (Vec::new(), vec![Job::Run]);
    let mut settle = |(job, child): &mut (Job, Child)| {
        let (status, mut said) = (child.wait().unwrap(), String::new());
        child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        assert!(
            said.is_empty() && (status.success() || status.signal() == Some(9)),
            "{job:?}: {status}: {said}"
        );
        if status.success() {
            finished.push(*job)
        } else {
            killed.push(*job)
        }
        killed.len()
    };
    let mut kills = 0;
    while kills < KILLS {
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..40)));
        // On a busy machine most have ended by now, and the test would go on for ever killing those.
        let running: Vec<usize> =
            (0..WORKERS).filter(|&index| workers[index].1.try_wait().unwrap().is_none()).collect();
        let victim = random.choice(running).unwrap_or(0);
        workers[victim].1.kill().unwrap();
        for (index, worker) in workers.iter_mut().enumerate() {
            if index == victim || worker.1.try_wait().unwrap().is_some() {
                kills = settle(worker);
                *worker = start(&sandbox, index, &mut random);
            }
        }
    }
    workers.iter_mut().for_each(|worker| kills = settle(worker));

    let count = |jobs: &[Job], wanted: Job| jobs.iter().filter(|&&job| job == wanted).count() as u64;
    let (whole, cut_short) = (count(&finished, Job::Run), count(&killed, Job::Run));
    let samples = sandbox.loops_in("brighten")[0]["samples"].as_u64().unwrap();
    assert!(
        (whole * EVENTS..=(whole + cut_short) * EVENTS).contains(&samples),
        "{samples} from {whole} runs and {cut_short} killed"
    );
    assert!(count(&finished, Job::Compile) > 0 && count(&killed, Job::Compile) > 0);
    assert!(sandbox.store().damaged_files().is_empty());
    sandbox.assert_pass_never_failed();
}
