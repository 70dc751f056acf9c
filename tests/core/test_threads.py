import signal
import threading
import time

import pytest

from crosslens.core.threads import concurrently


def test_ctrl_c_that_reaches_another_thread_ends_the_wait(takes_signals):
    released, finished = threading.Event(), threading.Event()

    def work(_):
        time.sleep(0.05)  # until the main thread waits
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        released.wait(10)
        finished.set()

    with pytest.raises(KeyboardInterrupt):
        list(concurrently(work, [1], 1))

    assert not finished.is_set()
    released.set()
