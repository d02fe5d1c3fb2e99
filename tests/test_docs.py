"""Runs the code of every page, and follows its links.

A page's blocks run in order, in a folder that has only `examples`:

- `python`, all in one namespace;
- `sh`, if a line of it starts with `sapwood`, which leaves out installing, benchmarks and fuzzing;
- `output` must be what the `sh` block before it printed last;
- `toml` is saved under the name in its first line;
- `rust` runs as a doctest of the crate `sapwood`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from manual import PAGES, ROOT, anchors, blocks, prose

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda it: it.relative_to(ROOT).as_posix())


def links(page):
    """Each relative link, as its file and its anchor."""
    for target in re.findall(r"\]\(([^):]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def shell(code):
    script = f'sapwood() {{ "$PYTHON" -m sapwood "$@"; }}\n{code}'
    command = ["bash", "-euo", "pipefail", "-c", script]
    environment = os.environ | {"PYTHON": sys.executable}
    return subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, text=True)


@each_page
def test_the_code_in_a_page_runs(page, request, tmp_path, monkeypatch):
    if any("pyspark" in block.code for block in blocks(page)):
        request.getfixturevalue("spark")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: None)
    names, printed = {}, ""
    for language, code, line in blocks(page):
        match language:
            case "python":
                # The blank lines give a traceback the page's own line numbers.
                exec(compile("\n" * line + code, page, "exec"), names)
            case "sh":
                printed = shell(code) if re.search("^sapwood ", code, re.MULTILINE) else ""
            case "output":
                assert printed[-len(code) :] == code
            case "toml":
                Path(code.splitlines()[0].removeprefix("# ")).write_text(code, "utf-8")
            case "rust":
                crate = (ROOT / "crates/sapwood/src/lib.rs").read_text("utf-8")
                assert f'{page.relative_to(ROOT).as_posix()}")]' in crate, "it is not a doctest"
            case _:
                pytest.fail(f"line {line}: nothing runs a block of {language!r}")


@each_page
def test_the_links_in_a_page_lead_somewhere(page):
    assert [path for path, _ in links(page) if not path.exists()] == []
    assert [(path, it) for path, it in links(page) if it and it not in anchors(path)] == []


def test_the_readme_lists_every_page_of_the_manual():
    listed = {path for path, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) - listed == set()


def test_the_stubs_match_the_extension(tmp_path):
    command = [sys.executable, "-m", "mypy.stubtest", "sapwood._native", "--mypy-config-file"]
    (tmp_path / "mypy.ini").write_text("[mypy]\nfollow_imports = skip\n")
    done = subprocess.run([*command, "mypy.ini"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
