"""The manual's Python samples run as written."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SAMPLES = {
    str(page.relative_to(ROOT)): samples
    for page in [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]
    if (samples := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}


@pytest.mark.parametrize("page", SAMPLES)
def test_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for sample in SAMPLES[page]:
        exec(compile(sample, page, "exec"), names)
    assert "ascops" in names
