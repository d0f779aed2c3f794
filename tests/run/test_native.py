import os
import subprocess
from dataclasses import replace

import pytest

from harness.errors import Unavailable
from harness.native.install import install
from harness.native.locate import locate, prefix_of
from harness.plugin import Native

COMPRESSOR = Native("tools", ("bzip2",), lambda: None)


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "my data"))


def test_the_users_installation_is_used_and_nothing_is_fetched():
    native = replace(COMPRESSOR, find=lambda: {"TOOL_HOME": "/theirs"})
    assert not install(native)
    assert locate(native) == {"TOOL_HOME": "/theirs"}
    assert not prefix_of(native).exists()


def test_what_no_registry_has_gets_advice():
    with pytest.raises(Unavailable, match="Ask its authors"):
        install(replace(COMPRESSOR, packages=(), advice="Ask its authors."))


def test_an_interrupted_install_counts_as_none_and_a_shared_prefix_keeps_both():
    def interrupt(prefix, variables):
        raise KeyboardInterrupt

    before = dict(os.environ)
    with pytest.raises(KeyboardInterrupt):
        install(replace(COMPRESSOR, prepare=interrupt))
    assert locate(COMPRESSOR) is None
    assert install(COMPRESSOR)
    assert not install(COMPRESSOR)

    other = replace(COMPRESSOR, packages=("make",))
    assert locate(other) is None
    assert install(other)
    found = subprocess.check_output("command -v bzip2; command -v make", shell=True, env=locate(COMPRESSOR), text=True)
    assert found.splitlines() == [str(prefix_of(other) / "bin" / name) for name in ("bzip2", "make")]
    assert dict(os.environ) == before
