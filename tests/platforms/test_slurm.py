"""On a one-node Slurm cluster that the test starts on loopback. It takes minutes, so it needs DISENT_TEST_SLURM=1."""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import results, same, saved_step, start, tiny, train, wait_until, weights

from disent.runs.folder import Run

pytestmark = pytest.mark.skipif("DISENT_TEST_SLURM" not in os.environ, reason="DISENT_TEST_SLURM is not set")
SMALL = ["data=sprites", "data.size=32", "trainer.threads=1"]
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=10
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120).stdout


@pytest.fixture(scope="module", autouse=True)
def cluster():
    host = socket.gethostname().partition(".")[0]
    assert all(map(shutil.which, ["munged", "slurmctld", "slurmd", "sbatch"])), "install Debian's slurm-wlm"
    assert ipaddress.ip_address(socket.gethostbyname(host)).is_loopback, "the daemons listen at the host name's address"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # a socket's path must be short
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        values = {"host": host, "user": getpass.getuser(), "folder": folder, "ports": [free_port(), free_port()]}
        (folder / "slurm.conf").write_text(CONFIG.format(**values))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = [f"--{name}={folder / file}" for name, file in [("socket", "munge.socket"), ("key-file", "key")]]
        files += [f"--pid-file={folder / 'munged.pid'}", f"--seed-file={folder / 'seed'}"]
        for command in (["munged", "--foreground", "--force", *files], ["slurmctld", "-D"], ["slurmd", "-D"]):
            daemon = stack.enter_context(subprocess.Popen(command))
            stack.callback(daemon.terminate)
            wait_until((folder / "munge.socket").exists, daemon)
        wait_until(lambda: time.sleep(0.5) or "idle" in slurm("sinfo"), daemon)
        yield
        slurm("scancel", "--me")


def test_a_preempted_sweep_is_requeued_and_ends_as_if_unbroken(tmp_path):
    options, runs = tiny(*SMALL, "steps=1500", "checkpoint_every=100"), [tmp_path / "seed-0", tmp_path / "seed-1"]
    sweep = start("train", "-m", *options, "seed=0,1", "hydra/launcher=submitit_slurm", f"sweep_dir={tmp_path}")
    wait_until(lambda: min(map(saved_step, runs)) > 0, sweep)
    assert slurm("sbatch", "--partition=high", "--exclusive", "--output=/dev/null", "--wrap=true")
    wait_until(lambda: {results(run)["status"] for run in runs} == {"interrupted"}, sweep)
    stopped_at = list(map(saved_step, runs))

    _, printed = sweep.communicate(timeout=600)
    assert sweep.returncode == 0, printed
    for run, step in zip(runs, stopped_at, strict=True):
        assert (results(run)["status"], saved_step(run)) == ("finished", 1500)
        assert f"Resuming from step {step:,}:" in Run(run).log_file.read_text()
    assert (tmp_path / "report.html").exists()
    assert same(weights(runs[0]), weights(train(tmp_path / "unbroken", *options)))


def test_two_tasks_train_one_model_under_srun_and_in_a_sweep(tmp_path):
    options = tiny(*SMALL, "trainer.devices=2")
    command = ["srun", "-n", "2", sys.executable, "-m", "disent", "train", *options, f"run_dir={tmp_path / 'srun'}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr

    launcher = ["hydra/launcher=submitit_slurm", "hydra.launcher.tasks_per_node=2"]
    sweep = start("train", "-m", *options, *launcher, f"sweep_dir={tmp_path / 'sweep'}")
    _, printed = sweep.communicate(timeout=600)
    assert sweep.returncode == 0, printed

    spawned = weights(train(tmp_path / "spawned", *options))
    assert same(weights(tmp_path / "srun"), spawned)
    assert same(weights(tmp_path / "sweep" / "seed-0"), spawned)
