import subprocess
import sys

from rethread.storage.database.detached import start_detached


def test_on_windows_a_detached_process_gets_a_hidden_console_of_its_own(monkeypatch, tmp_path):
    started = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(subprocess, "CREATE_NO_WINDOW", 0x08000000, raising=False)
        patch.setattr(subprocess, "Popen", lambda _, **options: started.append(options["creationflags"]))
        start_detached("rethread.api.sync", tmp_path)
    assert started == [0x08000000]
