import json
import os
import signal
import subprocess
import sys

import pytest

import online_tk as tk
from online_tk.streaming.checkpoint import load_with
from tests.feeds.helpers import PATIENCE, append, eventually, lines, new_model, record


def test_a_consumer_that_stops_reading_holds_up_neither_checkpoints_nor_sigterm(feed, checkpoint):
    # The first answers fill the pipe, and each is longer than it takes in one piece.
    append(feed, "".join(json.dumps(record(n) | {"id": f"{n:9000}"}) + "\n" for n in range(200)))
    command = [sys.executable, "-m", "online_tk", "run", feed, "--model", checkpoint]
    command += ["--kernel", "sst", "--checkpoint-seconds", "0.3", "--quiet"]

    def learned():
        return load_with(checkpoint, {})[1]["feed"]["counts"]["learned"]

    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            eventually(lambda: checkpoint.exists() and learned() > 1)
            process.terminate()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
        *whole, _ = process.stdout.read().split(b"\n")
    assert [json.loads(line)["n"] for line in whole] == list(range(1, learned() + 1))
    assert learned() < 200


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_child_forked_inside_a_run_predicts_can_be_ended_and_saves_nothing(feed, checkpoint):
    append(feed, lines(1, 2, 3))
    run = tk.Run(feed, model=new_model(), checkpoint=checkpoint)
    for answer in run:
        if answer.n < 3:
            continue
        saved = checkpoint.read_bytes()
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                run.close()
                os.write(writing, run.model.predict_one(record(1)["tree"]).encode())
                signal.alarm(PATIENCE)
                signal.pause()
            finally:
                os._exit(1)
        os.close(writing)
        with open(reading, "rb", buffering=0) as pipe:
            assert pipe.read(1) == b"b"
        os.kill(child, signal.SIGTERM)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGTERM
        assert checkpoint.read_bytes() == saved
        with pytest.raises(tk.InputError, match="in use"):
            tk.Run(feed, checkpoint=checkpoint)
    assert (run.counts["learned"], run.stopped) == (3, False)
