import subprocess
import sys

MODULES = {
    "first/caller.py": "from example.second.callee import scale\n@jit_compile\ndef compute(x):\n    return scale(x)\n",
    "second/callee.py": "from ..constants import FACTOR\n@jit_compile\ndef scale(x):\n    return x * FACTOR\n",
    "constants.py": "FACTOR = 2\n",
    "unrelated.py": "",
    "__init__.py": "",
}
SCRIPT = "from example.first.caller import compute; print(compute(10), len(compute.stats.cache_hits))"


def test_cache_is_invalidated_by_callees_and_constants_in_other_packages(tmp_path):
    def run_after_edit(name, old, new):
        path = tmp_path / "example" / name
        path.write_text(path.read_text().replace(old, new))
        return subprocess.check_output([sys.executable, "-B", "-c", SCRIPT], cwd=tmp_path, text=True).split()

    for name, source in MODULES.items():
        (path := tmp_path / "example" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("from pairs.spelling.characters.jit import jit_compile\n" + source)
    assert run_after_edit("unrelated.py", "", "") == ["20", "0"]
    assert run_after_edit("unrelated.py", "\n", "\n\n") == ["20", "1"]
    assert run_after_edit("constants.py", "2", "3") == ["30", "0"]
    assert run_after_edit("second/callee.py", "*", "+") == ["13", "0"]
