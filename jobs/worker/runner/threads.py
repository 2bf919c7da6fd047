"""The runner's own threads, none of which may die alone.

If a thread died while its process lived on, its jobs would stay `running` for ever. So the whole
process exits, which the supervisor notices and makes good.
"""

import os
import threading
import traceback
from collections.abc import Callable


def start_thread(target: Callable[[], None]) -> None:
    threading.Thread(target=run_or_exit, args=[target], daemon=True).start()


def run_or_exit(target: Callable[[], None]) -> None:
    try:
        target()
    except BaseException:
        traceback.print_exc()
        os._exit(os.EX_SOFTWARE)
