"""Fetching assets from nginx on loopback, beside curl and rclone, and starting with them in place."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchlib import free_port, in_turn, report, sh, sidecar_table, supervisor, time_ms, wait_until

ROUNDS = 5
SMALL_FILES = 1000


@dataclass
class Site:
    """nginx serves `served` at `url`, and at `url`/slow with 25 MiB/s for each connection."""

    folder: Path
    url: str

    @property
    def served(self) -> Path:
        return self.folder / "served"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    def digest(self, name: str) -> str:
        return sh(f"openssl dgst -sha256 -r {self.served / name}")[:64]

    def config(self, tables: str) -> str:
        return f'build_dir = "{self.cache}/env"\n{tables}'

    def warm(self, tables: str) -> str:
        """The command line that fetches these assets."""
        path = self.folder / "bench.toml"
        path.write_text(self.config(tables))
        return f"sidecard warm {path} 2>{self.folder}/log"

    def from_nothing(self, command: str) -> Callable[[], float]:
        def measure() -> float:
            shutil.rmtree(self.cache, ignore_errors=True)
            self.cache.mkdir()
            os.sync()
            return time_ms("bash", "-ec", f"cd {self.cache}; {command}") / 1000

        return measure


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def nginx_site() -> Iterator[Site]:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        port = free_port()
        site = Site(Path(folder), f"http://127.0.0.1:{port}")
        site.served.mkdir()
        Path(folder, "nginx.conf").write_text(
            f"daemon off; user root; pid {folder}/pid; events {{}} http {{ access_log off; sendfile on;"
            f" server {{ listen 127.0.0.1:{port}; root {site.served}; autoindex on;"
            f" location /slow/ {{ alias {site.served}/; limit_rate 25m; }} }} }}"
        )
        with subprocess.Popen(["nginx", "-c", f"{folder}/nginx.conf"]) as nginx:
            try:
                wait_until(lambda: is_listening(port))
                yield site
            finally:
                nginx.terminate()


def asset(name: str, source: str, checksum: str = "") -> str:
    table = f'[[assets]]\nname = "{name}"\nsource = "{source}"\ndestination = "{name}"\n'
    return table + (f'checksum = "{checksum}"\n' if checksum else "")


def one_gibibyte(site: Site) -> None:
    sh(f"head -c 1G /dev/urandom >{site.served}/one")
    digest = site.digest("one")
    check = f"sync one; openssl dgst -sha256 one | grep -q {digest}"
    for title, url in [("on loopback", site.url), ("at 25 MiB/s a connection", f"{site.url}/slow")]:
        rclone = f"rclone -q --config= copyto --http-url {url}/ :http:one one --multi-thread-streams 16"
        commands = {
            "sidecard": site.warm(asset("one", f"{url}/one", digest)),
            "rclone, openssl": f"{rclone} --multi-thread-cutoff 1M; {check}",
        }
        if url == site.url:
            commands["curl, openssl"] = f"curl -sfO {url}/one; {check}"
        contenders = {name: site.from_nothing(command) for name, command in commands.items()}
        report(f"Fetch, verify and sync 1 GiB {title}", "s", in_turn(contenders, ROUNDS))


def small_files(site: Site) -> None:
    names = [f"small/{number}" for number in range(SMALL_FILES)]
    (site.served / "small").mkdir()
    for name in names:
        (site.served / name).write_bytes(os.urandom(16 << 10))
    check = "sync -f .; openssl dgst -sha256 small/*"
    curl = "curl -sf --no-progress-meter -Z --parallel-max 16 --create-dirs --output-dir small -O"
    work = {
        "over HTTP": (
            "".join(asset(name, f"{site.url}/{name}") for name in names),
            ("curl --parallel, openssl", f"{curl} '{site.url}/small/[0-{SMALL_FILES - 1}]'; {check}"),
        ),
        "as a local folder": (
            asset("small", f"{site.served}/small"),
            ("cp, openssl", f"cp -r {site.served}/small .; {check}"),
        ),
    }
    for title, (tables, (peer, command)) in work.items():
        contenders = {"sidecard": site.from_nothing(site.warm(tables)), peer: site.from_nothing(command)}
        report(f"{SMALL_FILES} files of 16 KiB {title}", "s", in_turn(contenders, ROUNDS))


def peak_memory_mib(command: str) -> float:
    """The peak resident sizes of the command and of its children, added up."""
    peaks: dict[str, int] = {}
    with subprocess.Popen(["bash", "-c", f"exec {command}"]) as process:
        pid = str(process.pid)
        while process.poll() is None:
            with contextlib.suppress(OSError):
                for each in [pid, *sh(f"pgrep -P {pid} || true").split()]:
                    for line in Path(f"/proc/{each}/status").read_text().splitlines():
                        if line.startswith("VmHWM:"):
                            peaks[each] = int(line.split()[1])
            time.sleep(0.1)
    if process.returncode != 0:
        raise RuntimeError(f"failed: {command}")
    return sum(peaks.values()) / 1024


def ten_gibibytes(site: Site) -> None:
    sh(f"truncate -s 10G {site.served}/ten")
    table = asset("ten", f"{site.url}/ten", site.digest("ten"))
    report("Peak memory while fetching 10 GiB", "MiB", {"sidecard": [peak_memory_mib(site.warm(table))]})

    def start(tables: str) -> float:
        with supervisor("bench", tables + sidecar_table("model", free_port())) as running:
            return running.start_to_ready_ms

    contenders = {"10 GiB in place": lambda: start(site.config(table)), "no asset": lambda: start("")}
    report("Start to ready", "ms", in_turn(contenders, 20))


def main() -> None:
    with nginx_site() as site:
        one_gibibyte(site)
        small_files(site)
        ten_gibibytes(site)


if __name__ == "__main__":
    main()
