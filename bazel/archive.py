"""Packs files into a relocatable archive, with the environment's libraries that they need."""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

TOP = "gpulane"


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


class Tree:
    """The archive's content, in a folder."""

    def __init__(self, root: Path, prefix: Path, provided: set[str]) -> None:
        self.root = root
        self.prefix = prefix
        self.provided = provided
        self.libraries: set[str] = set()

    def tool(self, name: str, *arguments: str | Path) -> str:
        command = [self.prefix / "bin" / name, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def add(self, name: str, source: Path) -> None:
        target = self.root / name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        runs = is_elf(target) or target.read_bytes().startswith(b"#!")
        target.chmod(0o755 if runs else 0o644)
        if not is_elf(target):
            return
        self.tool("x86_64-conda-linux-gnu-strip", "--strip-unneeded", target)
        to_lib = os.path.relpath(self.root / "lib", target.parent)
        # RPATH, unlike RUNPATH, wins over a stray LD_LIBRARY_PATH.
        self.tool("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{to_lib}", target)
        for needed in self.tool("patchelf", "--print-needed", target).split():
            # What the environment lacks is either glibc or one of the files given.
            library = self.prefix / "lib" / needed
            if library.exists() and needed not in self.libraries | self.provided:
                self.libraries.add(needed)
                self.add(f"lib/{needed}", library)

    def add_credits(self, folder: Path) -> None:
        """Lists the packages whose code is in the archive, and copies their licences."""
        compiled_in = {"cccl", "cli11", "cuda-cudart-static", "fast_float"}
        files = {f"lib/{library}" for library in self.libraries}
        lines = [
            "Code from these conda-forge packages is included. Their licences are in licenses/.",
            "",
        ]
        for record in sorted((self.prefix / "conda-meta").glob("*.json")):
            package = json.loads(record.read_text())
            name = package["name"]
            if name not in compiled_in and not files.intersection(package["files"]):
                continue
            lines.append(f"{name} {package['version']}: {package['license']}")
            # A package installs its licences, or leaves them in the installer's cache.
            cached = Path(package["extracted_package_dir"], "info/licenses")
            own = folder / "licenses" / name
            if cached.exists():
                shutil.copytree(cached, own)
            for installed in package["files"]:
                if installed.startswith("share/licenses/"):
                    own.mkdir(parents=True, exist_ok=True)
                    shutil.copy(self.prefix / installed, own)
        (folder / "THIRD_PARTY.txt").write_text("\n".join(lines) + "\n")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=946684800, deep=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--adds-to", type=Path)
    parser.add_argument("files", nargs="+", metavar="NAME=SOURCE")
    arguments = parser.parse_args()

    provided: set[str] = set()
    if arguments.adds_to:
        with tarfile.open(arguments.adds_to) as base:
            provided = {Path(name).name for name in base.getnames()}
    with tempfile.TemporaryDirectory() as folder:
        tree = Tree(Path(folder) / TOP, arguments.prefix, provided)
        for entry in arguments.files:
            name, source = entry.split("=")
            tree.add(name, Path(source))
        if not arguments.adds_to:
            tree.add_credits(tree.root / "share/gpulane")
        with (
            gzip.GzipFile(arguments.output, "wb", compresslevel=6, mtime=0) as packed,
            tarfile.open(fileobj=packed, mode="w") as archive,
        ):
            archive.add(tree.root, TOP, filter=anonymous)


if __name__ == "__main__":
    main()
