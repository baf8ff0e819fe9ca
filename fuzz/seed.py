"""Fill fuzz/corpus with starting inputs from the project's tests and manual."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).parent.parent
LONGEST = 4096


def keep(target: str, inputs: Iterable[bytes]) -> None:
    folder = ROOT / "fuzz" / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for data in inputs:
        if len(data) <= LONGEST:
            (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def read(pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in ROOT.glob(pattern) if path.is_file()]


def main() -> None:
    scripts = read("tests/parity/**/*.tsr") + read("tests/debugger/*.tsr")
    paragraphs = [part for script in scripts for part in script.split(b"\n\n")]
    fenced = re.compile(rb"```(?:pycon|python)\n.*?```", re.DOTALL)
    blocks = [block for page in read("docs/*.md") for block in fenced.findall(page)]
    typed = [b"\n\n".join(re.findall(rb"^>>> (.*)", block, re.MULTILINE)) for block in blocks]
    tests = [block.split(b"\n", 1)[1].removesuffix(b"```") for block in blocks] + paragraphs

    keep("evaluator", paragraphs + typed)
    keep("paste", [*blocks, b"In [1]: if x:\n   ...:     y\nOut[1]: 2", b"  x =\xc2\xa01\n  y"])
    keep("expectations", [test for test in tests if re.search(rb"#\w*>", test)])
    keep("files", read("tests/files/**/*"))


if __name__ == "__main__":
    main()
