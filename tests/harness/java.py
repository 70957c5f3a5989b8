"""The builds of Java that are tested, and the workloads that they run."""

from pathlib import Path

from harness import cache, conda, debian, needs
from harness.commands import Argument, run
from harness.interpreters import Build
from harness.workloads import SOURCES

DEBIAN = Build("openjdk", "17", is_debian=True, program_name="java")
NEWEST = Build("openjdk", "25", is_newest=True, program_name="java")
BUILDS = (
    DEBIAN,
    NEWEST,
    *(Build("openjdk", str(version), program_name="java") for version in (11, 17, 21, 22, 23, 24)),
)
FOLDER = SOURCES / "java"
_DEBIAN_HOME = "/usr/lib/jvm/java-17-openjdk-amd64"
_TIMEOUT_S = 600


def home(build: Build) -> Path:
    if build.is_debian:
        return needs.path(_DEBIAN_HOME, "default-jdk-headless")
    return conda.prefix(build.runtime, build.version) / "lib/jvm"


def _compile(name: str, sources: list[Path], *options: Argument) -> Path:
    def fill(folder: Path) -> None:
        javac = (home(DEBIAN) / "bin/javac", "-J-XX:TieredStopAtLevel=1", "--release", "11")
        run(*javac, *options, "-d", folder, *sources, timeout_s=_TIMEOUT_S)

    return cache.entry(f"java-{name}-{cache.digest(*sources)}", fill)


def shop_classes() -> Path:
    return _compile("shop", sorted((FOLDER / "shop").glob("*.java")))


def shop_options() -> list[Argument]:
    """What Shop.java needs to find its native half."""
    source, include = FOLDER / "shop.c", home(DEBIAN) / "include"

    def fill(folder: Path) -> None:
        flags = ("-O2", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux")
        run("gcc", *flags, "-o", folder / "libshop.so", source)

    return [f"-Dshop.library={cache.entry(f'java-libshop-{cache.digest(source)}', fill)}/libshop.so"]


def shop(build: Build, parts: str, *flags: Argument) -> list[Argument]:
    java = home(build) / "bin/java"
    return [java, *flags, *shop_options(), "-cp", shop_classes(), "shop.Shop", *parts.split()]


def compiler(scratch: Path, *flags: Argument) -> list[Argument]:
    """Debian's javac, of which a step is to compile the sources of java.util.concurrent and below."""
    classes = _compile("compiler", [FOLDER / "Compiler.java"])
    sources = conda.prefix("openjdk", "17") / "lib/jvm/lib/src.zip"
    return [home(DEBIAN) / "bin/java", *flags, "-cp", classes, "Compiler", sources, scratch / "sources"]


def web_server(*flags: Argument) -> list[Argument]:
    """Jetty and its clients, of which a step is a thousand requests."""
    folder = debian.root("libjetty9-java", "libservlet-api-java") / "usr/share/java"
    names = ("jetty9-server", "jetty9-http", "jetty9-io", "jetty9-util", "servlet-api")
    jars = ":".join(f"{folder}/{name}.jar" for name in names)
    classes = _compile("web-server", [FOLDER / "WebServer.java"], "-cp", jars)
    return [home(DEBIAN) / "bin/java", *flags, "-cp", f"{classes}:{jars}", "WebServer"]


def flight_recorder(command: str, pid: int, *options: str) -> None:
    run(home(DEBIAN) / "bin/jcmd", pid, f"JFR.{command}", "name=peer", *options, timeout_s=_TIMEOUT_S)


def start_flight_recorder(pid: int) -> None:
    """It takes samples of Java code a hundred times a second, and no other event."""
    sampling = ("+jdk.ExecutionSample#enabled=true", "+jdk.ExecutionSample#period=10ms")
    flight_recorder("start", pid, "settings=none", *sampling)
