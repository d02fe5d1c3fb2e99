import re
import shutil
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "name",
    [
        "python",
        "losses",
        "ranking",
        "retrieval",
        "tree-index",
        "derived-features",
        "import-export",
        "search",
        "dense",
        "onnx",
        "ops",
        "large-data",
    ],
)
def test_the_examples_in_a_page_run(name, pytestconfig, tmp_path, monkeypatch):
    page = pytestconfig.rootpath / f"docs/{name}.md"
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert blocks
    shutil.copytree(pytestconfig.rootpath / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks), page, "exec"), {})


def test_the_stubs_match_the_extension(tmp_path):
    command = [sys.executable, "-m", "mypy.stubtest", "sapwood._native", "--mypy-config-file"]
    (tmp_path / "mypy.ini").write_text("[mypy]\nfollow_imports = skip\n")
    done = subprocess.run([*command, "mypy.ini"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
